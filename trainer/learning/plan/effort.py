"""How much to train, and with what context: a preset's sizes are caps, and small data sets get less."""

from collections.abc import Sequence
from dataclasses import replace

from textond.trainer.learning.options import Options
from textond.trainer.learning.pictures import Picture, count_views

# With fewer different views than this, a class's place and surroundings are accidents of the
# views, and a model that leans on them reports "the same as before" when the scene changes.
MANY_VIEWS = 20
_FEW_VIEWS = 0.1, 0.9  # the longest reach, and the least mixing
_WITH_FOOTAGE = 0.25, 0.4  # which shows what does change, so that the rest is fair context
_STUMPS_PER_CLASS = 40  # times the square root of the number of pictures
_LEAST_STUMPS = 768
_LEAST_POOLS = 6
_LEAST_POOL_PICTURES = 150
_VARIATIONS = 10  # of each picture in a pool, at most
_POOL_PIXELS = 120e6  # in a pool's pictures: larger pictures give more cells each instead
_LARGEST_ENLARGEMENT = 800  # pixels; a picture is not enlarged past this for the network


def fit_options(
    options: Options, pictures: list[Picture], classes: int, footage: Sequence[Picture] = ()
) -> Options:
    """The options for these labelled pictures, and frames that a teacher will label."""
    count = len(pictures) + len(footage) // 2  # taught frames are more alike than labelled ones
    affordable = int(_POOL_PIXELS * len(pictures) / sum(picture.labels.size for picture in pictures))
    pool_pictures = max(_LEAST_POOL_PICTURES, min(_VARIATIONS * count, affordable))
    options = options.fitted(
        pool_pictures=min(options.pool_pictures, pool_pictures),
        network_scale=min(options.network_scale, max(1.0, _LARGEST_ENLARGEMENT / options.working_size)),
    )
    if options.stumps:
        most = options.stumps
        options = options.fitted(
            stumps=min(most, max(_LEAST_STUMPS, int(_STUMPS_PER_CLASS * classes * count**0.5)))
        )
        share = options.stumps / most
        options = options.fitted(
            pools=min(options.pools, max(_LEAST_POOLS, round(options.pools * share))),
            shrinkage=min(options.shrinkage * share**-0.33, 1.0),  # fewer stumps must each take a longer step
        )
        options = replace(options, pools=min(options.pools, options.stumps))
    if options.scenes == "auto":
        options = replace(
            options, scenes="many" if count_views(pictures, MANY_VIEWS) == MANY_VIEWS else "few"
        )
    if options.scenes == "many":
        return options.fitted(detail=False)
    reach, mixing = _WITH_FOOTAGE if len(footage) >= MANY_VIEWS else _FEW_VIEWS
    options = options.fitted(reach=min(options.reach, reach), mixing=max(options.mixing, mixing))
    if options.network and not options.stumps:
        # With no stumps to place the borders, a small input and deep layers misjudge partial cover.
        options = options.fitted(network_scale=max(options.network_scale, 1.0), network_layers="0.1 1.1")
    return options


def for_rehearsal(options: Options) -> Options:
    """A fraction of the work, for the models of a cross-validation. So they err a little more."""
    return replace(
        options,
        stumps=-(-options.stumps // 2),
        pools=-(-options.pools // 2),
        shrinkage=min(1.3 * options.shrinkage, 1.0),
        pool_pictures=max(16, options.pool_pictures // 3),
        network_pools=-(-options.network_pools // 2),
        trees=-(-options.trees // 4),
    )
