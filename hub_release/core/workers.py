"""Worker processes, and the memory that is left for them."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")  # the memory limit of a container or a Slurm job


def free_memory() -> int:
    """Return the bytes that new processes may take."""
    limit = _CGROUP_LIMIT.read_text().strip() if _CGROUP_LIMIT.is_file() else ""
    available = psutil.virtual_memory().available
    if not limit.isdigit():  # there is no such file, or it says "max"
        return available
    return min(available, int(limit) - psutil.Process().memory_info().rss)


@contextmanager
def worker_pool(
    workers: int, threads: int = 1, prepare: Callable[[], object] | None = None, gpu: str | None = None
) -> Iterator[Executor]:
    """Start processes that each call `prepare`, and that end with the block or with this process.

    Each computes on `threads` threads. With `gpu`, that is the only GPU that they see.
    """
    # Unlike the standard pool, this one neither forks a process with threads nor reruns the caller's script.
    from joblib.externals.loky import ProcessPoolExecutor

    # Between two jobs, loky replaces a worker that has grown by 300 MB. That loses nothing, and is no leak.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given to the executor")
    thread_limits = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")
    environment = dict.fromkeys(thread_limits, str(threads))
    if gpu is not None:
        environment["CUDA_VISIBLE_DEVICES"] = gpu
    pool: Any = ProcessPoolExecutor(
        workers, initializer=_start_worker, initargs=(os.getpid(), prepare), env=environment
    )
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _start_worker(parent_pid: int, prepare: Callable[[], object] | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process, and the parent answers it
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()
    if prepare:
        prepare()


def _exit_with_parent(parent_pid: int) -> None:
    """End this worker when its parent is gone, or it would write over the next run's files."""
    while os.getppid() == parent_pid:
        time.sleep(0.1)
    os._exit(1)
