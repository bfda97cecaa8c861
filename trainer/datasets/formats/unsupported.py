"""Names the formats that are not read, and an export of the same tool that is."""

import re
from collections.abc import Sequence
from contextlib import suppress

from textond.pipeline.errors import InputError
from textond.trainer.datasets.files import File

_SNIFFED_FILES = 20  # for each format
_SNIFFED_BYTES = 1 << 20
_AS_PNG = "save each mask as a PNG"
_AS_COCO = "export COCO with segmentation, or PNG masks"

# A pattern for the folded name, texts that the file holds, the format, and what would work.
_FORMATS: Sequence[tuple[str, Sequence[str], str, str]] = (
    (
        r"task-\d+-annotation-\d+-.*\.(?:png|npy)",
        [],
        "a Label Studio brush export, which does not say which picture it belongs to",
        "export the project as JSON, and put that with the pictures",
    ),
    (
        r".*(?:\.ilp|_(?:simple segmentation|labels|probabilities)\.(?:h5|npy)|_probabilities\.\w+)",
        [],
        "an ilastik project, or an export of it that is not read",
        "export 'Labels' or 'Simple Segmentation' as PNG or TIFF",
    ),
    (r".*\.xml", ["<annotation", "<bndbox"], "Pascal VOC XML, which holds only boxes", _AS_COCO),
    (r".*\.xml", ["<annotation", "<pt>"], "the XML of the LabelMe web tool", _AS_COCO),
    (r".*\.csv", ["region_shape_attributes"], "VIA's CSV", "export the annotations as JSON"),
    (r".*\.csv", ["annotation_id", "annotator"], "Label Studio's CSV", "export the project as JSON"),
    (r".*\.csv", ["xmin", "ymax"], "a table of boxes", _AS_COCO),
    (r".*\.csv", ["EncodedPixels"], "a table of run-length masks", _AS_PNG),
    (r".*\.json", ['"vid_list"'], "a VIA 3 project", "label in VIA 2, and export the annotations as JSON"),
    (r".*\.json", ['"imgHeight"', '"polygon"'], "Cityscapes' polygons", "add the *_labelIds.png masks"),
    (r".*\.json", ['"framesCount"', '"figures"'], "a Supervisely video", "export its frames as images"),
    (r".*\.json", ['"items"', '"categories"'], "Datumaro's JSON", "export 'CVAT for images', or COCO"),
    (r".*\.json", ["darwin"], "V7 Darwin's JSON", _AS_COCO),
    (r".*\.(?:geo)?json", ['"Feature'], "GeoJSON", _AS_PNG),
    (r".*\.json", ['"coordinates"', '"annotations"'], "Create ML's JSON, which holds only boxes", _AS_COCO),
    (r".*\.ndjson", ["data_row"], "a Labelbox export", "convert it to COCO, or to PNG masks"),
    (r".*\.tfrecords?", [], "a TFRecord file", _AS_COCO),
    (r".*\.(?:npy|npz|mat|h5|hdf5|nii|nii\.gz|nrrd)", [], "a file of arrays", _AS_PNG),
    (r".*\.(?:psd|xcf|kra)", [], "an image editor's file", _AS_PNG),
    (r".*\.(?:zip|rar|7z|tar|tgz|tar\.gz)", [], "an archive", "unpack it, or give a zip as the data set"),
)


def explain_missing_labels(files: Sequence[File]) -> str:
    """Why no labels were found among these files, and what would work."""
    for pattern, texts, description, remedy in _FORMATS:
        for file in [file for file in files if re.fullmatch(pattern, file.folded.name)][:_SNIFFED_FILES]:
            with suppress(InputError):
                start = file.read()[:_SNIFFED_BYTES] if texts else b""
                if all(text.encode() in start for text in texts):
                    return f"no labels can be read: {file.name} is {description}; {remedy}"
    if not any(file.is_picture for file in files):
        return f"no pictures were found among its {len(files)} files; give the folder that holds them too"
    return (
        f"no labels were found among its {len(files)} files. Expected masks that are named after their "
        "pictures, or an export of LabelMe, CVAT, Label Studio, Roboflow, Supervisely, VIA, COCO or YOLO. "
        "If there are masks, say where with --images and --masks"
    )
