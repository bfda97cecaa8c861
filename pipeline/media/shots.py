"""Frames as their sources have them, so that each user converts only as much as it needs."""

import av

from textond.pipeline.frame import halvings
from textond.pipeline.media.depth import Pixels
from textond.pipeline.media.ffmpeg import Converter
from textond.pipeline.media.images import decode_pixels
from textond.pipeline.media.yuv import halved_from_yuv

Shot = av.VideoFrame | bytes | Pixels  # decoded video, a picture's file, or a picture


class ShotConverter:
    """Turns one source's shots into upright pixels."""

    def __init__(self) -> None:
        self._convert = Converter()

    def __call__(self, shot: Shot, least_side: int | None = None) -> tuple[Pixels, tuple[int, int]]:
        """The pixels, and the shot's own (width, height). Raises InputError for a damaged file.

        Video is halved for as long as its longest side stays at least `least_side`.
        """
        if not isinstance(shot, av.VideoFrame):
            pixels = decode_pixels(shot) if isinstance(shot, bytes) else shot
            return pixels, (pixels.shape[1], pixels.shape[0])
        times = halvings(shot.width, shot.height, least_side)
        bgr = halved_from_yuv(shot, times) if times else None
        if bgr is None:
            bgr = self._convert(shot, max(shot.width, shot.height) >> times)
        is_turned = round(shot.rotation / 90) % 2
        return bgr, (shot.height, shot.width) if is_turned else (shot.width, shot.height)
