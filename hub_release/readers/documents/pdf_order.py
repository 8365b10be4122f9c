"""PDF step 5: put a page's groups of lines in reading order.

The groups come from `pdf_groups` and `pdf_tables`, and go on to `pdf_joins`. The method is a recursive
XY cut: a region of the page is cut along its white space into columns or horizontal bands, and so is
each part, until no straight cut is left.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from hub_release.readers.documents.pdf_groups import LineGroup, overlap_horizontally

Region = list[LineGroup]

_MIN_SECTION_GAP_EM = 4
_MIN_HEADING_SIZE_RATIO = 1.1
_MAX_OVERLAPPING_GROUPS = 200  # more are the labels of a map or a chart


def order_page(groups: Sequence[LineGroup], table_rows: Sequence[LineGroup]) -> list[LineGroup]:
    """Return the text in reading order, each table row after the text above it, and the footnotes last."""
    main_text = _order_by_xy_cut([group for group in groups if group.role != "footnote"])
    rows_below = defaultdict(list)  # the key None has the rows with no text above them
    for row in table_rows:
        above = [group for group in main_text if group.top > row.top and overlap_horizontally(group, row)]
        rows_below[min(above, key=lambda group: group.top, default=None)].append(row)
    ordered = rows_below[None]
    for group in main_text:
        ordered += [group, *rows_below[group]]
    return ordered + _order_by_xy_cut([group for group in groups if group.role == "footnote"])


def _order_by_xy_cut(page: Region) -> list[LineGroup]:
    ordered: list[LineGroup] = []
    stack = [page]
    while stack:
        region = stack.pop()
        parts = _cut(region)
        if len(parts) > 1:
            stack += reversed(parts)
        else:
            ordered += _order_overlapping(region)
    return ordered


def _cut(region: Region) -> list[Region]:
    """Cut a region so that a column is read to its end, unless a new section starts across the page."""
    bands = _split_at_gaps(region, extent=lambda group: (-group.top, -group.bottom))
    sections = _merge_bands(bands, belong_together=lambda upper, lower: not _starts_section(upper, lower))
    if len(sections) > 1:
        return sections
    columns = _split_into_columns(region)
    if len(columns) > 1:
        return columns
    # Something spans the columns, such as a title. Cut above and below it.
    return _merge_bands(bands, lambda upper, lower: len(_split_into_columns(upper + lower)) > 1)


def _split_into_columns(region: Region) -> list[Region]:
    return _split_at_gaps(region, extent=lambda group: (group.left, group.right))


def _split_at_gaps(region: Region, extent: Callable[[LineGroup], tuple[float, float]]) -> list[Region]:
    """Split a region at each gap along one axis. `extent` gives a group's start and end on that axis."""
    parts: list[Region] = []
    furthest_end = -math.inf
    for group in sorted(region, key=extent):
        start, end = extent(group)
        if start > furthest_end:
            parts.append([])
        parts[-1].append(group)
        furthest_end = max(furthest_end, end)
    return parts


def _merge_bands(bands: Sequence[Region], belong_together: Callable[[Region, Region], bool]) -> list[Region]:
    merged: list[Region] = []
    for band in bands:
        if merged and belong_together(merged[-1], band):
            merged[-1] += band
        else:
            merged.append(list(band))
    return merged


def _starts_section(upper: Region, lower: Region) -> bool:
    """Return whether `lower` follows a wide gap, or is a heading alone in the first of several columns."""
    last = min(upper, key=lambda group: group.bottom)
    if last.bottom - max(group.top for group in lower) > _MIN_SECTION_GAP_EM * last.size:
        return True
    heading = lower[0]
    is_lone_heading = len(lower) == 1 and heading.size > _MIN_HEADING_SIZE_RATIO * last.size
    is_in_first_column = heading.left < min(group.right for group in upper)
    has_column_to_the_right = any(group.left > heading.right for group in upper[-3:])
    return is_lone_heading and is_in_first_column and has_column_to_the_right


def _order_overlapping(region: Region) -> Iterator[LineGroup]:
    """Order groups that no straight cut separates: from the left, but each after those above it."""
    if len(region) > _MAX_OVERLAPPING_GROUPS:
        yield from sorted(region, key=lambda group: -group.top)
        return
    from_the_left = sorted(region, key=lambda group: group.left)
    remaining = {group: (group.left, group.right, group.top) for group in from_the_left}  # computed once
    while remaining:
        for group, (left, right, top) in remaining.items():
            has_group_above = any(
                other_top > top and other_left < right and left < other_right
                for other_left, other_right, other_top in remaining.values()
            )
            if not has_group_above:
                del remaining[group]
                yield group
                break
