"""Formats that are not read."""

import pytest

from textond.pipeline.errors import InputError
from textond.trainer.datasets import load_dataset


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "Annotations/a.xml",
            "<annotation><object><bndbox/></object></annotation>",
            "Pascal VOC XML.*export COCO",
        ),
        ("a_Simple Segmentation.h5", b"", "ilastik.*PNG or TIFF"),
        ("via.csv", "filename,region_shape_attributes", "VIA's CSV.*as JSON"),
        ("default.json", {"categories": {}, "items": []}, "Datumaro.*CVAT for images"),
        ("p.json", {"categories": [], "annotations": [{"segments_info": []}]}, "panoptic.*COCO instances"),
        ("notes.md", "", "no labels were found.*--images and --masks"),
    ],
)
def test_the_error_names_the_format_and_an_export_that_works(write, photo, name, content, message):
    with pytest.raises(InputError, match=message):
        load_dataset(write({"a.jpg": photo(), name: content}))
