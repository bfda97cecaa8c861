"""When a picture was taken, by its EXIF data or else by its name."""

import re
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

from PIL.ExifTags import IFD, Base

from textond.pipeline.media.images import DECODE_ERRORS, open_image

# Year first only: 03-04-2027 is ambiguous.
_IN_NAME = re.compile(
    r"""(?<!\d) ((?:19|20)\d\d) [-_.]? (\d\d) [-_.]? (\d\d)
    (?: (?:[-_.T ]{0,3}|\ at\ ) (\d\d) [-_.:h]? (\d\d) (?: [-_.:m]? (\d\d) (?:\d{3})? )? )? (?!\d)""",
    re.VERBOSE,
)


def capture_time(path: Path) -> str:
    """ISO 8601 on the camera's clock, with its offset from UTC if EXIF has that; a bare date; or empty."""
    return _from_exif(path) or _from_name(path.stem)


def _from_exif(path: Path) -> str:
    with suppress(*DECODE_ERRORS), path.open("rb") as file:
        image = open_image(file)
        if image.format == "PNG" and "exif" not in image.info:  # Pillow would decode it to look further
            return ""
        exif = image.getexif()
        tags = {**exif, **exif.get_ifd(IFD.Exif)}
        for time, offset in (
            (Base.DateTimeOriginal, Base.OffsetTimeOriginal),
            (Base.DateTimeDigitized, Base.OffsetTimeDigitized),
            (Base.DateTime, Base.OffsetTime),
        ):
            text = str(tags.get(time, "")).strip("\0 ").replace(":", "-", 2)
            zone = re.match(r"[-+]\d\d:\d\d|", str(tags.get(offset, "")))
            with suppress(ValueError):  # an unset clock gives zeros or blanks
                return datetime.fromisoformat(text + (zone[0] if zone else "")).isoformat()
    return ""


def _from_name(name: str) -> str:
    for match in _IN_NAME.finditer(name):
        year, month, day, hour, minute, second = (int(part or 0) for part in match.groups())
        with suppress(ValueError):
            if match[4]:
                return datetime(year, month, day, hour, minute, second).isoformat()
        with suppress(ValueError):  # what follows the date may be a counter
            return date(year, month, day).isoformat()
    return ""
