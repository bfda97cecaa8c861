import numpy as np
import pytest

from textond.pipeline.errors import InputError
from textond.trainer.datasets import load_dataset
from textond.trainer.datasets.splits import with_validation


@pytest.fixture
def dataset_of(write, truth):
    def dataset_of(pictures, masks=None):
        content = {"classes.txt": "sky\ngrass\nbrick\nrare"}
        for name, picture in pictures.items():
            content |= {f"images/{name}.png": picture, f"masks/{name}.png": (masks or {}).get(name, truth)}
        return load_dataset(write(content))

    return dataset_of


def stems(dataset, split):
    return [sample.name.split("/")[-1].removesuffix(".png") for sample in dataset.splits.get(split, [])]


def test_a_fifth_is_held_out_and_the_seed_decides_which(dataset_of, photo):
    dataset = dataset_of({f"p{n}": photo(n) for n in range(30)})
    held = [stems(with_validation(dataset, seed), "validation") for seed in (0, 0, 1, 2)]
    assert len(held[0]) == 6
    assert held[0] == held[1]
    assert held[0] != held[2] or held[0] != held[3]
    assert sorted(held[0] + stems(with_validation(dataset, 0), "train")) == sorted(stems(dataset, "train"))


def test_near_duplicates_stay_on_one_side(dataset_of, photo):
    rng = np.random.default_rng(0)
    pictures = {}
    for scene in "abcdef":
        original = photo(ord(scene))
        noisy = (original + rng.normal(0, 4, original.shape)).clip(0, 255).astype(np.uint8)
        copies = [
            original,
            noisy,
            (original * 0.8).astype(np.uint8),
            np.roll(original, 1, 1),
            original[:, ::-1],
        ]
        pictures |= {f"{rng.integers(1e6)}{scene}": copy for copy in copies}
    dataset = dataset_of(pictures)
    for seed in range(5):
        split = with_validation(dataset, seed)
        held, kept = ({stem[-1] for stem in stems(split, side)} for side in ("validation", "train"))
        assert held
        assert held.isdisjoint(kept)


def test_augmented_copies_stay_on_one_side_however_they_look(dataset_of, photo):
    dataset = dataset_of({f"{n // 3}_jpg.rf.{n}": photo(n) for n in range(30)})
    for seed in range(5):
        held = stems(with_validation(dataset, seed), "validation")
        assert len(held) == 6
        assert len({stem[0] for stem in held}) == 2


def test_the_only_picture_of_a_class_stays_in_training(dataset_of, photo, truth):
    dataset = dataset_of({f"p{n}": photo(n) for n in range(30)}, {"p3": np.full_like(truth, 3)})
    assert all("p3" in stems(with_validation(dataset, seed), "train") for seed in range(12))


def test_a_slow_video_gives_one_stretch_with_a_gap_beside_it(dataset_of, photo):
    frames = {str(n): (photo(1) * (1 - n / 39) + photo(2) * (n / 39)).astype(np.uint8) for n in range(40)}
    split = with_validation(dataset_of(frames), 0)
    held, learnt = (list(map(int, stems(split, side))) for side in ("validation", "train"))
    kept = [n for n, sample in zip(learnt, split.splits["train"], strict=True) if sample not in split.gap]
    assert sorted(held + learnt) == list(range(40))
    assert not any("near-duplicates of training" in note for note in split.notes)
    assert len(held) == 8
    assert min(abs(a - b) for a in held for b in kept) > 1


@pytest.mark.parametrize("seeds", [range(29), [0] * 30])
def test_too_little_data_is_all_trained_on(dataset_of, photo, seeds):
    split = with_validation(dataset_of({f"p{n}": photo(seed) for n, seed in enumerate(seeds)}), 0)
    assert list(split.splits) == ["train"]
    assert len(split.samples) == len(seeds)


def test_a_given_split_is_kept_but_its_leaks_are_told(dataset_of, photo):
    split = with_validation(dataset_of({"train/a": photo(0), "val/b": photo(0), "val/c": photo(1)}), 0)
    assert stems(split, "validation") == ["b", "c"]
    assert "1 of the 2 validation pictures are near-duplicates" in split.notes[-1]


def test_a_class_that_only_validation_has_is_learnt(dataset_of, photo, truth):
    pictures = {"train/a": photo(0), "val/b": photo(1), "val/c": photo(2)}
    split = with_validation(dataset_of(pictures, {"val/c": np.full_like(truth, 3)}), 0)
    assert (stems(split, "train"), stems(split, "validation")) == (["a", "c"], ["b"])
    assert "Moved from validation" in split.notes[-1]


def test_the_test_split_is_never_trained_on(dataset_of, photo):
    with pytest.raises(InputError, match="only a test split"):
        with_validation(dataset_of({"test/a": photo(0)}), 0)
    split = with_validation(dataset_of({"valid/b": photo(1)}), 0)
    assert (stems(split, "train"), stems(split, "test")) == (["b"], ["a"])
