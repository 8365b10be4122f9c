"""Read a table from an Excel workbook."""

import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from hub_release.core.errors import InputError
from hub_release.core.progress import say_once
from hub_release.core.text import open_bytes
from hub_release.readers.tables.header import SAMPLE_ROWS, RawRow, find_header
from hub_release.readers.tables.table import UNCOMPUTED, Rows, Table


def open_excel(path: Path, expect: Collection[str]) -> Table:
    """Open the visible sheet that has the likeliest header. A tie between sheets is an error."""
    with _open_workbook(path) as workbook:
        samples = {
            sheet.title: list(islice(_read_raw_rows(sheet), SAMPLE_ROWS))
            for sheet in workbook.worksheets
            if sheet.sheet_state == "visible"
        }
    headers = {name: find_header(sample, expect) for name, sample in samples.items() if sample}
    if not headers:
        raise InputError(
            f"{path} is empty, or its sheets are hidden. It needs a header row, and rows below it."
        )
    best_evidence = max(header.evidence for header in headers.values())
    best_sheets = [name for name, header in headers.items() if header.evidence == best_evidence]
    if len(best_sheets) > 1:
        raise InputError(
            f"{path} has several sheets that could be the table: {', '.join(best_sheets)}. "
            "Save the right one as a file of its own, or hide the others."
        )
    [sheet_name] = best_sheets
    header = headers[sheet_name]
    header.announce_title(path)
    if len(headers) > 1:
        say_once(f"{path}: the table is on the sheet '{sheet_name}', and the other sheets are not read.")

    def read_rows() -> Rows:
        with _open_workbook(path) as workbook:
            yield from header.read_rows(_read_raw_rows(workbook[sheet_name]), path)

    return Table(path, header.columns, read_rows)


@contextmanager
def _open_workbook(path: Path) -> Iterator[Any]:
    import openpyxl

    with open_bytes(path) as file:
        try:
            with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
                workbook = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            yield workbook
        except InputError:  # a fault in the table, which has its own message
            raise
        except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
            raise InputError(
                f"{path} is not a readable Excel workbook ({error}). "
                "Save it again as .xlsx without a password, or as CSV."
            ) from error


def _read_raw_rows(sheet: Any) -> Iterator[RawRow]:
    """Yield the rows of a sheet that are not empty."""
    # This uses openpyxl's private parser, because `iter_rows` fills in every column up to the last styled
    # one, and shows a formula with no stored value as an empty cell.
    from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

    class Parser(WorkSheetParser):
        def parse_cell(self, element: Any) -> dict[str, Any]:
            cell = super().parse_cell(element)
            # A formula whose stored result is an empty text has no value either, but has the type "str".
            lacks_result = cell["value"] is None and cell["data_type"] != "str"
            if lacks_result and element.find(FORMULA_TAG) is not None:
                cell["value"] = UNCOMPUTED
            return cell

    with sheet._get_source() as source:
        parser = Parser(
            source,
            sheet._shared_strings,
            data_only=True,
            epoch=sheet.parent.epoch,
            date_formats=sheet.parent._date_formats,
            timedelta_formats=sheet.parent._timedelta_formats,
        )
        for number, cells in parser.parse():
            value_by_column = {cell["column"]: _clean_value(cell["value"]) for cell in cells}
            if filled_columns := [column for column, value in value_by_column.items() if value != ""]:
                yield (
                    number,
                    [value_by_column.get(column, "") for column in range(1, max(filled_columns) + 1)],
                )


def _clean_value(value: Any) -> Any:
    from openpyxl.utils.escape import unescape

    if isinstance(value, str):
        return unescape(value).replace("\r\n", "\n").strip()
    return "" if value is None else value
