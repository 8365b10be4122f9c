"""PDF step 4: find a page's tables of figures, and give each cell its column header.

Step 3 made separate groups of a table's cells. Here each row becomes one group, with a line for each
cell, and `pdf_order` then places the rows among the other text. Tables of words alone are not found.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

from hub_release.readers.documents.blocks import SENTENCE_END, is_period, is_value
from hub_release.readers.documents.pdf_groups import LineGroup, is_numeric
from hub_release.readers.documents.pdf_lines import Line, group_into_rows, lines_between
from hub_release.readers.documents.typography import marker_kind

_BASELINE_TOLERANCE_EM = 0.2
_LABEL_MARKERS = ("", "1", "1.")  # a row's label may be numbered, but has no bullet
# Matches one table's row in a string with "n" for each numeric cell and "w" for each cell of words.
# Words with two figures on each side are the label of the next table's row.
_ONE_TABLE_ROW = re.compile(r".+?(?:(?<=nn)(?=w+nn)|$)")

# The search for a header, upwards from a row.
_MAX_TABLE_ROWS = 80
_MAX_ROW_DISTANCE_EM = 5
_MAX_HEADER_OFFSET_EM = 1.5  # the horizontal gap between a cell and its header

# A header that is wrapped over several lines.
_MAX_EXTRA_HEADER_LINES = 3
_MAX_HEADER_LEADING_EM = 1.5
_MAX_HEADER_WIDTH_EM = 12


def extract_table_rows(groups: Sequence[LineGroup]) -> tuple[list[LineGroup], list[LineGroup]]:
    """Return the groups that are not table cells, and the tables' rows from the top down.

    A group that holds only column headers is among the first, and gets the role `table`.
    """
    cells_by_group = _find_cells([group for group in groups if group.role is None])
    all_cells = {cell for cells in cells_by_group.values() for cell in cells}
    page_rows = group_into_rows([line for group in groups for line in cells_by_group.get(group, group.lines)])

    table_rows = []
    header_lines: set[Line] = set()
    for index, page_row in enumerate(page_rows):
        for row in _split_adjacent_tables([line for line in page_row if line in all_cells]):
            headers = _find_headers(row, page_rows[max(0, index - _MAX_TABLE_ROWS) : index])
            header_texts = [" ".join(line.text for line in headers.get(cell, [])) for cell in row]
            table_rows.append(LineGroup(groups[0].page, row, "table", header_texts))
            header_lines.update(*headers.values())

    other_groups = [group for group in groups if group not in cells_by_group]
    for group in other_groups:
        if header_lines.issuperset(group.lines):
            group.role = "table"
    return other_groups, table_rows


def _find_cells(groups: Sequence[LineGroup]) -> dict[LineGroup, list[Line]]:
    """Find the groups that are table cells: figures side by side, and the labels to their left."""
    numeric_groups = {group for group in groups if all(is_numeric(line) for line in group.lines)}
    figures = [line for group in numeric_groups for line in group.lines]
    figures.sort(key=lambda line: line.baseline)

    cells_by_group = {}
    for group in groups:
        if group in numeric_groups:
            if len(_figures_level_with(group.lines[0], figures)) > 1:  # the line itself is one
                cells_by_group[group] = group.lines
        elif labels := _read_row_labels(group, figures):
            cells_by_group[group] = labels

    # A single figure is a cell too, if it is level with a label.
    baselines = {round(cell.baseline) for cells in cells_by_group.values() for cell in cells}
    for group in numeric_groups:
        if round(group.lines[0].baseline) in baselines:
            cells_by_group[group] = group.lines
    return cells_by_group


def _figures_level_with(line: Line, figures: Sequence[Line]) -> Sequence[Line]:
    tolerance = _BASELINE_TOLERANCE_EM * line.size
    return lines_between(figures, line.baseline - tolerance, line.baseline + tolerance)


def _read_row_labels(group: LineGroup, figures: Sequence[Line]) -> list[Line]:
    """Return a group as one label for each table row, or nothing if it is not a column of labels."""
    is_sentence = SENTENCE_END.search(group.text) or sum(line.text[0].islower() for line in group.lines) > 1
    if is_sentence or marker_kind(group.marker) not in _LABEL_MARKERS:
        return []
    labels: list[Line] = []
    for line in group.lines:
        may_be_wrapped = labels and line.text[0].islower() and not group.marker
        if may_be_wrapped and not all(_figures_level_with(part, figures) for part in (labels[-1], line)):
            labels[-1] = _join_wrapped_label(labels[-1], line, figures)
        else:
            labels.append(line)
    labels_with_figures = sum(
        any(figure.left > label.right for figure in _figures_level_with(label, figures)) for label in labels
    )
    return labels if labels_with_figures > len(labels) / 2 else []


def _join_wrapped_label(upper: Line, lower: Line, figures: Sequence[Line]) -> Line:
    """Join two lines of a label, on the baseline of its figures: that of one line, or between the two."""
    text = f"{upper.text} {lower.text}"
    for line in (upper, lower):
        if _figures_level_with(line, figures):
            return replace(line, text=text)
    return replace(upper, text=text, baseline=(upper.baseline + lower.baseline) / 2)


def _split_adjacent_tables(cells: list[Line]) -> list[list[Line]]:
    """Split the cells on one baseline into a row for each of the tables that stand side by side."""
    kinds = "".join("n" if is_numeric(cell) else "w" for cell in cells)
    return [cells[match.start() : match.end()] for match in _ONE_TABLE_ROW.finditer(kinds)]


def _find_headers(row: Sequence[Line], rows_above: Sequence[Sequence[Line]]) -> dict[Line, list[Line]]:
    """Map a row's cells to the lines of their headers, from the nearest row above that names the columns."""
    figures = [cell for cell in row[1:] if is_numeric(cell)]
    if not figures:
        return {}
    previous_baseline = row[-1].baseline
    for index, candidate in reversed(list(enumerate(rows_above))):
        line_above = _match_columns(row, candidate)
        if not line_above:
            continue
        if candidate[0].baseline - previous_baseline > _MAX_ROW_DISTANCE_EM * row[-1].size:
            break  # the table has ended
        previous_baseline = candidate[0].baseline
        if _names_columns(line_above, label=row[0], figures=figures):
            higher_rows = rows_above[max(0, index - _MAX_EXTRA_HEADER_LINES) : index]
            return {
                cell: _extend_wrapped_header(line, higher_rows) if cell in figures else [line]
                for cell, line in line_above.items()
            }
    return {}


def _horizontal_gap(one: Line, other: Line) -> float:
    """Return the distance between two lines along the x axis, which is negative if they overlap."""
    return max(one.left, other.left) - min(one.right, other.right)


def _match_columns(row: Sequence[Line], other_row: Sequence[Line]) -> dict[Line, Line]:
    """Map each cell to the line of `other_row` that is in its column, if there is one."""
    matches = {}
    for cell in row:
        gaps = [_horizontal_gap(cell, line) for line in other_row]
        if min(gaps) < _MAX_HEADER_OFFSET_EM * cell.size:
            matches[cell] = other_row[gaps.index(min(gaps))]
    return matches


def _names_columns(line_above: Mapping[Line, Line], label: Line, figures: Sequence[Line]) -> bool:
    """Return whether most of a row's figures have a separate line above them, and none of those is data."""
    figure_below = {line_above[cell]: cell for cell in figures if cell in line_above}
    spans_label_too = line_above.get(label) in figure_below  # as a title or a paragraph does
    holds_data = any(
        is_value(line.text) or (is_period(line.text) and is_period(figure.text))
        for line, figure in figure_below.items()
    )
    return len(figure_below) > len(figures) / 2 and not spans_label_too and not holds_data


def _extend_wrapped_header(header: Line, higher_rows: Sequence[Sequence[Line]]) -> list[Line]:
    """Return all the lines of a header from the top down, given its last line."""
    lines = [header]
    for line in reversed(list(chain(*higher_rows))):
        is_close = line.baseline - lines[0].baseline < _MAX_HEADER_LEADING_EM * header.size
        is_narrow = line.right - line.left < _MAX_HEADER_WIDTH_EM * header.size
        if is_close and is_narrow and _horizontal_gap(line, header) < 0 and not is_value(line.text):
            lines.insert(0, line)
    return lines
