"""What this machine is good at. No choice here rests on a timing, so a resumed run chooses alike."""

import ctypes
import functools
import importlib.util
import mmap
import os
import platform
import shutil
import time

import torch
from torch.nn import functional as F

# Training operations beyond which compiling saves about twice what it costs.
_COMPILE_REPAYS = {
    ("cpu", torch.bfloat16): 1e14,
    ("cpu", torch.float32): 2e15,
    ("cuda", torch.bfloat16): 1e17,
}
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _MADV_HUGEPAGE = -1, -4, 14  # from glibc's headers


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("cpu")


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    name = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    return f"{name} CPU, {torch.get_num_threads()} threads"


def has_fast_bf16(device: torch.device) -> bool:
    """Emulated bf16 is several times slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def has_compiler(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(importlib.util.find_spec("triton") and shutil.which(os.environ.get("CC", "gcc")))
    return bool(shutil.which(os.environ.get("CXX", "g++")))


def compiling_repays(device: torch.device, dtype: torch.dtype, operations: float) -> bool:
    return operations > _COMPILE_REPAYS.get((device.type, dtype), torch.inf) and has_compiler(device)


def matmul_rate(device: torch.device, dtype: torch.dtype, width: int, seconds: float = 0.3) -> float:
    """Operations a second in the best of some products shaped like a layer's."""
    rows = 16_384 if device.type == "cuda" else 1_024
    inputs, weight = (torch.ones(count, width, device=device, dtype=dtype) for count in (rows, 3 * width))
    times: list[float] = []
    while len(times) < 2 or sum(times) < seconds:
        started = time.perf_counter()
        F.linear(inputs, weight)[0, 0].item()
        times.append(time.perf_counter() - started)
    return 2 * rows * weight.numel() / min(times)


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
