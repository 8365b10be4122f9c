"""Finds the header in a grid of cells, as in CSV or Excel, and names the cells below it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import mode
from typing import Any

from hub_release.readers.table import TEXT_NAMES, Rows, cell_text, looks_like_name, name_key

SAMPLE_ROWS = 60
_MAX_TITLE_ROWS = 30
_LONGEST_HEADER = 1000
_USUAL_NAMES = frozenset(chain(*TEXT_NAMES))
GridRow = tuple[int, Sequence[Any]]  # a row's number and its cells


@dataclass(frozen=True)
class HeaderRow:
    number: int
    cells: list[str]
    evidence: tuple[int, int]  # how many expected names it holds, and how many usual ones

    @property
    def columns(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def width(self) -> int:
        """Up to the last named column."""
        return max(index for index, cell in enumerate(self.cells) if cell) + 1

    def name_cells(self, lines: Iterable[GridRow]) -> Rows:
        named = [(index, name) for index, name in enumerate(self.cells) if name]
        columns = self.columns
        for number, cells in lines:
            if number > self.number:
                row = {name: cells[index] if index < len(cells) else "" for index, name in named}
                # Files joined end to end repeat their header.
                if list(row.values()) != columns:
                    yield number, row


def find_header(sample: Sequence[GridRow], expect: Collection[str]) -> HeaderRow:
    """The row with the expected names, or with a usual one, or else the first too full to be a title."""
    expected = {name_key(name) for name in expect}
    candidates = []
    for number, cells in sample[:_MAX_TITLE_ROWS]:
        names = [cell_text(cell) for cell in cells]
        keys = {name_key(name) for name in names if len(name) < _LONGEST_HEADER}
        candidates.append(HeaderRow(number, names, (len(keys & expected), len(keys & _USUAL_NAMES))))
    best = max(candidates, key=lambda header: header.evidence[0])
    if best.evidence[0]:
        return best
    for index, header in enumerate(candidates):
        if header.evidence[1] and _is_header_not_values(header, candidates[:index], candidates[index + 1 :]):
            return header
    usual_count = mode(len(header.columns) for header in reversed(candidates))
    return next(header for header in candidates if _is_full(header, usual_count))


def _is_header_not_values(header: HeaderRow, above: list[HeaderRow], below: list[HeaderRow]) -> bool:
    """A word such as "article" may also be a value, in a column that says what each row is."""
    if all(len(row.columns) < max(2, len(header.columns)) for row in above):
        return True
    only_names = all(looks_like_name(cell) and not cell.isdigit() for cell in header.cells)
    alone = not any(row.evidence[1] for row in above + below)
    return only_names and alone and "text" in map(name_key, header.cells)


def _is_full(header: HeaderRow, usual_count: int) -> bool:
    unnamed_index = not header.cells[0]
    return len(header.columns) + unnamed_index >= usual_count
