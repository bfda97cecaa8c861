"""Pictures and masks in folders of any name. Content tells them apart; stem, folder and size pair them."""

import fnmatch
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from textond.pipeline.errors import InputError
from textond.pipeline.media.images import open_image
from textond.trainer.datasets.class_list import Classes
from textond.trainer.datasets.dataset import Reading
from textond.trainer.datasets.files import File, fold
from textond.trainer.datasets.findings import Findings, Pair, some
from textond.trainer.datasets.masks.reading import read_masks
from textond.trainer.datasets.masks.recognition import masks_among

NAME = "images and masks"

Affixes = tuple[str, str]  # what a stem has before and after the part that it shares with its partner's
_LEADING_WORD = re.compile(r"[^\W\d_]+(?:[\W_]+|(?=\d))")
_TRAILING_WORD = re.compile(r"(?:[\W_]+\d*[^\W\d_][^\W_]*|(?<=\d)[^\W\d_]+)$")
_MOST_LEADING_WORDS, _MOST_TRAILING_WORDS = 2, 3
_MOST_NAMESAKES = 16  # a part that more different stems share, such as the camera's name, identifies nothing
_ILASTIK_BY_PRODUCTS = re.compile(r"_(?:probabilities|uncertainty|features)$")


@dataclass
class Pairing:
    """Which mask belongs to which picture, and what the user should know about it."""

    pairs: list[tuple[File, File]] = field(default_factory=list)  # (picture, mask)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _selected(files: Sequence[File], choice: str | None) -> list[File]:
    """The picture files that --images or --masks names: by a folder or by a pattern such as *_gt.png."""
    if choice is None:
        return []
    pattern = posixpath.normpath(fold(choice).replace("\\", "/"))
    pictures = [file for file in files if file.is_picture]
    inside = [
        file
        for file in pictures
        if file.folded.is_relative_to(pattern)
        or fnmatch.fnmatchcase(str(file.folded), pattern)
        or fnmatch.fnmatchcase(file.folded.name, pattern)
    ]
    if inside or not Path(choice).is_dir():
        return inside
    folder = Path(choice).resolve()  # as the shell completes it, from the working directory
    return [f for f in pictures if f.member is None and f.location.parent.resolve().is_relative_to(folder)]


def is_chosen(files: Sequence[File], reading: Reading) -> bool:
    """Whether --images and --masks are meant for this data set, of the several that may be given."""
    choices = [choice for choice in (reading.images, reading.masks) if choice is not None]
    return bool(choices) and all(_selected(files, choice) for choice in choices)


def _cuts(stem: str) -> dict[Affixes, str]:
    """Each way to take a few words off a stem's ends, with what is left: 001 of img_001 and of 001_mask."""
    cuts = {}
    start = 0
    for _ in range(_MOST_LEADING_WORDS + 1):
        end = len(stem)
        for _ in range(_MOST_TRAILING_WORDS + 1):
            if start < end:
                cuts[stem[:start], stem[end:]] = stem[start:end]
            if not (trailing := _TRAILING_WORD.search(stem, start, end)):
                break
            end = trailing.start()
        if not (leading := _LEADING_WORD.match(stem, start)):
            break
        start = leading.end()
    return cuts


def _by_core(files: Iterable[File]) -> dict[str, dict[Affixes, list[File]]]:
    index: dict[str, dict[Affixes, list[File]]] = defaultdict(lambda: defaultdict(list))
    for file in files:
        for affixes, core in _cuts(file.folded.stem).items():
            index[core][affixes].append(file)
    return {core: found for core, found in index.items() if len(found) <= _MOST_NAMESAKES}


def tell_apart(files: Sequence[File]) -> tuple[list[File], list[File]]:
    """The pictures and the masks. A file named like no other is opened only if masks lie beside it."""
    files = [f for f in files if f.is_picture and not _ILASTIK_BY_PRODUCTS.search(f.folded.stem)]
    groups = ([file for same in found.values() for file in same] for found in _by_core(files).values())
    related = {file for group in groups if len(group) > 1 for file in group}
    masks = masks_among([file for file in files if file in related])
    mask_folders = {mask.folded.parent for mask in masks}
    masks |= masks_among([f for f in files if f not in related and f.folded.parent in mask_folders])
    return [file for file in files if file not in masks], [file for file in files if file in masks]


def pair(files: Sequence[File], reading: Reading) -> Pairing:
    """Pair by the one rule for names that fits the most masks."""
    masks = _selected(files, reading.masks)
    pictures = sorted(set(_selected(files, reading.images)) - set(masks), key=lambda file: file.name)
    if not (masks and pictures):
        given = {*masks, *pictures}
        seeming_pictures, seeming_masks = tell_apart(files)
        pictures = pictures or [file for file in seeming_pictures if file not in given]
        masks = masks or [file for file in seeming_masks if file not in given]

    pictures_by_core, masks_by_core = _by_core(pictures), _by_core(masks)
    votes: Counter[tuple[Affixes, Affixes]] = Counter()
    for core, found in masks_by_core.items():
        for of_picture in pictures_by_core.get(core, ()):
            votes.update({(of_picture, of_mask): len(same) for of_mask, same in found.items()})
    if not votes:
        asked = reading.masks is not None or reading.images is not None
        return Pairing(problems=["no mask is named like any of the pictures"] if asked else [])
    rule = max(votes, key=lambda rule: (votes[rule], -len("".join(rule[0] + rule[1]))))

    result = Pairing()
    masks_of = defaultdict(list)
    unmatched = []
    for mask in masks:
        cuts = _cuts(mask.folded.stem)
        # A mask that breaks the rule, yet carries a picture's name, is a second mask or was named by hand.
        cores = [cuts[rule[1]]] if rule[1] in cuts else cuts.values()
        namesakes = [pictures_by_core.get(core, {}).get(rule[0], []) for core in cores]
        owners = _likeliest(next((same for same in namesakes if same), []), mask)
        if len(owners) == 1:
            masks_of[owners[0]].append(mask)
        elif owners:
            result.problems.append(f"{mask.name}: could belong to {_some(owners)}; choose with --images")
        else:
            unmatched.append(mask)
    for picture, its_masks in masks_of.items():
        if len(its_masks) == 1:
            result.pairs.append((picture, its_masks[0]))
        else:
            result.problems.append(
                f"{picture.name}: has several masks ({_some(its_masks)}); choose with --masks, "
                "or join them into one mask with a value for each class"
            )
    _report(result, rule, unmatched, [picture for picture in pictures if picture not in masks_of])
    return result


@lru_cache(maxsize=4096)
def _folder_words(folder: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W_]+", folder))


def _likeliest(pictures: list[File], mask: File) -> list[File]:
    """Of pictures with one name, those in the folder most like the mask's, and then those of its size."""
    if len(pictures) < 2:
        return pictures
    words = _folder_words(str(mask.folded.parent))
    shared = [len(words & _folder_words(str(picture.folded.parent))) for picture in pictures]
    most = max(shared)
    nearest = [picture for picture, count in zip(pictures, shared, strict=True) if count == most]
    if len(nearest) == 1:
        return nearest
    sides = _sides(mask)
    return [picture for picture in nearest if _sides(picture) == sides] or nearest


def _sides(file: File) -> list[int] | None:
    try:
        return sorted(open_image(file.read()).size)  # sorted, as EXIF may turn it
    except InputError:
        return None


def _report(result: Pairing, rule: tuple[Affixes, Affixes], unmatched: list[File], bare: list[File]) -> None:
    if result.pairs:
        picture, mask = result.pairs[0]
        of_picture, of_mask = ("NAME".join(affixes) for affixes in rule)
        result.notes.append(
            f"The picture {of_picture} goes with the mask {of_mask}, as {picture.name} does with "
            f"{mask.name}. If that is wrong, say which are which with --images and --masks."
        )
    folders = {mask.folded.parent for _, mask in result.pairs}
    for mask in unmatched:
        if mask.folded.parent in folders and rule[1] in _cuts(mask.folded.stem):
            result.problems.append(f"{mask.name}: no picture has this mask's name")
        else:
            bare.append(mask)
    if bare:
        result.notes.append(f"Left out, because they have no mask: {_some(bare)}.")


def _some(files: Sequence[File]) -> str:
    return some([file.name for file in files])


def read(
    pairing: Pairing, files: Sequence[File], reading: Reading, findings: Findings
) -> tuple[Classes, list[Pair]]:
    """The classes, and each picture with its mask."""
    findings.problems += pairing.problems
    findings.notes += pairing.notes
    return read_masks(pairing.pairs, files, reading, findings)
