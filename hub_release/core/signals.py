"""Signals that ask a run to stop: Ctrl-C, a kill or pre-emption, and Slurm's warning of a time limit."""

import signal
import sys
import threading
from _thread import interrupt_main
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

STOP_SIGNALS = [signal.Signals[name] for name in ("SIGINT", "SIGTERM", "SIGUSR2") if hasattr(signal, name)]
_RESEND_SECONDS = 0.1  # enough for a `__del__` to return


class Stopped(BaseException):
    """Raised when a stop signal arrives. `number` is the signal's.

    It is neither an Exception, which libraries swallow, nor a KeyboardInterrupt, which Typer swallows.
    """

    def __init__(self, number: int) -> None:
        super().__init__("Stopped. Finished work is kept: run the same command to go on.")
        self.number = number


@contextmanager
def on_stop(handle: Callable[[int], object]) -> Iterator[None]:
    """Call `handle` with the number of each stop signal that arrives inside the block."""
    if threading.current_thread() is not threading.main_thread():  # only that one may set handlers
        yield
        return

    def install_handlers() -> dict[signal.Signals, Any]:
        return {number: signal.signal(number, lambda number, _: handle(number)) for number in STOP_SIGNALS}

    def repeat_lost_signal(unraisable: Any) -> None:
        # Python drops an exception that is raised inside a `__del__`, so the signal is sent again after it.
        if isinstance(unraisable.exc_value, Stopped):
            install_handlers()  # `stop_once` has set the signals to be ignored
            threading.Timer(_RESEND_SECONDS, interrupt_main, [unraisable.exc_value.number]).start()
        else:
            previous_hook(unraisable)

    previous_handlers = install_handlers()
    previous_hook = sys.unraisablehook
    sys.unraisablehook = repeat_lost_signal
    try:
        yield
    finally:
        sys.unraisablehook = previous_hook
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)


def stop_now(number: int) -> None:
    """Handle a stop signal by raising Stopped."""
    raise Stopped(number)


def stop_once(number: int) -> None:
    """Handle a stop signal by raising Stopped, and ignore later ones, which would cut the clean-up short."""
    for stop_signal in STOP_SIGNALS:
        signal.signal(stop_signal, signal.SIG_IGN)
    raise Stopped(number)
