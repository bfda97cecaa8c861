import copy
import struct
import zlib
from collections import Counter
from pathlib import Path

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from textond.pipeline import Segmenter
from textond.pipeline.errors import ModelError
from textond.pipeline.model import model_file


@pytest.fixture(scope="module")
def whole_model():
    """A model's contents, with every kind of term."""
    contents = model_file.unseal((Path(__file__).with_name("stored") / "format-2.model").read_bytes())
    kinds = ["network", "stumps", "forest", "location", "detail", "teacher"]
    assert [term["kind"] for term in contents["terms"]] == kinds
    return contents


def test_a_model_survives_a_round_trip(tiny_model):
    data = tiny_model.read_bytes()
    assert model_file.encode(model_file.decode(data)) == data
    info = model_file.read_info(data)
    assert info == Segmenter.load(tiny_model).info
    assert (info.classes, info.options["preset"], info.version) == (("sky", "grass", "brick"), "default", 2)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "not a textond model"),
        (lambda data: b"\x89PNG" + data, "not a textond model"),
        (lambda data: data[:5], "truncated"),
        (lambda data: data[:-1], "truncated or altered"),
        (lambda data: data + b"\n", "truncated or altered"),
        (lambda data: data[:900] + bytes([data[900] ^ 1]) + data[901:], "truncated or altered"),
        (lambda data: data[:8] + struct.pack("<I", 3) + data[12:], "format 3.*upgrade textond"),
        (lambda data: model_file.seal([1, 2]), "not valid"),
    ],
)
def test_a_damaged_file_is_refused_by_name(tiny_model, tmp_path, damage, message):
    path = tmp_path / "bad.model"
    path.write_bytes(damage(tiny_model.read_bytes()))
    with pytest.raises(ModelError, match=f"bad.model: .*{message}"):
        Segmenter.load(path)


def test_a_missing_file_or_a_folder_is_a_model_error(tmp_path):
    for path, cause in ((tmp_path / "none.model", "No such file"), (tmp_path, "Is a directory")):
        with pytest.raises(ModelError, match=cause):
            Segmenter.load(path)


def test_a_small_file_cannot_unpack_past_the_limit(monkeypatch):
    data = model_file.seal({"padding": bytes(5_000_000)})
    monkeypatch.setattr(model_file, "MAX_BYTES", 100_000)
    assert len(zlib.decompress(data[44:])) > model_file.MAX_BYTES > len(data)
    with pytest.raises(ModelError, match="unpacks to more than"):
        model_file.decode(data)


@pytest.mark.parametrize(
    ("term", "field", "value", "message"),
    [
        (1, "words", 60_000, "not in the codebooks"),
        (1, "rectangles", 30_000, "rectangle is empty"),
        (1, "rectangles", -30_000, "could overflow"),
        (1, "bias", np.nan, "out of range"),
        (2, "links", 0, "leads backwards"),
        (2, "links", -(10**6), "leads nowhere"),
        (2, "features", 9999, "not there"),
        (2, "leaf_sets", 9999, "not there"),
        (3, "table", np.inf, "out of range"),
    ],
)
def test_a_bad_index_is_refused_even_with_a_right_checksum(whole_model, term, field, value, message):
    contents = copy.deepcopy(whole_model)
    contents["terms"][term][field].flat[0] = value
    with pytest.raises(ModelError, match=message):
        model_file.decode(model_file.seal(contents))


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list) and key not in ("options", "report"):
            yield from places(value[key])


def test_any_altered_model_is_refused_or_runs_soundly(whole_model, scene):
    rng, fates = np.random.default_rng(0), Counter()
    for _ in range(250):
        contents = copy.deepcopy(whole_model)
        everywhere = list(places(contents))
        holder, key = everywhere[rng.integers(len(everywhere))]
        if isinstance(array := holder[key], np.ndarray) and rng.random() < 0.5:
            array.view(np.uint8).flat[rng.integers(array.nbytes, size=3)] = rng.integers(256, size=3)
        elif isinstance(array, np.ndarray):
            shapes = [array[1:], array[..., 1:], array.T, array.ravel(), array.astype(np.uint8)]
            holder[key] = shapes[rng.integers(len(shapes))]
        else:
            values = [None, int(rng.integers(-2, 40)), rng.random(), 1e300, np.nan, "x", []]
            holder[key] = values[rng.integers(len(values))]
        try:
            segmenter = Segmenter.from_bytes(model_file.seal(contents))
            result = segmenter.segment(scene(0, 30, 90)[0])
        except ModelError:
            fates["refused"] += 1
        else:
            assert set(np.unique(result.labels)) <= {*range(len(segmenter.classes)), 255}
            assert 0 <= result.margin <= 1 and np.isfinite(result.novelty)
            fates["ran"] += 1
    assert min(fates["refused"], fates["ran"]) > 25, fates


@settings(max_examples=200, deadline=None, derandomize=True)
@given(body=st.binary(max_size=40), extension=st.integers(0, 127))
def test_arbitrary_contents_give_a_model_error(body, extension):
    with pytest.raises(ModelError):
        model_file.decode(model_file.seal({"terms": msgpack.ExtType(extension, body)}))
