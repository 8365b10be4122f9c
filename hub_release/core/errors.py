"""Errors that end a command with a message and no traceback."""

import difflib
from collections.abc import Iterable


class HubReleaseError(Exception):
    """An error whose message is all that the user needs."""

    exit_status = 1


class InputError(HubReleaseError):
    """Bad input. The message names the file, the row or key, the cause and the remedy."""

    exit_status = 2


class DamagedFile(InputError):
    """A file of ours that is missing, cut short or edited."""


class StepError(HubReleaseError):
    """Work that started and failed. Everything finished before it is kept."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else all of them."""
    by_folded = {choice.casefold(): choice for choice in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"Choose from: {', '.join(by_folded.values())}."


def first_line(error: BaseException) -> str:
    """A library's error, short enough to stand inside one of our sentences."""
    return str(error).strip().partition("\n")[0].rstrip(".")
