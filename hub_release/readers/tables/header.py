"""Find the header of a CSV file or a worksheet, which may lie below title rows, and read the rows by it."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from statistics import mode
from typing import Any

from hub_release.core.progress import say_once
from hub_release.readers.tables.table import (
    TEXT_NAMES,
    UNCOMPUTED,
    Rows,
    cell_text,
    looks_like_name,
    name_key,
)

RawRow = tuple[int, Sequence[Any]]  # a row's number, and its cells from the left

SAMPLE_ROWS = 60  # from the top of a table
_MAX_TITLE_ROWS = 30
_MAX_HEADER_CELL_CHARACTERS = 1000
_ALL_TEXT_NAMES = frozenset(chain(*TEXT_NAMES))
_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)


@dataclass(frozen=True)
class HeaderRow:
    """A row that is, or may be, a table's header."""

    number: int
    cells: list[str]
    expected_name_count: int  # how many of its cells are names that the caller expects
    text_name_count: int  # and how many are usual names of a text column
    has_title: bool  # a row above it is not empty

    @property
    def evidence(self) -> tuple[int, int]:
        """A sort key that is greater for a likelier header."""
        return self.expected_name_count, self.text_name_count

    @property
    def columns(self) -> list[str]:
        """The names of the columns that have one."""
        return [cell for cell in self.cells if cell]

    @property
    def width(self) -> int:
        """The number of cells up to the last named column."""
        return max(index for index, cell in enumerate(self.cells) if cell) + 1

    def announce_title(self, path: Path) -> None:
        """Tell the user if rows above the header are skipped."""
        if self.has_title:
            say_once(f"{path}: row {self.number} is the header, and what is above it is taken for a title.")

    def read_rows(self, raw_rows: Iterable[RawRow], path: Path) -> Rows:
        """Yield the rows below the header, with their cells by column, but not a last row of totals."""
        named_columns = [(index, name) for index, name in enumerate(self.cells) if name]
        columns = self.columns
        totals_row = None  # held back until it is known whether another row follows
        for number, cells in raw_rows:
            row = {name: cells[index] if index < len(cells) else "" for index, name in named_columns}
            repeats_header = list(row.values()) == columns  # as in files that were joined end to end
            if number <= self.number or repeats_header:
                continue
            if totals_row:
                yield totals_row
            totals_row = (number, row) if _looks_like_totals(row.values()) else None
            if not totals_row:
                yield number, row
        if totals_row:
            say_once(f"{path}: row {totals_row[0]} is taken for a row of totals, and is left out.")


def _looks_like_totals(cells: Iterable[Any]) -> bool:
    """Return whether a row of several columns holds a word such as "Total", and otherwise only figures."""
    texts = [cell_text(cell) for cell in cells]
    filled = [text for text in texts if text]
    if len(texts) < 2 or not filled or not _TOTAL.fullmatch(filled[0]):
        return False
    return all(text == UNCOMPUTED or not any(map(str.isalpha, text)) for text in filled[1:])


def find_header(sample: Sequence[RawRow], expect: Collection[str]) -> HeaderRow:
    """Find the header among a table's first rows that are not empty.

    It is the row with the most names from `expect`, or else the first with a usual name of a text
    column, or else the first that is too full to be a title.
    """
    expected_keys = {name_key(name) for name in expect}
    candidates = []
    for index, (number, cells) in enumerate(sample[:_MAX_TITLE_ROWS]):
        names = [cell_text(cell) for cell in cells]
        keys = {name_key(name) for name in names if 0 < len(name) < _MAX_HEADER_CELL_CHARACTERS}
        candidates.append(
            HeaderRow(
                number,
                names,
                expected_name_count=len(keys & expected_keys),
                text_name_count=len(keys & _ALL_TEXT_NAMES),
                has_title=index > 0,
            )
        )
    best = max(candidates, key=lambda row: row.expected_name_count)
    if best.expected_name_count:
        return best
    for index, row in enumerate(candidates):
        if row.text_name_count and _is_header_not_data(row, candidates[:index], candidates[index + 1 :]):
            return row
    usual_column_count = mode(len(row.columns) for row in reversed(candidates))  # a tie goes to lower rows
    return next(row for row in candidates if _is_full(row, usual_column_count))


def _is_header_not_data(row: HeaderRow, above: list[HeaderRow], below: list[HeaderRow]) -> bool:
    """Return whether a word such as "article" names a column here, and is not a value of a data row."""
    has_only_titles_above = all(len(other.columns) < max(2, len(row.columns)) for other in above)
    if has_only_titles_above:
        return True
    has_only_names = all(looks_like_name(cell) and not cell.isdigit() for cell in row.cells)
    has_rival = any(other.text_name_count for other in above + below)
    return has_only_names and not has_rival and "text" in map(name_key, row.cells)


def _is_full(row: HeaderRow, usual_column_count: int) -> bool:
    index_columns = 0 if row.cells[0] else 1  # pandas writes its index column without a name
    return len(row.columns) + index_columns >= usual_column_count
