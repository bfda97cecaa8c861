"""The checks that a frame passes before it may wait for a worker, whichever socket it came by."""

import contextlib
from collections.abc import Iterator, Sequence

from textond.client import protocol
from textond.client.encodings import RAW
from textond.client.protocol import Buffer, Fields, FrameError, Header
from textond.daemon.config.schema import MEGABYTE, Limits
from textond.daemon.logs import log


def check_frame(fields: Fields, parts: Sequence[Buffer], limits: Limits) -> Header:
    """The header of a frame that follows the protocol and is within the limits. Raises FrameError."""
    if (size := sum(map(len, parts))) > limits.message_mb * MEGABYTE:
        raise FrameError("too_large", f"{size:,} bytes is over the limit of {limits.message_mb:g} MB")
    header = protocol.check_frame(fields, parts)
    sent = (header.width, header.height) if header.encoding in RAW else (None, None)
    for width, height in (sent, (header.frame_width, header.frame_height)):
        if width and height and width * height > limits.max_pixels:
            raise FrameError(
                "too_large", f"{width}x{height} is over the limit of {limits.megapixels:g} megapixels"
            )
    return header


@contextlib.contextmanager
def parsing() -> Iterator[None]:
    """Turns any failure to read a message into a FrameError: no message may end the daemon."""
    try:
        yield
    except FrameError:
        raise
    except Exception as error:
        log.exception("cannot read a message")
        raise FrameError("internal", f"the message could not be read: {type(error).__name__}") from None
