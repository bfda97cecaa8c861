"""Fits the options to the data: a preset's sizes are caps, and small data sets get less."""

from dataclasses import replace

from textond.trainer.learning.options import Options
from textond.trainer.learning.pictures import Picture, count_views

# With fewer different views than this, a class's place and surroundings are accidents of the
# views, and a model that leans on them reports "the same as before" when the scene changes.
MANY_VIEWS = 20
_FEW_VIEWS_REACH = 0.06
_FEW_VIEWS_MIXING = 0.9
_STUMPS_PER_CLASS = 40  # times the square root of the number of pictures
_LEAST_STUMPS = 768
_LEAST_POOLS = 6
_LEAST_POOL_PICTURES = 300
_VARIATIONS = 30  # of each picture in a pool, at most
_POOL_PIXELS = 120e6  # in a pool's pictures: larger pictures give more cells each instead
_LARGEST_ENLARGEMENT = 800  # pixels; a picture is not enlarged past this for the network


def fit_options(options: Options, pictures: list[Picture], classes: int) -> Options:
    affordable = int(_POOL_PIXELS * len(pictures) / sum(picture.labels.size for picture in pictures))
    pool_pictures = max(_LEAST_POOL_PICTURES, min(_VARIATIONS * len(pictures), affordable))
    options = replace(
        options,
        pool_pictures=min(options.pool_pictures, pool_pictures),
        network_scale=min(options.network_scale, max(1.0, _LARGEST_ENLARGEMENT / options.working_size)),
    )
    if options.stumps:
        deserved = max(_LEAST_STUMPS, int(_STUMPS_PER_CLASS * classes * len(pictures) ** 0.5))
        stumps = min(options.stumps, deserved)
        share = stumps / options.stumps
        options = replace(
            options,
            stumps=stumps,
            pools=min(options.pools, stumps, max(_LEAST_POOLS, round(options.pools * share))),
            # Fewer stumps must each take a longer step.
            shrinkage=min(options.shrinkage * share**-0.33, 1.0),
        )
    if options.scenes == "auto":
        options = replace(
            options, scenes="many" if count_views(pictures, MANY_VIEWS) == MANY_VIEWS else "few"
        )
    if options.scenes == "few":
        reach, mixing = min(options.reach, _FEW_VIEWS_REACH), max(options.mixing, _FEW_VIEWS_MIXING)
        options = replace(options, location=False, reach=reach, mixing=mixing)
        if options.network and not options.stumps:
            # With no stumps to place the borders, a small input and deep layers misjudge partial cover.
            options = replace(
                options, network_scale=max(options.network_scale, 1.0), network_layers="0.1 1.1"
            )
    return options
