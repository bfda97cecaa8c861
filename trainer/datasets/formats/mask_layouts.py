"""The folder layouts in which tools export masks, and which picture each mask belongs to."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from textond.trainer.datasets.class_list import Classes
from textond.trainer.datasets.dataset import Reading
from textond.trainer.datasets.files import File
from textond.trainer.datasets.findings import Findings, Pair, some
from textond.trainer.datasets.masks.reading import read_masks

_PICTURE_FOLDERS = re.compile(r"(?<![^/])(?:jpegimages|images?|imgs?)/")
# Instance masks and previews, which VOC, LabelMe and Cityscapes put beside the class masks.
_BY_PRODUCTS = re.compile(
    r"(?<![^/])segmentation(?:object\w*|class(?:visualization|npy))/|_gt(?:fine|coarse)_\w+\.png$"
)


@dataclass(frozen=True)
class Layout:
    """Where a tool puts masks. A mask and its picture have the same key."""

    name: str
    mask: str  # matches a mask's folded path without its extension; the groups, joined, are its key
    not_in_key: str = ""  # matches what else a picture's path has
    colours_identify: bool = True  # False where masks hold ids, and the class list's colours may repeat

    def mask_key(self, file: File) -> str | None:
        """The file's key, if it is a mask."""
        match = re.fullmatch(self.mask, _without_extension(file)) if file.is_picture else None
        return _PICTURE_FOLDERS.sub("", "".join(match.groups(""))) if match else None

    def picture_key(self, file: File) -> str:
        """The key of a file that is a picture."""
        return _PICTURE_FOLDERS.sub("", re.sub(self.not_in_key, "", _without_extension(file)))


LAYOUTS = (
    Layout("CVAT or Pascal VOC masks", r"(.*/)?segmentationclass(?:png)?/(.+)"),
    Layout("MSRC", r"(.*/)?groundtruth/(.+)_gt"),
    Layout("CamVid", r"(.*/)?([^/]+)annot(/.+)"),
    Layout(
        "Cityscapes",
        r"(?:.*/)?gt(?:fine|coarse)/(.+)_gt(?:fine|coarse)_labelids",
        r"^(?:.*/)?leftimg8bit/|_leftimg8bit$",
        colours_identify=False,
    ),
    Layout("images and masks", r"(.*/)?(?:masks?|labels|annotations)/(?!(?:.*/)?images/)(.+)"),
    Layout("Roboflow masks", r"(.+)_mask"),
)


@dataclass(frozen=True)
class Match:
    """The masks that a layout finds in a data set."""

    layout: Layout
    example: File  # a mask
    pairs: list[tuple[File, File]]  # (picture, mask)
    problems: list[str]
    notes: list[str]


def is_by_product(file: File) -> bool:
    """Whether the file is an instance mask or a preview."""
    return bool(_BY_PRODUCTS.search(str(file.folded)))


def _without_extension(file: File) -> str:
    return str(file.folded)[: -len(file.folded.suffix)]


def best_match(files: Sequence[File]) -> Match | None:
    """Of the layouts that find any mask among these files, the first that pairs the most."""
    matches = []
    for layout in LAYOUTS:
        if first := next((file for file in files if layout.mask_key(file) is not None), None):
            findings = Findings()
            pairs = _pair(files, layout, findings)
            matches.append(Match(layout, first, pairs, findings.problems, findings.notes))
    return max(matches, key=lambda match: len(match.pairs), default=None)


def read(
    match: Match, files: Sequence[File], reading: Reading, findings: Findings
) -> tuple[Classes, list[Pair]]:
    """The classes, and each picture with its mask."""
    findings.problems += match.problems
    findings.notes += match.notes
    return read_masks(match.pairs, files, reading, findings, colours_identify=match.layout.colours_identify)


def _pair(files: Sequence[File], layout: Layout, findings: Findings) -> list[tuple[File, File]]:
    """(picture, mask) for each mask that has exactly one picture; everything else is reported."""
    pictures, masks = defaultdict(list), defaultdict(list)
    for file in files:
        if (key := layout.mask_key(file)) is not None:
            masks[key].append(file)
        elif file.is_picture and not is_by_product(file):
            pictures[layout.picture_key(file)].append(file)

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
