"""CSV and TSV, with the separator found from the content."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from hub_release.core.errors import InputError
from hub_release.core.tables.encoding import open_text
from hub_release.core.tables.grid import SAMPLE_ROWS, Header, Line, find_header
from hub_release.core.tables.table import Rows, Table, looks_like_name

MAX_CELL_CHARACTERS = 100_000_000
_SAMPLE_CHARACTERS = 2_000_000
_NO_SEPARATOR = "\x1f"  # a file of one column may hold bare commas
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*\n?', re.IGNORECASE)

csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))


@dataclass(frozen=True)
class _Dialect:
    separator: str
    quoted: bool = True


class _BrokenRow(Exception):
    """Its message starts with the row's number."""


def open_delimited(path: Path, expect: Collection[str]) -> Table:
    with open_text(path) as file:
        head = file.readlines(_SAMPLE_CHARACTERS)
        whole = not file.read(1)
    declared = _SEPARATOR_LINE.fullmatch(head[0]) if head else None
    separators = declared[1] if declared else f",;\t|{_NO_SEPARATOR}"
    head = head[bool(declared) :]
    dialects = [_Dialect(separator) for separator in separators]
    if "\t" in separators and not any('""' in line for line in head):
        dialects.append(_Dialect("\t", quoted=False))  # many programs write TSV without quoting

    readings = [reading for dialect in dialects if (reading := _try(dialect, head, whole, expect))]
    if not readings:
        raise InputError(f"{path} is empty. It needs a header row, and rows below it.")
    _, dialect, header = max(readings, key=lambda reading: reading[0])

    def rows() -> Rows:
        with open_text(path) as file:
            lines = _lines(islice(file, bool(declared), None), dialect)
            try:
                yield from header.name_cells(_of_right_width(lines, header))
            except _BrokenRow as error:
                raise InputError(f"{path}, row {error}") from error

    return Table(path, header.columns, rows)


def _lines(text: Iterable[str], dialect: _Dialect) -> Iterator[Line]:
    """The rows that hold something, numbered as a spreadsheet numbers them."""
    reader = csv.reader(
        text,
        delimiter=dialect.separator,
        quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    number = last_line = 0
    try:
        for number, cells in enumerate(reader, 1):
            last_line = reader.line_num
            cells = [cell.strip() for cell in cells]
            if any(cells) and cells != ["\x1a"]:  # DOS programs end a file with Ctrl-Z
                yield number, cells
    except csv.Error as error:
        place = f"{number + 1} (line {last_line + 1})" if last_line != number else f"{number + 1}"
        if "field limit" in str(error):
            raise _BrokenRow(
                f"{place}: a cell is longer than {MAX_CELL_CHARACTERS:,} characters. "
                "Close its quote, or split it."
            ) from error
        raise _BrokenRow(
            f"{place}: a quote is not closed, or text follows the closing quote. "
            'Put the whole cell in quotes, and write a quote inside it as "".'
        ) from error


def _fits(line: Line, header: Header) -> bool:
    cells = line[1]
    return len(cells) >= header.width and not any(cells[len(header.cells) :])


def _of_right_width(lines: Iterable[Line], header: Header) -> Iterator[Line]:
    for line in lines:
        number, cells = line
        if number > header.number and not _fits(line, header):
            remedy = (
                "Add the missing cells, or put a cell that holds a line break in quotes."
                if len(cells) < header.width
                else "Put a cell that holds the separator in quotes."
            )
            raise _BrokenRow(
                f"{number}: {len(cells)} cell{'s' * (len(cells) != 1)}, "
                f"but the header in row {header.number} has {header.width}. {remedy}"
            )
        yield line


def _try(
    dialect: _Dialect, head: list[str], whole: bool, expect: Collection[str]
) -> tuple[tuple[object, ...], _Dialect, Header] | None:
    """The header that `dialect` gives, after a key by which the most plausible reading sorts last."""
    sample: list[Line] = []
    parsed = True
    lines = iter(head)
    try:
        for line in _lines(lines, dialect):
            if len(sample) < SAMPLE_ROWS:
                sample.append(line)
            elif dialect.separator != "\t":  # only here can a late stray quote change the choice
                break
    except _BrokenRow:
        parsed = not whole and next(lines, None) is None  # the sample may end inside a quoted cell
    if not sample:
        broken = not parsed and dialect.separator == _NO_SEPARATOR
        return (((-1, -1),), dialect, Header(0, ["?"], (0, 0))) if broken else None
    header = find_header(sample, expect)
    below = [line for line in sample if line[0] > header.number]
    fitting = sum(_fits(line, header) for line in below) / len(below) if below else 1.0
    # Sentences with commas, under a header of one word, must not pass for a title above a table.
    names = all(map(looks_like_name, header.cells))
    several_columns = header.width > 1 and (header.number == sample[0][0] or (names and fitting > 0.8))
    plausible = several_columns or header.width == 1
    return (header.evidence, plausible, several_columns, fitting, parsed, header.width), dialect, header
