"""Holds validation pictures out of the training set, so that no near-duplicate flatters the measurement."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from textond.pipeline.arrays import F32, I64
from textond.pipeline.errors import InputError, require_extra
from textond.trainer.datasets.dataset import SPLITS, Dataset, Sample
from textond.trainer.datasets.findings import some
from textond.trainer.datasets.given_splits import original_of
from textond.trainer.datasets.likeness import NEAR_DUPLICATE, SIMILAR, distance_to_nearest, fingerprints

FEWEST_FOR_A_SPLIT = 30  # with fewer pictures one split is too noisy, and training leaves each out in turn
_SHARE = 0.2
_MOST_PICTURES = 200
_LARGEST_GROUP = 0.35  # as a share; merely similar pictures are kept together only up to this


def with_validation(dataset: Dataset, seed: int) -> Dataset:
    """The data set as training uses it: with a "train" split and, if the data allows, a "validation" one."""
    splits, notes = dict(dataset.splits), list(dataset.notes)
    if "train" not in splits:
        if "validation" not in splits:
            raise InputError("the data set has only a test split, so there is nothing to train on")
        splits["train"] = splits.pop("validation")
        notes.append("There is no training split, so the validation pictures serve as one.")
    trainable = np.sum([sample.pixels for sample in splits["train"]], axis=0)
    if needed := [sample for sample in splits.get("validation", []) if sample.pixels[trainable == 0].any()]:
        splits["train"] = splits["train"] + needed
        splits["validation"] = [sample for sample in splits["validation"] if sample not in needed]
        trainable += sum(sample.pixels for sample in needed)
        names = some([sample.name for sample in needed])
        notes.append(f"Moved from validation to training, which lacks a class of theirs: {names}.")
    has_suggestions = any(sample.suggestion for sample in splits["train"])
    if np.count_nonzero(trainable) < 2 and not has_suggestions:
        raise InputError("the training split has labels of only one class, and a model needs at least two")
    if untaught := [dataset.classes[i] for i in np.flatnonzero((trainable == 0) & (dataset.pixels() > 0))]:
        notes.append(f"In no training picture, and so never predicted: {some(untaught)}.")
    if suggested := [sample for sample in splits.get("validation", []) if sample.model_labelled]:
        splits["train"] = splits["train"] + suggested
        splits["validation"] = [sample for sample in splits["validation"] if not sample.model_labelled]
    gap: frozenset[Sample] = frozenset()
    if not splits.get("validation"):
        held, gap, note = _hold_out(splits["train"], np.random.default_rng(seed))
        splits |= {"train": [sample for sample in splits["train"] if sample not in held], "validation": held}
        notes += [note] if note else []
    notes += describe_leaks(splits | {"train": [sample for sample in splits["train"] if sample not in gap]})
    return replace(
        dataset, splits={s: splits[s] for s in SPLITS if splits.get(s)}, notes=tuple(notes), gap=gap
    )


def _hold_out(samples: list[Sample], rng: np.random.Generator) -> tuple[list[Sample], frozenset[Sample], str]:
    """The validation samples, the gap beside them, and a note."""
    suggested = {index for index, sample in enumerate(samples) if sample.model_labelled}
    if len(samples) - len(suggested) < FEWEST_FOR_A_SPLIT:
        return [], frozenset(), ""
    rows = fingerprints([sample.thumbnail for sample in samples])
    pixels = np.array([sample.pixels for sample in samples])
    wanted = min(round(_SHARE * (len(samples) - len(suggested))), _MOST_PICTURES)
    groups = alike_groups(rows, [original_of(sample.name) for sample in samples])
    groups = [group for group in groups if suggested.isdisjoint(group)]
    held = _choose_groups([groups[index] for index in rng.permutation(len(groups))], pixels, wanted)
    gap: set[int] = set()
    if not held and not any(original_of(sample.name) for sample in samples):
        held, gap = _cut_off_an_end(rows, pixels, wanted)
        held, gap = held - suggested, gap | (held & suggested)
    if not held:
        return [], frozenset(), ""
    note = f"{len(held)} of {len(samples)} pictures are held out for validation, near-duplicates together."
    if gap:
        note += f" {len(gap)} that look like them are learnt from only after the validation."
    return [samples[index] for index in sorted(held)], frozenset(samples[index] for index in gap), note


def alike_groups(rows: F32, originals: Sequence[str | None]) -> list[list[int]]:
    """Indices of pictures that belong on the same side."""
    require_extra("train", "Holding out validation pictures", "sklearn")
    from scipy.cluster.hierarchy import DisjointSet
    from sklearn.cluster import linkage_tree

    n = len(rows)
    groups = DisjointSet(range(n))
    copies = defaultdict(list)
    for index, original in enumerate(originals):
        if original is not None:
            copies[original].append(index)
            groups.merge(copies[original][0], index)

    # Node n + i of the tree joins the two nodes children[i]; the closest are joined first.
    children, _, _, _, distances = linkage_tree(rows, linkage="single", return_distance=True)
    member = {leaf: leaf for leaf in range(n)}  # one picture of each node that became a group
    for node, ((left, right), distance) in enumerate(zip(children.tolist(), distances, strict=True), n):
        if left in member and right in member:
            size = groups.subset_size(member[left]) + groups.subset_size(member[right])
            if distance < NEAR_DUPLICATE or (distance < SIMILAR and size <= _LARGEST_GROUP * n):
                groups.merge(member[left], member[right])
                member[node] = member[left]
    return sorted(sorted(group) for group in groups.subsets())


def _leaves_enough(taken: I64, total: I64) -> bool:
    """Whether training keeps a good part of every class."""
    return bool((taken <= 0.6 * total).all())


def _choose_groups(groups: Sequence[list[int]], pixels: I64, wanted: int) -> set[int]:
    held: set[int] = set()
    total = pixels.sum(axis=0)
    taken = np.zeros_like(total)
    # First the groups that show a class not yet measured, then any, then one that is larger than wanted.
    for must_be_new, most in ((True, wanted), (False, wanted), (False, len(pixels) // 2)):
        if most > wanted and 2 * len(held) >= wanted:
            break
        for group in groups:
            more = pixels[group].sum(axis=0)
            fits = len(held) < wanted and len(held) + len(group) <= most and group[0] not in held
            if fits and _leaves_enough(taken + more, total) and (not must_be_new or more[taken == 0].any()):
                held.update(group)
                taken += more
    return held


def _cut_off_an_end(rows: F32, pixels: I64, wanted: int) -> tuple[set[int], set[int]]:
    """For a video in which each frame resembles the next: its most unusual stretch, and a gap beside that."""
    end = np.linalg.norm(rows - rows.mean(axis=0), axis=1).argmax()
    stretch = np.argsort(np.linalg.norm(rows - rows[end], axis=1), kind="stable")[:wanted]
    taken = np.flatnonzero(distance_to_nearest(rows, rows[stretch]) < NEAR_DUPLICATE)
    if len(taken) > len(rows) // 2 or not _leaves_enough(pixels[taken].sum(axis=0), pixels.sum(axis=0)):
        return set(), set()
    return set(stretch.tolist()), set(taken.tolist()) - set(stretch.tolist())


def describe_leaks(splits: dict[str, list[Sample]]) -> list[str]:
    """A given split is the user's to change, but they should know if it flatters."""
    if "train" not in splits:
        return []
    trained_on = fingerprints([sample.thumbnail for sample in splits["train"]])
    notes = []
    for split in SPLITS[1:]:
        if samples := splits.get(split):
            distances = distance_to_nearest(
                fingerprints([sample.thumbnail for sample in samples]), trained_on
            )
            if close := int((distances < NEAR_DUPLICATE).sum()):
                notes.append(
                    f"{close} of the {len(samples)} {split} pictures are near-duplicates of training "
                    f"pictures, so those will score higher than new ones would."
                )
    return notes
