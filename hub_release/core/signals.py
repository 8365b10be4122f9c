"""Signals that ask a run to stop: Ctrl-C, a kill or pre-emption, and Slurm's warning of a time limit."""

import signal
import sys
import threading
from _thread import interrupt_main
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

STOP_SIGNALS = [signal.Signals[name] for name in ("SIGINT", "SIGTERM", "SIGUSR2") if hasattr(signal, name)]


class Stopped(BaseException):
    """Not an Exception, which libraries swallow, nor a KeyboardInterrupt, which Typer does."""

    def __init__(self, number: int) -> None:
        super().__init__("Stopped. Finished work is kept: run the same command to go on.")
        self.number = number


@contextmanager
def on_stop(handle: Callable[[int], object]) -> Iterator[None]:
    """Call `handle` with the number of each stop signal that arrives inside the block."""
    handled = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else []

    def listen() -> dict[signal.Signals, Any]:
        return {number: signal.signal(number, lambda number, _: handle(number)) for number in handled}

    def stop_again(unraisable: Any) -> None:
        """Python drops an exception that is raised inside a `__del__`, so the signal is repeated after it."""
        if isinstance(unraisable.exc_value, Stopped):
            listen()
            threading.Timer(0.1, interrupt_main, [unraisable.exc_value.number]).start()
        else:
            hook(unraisable)

    before, hook = listen(), sys.unraisablehook
    if handled:
        sys.unraisablehook = stop_again
    try:
        yield
    finally:
        if handled:
            sys.unraisablehook = hook
        for number, handler in before.items():
            signal.signal(number, handler)


def stop_now(number: int) -> None:
    raise Stopped(number)


def stop_once(number: int) -> None:
    """A second signal must not cut the clean-up short."""
    for repeated in STOP_SIGNALS:
        signal.signal(repeated, signal.SIG_IGN)
    raise Stopped(number)
