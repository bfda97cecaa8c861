"""Whether labels fit their picture, which its EXIF orientation may have turned."""

from PIL import ExifTags

from textond.pipeline.errors import InputError
from textond.pipeline.media.images import DECODE_ERRORS, open_image
from textond.trainer.datasets.dataset import Size
from textond.trainer.datasets.findings import ExifTurn, Pair

_TURNS = range(2, 9)  # 1 is upright; 2 and 4 mirror, and 3 is half a turn
_QUARTER_TURNS = range(5, 9)


def check_orientation(pair: Pair, picture: bytes, size: Size) -> bool:
    """Refuse labels of another size than the upright picture's.

    Returns whether the picture is turned in a way that the sizes cannot confirm.
    """
    labelled, orientation = pair.annotation.size, _orientation(picture)
    if labelled is None or labelled == size:
        confirmed = labelled is not None and orientation in _QUARTER_TURNS and size[0] != size[1]
        return orientation in _TURNS and pair.exif_turn is ExifTurn.UNKNOWN and not confirmed
    message = (
        f"is {size[0]}x{size[1]}, but its labels in {pair.annotation.name} are {labelled[0]}x{labelled[1]}"
    )
    if orientation in _QUARTER_TURNS and labelled == size[::-1]:
        if pair.exif_turn is ExifTurn.APPLIED_AFTER_SIZING:
            return False
        message += (
            ". Its EXIF orientation turns it. If the labelling tool showed it unturned, remove that tag from "
            "the picture. If the tool showed it upright, as Label Studio does, keep the tag, and export in "
            "the tool's own format"
        )
    raise InputError(message)


def _orientation(picture: bytes) -> object:
    header = open_image(picture)
    if header.format == "PNG" and "exif" not in header.info:  # Pillow would decode it all to look further
        return None
    try:
        return header.getexif().get(ExifTags.Base.Orientation)
    except DECODE_ERRORS:
        return None
