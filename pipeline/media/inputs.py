"""Finds the pictures and videos among the files and folders that a user names."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from textond.pipeline.errors import InputError
from textond.pipeline.media.images import IMAGE_SUFFIXES, OnError, walk

# A file with one of these is a video even if it cannot be read, and so gets an error. Others are probed.
VIDEO_SUFFIXES = frozenset(
    {".avi", ".flv", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm", ".wmv", ".3gp", ".dav"}
    | {".ts", ".mts", ".m2ts", ".264", ".h264", ".265", ".h265", ".hevc", ".mjpeg", ".mjpg"}
)
# Not worth probing: an archive can have one of these beside each picture.
_SIDECAR_SUFFIXES = frozenset({".csv", ".json", ".log", ".txt", ".xml", ".xmp"})
# FFmpeg also renders text as video, and plays lists of files that are inputs themselves.
_NOT_VIDEO_FORMATS = frozenset({"tty", "bin", "xbin", "adf", "idf", "hls", "dash", "concat"})
# Cameras and photo managers keep small copies of their pictures in these.
_THUMBNAIL_FOLDERS = frozenset({"thumbnails", "thumbnail", "thumbs"})


@dataclass(frozen=True)
class Input:
    """A picture or video that the user named, or that lies in a folder that they named."""

    path: Path
    relative: Path  # to that folder; the bare name for a file given directly
    is_video: bool


def is_video(path: Path) -> bool:
    """Whether a file is named like a video, or else FFmpeg finds moving pictures in it."""
    suffix = path.suffix.lower()
    if suffix in VIDEO_SUFFIXES:
        return True
    if suffix in IMAGE_SUFFIXES or suffix in _SIDECAR_SUFFIXES or not path.is_file():
        return False
    from textond.pipeline.media.ffmpeg import open_file  # folders of pictures need not load FFmpeg
    from textond.pipeline.media.video_index import packets

    try:
        container, stream = open_file(path)
    except InputError:
        return False
    with container:
        if container.format.name in _NOT_VIDEO_FORMATS or not stream.codec_context.width:
            return False
        return len(list(islice(packets(container, stream), 2))) == 2


def is_thumbnail(relative: Path) -> bool:
    """Whether a file lies in a folder of small copies, below the folder that the user named."""
    return any(part.lower() in _THUMBNAIL_FOLDERS for part in relative.parts[:-1])


def list_inputs(
    paths: Iterable[Path],
    on_error: OnError = None,
    without: Path | None = None,
    passed_over: Callable[[Path], None] = lambda _: None,
) -> list[Input]:
    """Files as given, and the pictures and videos under folders, except under the folder `without`.

    `passed_over` hears of the other visible files in those folders, thumbnails among them.
    """

    def under(folder: Path) -> Iterator[Input]:
        depth = len(folder.parts)
        for file in walk(folder, on_error, without):
            relative = Path(*file.parts[depth:])
            is_picture = file.suffix.lower() in IMAGE_SUFFIXES
            if not is_thumbnail(relative) and (is_picture or is_video(file)):
                yield Input(file, relative, not is_picture)
            else:
                passed_over(file)

    inputs: list[Input] = []
    for path in paths:
        inputs += under(path) if path.is_dir() else [Input(path, Path(path.name), is_video(path))]
    return inputs
