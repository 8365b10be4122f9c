"""CSV and Excel files that are safe to open in a spreadsheet: a text cell never becomes a formula."""

import codecs
import csv
import io
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any

from hub_release.core.files import write_atomically

_EXCEL_MAX_ROWS = 1_048_576
_EXCEL_MAX_CHARACTERS = 32_767  # in one cell
_TEXT_COLUMN_WIDTHS = {"text": 100, "note": 140, "question": 50, "file": 40, "finding": 28, "headings": 40}
_FORMULA_START = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")


def csv_text(columns: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """Return a table as CSV text. Each row holds its cells in the order of `columns`, and None is empty."""
    text = io.StringIO()
    _write_rows(text, columns, rows)
    return text.getvalue()


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table as a CSV file that Excel opens correctly."""
    # The rows pass through a temporary file, so that memory does not grow with their number.
    with tempfile.TemporaryFile() as spool:
        _write_rows(codecs.getwriter("utf-8")(spool, "replace"), columns, rows)
        spool.seek(0)
        # Excel reads anything beyond ASCII as UTF-8 only after a byte-order mark.
        byte_order_mark = b"" if all(map(bytes.isascii, spool)) else codecs.BOM_UTF8
        spool.seek(0)
        write_atomically(path, chain([byte_order_mark], spool))


def _write_rows(file: Any, columns: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    csv.writer(file).writerows(map(_escape_formula, row) for row in chain([columns], rows))


def _escape_formula(cell: object) -> object:
    """Put an apostrophe before a text that a spreadsheet would run as a formula."""
    if cell is None or isinstance(cell, int | float):
        return cell
    text = str(cell)
    return f"'{text}" if _FORMULA_START.match(text) and not _NUMBER.fullmatch(text) else text


class Workbook:
    """An Excel file whose sheets are written row by row, so that memory does not grow with them."""

    def __init__(self, book: Any) -> None:
        self.notes: list[str] = []  # one for each sheet that had to be cut
        self._book = book
        self._header_format = book.add_format({"bold": True, "bg_color": "#e6ecef"})
        self._wrapped_format = book.add_format({"text_wrap": True, "valign": "top"})
        self._plain_format = book.add_format({"valign": "top"})

    def add_sheet(
        self, name: str, columns: Sequence[str], rows: Iterable[Sequence[object]], width: int = 0
    ) -> None:
        """Write the rows as a new sheet. With a `width`, all cells wrap."""
        sheet = self._book.add_worksheet(name)
        for index, column in enumerate(columns):
            style = self._wrapped_format if width or column in _TEXT_COLUMN_WIDTHS else self._plain_format
            sheet.set_column(index, index, _TEXT_COLUMN_WIDTHS.get(column, width or len(column) + 4), style)
            sheet.write_string(0, index, column, self._header_format)
        sheet.freeze_panes(1, 0)

        row_number = 0
        has_overlong_cell = False
        for row_number, row in enumerate(rows, 1):
            for index, cell in enumerate(row):
                if isinstance(cell, int | float):
                    sheet.write_number(row_number, index, cell)
                elif cell:
                    has_overlong_cell |= len(str(cell)) > _EXCEL_MAX_CHARACTERS
                    sheet.write_string(row_number, index, _as_plain_string(str(cell)))
        sheet.autofilter(0, 0, min(row_number, _EXCEL_MAX_ROWS - 1), len(columns) - 1)
        if has_overlong_cell or row_number >= _EXCEL_MAX_ROWS:
            self.notes.append(f"The sheet '{name}' is cut at Excel's limits. {name}.csv is whole.")


def _as_plain_string(text: str) -> str:
    """Pad a string that lies between <r> and </r>, which XlsxWriter would take for formatted XML."""
    return f"{text} " if text.startswith("<r>") and text.endswith("</r>") else text


@contextmanager
def workbook(path: Path) -> Iterator[Workbook]:
    """Open a new Excel file, and save it when the block ends."""
    import xlsxwriter

    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as spool:
        book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": spool, "use_zip64": True})
        book.set_properties({"created": datetime(2000, 1, 1)})  # so that equal tables give equal files
        yield Workbook(book)
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps
