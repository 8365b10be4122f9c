"""A table of any format, and how its column of texts is found and read."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from statistics import median
from typing import IO, Any

from hub_release.core.errors import InputError
from hub_release.core.progress import say_once

Rows = Iterator[tuple[int, dict[str, Any]]]  # the row number that a user sees, and the cells by column

# Names of a text column, as `name_key` gives them. One from an earlier group wins.
TEXT_NAMES = (
    ("text",),
    ("fulltext", "body", "bodytext", "content", "article", "articletext", "sourcearticle", "maintext"),
    ("document", "paragraph", "passage", "sentence"),
    ("abstract",),
)
MAX_TEXT_CHARACTERS = 1_000_000  # of a model's input; a tokenizer takes about 150 bytes for each
MAX_LINE_CHARACTERS = 25_000_000  # the limit of a cell too
UNCOMPUTED = "#UNCOMPUTED!"  # stands for a formula whose value the workbook does not store
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|(DIV/0|REF|VALUE|NUM|NULL|SPILL|CALC)!)")
_MAX_NAME_CHARACTERS = 80
_MAX_LONE_HEADER_WORDS = 3  # of a table with one column
_LONE_COLUMN_SAMPLE_ROWS = 50
_MAX_ROWS_LISTED = 10  # in a message
_MAX_COLUMNS_LISTED = 30


@dataclass(frozen=True)
class Table:
    """A table's column names, and a function that streams its rows from the start.

    Empty rows and columns with no name are left out. An empty cell is "" or None, and words such as
    "None" and "NA" are text.
    """

    origin: Path | str  # how messages name the table
    columns: list[str]
    rows: Callable[[], Rows]
    class_names: Mapping[str, list[str]] = field(default_factory=dict)  # what a column's ids stand for

    def has_column(self, name: str) -> bool:
        """Return whether the table has a column of this name, in any case or spacing."""
        return name_key(name) in map(name_key, self.columns)

    def column(self, name: str) -> str:
        """Return a column's name as the table spells it, whatever the case or spacing of `name`."""
        exact_matches = [column for column in self.columns if column == name]
        matches = exact_matches or [column for column in self.columns if name_key(column) == name_key(name)]
        if not matches:
            raise InputError(
                f"{self.origin} has no column '{name}'. Its columns are: {self.format_columns()}. "
                "Name one of these, or correct the header row."
            )
        if len(matches) > 1:
            raise InputError(f"{self.origin} has {len(matches)} columns named '{name}'. Rename all but one.")
        return matches[0]

    def format_columns(self) -> str:
        """List the columns for a message, shortened if they are many or long."""
        names = ", ".join(f"'{name[:_MAX_NAME_CHARACTERS]}'" for name in self.columns[:_MAX_COLUMNS_LISTED])
        unlisted = len(self.columns) - _MAX_COLUMNS_LISTED
        return f"{names} and {unlisted} more" if unlisted > 0 else names


class UnusedRows:
    """The rows of one table that gave no text. `str` of it counts and names them by cause."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first_rows: dict[str, list[str]] = defaultdict(list)

    def add(self, row: int, cause: str) -> None:
        """Record a row's number, and what the row holds in place of a text."""
        self._counts[cause] += 1
        if self._counts[cause] <= _MAX_ROWS_LISTED:
            self._first_rows[cause].append(str(row))

    def __len__(self) -> int:
        return self._counts.total()

    def __str__(self) -> str:
        clauses = []
        for cause, count in self._counts.items():
            numbers = ", ".join(self._first_rows[cause])
            more = f" and {count - _MAX_ROWS_LISTED:,} more" if count > _MAX_ROWS_LISTED else ""
            clauses.append(f"{cause} in {'rows' if count > 1 else 'row'} {numbers}{more}")
        return f"{len(self):,} {'row was' if len(self) == 1 else 'rows were'} left out: {'; '.join(clauses)}."


def name_key(name: str) -> str:
    """Normalise a column's name for comparison, without its case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", name).casefold()


def looks_like_name(cell: str) -> bool:
    """Return whether a cell could be a column's name: it is short, and is not a sentence."""
    is_sentence = cell.endswith((".", "!")) and " " in cell
    return len(cell) <= _MAX_NAME_CHARACTERS and not is_sentence


def cell_text(cell: Any) -> str:
    """Return a cell as a spreadsheet shows it: nothing for a missing value, and 1 for 1.0."""
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def why_not_text(cell: Any) -> str | None:
    """Describe what a cell holds in place of a text, or return None if it holds a text."""
    if isinstance(cell, list | dict | bytes):
        return {list: "a list", dict: "an object"}.get(type(cell), "binary data")
    text = cell_text(cell)
    if text == UNCOMPUTED:
        return "a formula with no stored value"
    if _SPREADSHEET_ERROR.fullmatch(text):
        return f"the error {text}"
    return None if text else "no text"


def find_text_column(table: Table, name: str | None = None) -> str:
    """Return the column that the user named, or else the one that obviously holds the text."""
    if name:
        return table.column(name)
    for usual_names in TEXT_NAMES:
        matches = [column for column in table.columns if name_key(column) in usual_names]
        if len(matches) == 1:
            return matches[0]
        if matches:
            break
    if len(table.columns) == 1 and _lone_column_has_header(table):
        header = table.columns[0]
        say_once(
            f"{table.origin}: '{header[:_MAX_NAME_CHARACTERS]}' is taken for the header, and not for a text."
        )
        return header
    raise InputError(
        f"{table.origin} has no obvious text column. Its columns are: {table.format_columns()}. "
        "Call it 'text' in a header row, or name it with --text-column (in a study file, 'text_columns')."
    )


def _lone_column_has_header(table: Table) -> bool:
    """Return whether the only column holds texts, below a name: one word, or a few above longer texts."""
    [name] = table.columns
    texts = [cell_text(cells[name]) for _, cells in islice(table.rows(), _LONE_COLUMN_SAMPLE_ROWS)]
    if texts and not any(map(str.isalpha, "".join(texts))):
        return False
    name_words = len(name.split())
    if name_words <= 1:
        return True
    text_words = median(len(text.split()) for text in texts) if texts else 0
    return looks_like_name(name) and name_words <= _MAX_LONE_HEADER_WORDS and text_words > 2 * name_words


def choose_text_column(table: Table, columns: Sequence[str]) -> str:
    """Return the first of `columns` that the table has, or the obvious text column if none is named."""
    if not columns:
        return find_text_column(table)
    return find_text_column(table, next((name for name in columns if table.has_column(name)), columns[0]))


def table_texts(table: Table, columns: Sequence[str], unused: UnusedRows) -> Iterator[tuple[int, str]]:
    """Yield the number and text of each row that has a text, and add the other rows to `unused`."""
    column = choose_text_column(table, columns)
    for number, cells in table.rows():
        if cause := why_not_text(cells.get(column)):
            unused.add(number, cause)
        else:
            yield number, cell_text(cells[column])


def text_lines(file: IO[str], path: Path) -> Iterator[str]:
    """Yield a file's lines. A line over the limit is refused before it is read whole."""
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise InputError(f"{path}, line {number} is over {MAX_LINE_CHARACTERS:,} characters. Split it.")
        yield line
