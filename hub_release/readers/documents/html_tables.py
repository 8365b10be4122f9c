"""Give each cell of an HTML table its column header, for `html_blocks`."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from lxml.html import HtmlElement

from hub_release.readers.documents.blocks import is_prose, is_value

HeadedCells = list[tuple[str, str]]  # a row: each cell's column header, which may be "", and its text

_MAX_COLUMNS = 200
# Filings put these signs in cells of their own.
_PREFIXES = ("$", "€", "£")
_SUFFIXES = (")", ")%", "%)")


class _Cell(NamedTuple):
    text: str
    columns: range
    rows: range


def read_table_rows(
    table: HtmlElement, text_by_cell: Mapping[HtmlElement, str]
) -> Iterator[tuple[HtmlElement, HeadedCells]]:
    """Yield each row with its cells. The cells of a header row have no header themselves."""
    header_rows: list[list[_Cell]] = []
    is_in_header = True
    for row, cells in _lay_out_cells(table, text_by_cell):
        is_title_or_empty = not cells or (len(cells) == 1 and cells[0].columns.start == 0)
        if not is_title_or_empty:
            is_marked_as_header = row.getparent().tag == "thead" or row.find("td") is None
            if is_marked_as_header and not is_in_header:  # a new header, further down the table
                header_rows = []
            is_in_header = is_marked_as_header or (is_in_header and _looks_like_header(cells, header_rows))
            if is_in_header:
                header_rows.append(cells)
        yield row, [("" if is_in_header else _find_header(cell, header_rows), cell.text) for cell in cells]


def _lay_out_cells(
    table: HtmlElement, text_by_cell: Mapping[HtmlElement, str]
) -> Iterator[tuple[HtmlElement, list[_Cell]]]:
    """Yield each row with its non-empty cells from the left. A cell is in every row that it spans."""
    cells: list[_Cell] = []
    for row_index, row in enumerate(table.xpath("tr | */tr")):
        cells = [cell for cell in cells if row_index in cell.rows]
        occupied_columns = {column for cell in cells for column in cell.columns}
        column = 0
        for element in row.xpath("td | th")[:_MAX_COLUMNS]:
            while column in occupied_columns:
                column += 1
            columns = range(column, column + _read_span(element, "colspan"))
            rows = range(row_index, row_index + _read_span(element, "rowspan"))
            text = text_by_cell.get(element, "")
            if cells and _form_one_figure(cells[-1].text, text):
                cells[-1] = cells[-1]._replace(text=cells[-1].text + text)
            elif text or len(rows) > 1:
                cells.append(_Cell(text, columns, rows))
            column = columns.stop
        yield row, sorted((cell for cell in cells if cell.text), key=lambda cell: cell.columns.start)


def _read_span(element: HtmlElement, attribute: str) -> int:
    digits = element.get(attribute, "").strip()[:4]
    return min(int(digits) or 1, _MAX_COLUMNS) if digits.isdecimal() else 1


def _form_one_figure(left: str, right: str) -> bool:
    return left in _PREFIXES or right in _SUFFIXES or (right == "%" and is_value(left))


def _looks_like_header(cells: list[_Cell], header_rows: list[list[_Cell]]) -> bool:
    """Return whether a row holds only names, and is the first, subdivides the last, or has no label."""
    if any(is_value(cell.text) or is_prose(cell.text) for cell in cells):
        return False
    has_label = cells[0].columns.start == 0
    return not header_rows or not has_label or _count_names(cells) > _count_names(header_rows[-1])


def _count_names(cells: list[_Cell]) -> int:
    """Count the distinct texts to the right of the column of labels."""
    return len({cell.text for cell in cells if cell.columns.start > 0})


def _find_header(cell: _Cell, header_rows: list[list[_Cell]]) -> str:
    texts = [header.text for row in header_rows for header in row if cell.columns.start in header.columns]
    return " ".join(dict.fromkeys(texts))  # a header that spans rows is named once
