"""The encodings in which a frame can be sent. Both ends check and decode frames by these tables."""

from typing import NamedTuple


class RawLayout(NamedTuple):
    """How an uncompressed frame's bytes are arranged."""

    bits_per_pixel: int
    channels: int  # the last axis of the array that holds it; further planes follow as extra rows
    to_bgr: str | None  # OpenCV's conversion, by name, as the client does not import OpenCV
    block: tuple[int, int] = (1, 1)  # the width and height of the pixels that share one chroma sample
    dtype: str = "u1"  # of a sample, as numpy names it

    def height(self, rows: int) -> int:
        """The height of the frame that an array with this many rows holds."""
        return rows * 8 * int(self.dtype[-1]) * self.channels // self.bits_per_pixel


RAW = {
    "bgr8": RawLayout(24, 3, None),
    "rgb8": RawLayout(24, 3, "COLOR_RGB2BGR"),
    "gray8": RawLayout(8, 1, "COLOR_GRAY2BGR"),
    "nv12": RawLayout(12, 1, "COLOR_YUV2BGR_NV12", (2, 2)),
    "yuyv": RawLayout(16, 2, "COLOR_YUV2BGR_YUY2", (2, 1)),
    "gray16": RawLayout(16, 1, None, dtype="<u2"),
    "bgr16": RawLayout(48, 3, None, dtype="<u2"),
    "gray32f": RawLayout(32, 1, None, dtype="<f4"),
    "bgr32f": RawLayout(96, 3, None, dtype="<f4"),
}
# What an array is taken for unless its sender says otherwise, by numpy's type code and by its channels.
PLAIN = {
    ("u1", 1): "gray8",
    ("u1", 3): "bgr8",
    ("u2", 1): "gray16",
    ("u2", 3): "bgr16",
    ("f4", 1): "gray32f",
    ("f4", 3): "bgr32f",
}
# The compressed encodings, and the bytes with which their files begin.
SIGNATURES = {"jpeg": b"\xff\xd8", "png": b"\x89PNG\r\n\x1a\n"}
ENCODINGS = (*RAW, *SIGNATURES)
