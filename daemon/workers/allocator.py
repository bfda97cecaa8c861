"""Keeping frame-sized buffers from one frame to the next."""

import ctypes

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
LARGEST_KEPT = 32 << 20  # the most that glibc allows; a 4K frame fits


def keep_freed_buffers() -> None:
    """glibc would hand them back to the kernel, and faulting them in again costs a 1080p frame 3 to 9 ms."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, LARGEST_KEPT)
        mallopt(_M_TRIM_THRESHOLD, 2 * LARGEST_KEPT)


def release_freed_buffers() -> None:
    """Hand back what is free now. Loading a model with a teacher frees several copies of its weights."""
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)
