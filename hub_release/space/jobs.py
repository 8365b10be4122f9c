"""The demo's jobs. Each runs in a worker process, which is killed if the job is cancelled or stalls."""

import json
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any

import psutil

from hub_release.core.bundled import PACKAGE
from hub_release.core.errors import InputError
from hub_release.core.progress import duration, say

EVENT = "event: "  # starts a worker's line of JSON; any other line is for the log
WORKERS, MAX_WAITING = 2, 8
SILENT_SECONDS, MAX_SECONDS, KEPT_SECONDS = 90, 1800, 3600
_WORKER = "import sys; sys.path.insert(0, sys.argv[1]); from hub_release.space.worker import work; work()"


@dataclass
class Job:
    folder: Path  # its name is the job's id, which cannot be guessed
    title: str  # what was given, and to which model
    request: dict[str, Any]
    state: str = "waiting"  # then running, and done, failed or cancelled
    message: str = "Waiting for a free worker."
    share: float | None = None
    result: Any = None
    touched: float = field(default_factory=time.monotonic)

    @property
    def is_open(self) -> bool:
        return self.state in ("waiting", "running")

    def end(self, state: str, message: str) -> None:
        if self.is_open:
            self.state, self.message, self.touched = state, message, time.monotonic()


class Jobs:
    def __init__(self) -> None:
        self._known: dict[str, Job] = {}
        self._waiting = SimpleQueue[Job]()
        for _ in range(WORKERS):
            Thread(target=self._serve, daemon=True).start()

    def add(self, job: Job) -> Job:
        if sum(other.state == "waiting" for other in list(self._known.values())) >= MAX_WAITING:
            raise InputError(
                f"The demo is busy, with {MAX_WAITING} requests waiting. Try again in a few minutes."
            )
        self._known[job.folder.name] = job
        self._waiting.put(job)
        return job

    def find(self, key: str) -> Job:
        if job := self._known.get(key):
            return job
        raise InputError(
            f"This result is gone: results are kept for {duration(KEPT_SECONDS)}. Send your text again."
        )

    def _serve(self) -> None:
        worker = None
        while True:
            self._forget_old()
            with suppress(Empty):
                job = self._waiting.get(timeout=60)
                if job.is_open:
                    job.state, job.message = "running", "Loading the model, and reading your text."
                    worker = worker or _Worker()
                    if not worker.run(job):
                        worker.kill()
                        worker = None

    def _forget_old(self) -> None:
        for key, job in list(self._known.items()):
            if not job.is_open and time.monotonic() - job.touched > KEPT_SECONDS:
                self._known.pop(key, None)
                shutil.rmtree(job.folder, ignore_errors=True)


class _Worker:
    """It lives from job to job, since torch takes seconds to import."""

    def __init__(self) -> None:
        self._process = psutil.Popen(
            [sys.executable, "-P", "-c", _WORKER, str(PACKAGE.parent)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        self._lines = SimpleQueue[str]()
        Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        for line in self._process.stdout:
            self._lines.put(line)

    def run(self, job: Job) -> bool:
        """Whether the worker saw the job through, and is free for another."""
        started = heard = time.monotonic()
        with suppress(OSError):  # a dead worker is noticed below
            print(json.dumps(job.request), file=self._process.stdin, flush=True)
        while job.is_open:
            try:
                line, heard = self._lines.get(timeout=0.2), time.monotonic()
            except Empty:
                line = ""
            if line.startswith(EVENT) and job.is_open:
                vars(job).update(json.loads(line.removeprefix(EVENT)), touched=heard)
                if not job.is_open:
                    return True
            elif line.strip():
                say(line.rstrip())
            elif not line and self._process.poll() is not None:
                job.end("failed", "The work stopped, perhaps for lack of memory. Try a shorter text.")
            if time.monotonic() - heard > SILENT_SECONDS:
                job.end(
                    "failed",
                    f"Stopped after {SILENT_SECONDS} s of no progress. The Hub may not be answering.",
                )
            if time.monotonic() - started > MAX_SECONDS:
                job.end(
                    "failed",
                    f"The work took over {duration(MAX_SECONDS)}, and was stopped. Try a smaller model.",
                )
        return False

    def kill(self) -> None:
        """With the PDF readers that it started."""
        with suppress(psutil.Error):
            for process in [self._process, *self._process.children(recursive=True)]:
                process.kill()
        self._process.wait()
