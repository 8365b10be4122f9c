"""Progress and notices. They go to standard error, and leave standard output to results."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

from hub_release.core.errors import InputError

_QUIET_SECONDS = 15.0
UNASKED_SECONDS = 3600
listeners: list[Callable[[str, float], None]] = []  # told the current stage, and the share of all work done
_stage = ContextVar("stage", default=("", 0.0, 1.0))  # its description, start and width


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@cache
def say_once(message: str) -> None:
    """A notice about a file, which a command may open several times."""
    say(message)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def announce_cost(work: str, seconds: float, yes: bool, cheaper: str) -> None:
    """Say how long the work will take, and refuse over an hour of it unless the user agreed."""
    estimate = f"{work} will take about {duration(seconds)} on this machine."
    if seconds > UNASKED_SECONDS and not yes:
        raise InputError(f"{estimate} Pass --yes to go ahead, or try {cheaper}.")
    say(estimate)


def size(count: float) -> str:
    """Bytes, in the unit that reads best."""
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count / 1e3:.0f} kB"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def stage(description: str, start: float, end: float, of: float = 1) -> Iterator[None]:
    """Name a part of the enclosing stage for the listeners. A `Progress` inside it moves through the part."""
    _, offset, width = _stage.get()
    outer = _stage.set((description, offset + width * start / of, width * (end - start) / of))
    try:
        _notify(0)
        yield
    finally:
        _stage.reset(outer)


def _notify(share: float) -> None:
    description, start, width = _stage.get()
    for listener in listeners:
        listener(description, start + width * share)


class Progress:
    """Plain lines, now and then, which read as well in a job's log as in a terminal."""

    def __init__(self, label: str, total: int | None = None, done: int = 0) -> None:
        self.label, self.total, self.done = label, total, done
        self._first = done
        self._started = self._shown = time.monotonic()

    def advance(self, count: int = 1, note: str = "") -> None:
        self.done += count
        _notify(self.done / self.total if self.total else 0)
        now = time.monotonic()
        if now - self._shown < _QUIET_SECONDS or self.done in (self._first, self.total):
            return
        self._shown = now
        parts = [f"{self.done:,}"]
        if self.total:
            left = (now - self._started) / (self.done - self._first) * (self.total - self.done)
            parts = [f"{self.done:,}/{self.total:,}", f"{duration(left)} left"]
        say(f"  {self.label}: {', '.join(filter(None, [*parts, note]))}")
