"""The processes in which the demo's models run, so that a request can be ended at once."""

import asyncio
import os
import shutil
import signal
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any

import psutil

# Unlike the standard library's, these processes neither fork a server's threads nor rerun its script.
from joblib.externals.loky.backend import get_context

from hub_release.core.errors import HubReleaseError, InputError, StepError
from hub_release.core.progress import listeners, say

MODEL_FAILURE = (
    "The model could not be run. It may be private, damaged or out of reach. "
    "Choose another model, or try again later. The server's log has the cause."
)


class RefusedInput(InputError):
    """A fault of what the visitor sent. Any other error may name the server's paths, and is only logged."""


@dataclass(frozen=True)
class _ProgressUpdate:
    description: str
    share: float


class Worker:
    """A process that serves one request after another, since torch takes seconds to import."""

    def __init__(self, uploads: Path) -> None:
        """Start the process. It deletes the folder `uploads` if it outlives the server."""
        self._uploads = uploads
        self._is_closed = False
        self._start()

    async def run(self, work: Callable[[], Any], show_progress: Callable[[float, str], object]) -> Any:
        """Return the result of `work`. If the caller is cancelled, the process is replaced."""
        if not self._process.is_alive():
            self._restart()
        highest_share = 0.0
        try:
            self._connection.send(work)
            message = await asyncio.to_thread(self._connection.recv)
            while isinstance(message, _ProgressUpdate):
                highest_share = max(highest_share, message.share)
                show_progress(highest_share, message.description)
                message = await asyncio.to_thread(self._connection.recv)
        except asyncio.CancelledError:
            self._restart()
            raise
        except (EOFError, OSError) as error:
            self._restart()
            raise StepError("The work stopped, perhaps for lack of memory. Try a shorter text.") from error
        if isinstance(message, HubReleaseError):
            raise message
        return message

    def close(self) -> None:
        """End the process for good."""
        self._is_closed = True
        self._kill()

    def _kill(self) -> None:
        """End the process, and any that it started."""
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(self._process.pid)
            for member in [process, *process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        self._process.join()

    def _start(self) -> None:
        self._connection, worker_end = Pipe()
        self._process = get_context("loky").Process(target=_serve, args=[worker_end, self._uploads])
        self._process.start()
        worker_end.close()

    def _restart(self) -> None:
        if not self._is_closed:
            self._kill()
            self._start()


def log_failure(error: Exception) -> None:
    """Write the cause of a failure to the server's log."""
    say(str(error) if isinstance(error, HubReleaseError) else "".join(traceback.format_exception(error)))


def _serve(connection: Any, uploads: Path) -> None:
    """Answer each function that arrives with its progress, and then with its result or an error."""
    for name in ("SIGINT", "SIGHUP"):  # a terminal's signals are for the server
        if hasattr(signal, name):
            signal.signal(signal.Signals[name], signal.SIG_IGN)
    listeners.append(lambda description, share: connection.send(_ProgressUpdate(description, share)))
    requests = SimpleQueue[Callable[[], Any]]()
    Thread(target=_receive_until_server_ends, args=[connection, requests, uploads]).start()
    while True:
        work = requests.get()
        try:
            connection.send(work())
        except RefusedInput as error:
            connection.send(error)
        except Exception as error:
            log_failure(error)
            connection.send(StepError(MODEL_FAILURE))


def _receive_until_server_ends(connection: Any, requests: SimpleQueue[Any], uploads: Path) -> None:
    """Queue the server's requests, and delete the uploads when its pipe closes."""
    # The pipe closes however the server ends, and a server that was killed could not delete them itself.
    with suppress(EOFError, OSError):
        while True:
            requests.put(connection.recv())
    shutil.rmtree(uploads, ignore_errors=True)
    os._exit(0)
