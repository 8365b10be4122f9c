"""Runs independent steps at the same time, each on one thread, in processes forked from this one.

`core.workers.worker_pool` would not do here. It starts fresh processes and pickles their work, but steps hold
closures that cannot be pickled. It also kills its workers outright, and these must save their state first.
"""

import ctypes
import multiprocessing
import os
import signal
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait

import torch  # before the fork, so that no worker has to import it
from threadpoolctl import threadpool_limits

from hub_release.core.errors import StepError
from hub_release.core.signals import STOP_SIGNALS, on_stop, stop_once
from hub_release.core.steps import Step
from hub_release.encoder import hardware
from hub_release.study.execution import Execution

_PR_SET_PDEATHSIG = 1  # from Linux's headers: the option that signals a process when its parent dies

_execution: Execution  # set in each worker, which is sent only the index of a step


def run_side_by_side(execution: Execution, steps: Sequence[Step], workers: int) -> None:
    """Run the steps in worker processes, and start each one once those that it needs are done."""
    waiting = list(steps)
    running: dict[Future[float], Step] = {}
    unrelated_children = set(multiprocessing.active_children())
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(workers, context, initializer=_start_worker, initargs=(execution,)) as pool:
        try:
            while waiting or running:
                unfinished = {*waiting, *running.values()}
                ready = next((step for step in waiting if unfinished.isdisjoint(step.needs)), None)
                if ready and len(running) < workers:
                    waiting.remove(ready)
                    if execution.begin(ready):
                        running[pool.submit(_make_step, execution.steps.index(ready))] = ready
                else:
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        execution.finish(running.pop(future), future.result())
        except BrokenExecutor as error:
            raise StepError(
                "A worker process died, perhaps for lack of memory. Finished work is kept: run again, and if "
                "it recurs, set `workers: 1` under the study's `compute`."
            ) from error
        finally:
            # After an error or a stop, SIGTERM makes each running step save what it can, and end.
            while wait(running, timeout=0.2).not_done:
                for worker in set(multiprocessing.active_children()) - unrelated_children:
                    worker.terminate()


def _start_worker(execution: Execution) -> None:
    global _execution
    _execution = execution
    # Die with the parent, or a killed run's workers would keep its locks.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    for number in STOP_SIGNALS:  # between steps there is nothing to stop
        signal.signal(number, signal.SIG_IGN)
    # Floating-point sums depend on the number of threads. The variables reach libraries that load later.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    # Forget how many threads the parent had, or each evaluation would start as many workers of its own.
    hardware.use_one_thread(False)
    torch.set_num_threads(1)
    threadpool_limits(1)


def _make_step(index: int) -> float:
    with on_stop(stop_once):
        return _execution.make(_execution.steps[index])
