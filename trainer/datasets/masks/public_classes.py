"""The classes of public data sets whose downloads have no class list.

People copy these data sets' folders for classes of their own, so each list applies only to masks that are
named as the public ones are.
"""

import re
from collections.abc import Sequence

from textond.pipeline.arrays import NO_LABEL
from textond.trainer.datasets.class_list import ClassList, Entry, numbered, voc_colour
from textond.trainer.datasets.files import File
from textond.trainer.datasets.masks.meaning import pixels_by_code
from textond.trainer.datasets.masks.pixels import Shades

_VOC_CLASSES = (
    "background aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike "
    "person pottedplant sheep sofa train tvmonitor"
)
# The download's legend; the numbers are places in VOC's palette. Horse (5) and mountain (8) are so rare
# that the 21-class protocol counts them as void.
_MSRC_CLASSES = (
    "building grass tree cow sheep sky aeroplane water face car bike flower sign "
    "bird book chair road cat dog body boat void void void"
)
_MSRC_VALUES = [1, 2, 3, 4, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 21, 22, 23, 24, 25, 0, 5, 8]
_MSRC_LEGEND = [
    Entry(name, value, voc_colour(value))
    for name, value in zip(_MSRC_CLASSES.split(), _MSRC_VALUES, strict=True)
]
# The 19 classes that Cityscapes scores, by label id. The other ids, up to 33, are void.
_CITYSCAPES_CLASSES = (
    "road,sidewalk,building,wall,fence,pole,traffic light,traffic sign,vegetation,terrain,sky,person,rider,"
    "car,truck,bus,train,motorcycle,bicycle"
)
_CITYSCAPES_VALUES = [7, 8, 11, 12, 13, 17, *range(19, 29), 31, 32, 33]
_CITYSCAPES_NAMES = dict(zip(_CITYSCAPES_VALUES, _CITYSCAPES_CLASSES.split(","), strict=True))
_VOC_PERSON = 15


def public_classes(files: Sequence[File], masks: Sequence[Shades]) -> ClassList | None:
    """The classes of Pascal VOC, MSRC or Cityscapes, if these masks are from one of them."""

    def named(pattern: str) -> bool:
        return all(re.search(pattern, str(file.folded.with_suffix(""))) for file in files)

    def has_voc_values() -> bool:
        values = pixels_by_code(masks, "index").keys()
        return {_VOC_PERSON, NO_LABEL} <= values <= {*range(21), NO_LABEL}  # VOC outlines objects with 255

    voc = "(?:^|/)segmentationclass(?:png)?/"
    # VOC 2007's plain numbers, and the name of its folder, are also what tutorials use.
    if named(rf"{voc}20(?:0[7-9]|1[0-2])_\d{{6}}$") or (
        named(rf"{voc}\d{{6}}$|voc20\d\d{voc}") and has_voc_values()
    ):
        return ClassList("Pascal VOC", numbered(_VOC_CLASSES.split()), states_values=True)
    if named(r"(?:^|/)\d+_\d+_s_gt$"):
        return ClassList("MSRC", _MSRC_LEGEND, states_values=True)
    if named(r"_\d{6}_\d{6}_gt(?:fine|coarse)_labelids$"):
        entries = numbered(_CITYSCAPES_NAMES.get(value, "void") for value in range(34))
        return ClassList("Cityscapes", entries, states_values=True)
    return None
