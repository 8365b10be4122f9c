"""Progress and notices. They go to standard error, and leave standard output to results."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

from hub_release.core.errors import InputError

_SECONDS_BETWEEN_LINES = 15.0
MAX_SECONDS_WITHOUT_YES = 3600  # longer work needs --yes

# Each listener is called with the current stage's description and the share of all work that is done.
listeners: list[Callable[[str, float], None]] = []
# The current stage's description, and its start and width as shares of all work.
_current_stage = ContextVar("stage", default=("", 0.0, 1.0))


def say(message: str) -> None:
    """Print a notice to standard error."""
    print(message, file=sys.stderr, flush=True)


@cache
def say_once(message: str) -> None:
    """Print a notice unless it was printed before, as for a file that a command opens several times."""
    say(message)


def format_duration(seconds: float) -> str:
    """Format a time in seconds, minutes or hours."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def announce_cost(work: str, seconds: float, yes: bool, cheaper: str) -> None:
    """Say how long `work` will take. Over an hour is refused without `yes`, and `cheaper` is offered."""
    estimate = f"{work} will take about {format_duration(max(seconds, 1))} on this machine."
    if seconds > MAX_SECONDS_WITHOUT_YES and not yes:
        raise InputError(f"{estimate} Pass --yes to go ahead, or try {cheaper}.")
    say(estimate)


def format_size(count: float) -> str:
    """Format a number of bytes in kB, MB, GB or TB."""
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count / 1e3:.0f} kB"


def format_count(count: int, noun: str) -> str:
    """Format a count with its noun, as in "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def stage(description: str, start: float, end: float, of: float = 1) -> Iterator[None]:
    """Tell the listeners that the block is the part of the enclosing stage from `start / of` to `end / of`.

    A `Progress` inside the block moves through that part.
    """
    _, outer_start, outer_width = _current_stage.get()
    inner_start = outer_start + outer_width * start / of
    token = _current_stage.set((description, inner_start, outer_width * (end - start) / of))
    try:
        _notify_listeners(0)
        yield
    finally:
        _current_stage.reset(token)


def _notify_listeners(share_of_stage: float) -> None:
    description, start, width = _current_stage.get()
    for listener in listeners:
        listener(description, start + width * share_of_stage)


class Progress:
    """A counter that prints a plain line now and then, which suits a job's log as well as a terminal."""

    def __init__(self, label: str, total: int | None = None, done: int = 0) -> None:
        self.label = label
        self.total = total
        self.done = done
        self._done_at_start = done
        self._started_at = self._printed_at = time.monotonic()

    def advance(self, count: int = 1, note: str = "") -> None:
        """Count `count` more units of work. `note` ends the line, if one is printed now."""
        self.done += count
        _notify_listeners(self.done / self.total if self.total else 0)
        now = time.monotonic()
        if now - self._printed_at < _SECONDS_BETWEEN_LINES or self.done in (self._done_at_start, self.total):
            return
        self._printed_at = now
        line = f"  {self.label}: {self.done:,}"
        if self.total:
            seconds_per_unit = (now - self._started_at) / (self.done - self._done_at_start)
            line += f"/{self.total:,}, {format_duration(seconds_per_unit * (self.total - self.done))} left"
        say(f"{line}, {note}" if note else line)
