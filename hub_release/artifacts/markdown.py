"""Markdown for cards, reports and data sheets, in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

_MARKUP = re.compile(
    r"""
      [\\`*\[\]|~$]                   # code, emphasis, links, cells, strike-through and maths
    | (?<![^\W_])_ | _(?![^\W_])      # an underscore, unless it is inside a word
    | &(?=\#?\w+;)                    # the start of an HTML entity
    | ^[\#>=]                         # a heading or a quotation
    | ^[+-](?!\d)                     # a bullet, but not a number's sign
    """,
    re.VERBOSE,
)
_LIST_NUMBER = re.compile(r"^\d+(?=[.)]( |$))")
_TAG_START = re.compile(r"<(?!\.)")  # a p-value such as <.001 opens no tag


class Markdown(str):
    """Text that is already Markdown, and so is not escaped."""


def escape(value: object) -> Markdown:
    """Write a value as one line of Markdown that shows its text literally."""
    if isinstance(value, Markdown):
        return value
    line = " ".join(str(value).split())
    line = _MARKUP.sub(r"\\\g<0>", line)
    line = _LIST_NUMBER.sub(r"\g<0>\\", line)
    return Markdown(_TAG_START.sub("&lt;", line))


def pipe_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Write a table whose first column is aligned left, and the others right."""
    alignments = [Markdown(":--")] + [Markdown("--:")] * (len(columns) - 1)
    return "\n".join(f"| {' | '.join(map(escape, row))} |" for row in [columns, alignments, *rows])
