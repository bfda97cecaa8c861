"""One frame, one thread: thread pools ignore CPU quotas and fight each other for cores."""

import os
import sys
import threading

_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)


def use_one_thread() -> None:
    """Keep the libraries of this process and its children to one thread each.

    Call it before importing numpy and numba, which read their limits once. It loads no library itself.
    """
    os.environ.update(dict.fromkeys(_LIMITS, "1"))
    if cv2 := sys.modules.get("cv2"):
        cv2.setNumThreads(1)


class _SerialOpenCV:
    """Holds OpenCV's process-wide thread count at one, and restores it when the last user leaves."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._threads = 1

    def __enter__(self) -> None:
        import cv2  # here, as the daemon's main process uses this module without OpenCV

        with self._lock:
            if self._users == 0:
                self._threads = cv2.getNumThreads()
                if self._threads != 1:
                    cv2.setNumThreads(1)
            self._users += 1

    def __exit__(self, *error: object) -> None:
        import cv2

        with self._lock:
            self._users -= 1
            if self._users == 0 and self._threads != 1:
                cv2.setNumThreads(self._threads)


serial_opencv = _SerialOpenCV()
