"""PDF step 6: join the paragraphs that a column, a page break or a figure has cut in two.

The groups of the whole document come from `pdf_order`, and go on to get their roles in `pdf_layout`.
"""

import re
from collections.abc import Sequence

from hub_release.readers.documents.blocks import SENTENCE_END
from hub_release.readers.documents.pages import MID_SENTENCE_START, OPEN_END
from hub_release.readers.documents.pdf_groups import (
    MIN_INDENT_EM,
    LineGroup,
    ends_sentence,
    first_word_width,
    have_same_size,
)

_UNLIKELY_SENTENCE_START = re.compile(r"\(|[A-Z]{2}|(?:[$€£]|US\$)?\d")  # a bracket, an acronym or a figure
_MIN_PARAGRAPH_WORDS = 5  # a shorter group, such as a chart's label, may lie between two halves
_MAX_COLUMN_SHIFT_EM = 2
_MIN_COLUMN_WIDTH_EM = 10
_MIN_WIDTH_RATIO = 0.75  # of the second half to the first
_MAX_WIDTH_RATIO = 1.3
_FULL_LINE_TOLERANCE_EM = 2


def join_cut_paragraphs(groups: Sequence[LineGroup]) -> list[LineGroup]:
    """Append each group that continues the latest paragraph in its font size to that paragraph."""
    joined: list[LineGroup] = []
    latest: dict[int, tuple[LineGroup, LineGroup]] = {}  # by font size: a paragraph, and its last part
    for group in groups:
        half_points = round(group.lines[0].size * 2)
        part = LineGroup(group.page, list(group.lines))  # a copy, which keeps its shape as a paragraph grows
        if group.role is None and half_points in latest:
            paragraph, last_part = latest[half_points]
            if _continues_paragraph(last_part, group, is_adjacent=joined[-1] is paragraph):
                if group.page > last_part.page:
                    paragraph.page_breaks = [*paragraph.page_breaks, len(paragraph.lines)]
                paragraph.lines += group.lines
                latest[half_points] = (paragraph, part)
                continue
        joined.append(group)
        if group.role is None and _is_paragraph(group):
            latest[half_points] = (group, part)
    return joined


def _is_paragraph(group: LineGroup) -> bool:
    is_long = len(group.text.split()) >= _MIN_PARAGRAPH_WORDS
    return is_long or bool(group.marker) or ends_sentence(group.lines[-1])


def _continues_paragraph(start: LineGroup, rest: LineGroup, is_adjacent: bool) -> bool:
    """Return whether style, position and wording all show that `rest` continues `start`."""
    last_line = start.lines[-1]
    first_line = rest.lines[0]
    is_same_style = have_same_size(last_line, first_line) and not last_line.fonts.isdisjoint(first_line.fonts)
    if ends_sentence(last_line) or rest.marker or not is_same_style or not _have_same_width(start, rest):
        return False
    starts_mid_sentence = bool(MID_SENTENCE_START.match(first_line.text))
    has_open_end = bool(OPEN_END.search(last_line.text))
    if not (_is_last_line_full(start, rest) or (starts_mid_sentence and has_open_end)):
        return False

    is_in_next_column = rest.left >= start.right and rest.top > start.bottom
    if rest.page == start.page and not is_in_next_column:
        is_in_same_column = abs(rest.left - start.left) < _MAX_COLUMN_SHIFT_EM * last_line.size
        return starts_mid_sentence and is_in_same_column and rest.top < start.bottom

    is_stray_line = len(rest.lines) == 1 and not ends_sentence(first_line)
    if rest.page > start.page + 1 or is_stray_line:
        return False
    if starts_mid_sentence:
        return True
    if first_line.left > rest.left + MIN_INDENT_EM * first_line.size:  # an indent starts a paragraph
        return False
    is_near = is_adjacent or rest.page > start.page
    is_running_text = len(start.lines) > 1 and SENTENCE_END.search(rest.text)
    starts_oddly = _UNLIKELY_SENTENCE_START.match(first_line.text)
    return has_open_end or bool(is_near and is_running_text and starts_oddly)


def _have_same_width(start: LineGroup, rest: LineGroup) -> bool:
    """Return whether `start` is as wide as a column of text, and `rest` fits such a column."""
    width = start.right - start.left
    if width <= _MIN_COLUMN_WIDTH_EM * start.size:
        return False
    return len(rest.lines) == 1 or _MIN_WIDTH_RATIO < (rest.right - rest.left) / width < _MAX_WIDTH_RATIO


def _is_last_line_full(start: LineGroup, rest: LineGroup) -> bool:
    """Return whether the first word of `rest` would not have fitted on the last line of `start`."""
    column_right = start.right
    if len(start.lines) == 1:  # one line does not show how wide its column is
        column_right = max(start.right, start.left + rest.right - rest.left)
    right_with_word = start.lines[-1].right + first_word_width(rest.lines[0])
    return right_with_word + _FULL_LINE_TOLERANCE_EM * start.size > column_right
