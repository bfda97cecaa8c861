"""A worker process: run with the descriptors SOCKET, MEMORY and OUTPUT, it labels that channel's frames.

For each further three descriptors, it forks another worker once it is warm.
"""

import contextlib
import gc
import math
import os
import signal
import socket
import sys
import time
import traceback
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numba.core.event import install_recorder

from textond.client.encodings import SIGNATURES
from textond.client.protocol import Buffer, FrameError, Header
from textond.daemon.workers.allocator import keep_freed_buffers, release_freed_buffers
from textond.daemon.workers.channel import Channel
from textond.daemon.workers.decoding import decode, decode_sized
from textond.daemon.workers.encoding import encode
from textond.daemon.workers.fingerprint import fingerprint
from textond.daemon.workers.forking import can_fork, fork_orphan
from textond.daemon.workers.streams import Streams
from textond.daemon.workers.tasks import Outcome, Task, Warm
from textond.pipeline import Segmentation, Segmenter
from textond.pipeline.errors import InputError, ModelError
from textond.pipeline.media.depth import WHOLE_RANGE, Pixels, to_8_bits
from textond.pipeline.zones.coverage import measure
from textond.pipeline.zones.margins import zone_margins
from textond.pipeline.zones.polygons import Polygon

Descriptors = tuple[int, int, int]  # a socket, its shared memory, and where to print


class Labeller:
    """The models of one worker, and the streams of the cameras that it has served lately."""

    def __init__(self, models: dict[str, bytes]) -> None:
        self._segmenters = {model: Segmenter.from_bytes(data) for model, data in models.items()}
        self._streams = Streams()

    def warm_up(self) -> None:
        """Compile every kernel, and load every decoder by the path that real frames take."""
        picture = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
        zones: dict[str, Polygon] = {"": ((0.0, 0.0), (1.0, 0.0), (0.0, 1.0))}
        for model, segmenter in self._segmenters.items():
            segmenter.warm_up()
            frames = {"bgr8": picture.data.cast("B")}
            frames |= {name: cv2.imencode(f".{name}", picture)[1].data for name in SIGNATURES}
            for encoding, pixels in frames.items():
                decode(Header("", encoding, 64, 48), pixels, picture.size)
                if (levels := segmenter.info.levels) not in (None, WHOLE_RANGE):
                    encoding, pixels = "gray32f", np.linspace(*levels, 64 * 48, dtype="<f4").data.cast("B")
                header = Header("", encoding, 64, 48)
                self.label(Task(header, model, picture.size, zones, "frame", "png", False, 0.0), pixels)

    def label(self, task: Task, pixels: Buffer) -> tuple[Outcome, list[Buffer]]:
        """Decode, segment and measure a frame. Returns the outcome and the parts of its payload."""
        started = time.perf_counter()
        model = self._segmenters[task.model].info
        least_side = None if task.stream is None else model.useful_size  # without a stream, labels are exact
        bgr, size = decode_sized(task.header, pixels, task.max_pixels, least_side)
        checksum = fingerprint(to_8_bits(bgr, model.levels))
        decoded = time.perf_counter()
        result = self._segment(task, bgr)
        segmented = time.perf_counter()
        # Shares are counted at the size that the map would be published at, whether or not it is.
        shape = size[::-1] if task.labels_size == "frame" else None
        whole, zones = measure(result.working_labels, len(model.classes), task.zones, shape)
        margins = zone_margins(result.margins, task.zones)
        measured = time.perf_counter()
        working_size = result.labels.shape[1], result.labels.shape[0]
        map_size = size if task.labels_size == "frame" else working_size
        planes = [result.labels] if result.confidence is None else [result.labels, result.confidence]
        is_large = math.prod(map_size) * len(planes) > task.max_raw_bytes
        encoding = "png" if is_large else task.labels_encoding
        maps, row_repeats = encode(planes, map_size, encoding) if task.maps_wanted else ([], [])
        timings = {"decode": decoded - started, **result.timings, "zones": measured - segmented}
        timings["encode"] = time.perf_counter() - measured
        outcome = Outcome(
            frame_size=size,
            working_size=working_size,
            map_size=map_size,
            encoding=encoding,
            map_bytes=[len(each) for each in maps],
            row_repeats=row_repeats,
            whole=whole,
            zones=zones,
            novelty=float(result.novelty),
            recomputed=float(result.recomputed),
            fingerprint=checksum,
            timings=timings,
            reason=result.reason,
            margin=float(result.margin),
            zone_margins=margins,
            teacher_age=result.teacher_age,
            teacher_seconds=result.teacher_seconds or (segmented - decoded if "teacher" in timings else 0.0),
        )
        return outcome, [result.labels.ravel().data, *maps]

    def _segment(self, task: Task, bgr: Pixels) -> Segmentation:
        segmenter, camera = self._segmenters[task.model], task.header.camera
        options: dict[str, Any] = {
            "full_size": False,
            "confidence": task.maps_wanted and task.confidence,
            "min_confidence": task.min_confidence,
        }
        if task.stream is None:
            return segmenter.segment(bgr, **options)
        self._streams.budget.share = task.teacher_share
        return self._streams.get(camera, task.stream, segmenter).segment(bgr, **options)


def _multiply(channel: Channel, others: Sequence[Descriptors], filled_cache: bool) -> Channel:
    """Fork a worker for each of `others`, and tell the daemon. Returns the calling process's channel."""
    pids, unused = [], [descriptor for link in others for descriptor in link]
    with contextlib.suppress(OSError):  # the daemon starts those that are missing
        for link in others if can_fork() else ():
            if pid := fork_orphan():
                pids.append(pid)
                continue
            # A copy of another worker's socket would hide that worker's death from the daemon.
            channel.close()
            for printed in (1, 2):
                os.dup2(link[2], printed)
            for descriptor in set(unused) - set(link[:2]):
                os.close(descriptor)
            return Channel(socket.socket(fileno=link[0]), link[1])
    for descriptor in unused:
        os.close(descriptor)
    channel.send(Warm(filled_cache, pids))
    return channel


def serve(channel: Channel, others: Sequence[Descriptors] = ()) -> None:
    """Load the models that the first message holds, then answer each task with an Outcome or an error."""
    labeller = None
    while True:
        message, payload = channel.receive()
        try:
            if labeller is None:
                with install_recorder("numba:compile") as compilations:
                    labeller = Labeller(message)
                    del message
                    channel.trim(keep=0)
                    release_freed_buffers()
                    labeller.warm_up()
                cached = [event.data["dispatcher"].stats.cache_path for _, event in compilations.buffer]
                gc.freeze()  # a full collection over numba's objects would stall a frame
                release_freed_buffers()
                channel = _multiply(channel, others, any(cached))
            else:
                outcome, maps = labeller.label(Task.restore(message), payload)
                channel.send(outcome.flatten(), *maps)
                del maps  # an idle worker holds no frame
        except ConnectionError:
            raise
        except FrameError as error:
            channel.send(error)
        except ModelError as error:
            channel.send(FrameError("model_fault", str(error)))
        except InputError as error:
            channel.send(FrameError("bad_image", str(error)))
        except MemoryError:
            channel.send(FrameError("too_large", "there is not enough memory for this frame"))
        except Exception as error:
            traceback.print_exc(limit=-2)
            channel.send(FrameError("internal", f"{type(error).__name__}: {error}"))


if __name__ == "__main__":
    keep_freed_buffers()
    sys.setswitchinterval(0.0005)  # the teacher's thread would hold a frame up for 5 ms at each turn
    # Where the train extra has brought SciPy, numba loads its BLAS, which no kernel calls: 13 MB a worker.
    sys.modules["scipy.linalg.cython_blas"] = None  # type: ignore[assignment]
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # meant for the daemon, if it reaches the whole service
    numbers = map(int, sys.argv[1:])
    own, *links = zip(numbers, numbers, numbers, strict=True)
    os.close(own[2])  # it is the standard output already
    with contextlib.suppress(EOFError, ConnectionError):  # the daemon has gone, or needs this worker no more
        serve(Channel(socket.socket(fileno=own[0]), own[1]), links)
