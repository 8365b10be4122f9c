"""Excel workbooks. The table is on the one visible sheet that has the expected columns."""

import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from hub_release.core.errors import InputError
from hub_release.core.text import open_bytes
from hub_release.readers.header import SAMPLE_ROWS, GridRow, find_header
from hub_release.readers.table import Rows, Table


def open_excel(path: Path, expect: Collection[str]) -> Table:
    with _workbook(path) as book:
        samples = {
            sheet.title: list(islice(_lines(sheet), SAMPLE_ROWS))
            for sheet in book.worksheets
            if sheet.sheet_state == "visible"
        }
    headers = {title: find_header(sample, expect) for title, sample in samples.items() if sample}
    if not headers:
        raise InputError(f"{path} is empty. It needs a header row, and rows below it.")
    evidence = max(header.evidence for header in headers.values())
    titles = [title for title, header in headers.items() if header.evidence == evidence]
    if len(titles) > 1:
        raise InputError(
            f"{path} has several sheets that could be the table: {', '.join(titles)}. "
            "Save the right one as a file of its own, or hide the others."
        )
    header = headers[titles[0]]

    def rows() -> Rows:
        with _workbook(path) as book:
            yield from header.name_cells(_lines(book[titles[0]]))

    return Table(path, header.columns, rows)


@contextmanager
def _workbook(path: Path) -> Iterator[Any]:
    import openpyxl

    with open_bytes(path) as file:
        try:
            with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
                book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            yield book
        except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
            raise InputError(
                f"{path} is not a readable Excel workbook ({error}). "
                "Save it again as .xlsx without a password, or as CSV."
            ) from error


def _lines(sheet: Any) -> Iterator[GridRow]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # some programs record a wrong size, which would cut the table short
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [
            unescape(value).replace("\r\n", "\n").strip()
            if isinstance(value, str)
            else ""
            if value is None
            else value
            for value in values
        ]
        if any(cell != "" for cell in cells):
            yield number, cells
