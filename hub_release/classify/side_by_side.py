"""Runs a model's independent fits at the same time, each in a process with cores or a GPU of its own.

Threads speed one small fit up far less than processes speed up many.
"""

import gc
from collections import Counter, deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import ExitStack, contextmanager
from copy import deepcopy

from hub_release.classify.fitting import Fitter
from hub_release.classify.runs import Fit, FitCost, Run
from hub_release.core.errors import StepError
from hub_release.core.workers import worker_pool

_MIN_SECONDS = 30  # less work is not worth the few seconds that workers take to start


def has_several_processors(device: str) -> bool:
    """Return whether there is a second core or GPU, without which no worker starts."""
    from hub_release.encoder import hardware

    return hardware.usable_cores() > 1 or len(hardware.visible_gpus(device)) > 1


def worker_count(cost: FitCost) -> int:
    """Return how many fits should run at once."""
    return 1 if cost.seconds < _MIN_SECONDS else cost.max_workers()


def seconds_side_by_side(cost: FitCost) -> float:
    """Estimate the time of the fits, when they run as `worker_count` says."""
    return cost.seconds / worker_count(cost)


def fit_in_workers(fitter: Fitter, runs: Sequence[Run], cost: FitCost) -> Generator[Run, None, None]:
    """Make the runs' unfinished fits, and yield a run when its last is stored, so that it can be scored.

    Where workers would not help, this fits and yields nothing.
    """
    workers = worker_count(cost)
    if workers == 1:
        return
    # Longest first, so that no core waits long for the last one.
    fits = sorted(fitter.unfinished_fits(runs), key=lambda fit: fit.training_characters, reverse=True)
    fits_left = Counter(fit.run for fit in fits)
    fitter.model.clear_tokenizers()  # or they would be sent with every fit
    with _start_workers(cost, workers) as pools:
        for fit in _store_fits(fitter, fits, pools):
            fits_left[fit.run] -= 1
            if not fits_left[fit.run]:
                yield fit.run


@contextmanager
def _start_workers(cost: FitCost, workers: int) -> Iterator[list[Executor]]:
    """Yield each worker's pool. A GPU has a pool of its own, whose process sees no other GPU."""
    if not cost.gpus:
        with worker_pool(workers, threads=cost.cores // workers) as pool:
            yield [pool] * workers
        return
    import torch

    gc.collect()
    torch.cuda.empty_cache()  # what this process took to estimate the cost
    with ExitStack() as stack:
        yield [stack.enter_context(worker_pool(1, gpu=gpu)) for gpu in cost.gpus[:workers]]


def _store_fits(fitter: Fitter, fits: Sequence[Fit], pools: Sequence[Executor]) -> Iterator[Fit]:
    """Give the next fit to whichever worker is free, and yield each fit once it is stored."""
    # A pool pickles its work in another thread, while the caller's scoring changes the model's caches.
    # They are copied in one call, so that the copies still share one model.
    fitter, fit_copies = deepcopy((fitter, fits))
    queue = deque(zip(fits, fit_copies, strict=True))
    running: dict[Future[None], tuple[Fit, Executor]] = {}

    def start_next(pool: Executor) -> None:
        if queue:
            fit, fit_copy = queue.popleft()
            running[pool.submit(fitter.store_fit, fit_copy)] = (fit, pool)

    for pool in pools:
        start_next(pool)
    while running:
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            fit, pool = running.pop(future)
            try:
                future.result()
                start_next(pool)
            except BrokenExecutor as error:
                raise StepError(
                    "A worker process died, perhaps for lack of memory. Finished fits are kept: run again, "
                    "and if it recurs, fit one at a time with OMP_NUM_THREADS=1, or on GPUs --device cuda:0."
                ) from error
            except StepError as error:
                raise StepError(f"{fit.run} failed and has no score. {error}") from error
            yield fit
