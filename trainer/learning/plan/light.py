"""How strongly to vary the light in training: as far as the classes can still be told apart."""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from textond.pipeline.terms.pixels.features import describe_pixels, pixel_planes
from textond.trainer.learning.augment import relight
from textond.trainer.learning.options import Options
from textond.trainer.learning.pictures import Picture, class_weights, draw_pictures

_PICTURES, _PIXELS = 96, 150
_STRONG = 2.5
_WEAKER = (0.4, 0.15)
_NEARLY_ALL = 0.9  # of the pixels: classes that stay this distinct can bear strong relighting
_MOST_LOST = 0.3  # of the accuracy in unchanged light; beyond it, the classes differ mainly in shade


def fit_relighting(options: Options, pictures: list[Picture], classes: int) -> Options:
    """Tries some strengths with a small forest on single pixels."""
    if "relighting" in options.given or not options.augment:
        return options
    weights = class_weights(pictures, classes, 1.0)

    def accuracy(strength: float) -> float:
        rng, rows, truth = np.random.default_rng(options.seed), [], []
        for picture in draw_pictures(pictures, weights, _PICTURES, rng):
            pixels, labels = picture.draw(weights, _PIXELS, rng)
            relit = relight(picture.frame(1).bgr, strength * options.augment, rng)
            rows.append(describe_pixels(pixel_planes(relit), pixels))
            truth.append(labels)
        forest = ExtraTreesClassifier(12, min_samples_leaf=2, max_features=0.4, random_state=options.seed)
        split = 3 * _PICTURES // 4
        forest.fit(np.concatenate(rows[:split]), np.concatenate(truth[:split]))
        return float(forest.score(np.concatenate(rows[split:]), np.concatenate(truth[split:])))

    if options.scenes == "few" and accuracy(_STRONG) >= _NEARLY_ALL:
        return options.fitted(relighting=_STRONG)
    enough = (1 - _MOST_LOST) * accuracy(0.0)
    return options.fitted(
        relighting=next((each for each in (1.0, *_WEAKER) if accuracy(each) >= enough), 0.05)
    )
