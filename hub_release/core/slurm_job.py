"""Inside a Slurm job: requeue it near its time limit, and when it loses the network."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from hub_release.core.errors import HubReleaseError
from hub_release.core.hub_errors import is_network_fault
from hub_release.core.progress import say
from hub_release.core.signals import Stopped, on_stop, stop_once

_WAIT_FOR_REQUEUE_SECONDS = 60
_MAX_RESTARTS_WITHOUT_NETWORK = 3  # unless the job advances


@contextmanager
def requeuing(list_saved_files: Callable[[], Iterable[Path]]) -> Iterator[None]:
    """Run a job's work. If it stops early, requeue the job or end it with a message.

    `list_saved_files` lists the files from which a next attempt would go on. An attempt that wrote
    none of them has made no progress.
    """
    started = time.time()
    # Without cgroups, torch would take every core of a node that other jobs share.
    os.environ.setdefault("OMP_NUM_THREADS", os.environ.get("SLURM_CPUS_PER_TASK", "1"))

    def has_advanced() -> bool:
        for path in list_saved_files():
            with suppress(FileNotFoundError):  # another job has just cleaned it up
                if path.stat().st_mtime > started and path.stat().st_size:
                    return True
        return False

    try:
        with on_stop(stop_once):
            yield
    except HubReleaseError as error:
        may_restart = int(os.environ.get("SLURM_RESTART_COUNT", 0)) < _MAX_RESTARTS_WITHOUT_NETWORK
        if is_network_fault(error) and (may_restart or has_advanced()):
            _requeue(f"{error}\nThe network failed")
        raise SystemExit(f"Error: {error}") from error
    except Stopped as stop:
        # After SIGTERM, Slurm itself requeues a pre-empted job, and a cancelled one must stay ended.
        if signal.Signals(stop.number).name != "SIGUSR2":  # by name, since Windows lacks this signal
            raise SystemExit("Stopped by Slurm. What was saved is kept.") from None
        if not has_advanced():
            raise SystemExit("Error: the time limit came before any progress. Raise `hours`.") from None
        _requeue("Near the time limit")


def _requeue(reason: str) -> NoReturn:
    say(f"{reason}: requeuing.")
    subprocess.run(["scontrol", "requeue", os.environ["SLURM_JOB_ID"]], check=True)
    time.sleep(_WAIT_FOR_REQUEUE_SECONDS)  # an exit now could pass for the job's end
    raise SystemExit(1) from None
