"""The C heap, set up for training on a CPU. The settings last as long as the process."""

import ctypes
import functools
import mmap
import os
import platform
from typing import Self

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _MADV_HUGEPAGE = -1, -4, 14  # from glibc's headers
BATCHES_BETWEEN_TRIMS = 50


class Heap:
    """glibc hands large blocks back at once, and the next batch then faults each small page in again."""

    def __init__(self) -> None:
        self._libc, self._batches = ctypes.CDLL(None), 0
        self._libc.mallopt(_M_MMAP_MAX, 0)
        self._libc.mallopt(_M_TRIM_THRESHOLD, -1)

        # Later tensors are cut from this block, and so lie in huge pages. Untouched, it takes no memory.
        self._reserve = ctypes.c_size_t(os.sysconf("SC_PHYS_PAGES") // 2 * mmap.PAGESIZE)
        self._libc.malloc.restype = ctypes.c_void_p
        if block := self._libc.malloc(self._reserve):
            self._libc.madvise(ctypes.c_void_p(block - block % mmap.PAGESIZE), self._reserve, _MADV_HUGEPAGE)
            self._libc.free(ctypes.c_void_p(block))

    @classmethod
    @functools.cache
    def reusing_freed_memory(cls) -> Self | None:
        return cls() if platform.libc_ver()[0] == "glibc" else None

    def before_batch(self) -> None:
        """Batches of changing sizes leave holes that nothing fits, which would otherwise add up."""
        self._batches += 1
        if self._batches % BATCHES_BETWEEN_TRIMS == 0:
            self._libc.malloc_trim(self._reserve)
