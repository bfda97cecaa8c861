"""Fits the options to the data: a preset's sizes are caps, and small data sets get less."""

from dataclasses import replace

import numpy as np

from textond.trainer.learning.options import Options
from textond.trainer.learning.pictures import Picture, count_views

# With fewer different views than this, a class's place and surroundings are accidents of the
# views, and a model that leans on them reports "the same as before" when the scene changes.
MANY_VIEWS = 20
_FEW_VIEWS_REACH = 0.06
_FEW_VIEWS_MIXING = 0.9
_STUMPS_PER_CLASS = 26  # times the square root of the number of pictures
_LEAST_STUMPS = 768
_LEAST_POOLS = 6


def fit_options(options: Options, pictures: list[Picture], classes: int) -> Options:
    if options.scenes == "auto":
        options = replace(
            options, scenes="many" if count_views(pictures, MANY_VIEWS) == MANY_VIEWS else "few"
        )
    if options.stumps:
        stumps = min(
            options.stumps, max(_LEAST_STUMPS, int(_STUMPS_PER_CLASS * classes * len(pictures) ** 0.5))
        )
        pools = min(options.pools, stumps, max(_LEAST_POOLS, round(options.pools * stumps / options.stumps)))
        pool_pictures = min(options.pool_pictures, int(np.clip(30 * len(pictures), 300, None)))
        options = replace(options, stumps=stumps, pools=pools, pool_pictures=pool_pictures)
    if options.scenes == "few":
        reach, mixing = min(options.reach, _FEW_VIEWS_REACH), max(options.mixing, _FEW_VIEWS_MIXING)
        options = replace(options, location=False, reach=reach, mixing=mixing)
    return options
