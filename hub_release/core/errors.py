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
    """A file that hub-release wrote and that is missing, cut short or edited."""


class StepError(HubReleaseError):
    """Work that started and failed. Everything finished before it is kept."""


def suggest(name: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the choice nearest to `name`, or else lists all choices."""
    by_folded_name = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(name.casefold(), by_folded_name, n=1)
    if nearest:
        return f"Did you mean '{by_folded_name[nearest[0]]}'?"
    return f"Choose from: {', '.join(by_folded_name.values())}."


def first_line(error: BaseException) -> str:
    """Shorten a library's error so that it can stand inside one of our sentences."""
    return str(error).strip().partition("\n")[0].rstrip(".")
