"""Read CSV and TSV. The top of the file is parsed in each dialect, and the most plausible result wins.

No dialect sniffer is used, since sniffers cut a single column of sentences at its commas.
"""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from hub_release.core.errors import InputError
from hub_release.core.text import open_text
from hub_release.readers.tables.header import SAMPLE_ROWS, HeaderRow, RawRow, find_header
from hub_release.readers.tables.table import MAX_LINE_CHARACTERS, Rows, Table, looks_like_name, text_lines

_SAMPLE_CHARACTERS = 2_000_000
_NO_SEPARATOR = "\x1f"  # absent from real text, so it reads a file as one column, with any bare commas
_SEPARATORS = f"{_NO_SEPARATOR},;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=([,;:|~^\t])"?[,;\t ]*\n?', re.IGNORECASE)  # Excel's first line
_MIN_FITTING_SHARE = 0.8  # for a header below a title
_QUOTE_PROBLEM = (
    "a quote is not closed, or text follows the closing quote. "
    'Put the whole cell in quotes, and write a quote inside it as "".'
)

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))


class _Dialect(NamedTuple):
    separator: str
    uses_quotes: bool = True


class _Trial(NamedTuple):
    """The top of a file as one dialect reads it."""

    dialect: _Dialect
    header: HeaderRow
    has_space_after_separator: bool  # in the header, as a sentence has after a comma
    fitting_share: float  # of the rows below the header, those that have its width
    quotes_are_closed: bool


class _BrokenRow(Exception):
    """A row that cannot be parsed. The message starts with its number."""


def open_delimited(path: Path, expect: Collection[str]) -> Table:
    """Open a CSV or TSV file, after finding its dialect and its header."""
    first_lines, is_whole_file = _read_first_lines(path)
    declaration = _SEPARATOR_LINE.fullmatch(first_lines[0]) if first_lines else None
    skipped_lines = 1 if declaration else 0
    first_lines = first_lines[skipped_lines:]
    separators = declaration[1] if declaration else _SEPARATORS
    dialects = [_Dialect(separator) for separator in separators]
    if "\t" in separators and not any('""' in line for line in first_lines):
        dialects.append(_Dialect("\t", uses_quotes=False))  # many programs write TSV without quoting

    attempts = [_try_dialect(dialect, first_lines, is_whole_file, expect) for dialect in dialects]
    trials = [trial for trial in attempts if trial]
    if not trials:
        if any('"' in line for line in first_lines):
            raise InputError(f"{path}, first row: {_QUOTE_PROBLEM}")
        raise InputError(f"{path} is empty. It needs a header row, and rows below it.")
    best = max(trials, key=_rate_plausibility)
    best.header.announce_title(path)

    def read_rows() -> Rows:
        with open_text(path) as file:
            raw_rows = _parse_rows(islice(text_lines(file, path), skipped_lines, None), best.dialect)
            try:
                yield from best.header.read_rows(_check_widths(raw_rows, best.header), path)
            except _BrokenRow as error:
                raise InputError(f"{path}, row {error}") from error

    return Table(path, best.header.columns, read_rows)


def _read_first_lines(path: Path) -> tuple[list[str], bool]:
    """Return the lines at the top of a file, and whether they are all of it."""
    lines = []
    character_count = 0
    with open_text(path) as file:
        for line in text_lines(file, path):
            lines.append(line)
            character_count += len(line)
            if character_count > _SAMPLE_CHARACTERS:
                break
        return lines, not file.read(1)


def _try_dialect(
    dialect: _Dialect, first_lines: list[str], is_whole_file: bool, expect: Collection[str]
) -> _Trial | None:
    """Parse the top of a file in one dialect. Return None if that gives no table."""
    sample: list[RawRow] = []
    quotes_are_closed = True
    unread_lines = iter(first_lines)
    try:
        for row in _parse_rows(unread_lines, dialect):
            if len(sample) < SAMPLE_ROWS:
                sample.append(row)
            elif dialect.separator != "\t":  # only with tabs can a late stray quote change the choice
                break
    except _BrokenRow:
        # It is no fault if the sample was merely cut off inside a quoted cell.
        quotes_are_closed = not is_whole_file and next(unread_lines, None) is None
    if not sample:
        return None
    header = find_header(sample, expect)
    if not dialect.uses_quotes and header.width == 1:
        return None
    fits = [_fits_header(cells, header) for number, cells in sample if number > header.number]
    has_space = any(line.startswith(f"{header.cells[0]}{dialect.separator} ") for line in first_lines)
    return _Trial(dialect, header, has_space, mean(fits) if fits else 1, quotes_are_closed)


def _rate_plausibility(trial: _Trial) -> tuple[object, ...]:
    """Return a sort key that is greater for a more plausible dialect."""
    header = trial.header
    is_convincing = not header.has_title or (
        trial.fitting_share > _MIN_FITTING_SHARE
        and not trial.has_space_after_separator
        and all(looks_like_name(cell) for cell in header.cells)
    )
    # Several columns beat one only if they convince: sentences with commas, under a header of one word,
    # must not pass for a table below a title.
    is_one_column = header.width == 1
    return (
        header.evidence,
        is_convincing and not is_one_column,
        is_one_column,
        trial.fitting_share,
        trial.quotes_are_closed,
        len(header.cells),
    )


def _parse_rows(lines: Iterable[str], dialect: _Dialect) -> Iterator[RawRow]:
    """Yield the rows that are not empty, numbered as a spreadsheet numbers them."""
    reader = csv.reader(
        lines,
        delimiter=dialect.separator,
        quoting=csv.QUOTE_MINIMAL if dialect.uses_quotes else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    number = 0
    lines_read = 0  # more than `number` once a cell has held a line break
    try:
        for number, cells in enumerate(reader, 1):
            lines_read = reader.line_num
            cells = [cell.strip() for cell in cells]
            if any(cells) and cells != ["\x1a"]:  # DOS programs end a file with Ctrl-Z
                yield number, cells
    except csv.Error as error:
        location = f"{number + 1} (line {lines_read + 1})" if lines_read != number else f"{number + 1}"
        if "field limit" in str(error):
            raise _BrokenRow(
                f"{location}: a cell is longer than {MAX_LINE_CHARACTERS:,} characters. "
                "Close its quote, or split it."
            ) from error
        raise _BrokenRow(f"{location}: {_QUOTE_PROBLEM}") from error


def _fits_header(cells: Sequence[Any], header: HeaderRow) -> bool:
    """Return whether a row is as long as the header, or else ends with the last named column."""
    return len(cells) == len(header.cells) or (len(cells) >= header.width and not any(cells[header.width :]))


def _check_widths(raw_rows: Iterable[RawRow], header: HeaderRow) -> Iterator[RawRow]:
    """Pass the rows on, and raise at one below the header that has too few or too many cells."""
    for number, cells in raw_rows:
        if number > header.number and not _fits_header(cells, header):
            remedy = (
                "Add the missing cells, or put a cell that holds a line break in quotes."
                if len(cells) < header.width
                else "Put a cell that holds the separator in quotes."
            )
            raise _BrokenRow(
                f"{number}: {len(cells)} cell{'' if len(cells) == 1 else 's'}, "
                f"but the header in row {header.number} has {header.width}. {remedy}"
            )
        yield number, cells
