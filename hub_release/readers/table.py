"""A table's columns and rows, whatever its format."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hub_release.core.errors import InputError

Rows = Iterator[tuple[int, dict[str, Any]]]

# Names of a text column, as `name_key` gives them. One from an earlier group wins.
TEXT_NAMES = (
    ("text",),
    ("fulltext", "body", "bodytext", "content", "article", "articletext", "sourcearticle", "maintext"),
    ("document", "paragraph", "passage", "sentence"),
    ("abstract",),
)
_LONGEST_NAME = 80
_COLUMNS_LISTED = 30


@dataclass(frozen=True)
class Table:
    """`rows()` streams (the row number that a user sees, cells by column), without empty rows.

    An empty cell is "" or None. Words such as "None" and "NA" are text. Columns with no name are left out.
    """

    origin: Path | str
    columns: list[str]
    rows: Callable[[], Rows]
    class_names: Mapping[str, list[str]] = field(default_factory=dict)  # what a column's ids stand for

    def has(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.columns)

    def column(self, name: str) -> str:
        """The column's real name, whatever the case or spacing of `name`."""
        matches = [column for column in self.columns if column == name] or [
            column for column in self.columns if name_key(column) == name_key(name)
        ]
        if not matches:
            raise InputError(
                f"{self.origin} has no column '{name}'. Its columns are: {self.listed_columns()}. "
                "Name one of these, or correct the header row."
            )
        if len(matches) > 1:
            raise InputError(f"{self.origin} has {len(matches)} columns named '{name}'. Rename all but one.")
        return matches[0]

    def listed_columns(self) -> str:
        shown = ", ".join(f"'{column:.{_LONGEST_NAME}}'" for column in self.columns[:_COLUMNS_LISTED])
        more = len(self.columns) - _COLUMNS_LISTED
        return f"{shown} and {more} more" if more > 0 else shown


def name_key(name: str) -> str:
    """What is left of a name without its case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", name).casefold()


def looks_like_name(cell: str) -> bool:
    return len(cell) <= _LONGEST_NAME and not (cell.endswith((".", "!")) and " " in cell)


def cell_text(cell: Any) -> str:
    """A cell as a spreadsheet shows it: nothing for a missing value, and 1 for 1.0."""
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def text_column(table: Table, named: str | None = None) -> str:
    """The column that the user named, or else the one that obviously holds the text."""
    if named:
        return table.column(named)
    for names in TEXT_NAMES:
        matches = [column for column in table.columns if name_key(column) in names]
        if len(matches) == 1:
            return matches[0]
        if matches:
            break
    if len(table.columns) == 1 and looks_like_name(table.columns[0]):
        return table.columns[0]
    raise InputError(
        f"{table.origin} has no obvious text column. Its columns are: {table.listed_columns()}. "
        "Say which holds the text, or call it 'text' in a header row."
    )


def table_texts(table: Table, columns: Sequence[str]) -> Iterator[tuple[int, str]]:
    """The number and text of each row that has any text."""
    column = choose_text_column(table, columns)
    return ((row, text) for row, cells in table.rows() if (text := cell_text(cells.get(column))))


def choose_text_column(table: Table, columns: Sequence[str]) -> str:
    """The first of `columns` that the table has, or the obvious one if none is named."""
    return text_column(table, next(filter(table.has, columns), columns[0]) if columns else None)
