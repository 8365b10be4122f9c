"""The `hub-release` command. Its modules import the work lazily, so that `--help` is quick."""

import errno
import io
import os
import sys
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from hub_release import __version__
from hub_release.cli import auditing, predicting, releasing, scoring, stages, studies, training, use
from hub_release.core.errors import HubReleaseError
from hub_release.core.signals import Stopped, on_stop, stop_now


class _GroupWithPlainFlags(TyperGroup):
    """A group of commands whose help does not show `<bool>` after each flag, as if it took a value."""

    def make_context(self, *args: Any, **kwargs: Any) -> Any:
        for command in (self, *self.commands.values()):
            for parameter in command.get_params(typer.Context(command)):
                if getattr(parameter, "is_flag", False):
                    parameter.metavar = ""
        return super().make_context(*args, **kwargs)


app = typer.Typer(
    cls=_GroupWithPlainFlags, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
for module in (use, predicting, training, scoring, auditing, studies, releasing, stages):
    app.add_typer(module.app)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(__version__)
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Pretrain, merge, score and release a family of domain-adapted encoders."""


def main() -> None:
    """Run the command line. An expected failure ends in one message and an exit status, with no traceback."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("GRADIO_ANALYTICS_ENABLED", "False")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    # The encoding of a terminal or a pipe may lack a character of a user's text.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with on_stop(stop_now):
            app(prog_name="hub-release")
    except Stopped as stop:
        print(f"\n{stop}", file=sys.stderr)
        sys.exit(128 + stop.number)  # as a shell reports a signal
    except HubReleaseError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS) and error.filename:
            _fail(f"{error.filename} cannot be used: {error.strerror}. Work on a copy that is yours.", 2)
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            _fail("The disk is full. Free some space and run again: finished work is kept.", 1)
        raise


def _fail(message: str, status: int) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)
