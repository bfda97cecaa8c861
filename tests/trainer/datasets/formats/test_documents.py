"""What a label file's faults are called."""

import pytest

from textond.pipeline.errors import InputError
from textond.trainer.datasets.formats.coco import Document
from textond.trainer.datasets.formats.documents import validate


@pytest.mark.parametrize(
    ("name", "segmentation", "message"),
    [
        (" ", [], "categories.0.name: is empty or malformed (found ' ')"),
        ("a", [[1, None]], "annotations.0.segmentation.0.1: Input should be a valid number (found None)"),
        ("a", {"counts": [4]}, "annotations.0.segmentation.size: is missing"),
    ],
)
def test_a_fault_is_named_once_by_its_place_in_the_file(name, segmentation, message):
    region = {"image_id": 1, "category_id": 1, "segmentation": segmentation}
    with pytest.raises(InputError) as raised:
        validate(Document, {"images": [], "categories": [{"id": 1, "name": name}], "annotations": [region]})
    assert str(raised.value) == message
