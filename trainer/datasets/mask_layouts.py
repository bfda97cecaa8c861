"""The folder layouts in which tools export masks, and which picture each mask belongs to."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from textond.trainer.datasets.class_list import Entry, numbered, voc_colour
from textond.trainer.datasets.files import File
from textond.trainer.datasets.findings import Findings, some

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

_PICTURE_FOLDERS = re.compile(r"(?<![^/])(?:jpegimages|images?|imgs?)/")
# Instance masks and previews, which VOC and LabelMe put beside the class masks.
_BY_PRODUCTS = re.compile(r"(?<![^/])segmentation(?:object\w*|class(?:visualization|npy))/")


@dataclass(frozen=True)
class Layout:
    name: str
    mask: str  # matches a mask's folded path without its extension; the groups, joined, are its key
    standard_classes: Sequence[Entry] = ()  # for exports that come without a class list

    def mask_key(self, file: File) -> str | None:
        match = re.fullmatch(self.mask, _without_extension(file)) if file.is_picture else None
        return _PICTURE_FOLDERS.sub("", "".join(match.groups(""))) if match else None


LAYOUTS = (
    Layout(
        "CVAT or Pascal VOC masks", r"(.*/)?segmentationclass(?:png)?/(.+)", numbered(_VOC_CLASSES.split())
    ),
    Layout("MSRC", r"(.*/)?groundtruth/(.+)_gt", _MSRC_LEGEND),
    Layout("CamVid", r"(.*/)?(train|val|test)annot(/.+)"),
    Layout("images and masks", r"(.*/)?(?:masks?|labels|annotations)/(?!(?:.*/)?images/)(.+)"),
    Layout("Roboflow masks", r"(.+)_mask"),
)


def _without_extension(file: File) -> str:
    return str(file.folded)[: -len(file.folded.suffix)]


def find_layouts(files: Sequence[File]) -> Iterator[tuple[Layout, File, int]]:
    """Each layout that finds masks among these files, with the first, and how many have a picture."""
    for layout in LAYOUTS:
        if first := next((file for file in files if layout.mask_key(file) is not None), None):
            yield layout, first, len(pair_masks(files, layout, Findings()))


def pair_masks(files: Sequence[File], layout: Layout, findings: Findings) -> list[tuple[File, File]]:
    """(picture, mask) for each mask that has exactly one picture; everything else is reported."""
    pictures, masks = defaultdict(list), defaultdict(list)
    for file in files:
        if (key := layout.mask_key(file)) is not None:
            masks[key].append(file)
        elif file.is_picture and not _BY_PRODUCTS.search(str(file.folded)):
            pictures[_PICTURE_FOLDERS.sub("", _without_extension(file))].append(file)

    by_picture: dict[str, list[File]] = defaultdict(list)
    for key, found in masks.items():
        # a.png may also be saved as a_mask.png or a.jpg.png.
        bare = re.sub(r"(?:[_-](?:mask|labels?|gt|seg)|\.(?:jpe?g|png))$", "", key)
        by_picture[key if key in pictures else bare] += found

    pairs = []
    for key, found in by_picture.items():
        candidates = pictures.pop(key, [])
        if not candidates:
            findings.problems += [f"{mask.name}: no picture has this mask's name" for mask in found]
        elif len(found) > 1 or len(candidates) > 1:
            findings.problems.append(
                f"{some(_names(candidates + found))}: these share a name, so it is unclear which mask "
                "belongs to which picture; rename or remove the extra ones"
            )
        else:
            pairs.append((candidates[0], found[0]))
    unpaired = [file for found in pictures.values() for file in found]
    findings.note_files("Left out, because they have no mask", _names(unpaired))
    return pairs


def _names(files: Iterable[File]) -> list[str]:
    return [file.name for file in files]
