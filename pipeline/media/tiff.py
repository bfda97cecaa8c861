"""The headers of the TIFF files that only OpenCV decodes: 64-bit floats, and signed or floating colour."""

from PIL import ImageFile, TiffImagePlugin
from PIL.ExifTags import Base

SIGNATURES = (b"II*\0", b"MM\0*")


class TiffHeader(ImageFile.ImageFile):
    """Has a size, so that the limit can be checked before decoding. Asking for its pixels raises OSError."""

    format = "TIFF"

    def _open(self) -> None:
        assert self.fp is not None
        self.fp.seek(0)
        tags = TiffImagePlugin.ImageFileDirectory_v2(self.fp.read(8))
        self.fp.seek(tags.next or 0)
        tags.load(self.fp)
        self._size, self._mode = (int(tags[Base.ImageWidth]), int(tags[Base.ImageLength])), "F"
