"""The demo's queue. A request runs in a worker process, which is killed if it is cancelled or stalls."""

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

from hub_release.core.bundled import PACKAGE
from hub_release.core.errors import InputError
from hub_release.core.progress import duration, say

EVENT = "event: "  # starts a worker's line of JSON; any other line is for the log
PASTED = "Pasted text.txt"  # the file as which the page sends a pasted text
WORKERS, MAX_WAITING = 2, 8
SILENT_SECONDS, MAX_SECONDS, KEPT_SECONDS = 90, 1800, 3600
_WORKER = (
    "import sys; sys.path.insert(0, sys.argv[1]);"
    "from hub_release.space import worker; worker.work(sys.argv[2])"
)


@dataclass
class DemoRequest:
    folder: Path  # its name is the request's id, which cannot be guessed
    sender: str
    title: str  # what was given, and to which model
    arguments: dict[str, Any]
    is_shared: bool = False  # somebody other than the sender has opened its address
    state: str = "waiting"  # then running, and done, failed or cancelled
    message: str = "Starting"
    share: float = 0
    result: Any = None
    since: float = field(default_factory=time.monotonic)  # when it came into this state

    @property
    def is_open(self) -> bool:
        return self.state in ("waiting", "running")

    def move_to(self, state: str, message: str, result: Any = None) -> None:
        if self.is_open:
            self.result, self.message, self.since, self.state = result, message, time.monotonic(), state


class RequestQueue:
    def __init__(self, home: Path) -> None:
        self._home, self._known, self._waiting = home, dict[str, DemoRequest](), SimpleQueue[DemoRequest]()
        self._idle: list[_Worker] = []  # the last is taken first, since it has a model's libraries loaded
        for _ in range(WORKERS):
            Thread(target=self._serve, daemon=True).start()

    def add(self, request: DemoRequest) -> dict[str, Any]:
        if len(self._line()) >= MAX_WAITING:
            raise InputError(
                f"The demo is busy, with {MAX_WAITING} requests waiting. Try again in a few minutes."
            )
        self._known[request.folder.name] = request
        self._waiting.put(request)
        return self.status(request)

    def find(self, key: str) -> DemoRequest:
        if request := self._known.get(key):
            return request
        raise InputError(
            f"This result is gone: results are kept for {duration(KEPT_SECONDS)}. Send your text again."
        )

    def status(self, request: DemoRequest) -> dict[str, Any]:
        shown = {name: getattr(request, name) for name in ("state", "title", "message", "share", "result")}
        if request in (line := self._line()):
            shown["message"] = f"Waiting: you are number {line.index(request) + 1} in the queue."
        return shown | {"id": request.folder.name, "elapsed": duration(time.monotonic() - request.since)}

    def _line(self) -> list[DemoRequest]:
        return [request for request in list(self._known.values()) if request.state == "waiting"]

    def _serve(self) -> None:
        while True:
            self._forget_old()
            with suppress(Empty):
                request = self._waiting.get(timeout=60)
                request.move_to("running", request.message)
                if request.is_open:
                    self._run(request)

    def _run(self, request: DemoRequest) -> None:
        try:
            worker = self._idle.pop()
        except IndexError:
            worker = _Worker(self._home)
        if worker.run(request):
            self._idle.append(worker)
        else:
            worker.kill()
            self._idle.insert(0, _Worker(self._home))  # one must be left to delete the uploads

    def _forget_old(self) -> None:
        for key, request in list(self._known.items()):
            if not request.is_open and time.monotonic() - request.since > KEPT_SECONDS:
                self._known.pop(key, None)
                shutil.rmtree(request.folder, ignore_errors=True)


class _Worker:
    """A process that serves many requests, since torch takes seconds to import. It ends with the server."""

    def __init__(self, home: Path) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _WORKER, str(PACKAGE.parent), str(home)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,  # a terminal's signals are for the server
        )
        self._lines = SimpleQueue[str]()
        Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        for line in self._process.stdout or ():
            self._lines.put(line)

    def run(self, request: DemoRequest) -> bool:
        """Whether the worker saw the request through, and is free for another."""
        heard = time.monotonic()
        with suppress(OSError):  # a dead worker is noticed below
            print(json.dumps([str(request.folder), request.arguments]), file=self._process.stdin, flush=True)
        while request.is_open:
            try:
                line, heard = self._lines.get(timeout=0.2), time.monotonic()
            except Empty:
                line = ""
            if line.startswith(EVENT) and request.is_open:
                event = json.loads(line.removeprefix(EVENT))
                if "state" in event:
                    request.move_to(**event)
                    return True
                request.message, request.share = event["message"], max(request.share, event["share"])
            elif line.strip():
                say(line.rstrip())
            elif not line and self._process.poll() is not None:
                request.move_to("failed", "The work stopped, perhaps for lack of memory. Try a shorter text.")
            if time.monotonic() - heard > SILENT_SECONDS:
                cause = f"Stopped after {SILENT_SECONDS} s of no progress. The Hub may not be answering."
                request.move_to("failed", cause)
            if time.monotonic() - request.since > MAX_SECONDS:
                cause = f"The work took over {duration(MAX_SECONDS)}, and was stopped. Try a smaller model."
                request.move_to("failed", cause)
        return False

    def kill(self) -> None:
        """The PDF readers that it started end with it."""
        self._process.kill()
        self._process.wait()
