"""The C heap, set up for training on a CPU. The settings last as long as the process."""

import ctypes
import functools
import mmap
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _MADV_HUGEPAGE = -1, -4, 14  # from glibc's headers


@functools.cache
def reuse_freed_memory() -> None:
    """glibc hands large blocks back at once, and the next step then faults each small page in again."""
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)

    # Later tensors are cut from this block, and so lie in huge pages. Untouched, it takes no memory.
    size = os.sysconf("SC_PHYS_PAGES") // 2 * mmap.PAGESIZE
    libc.malloc.restype = ctypes.c_void_p
    if block := libc.malloc(ctypes.c_size_t(size)):
        libc.madvise(ctypes.c_void_p(block - block % mmap.PAGESIZE), ctypes.c_size_t(size), _MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(block))
