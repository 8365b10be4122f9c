"""Markdown for cards, reports and data sheets, in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|^[#>=]|^[+-](?!\d)")
_LIST_NUMBER = re.compile(r"^\d+(?=[.)]( |$))")


class Markdown(str):
    """Text that goes into a card as it is."""


def escape(value: object) -> Markdown:
    if isinstance(value, Markdown):
        return value
    line = _MARKUP.sub(r"\\\g<0>", " ".join(str(value).split()))
    return Markdown(re.sub(r"<(?!\.)", "&lt;", _LIST_NUMBER.sub(r"\g<0>\\", line)))


def pipe_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table whose first column is aligned left, and the others right."""
    rule = [Markdown(":--"), *[Markdown("--:")] * (len(columns) - 1)]
    return "\n".join(f"| {' | '.join(map(escape, row))} |" for row in [columns, rule, *rows])
