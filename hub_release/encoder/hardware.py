"""Chooses the device, precision and batch size for this machine.

No choice rests on a timing, so a resumed run makes the same ones.
"""

import ctypes
import functools
import importlib.util
import math
import mmap
import os
import platform
import re
import shutil
import sys
import sysconfig
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from joblib import cpu_count
from torch.nn import functional as F

from hub_release.core.errors import InputError, StepError
from hub_release.core.progress import say_once

_MIN_WIDE_HIDDEN_SIZE = 256  # a model with a smaller hidden size is narrow
_MIN_BF16_HIDDEN_SIZE = 128  # the smallest at which a gain was measured

_CPU_MICRO_BATCH_TOKENS = 2_048
_MIN_MICRO_BATCH_TOKENS = 256
_MAX_MICRO_BATCH_TOKENS = 16_384
# What a token saves for the backward pass, in each layer and for each unit of the hidden size.
_ACTIVATION_BYTES = {torch.float32: 80, torch.bfloat16: 55}
_TRAINING_BYTES_PER_WEIGHT = 14  # its gradient, two moments and a bf16 copy

# In a run with more operations than this, compiling saves about twice the time that it takes.
_MIN_FLOPS_TO_COMPILE = {
    ("cpu", torch.bfloat16): 1e14,
    ("cpu", torch.float32): 2e15,
    ("cuda", torch.bfloat16): 1e17,
}

# From glibc's headers.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4
_MADV_HUGEPAGE = 14

_saved_thread_count: int | None = None  # torch's own setting, while `use_one_thread` overrides it

# oneDNN keeps half a megabyte for each shape that it meets, in two caches of 1,024. Without padding, shapes
# hardly recur between batches, and memory would grow for epochs. These sizes hold one batch's shapes.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
os.environ.setdefault("LRU_CACHE_CAPACITY", "16")


def cuda_fault() -> str | None:
    """Explain why torch cannot use this machine's NVIDIA GPU. Return None if it can, or if there is none."""
    if not torch.cuda.device_count():
        return None
    if not torch.cuda.is_available():
        return (
            "This machine has a GPU that torch cannot use, most likely because its driver is too old. "
            "Update the driver, or install the torch build for the CUDA version that `nvidia-smi` shows."
        )
    # `is_available` is true even for a GPU that this build of torch has no kernels for.
    major, minor = torch.cuda.get_device_capability()
    architectures = re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))
    oldest = min(map(int, architectures), default=0)
    if 10 * major + minor < oldest:
        return (
            f"This machine's GPU has compute capability {major}.{minor}, and this torch has kernels only "
            f"from {oldest / 10} on. Install a torch build for an older CUDA version from pytorch.org."
        )
    return None


def choose_device(name: str = "auto") -> torch.device:
    """Return the named device. `auto` is the first usable one of CUDA, Apple's MPS and the CPU."""
    is_usable = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name != "cpu" and (fault := cuda_fault()):
        if name.startswith("cuda"):
            raise InputError(fault)
        say_once(f"{fault} The CPU is used meanwhile.")
        is_usable["cuda"] = False
    usable = [device_type for device_type in is_usable if is_usable[device_type]]
    device = torch.device(usable[0] if name == "auto" else name)
    is_missing_gpu = device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count()
    if device.type not in usable or is_missing_gpu:
        raise InputError(
            f"torch finds no device '{name}' on this machine. Choose from: auto, {', '.join(usable)}."
        )
    return torch.device("cuda", torch.cuda.current_device()) if device == torch.device("cuda") else device


def visible_gpus(device: str) -> list[str]:
    """List the NVIDIA GPUs that work on `device` may be spread over, as CUDA_VISIBLE_DEVICES names them."""
    if device not in ("auto", "cuda") or cuda_fault():
        return []
    count = torch.cuda.device_count()
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return [name.strip() for name in visible.split(",")][:count]
    return [str(index) for index in range(count)]


def device_name(device: torch.device) -> str:
    """Describe a device for a run's record, such as `AMD EPYC CPU, 2 threads`."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "mps":
        return "Apple GPU (MPS)"
    threads = torch.get_num_threads()
    return f"{_cpu_name()} CPU, {threads} {'thread' if threads == 1 else 'threads'}"


def _cpu_name() -> str:
    return torch.cpu.get_capabilities().get("cpu_name") or platform.processor() or platform.machine()


def is_narrow(hidden_size: int | None) -> bool:
    """Return whether a model is too narrow to gain from several threads, or from autocast to bf16."""
    return bool(hidden_size and hidden_size < _MIN_WIDE_HIDDEN_SIZE)


def use_one_thread(enabled: bool) -> None:
    """Limit torch to one thread, or give it back the threads that it had.

    Sums depend on the number of threads. On one thread, a step has the same result alone and beside others.
    """
    global _saved_thread_count
    if enabled:
        _saved_thread_count = _saved_thread_count or torch.get_num_threads()
        torch.set_num_threads(1)
    elif _saved_thread_count:
        torch.set_num_threads(_saved_thread_count)
        _saved_thread_count = None


@contextmanager
def thread_limit(limit: int) -> Iterator[None]:
    """Let torch use at most `limit` threads within the block, and at least one."""
    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, min(threads, limit)))
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def usable_cores() -> int:
    """Count the cores that torch may use, which OMP_NUM_THREADS and a container's quota both limit."""
    return min(_saved_thread_count or torch.get_num_threads(), cpu_count())


def has_fast_bf16(device: torch.device) -> bool:
    """Return whether the device has bf16 instructions. Emulated bf16 is several times slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def prefers_bf16_linears(device: torch.device, hidden_size: int) -> bool:
    """Return whether a model trains fastest here with only its linear layers in bf16.

    That holds for a narrow model on a CPU: its attention's products are too small and varied to gain.
    """
    is_in_range = _MIN_BF16_HIDDEN_SIZE <= hidden_size < _MIN_WIDE_HIDDEN_SIZE
    return is_in_range and device.type == "cpu" and has_fast_bf16(device)


def prefers_onednn(device: torch.device, dtype: torch.dtype) -> bool:
    """Return whether oneDNN's matrix products are faster here than those of MKL, torch's default.

    MKL leaves AVX-512 unused on AMD's CPUs. On a CPU that has only AVX2, MKL is the faster by a third.
    """
    is_fp32_on_cpu = device.type == "cpu" and dtype == torch.float32
    is_amd_with_avx512 = "AMD" in _cpu_name() and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return is_fp32_on_cpu and is_amd_with_avx512 and torch.backends.mkldnn.is_available()


@contextmanager
def without_tf32() -> Iterator[None]:
    """Make CUDA's fp32 products exact. NVIDIA's images turn on TF32, which keeps only 10 bits."""
    matmul = torch.backends.cuda.matmul
    if matmul.fp32_precision != "tf32":
        yield
        return
    # `allow_tf32` sets both of torch's flags, and torch raises an error if the two disagree.
    matmul.allow_tf32 = False
    try:
        yield
    finally:
        matmul.allow_tf32 = True


def has_compiler(device: torch.device) -> bool:
    """Return whether torch.compile and Triton can build their Python extensions for this device."""
    if not Path(sysconfig.get_path("include"), "Python.h").is_file():
        return False
    if device.type == "cuda":
        return bool(importlib.util.find_spec("triton") and shutil.which(os.environ.get("CC", "gcc")))
    return bool(shutil.which(os.environ.get("CXX", "g++")))


def compiling_pays(device: torch.device, dtype: torch.dtype, flops: float) -> bool:
    """Return whether a run of `flops` operations can be compiled here, and would gain from it."""
    is_long_enough = flops > _MIN_FLOPS_TO_COMPILE.get((device.type, dtype), math.inf)
    return is_long_enough and sys.platform == "linux" and has_compiler(device)


def matmul_rate(device: torch.device, dtype: torch.dtype, hidden_size: int, seconds: float = 0.3) -> float:
    """Time matrix products of a layer's shape for `seconds`, and return the best operations per second."""
    tokens = 16_384 if device.type == "cuda" else 1_024
    inputs = torch.ones(tokens, hidden_size, device=device, dtype=dtype)
    weight = torch.ones(3 * hidden_size, hidden_size, device=device, dtype=dtype)
    timings: list[float] = []
    while len(timings) < 2 or sum(timings) < seconds:
        started = time.perf_counter()
        F.linear(inputs, weight)[0, 0].item()  # `item` waits for a GPU
        timings.append(time.perf_counter() - started)
    return 2 * tokens * weight.numel() / min(timings)


def micro_batch_tokens(model: Any, device: torch.device, dtype: torch.dtype) -> int:
    """Choose a micro-batch's tokens: on a GPU, the largest power of two that trains in the free memory."""
    if device.type == "cpu":
        return _CPU_MICRO_BATCH_TOKENS
    if device.type == "cuda":
        cached_bytes = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        free_bytes = torch.cuda.mem_get_info(device)[0] + cached_bytes
    else:  # an Apple GPU shares its memory with every other program
        free_bytes = torch.mps.recommended_max_memory() // 2 - torch.mps.current_allocated_memory()
    bytes_for_activations = 0.9 * free_bytes - _TRAINING_BYTES_PER_WEIGHT * model.num_parameters()
    tokens = bytes_for_activations / _activation_bytes_per_token(model, dtype)
    tokens = min(max(tokens, _MIN_MICRO_BATCH_TOKENS), _MAX_MICRO_BATCH_TOKENS)
    return 2 ** int(math.log2(tokens))


def training_bytes(model: Any, dtype: torch.dtype, tokens: int) -> int:
    """Estimate the memory of training on micro-batches of `tokens` tokens, without the weights' own."""
    trained_weights = model.num_parameters(only_trainable=True)
    return _TRAINING_BYTES_PER_WEIGHT * trained_weights + _activation_bytes_per_token(model, dtype) * tokens


def _activation_bytes_per_token(model: Any, dtype: torch.dtype) -> int:
    hidden_size = getattr(model.config, "hidden_size", 1024)
    return _ACTIVATION_BYTES[dtype] * hidden_size * getattr(model.config, "num_hidden_layers", 1024)


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether an error means that a device ran out of memory."""
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    # Only CUDA's allocator has an error class of its own.
    return bool(re.search("out of memory|can't allocate memory|not enough memory|ALLOC_FAILED", str(error)))


@contextmanager
def memory_errors() -> Iterator[None]:
    """Turn a lack of memory into a StepError, where smaller micro-batches cannot help."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise StepError(
            "The device has too little memory for this model. Close other programs on it, or choose a "
            "smaller model, a shorter 'max_length' or another --device."
        ) from error


@functools.cache
def reuse_freed_memory() -> None:
    """Make glibc keep the memory that this process frees.

    By default it returns large blocks to the system at once, and the next step faults every page in again.
    """
    if sys.platform != "linux" or platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)

    # Later tensors are cut from this block, and so lie in huge pages. Untouched, it takes no memory.
    size = os.sysconf("SC_PHYS_PAGES") // 2 * mmap.PAGESIZE
    libc.malloc.restype = ctypes.c_void_p
    if address := libc.malloc(ctypes.c_size_t(size)):
        libc.madvise(
            ctypes.c_void_p(address - address % mmap.PAGESIZE), ctypes.c_size_t(size), _MADV_HUGEPAGE
        )
        libc.free(ctypes.c_void_p(address))
