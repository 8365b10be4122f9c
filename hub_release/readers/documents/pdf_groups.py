"""PDF step 3: drop page headers and footers, and stack the other lines into groups.

The lines come from `pdf_lines`. Steps 4 to 7 all work on the groups. "Leading" is the distance between
the baselines of two lines in a paragraph.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from hub_release.readers.documents.blocks import SENTENCE_END, Role, is_value
from hub_release.readers.documents.pages import DASH_AND_WORD, find_recurring, running_line_words
from hub_release.readers.documents.pdf_lines import CALLOUT_SIZE_RATIO, UNREADABLE, Layer, Line
from hub_release.readers.documents.typography import BULLETS, ENUMERATOR, marker_kind
from hub_release.readers.repair import LINE_END_HYPHEN

# In "short-\nand long-term", the hyphen does not break a word.
_BREAK_AFTER_HYPHEN = re.compile(r"(?<=\w)-\n(?!(?:and|or|to|und|oder) )")
_BREAK_AFTER_DASH_OR_SLASH = re.compile(r"(?<=\w[–—/])\n")
_BROKEN_LINK = re.compile(r"((?:https?://|www\.)\S*)(?<=[./_-]) (?=[a-z\d][^\s/]*/)")
_THREE_LETTERS = re.compile(r"[^\W\d_]{3}")
_ASCENT_EM = 0.75
_DESCENT_EM = 0.2
_SIZE_TOLERANCE_EM = 0.04

# Running lines: page headers, footers, page numbers and side tabs.
_TOP_AND_BOTTOM_MARGIN = 0.1  # of the page's height
_SIDE_MARGIN = 0.14  # of the page's width
_BANDS_PER_PAGE = 20  # headers in one band of the page's height count as being in the same spot

# List markers.
_BULLET = re.compile(rf"[{BULLETS}]|{UNREADABLE}(?= )")
_POSSIBLE_MARKER = re.compile(rf"(?:[–—−*†‡-]|{ENUMERATOR}|\d{{1,3}}(?= [A-Z‘“]))(?= )")
_INDENT_STEP_POINTS = 3  # the markers of one list are at most one such step apart
_MAX_SIBLING_DISTANCE_EM = 8

# Lines of one group.
_MIN_LEADING_EM = 0.6
_MAX_LEADING_EM = 3
_DEFAULT_LEADING_EM = 1.4
_SAME_ROW_EM = 0.5
_LEADING_TOLERANCE = 1.2
_MID_SENTENCE_LEADING_TOLERANCE = 1.5
_MAX_HEADING_LINES = 3
_MIN_OUTDENT_EM = 0.5
MIN_INDENT_EM = 0.6
_MAX_RAGGED_EDGE_EM = 8  # a line with more room than this at its end was ended on purpose
_MAX_CALLOUT_WORDS = 3


@dataclass(eq=False)
class LineGroup:
    """Lines that become one `TextBlock`: a paragraph, a heading, a list item or the cells of a table row."""

    page: int
    lines: list[Line]
    role: Role | None = None  # None until the layout or the last step decides it
    column_headers: Sequence[str] = ()  # of a table row, one for each line
    page_breaks: Sequence[int] = ()  # the indices of the lines that start a later page

    def __post_init__(self) -> None:
        self.size = self.lines[0].size
        self.marker = self.lines[0].marker

    @property
    def text(self) -> str:
        """The lines as one text, with `LINE_END_HYPHEN` where a word may have been broken."""
        text = "\n".join(line.text for line in self.lines)
        text = _BREAK_AFTER_HYPHEN.sub(LINE_END_HYPHEN, text)
        text = _BREAK_AFTER_DASH_OR_SLASH.sub("", text)
        return _BROKEN_LINK.sub(r"\1", text.replace("\n", " "))

    @property
    def left(self) -> float:
        """The x of the left edge."""
        return min(line.left for line in self.lines)

    @property
    def right(self) -> float:
        """The x of the right edge."""
        return max(line.right for line in self.lines)

    @property
    def top(self) -> float:
        """The y of the top of the first line."""
        return self.lines[0].baseline + _ASCENT_EM * self.lines[0].size

    @property
    def bottom(self) -> float:
        """The y of the bottom of the last line."""
        return self.lines[-1].baseline - _DESCENT_EM * self.size


def have_same_size(one: Line, other: Line) -> bool:
    """Return whether two lines have nearly the same font size."""
    return abs(one.size - other.size) <= _SIZE_TOLERANCE_EM * one.size


def overlap_horizontally(one: Line | LineGroup, other: Line | LineGroup) -> bool:
    """Return whether one lies at least partly above or below the other."""
    return one.left < other.right and other.left < one.right


def is_numeric(line: Line) -> bool:
    """Return whether a line holds only figures, signs and short units: no word of three letters."""
    return not _THREE_LETTERS.search(line.text)


def ends_sentence(line: Line) -> bool:
    """Return whether a line ends as a sentence does, or with a colon."""
    return line.text.endswith(":") or bool(SENTENCE_END.search(line.text))


def first_word_width(line: Line) -> float:
    """Estimate the width of a line's first word, with one space."""
    return (line.right - line.left) * (len(line.text.split()[0]) + 1) / len(line.text)


def drop_running_lines(pages: Sequence[Sequence[Layer]]) -> None:
    """Remove the lines in the margins that are rotated, are bare numbers, or recur in the same spot."""
    running_lines = set()
    keys_by_page = []
    for layers in pages:
        keys = {}
        for index, layer in enumerate(layers):
            is_rotated = index > 0  # the first layer holds the page's main text
            for line in layer.lines:
                if key := _margin_key(line, layer):
                    keys[line] = (is_rotated, key)
                    if is_rotated or line.text.isdigit():
                        running_lines.add(line)
        keys_by_page.append(keys)
    running_lines |= find_recurring(keys_by_page)
    for layers in pages:
        for layer in layers:
            layer.lines[:] = [line for line in layer.lines if line not in running_lines]


def _margin_key(line: Line, layer: Layer) -> Hashable | None:
    """Return the height and words by which a line is recognised on other pages. None if not in a margin."""
    words = running_line_words(line.text)
    relative_height = line.baseline / layer.height
    if not _TOP_AND_BOTTOM_MARGIN < relative_height < 1 - _TOP_AND_BOTTOM_MARGIN:
        return round(relative_height * _BANDS_PER_PAGE), words
    side_margin = _SIDE_MARGIN * layer.width
    is_at_side = line.right < side_margin or line.left > layer.width - side_margin
    if is_at_side and words and line.text[0].isupper():
        return round(line.baseline), words
    return None


def stack_lines(page: int, lines: Sequence[Line]) -> list[LineGroup]:
    """Stack a layer's lines, which come from the top down, into paragraphs and list items."""
    line_above = _find_lines_above(lines)
    _mark_list_items(lines, line_above)
    leading_by_size = _measure_leadings(line_above)
    groups = []
    group_ending_with: dict[Line | None, LineGroup] = {}
    for line in lines:
        group = group_ending_with.get(line_above.get(line))
        usual_leading = leading_by_size.get(round(line.size, 1), _DEFAULT_LEADING_EM * line.size)
        if group and (_continues_group(group, line, usual_leading) or _starts_callout_text(group, line)):
            del group_ending_with[group.lines[-1]]
            if not have_same_size(group.lines[-1], line):  # a callout has the size of its text
                group.size = line.size
            group.lines.append(line)
        else:
            group = LineGroup(page, [line])
            groups.append(group)
        group_ending_with[line] = group
    return groups


def _find_lines_above(lines: Sequence[Line]) -> dict[Line, Line]:
    """Map each line to the nearest line above it, or to the leftmost if several are equally near."""
    bottom_up = sorted(lines, key=lambda line: line.baseline)
    baselines = [line.baseline for line in bottom_up]
    line_above = {}
    for line in bottom_up:
        start = bisect_right(baselines, line.baseline + _MIN_LEADING_EM * line.size)
        end = bisect_right(baselines, line.baseline + _MAX_LEADING_EM * line.size)
        above = [other for other in bottom_up[start:end] if overlap_horizontally(line, other)]
        nearest = [other for other in above if other.baseline < above[0].baseline + _SAME_ROW_EM * line.size]
        if nearest:
            line_above[line] = min(nearest, key=lambda other: other.left)
    return line_above


def _measure_leadings(line_above: Mapping[Line, Line]) -> dict[float, float]:
    """Return the median leading for each font size, from the lines that plainly continue a sentence."""
    leadings_by_size = defaultdict(list)
    for line, above in line_above.items():
        if line.text[0].islower() and not line.marker and have_same_size(above, line):
            leadings_by_size[round(line.size, 1)].append(above.baseline - line.baseline)
    return {size: median(leadings) for size, leadings in leadings_by_size.items()}


def _mark_list_items(lines: Sequence[Line], line_above: Mapping[Line, Line]) -> None:
    """Set the marker of each line whose text starts with one."""
    possible_markers = {line: match[0] for line in lines if (match := _POSSIBLE_MARKER.match(line.text))}
    lines_with_sibling = _find_lines_with_sibling(possible_markers)
    for line in lines:
        if bullet := _BULLET.match(line.text):
            line.marker = bullet[0]
        elif line in possible_markers and not line.marker:
            # A dash or a number may also start a line in mid-sentence, so it needs more evidence.
            above = line_above.get(line)
            is_number_in_text = possible_markers[line].isdigit() and above and line.left > above.left - 1
            if _starts_afresh(line, above) or (line in lines_with_sibling and not is_number_in_text):
                line.marker = possible_markers[line]


def _find_lines_with_sibling(markers: Mapping[Line, str]) -> set[Line]:
    """Find the lines that have another line nearby with the same kind of marker, at the same indent."""
    baselines_by_list = defaultdict(list)  # by kind of marker and indent, from the bottom up
    for line, marker in reversed(list(markers.items())):
        baselines_by_list[marker_kind(marker), round(line.left / _INDENT_STEP_POINTS)].append(line.baseline)
    lines_with_sibling = set()
    for line, marker in markers.items():
        reach = _MAX_SIBLING_DISTANCE_EM * line.size
        count = 0
        for step in (-1, 0, 1):
            baselines = baselines_by_list[marker_kind(marker), round(line.left / _INDENT_STEP_POINTS) + step]
            count += bisect_right(baselines, line.baseline + reach)
            count -= bisect_left(baselines, line.baseline - reach)
        if count > 1:  # the line itself is one
            lines_with_sibling.add(line)
    return lines_with_sibling


def _starts_afresh(line: Line, above: Line | None) -> bool:
    """Return whether a line does not continue an earlier sentence."""
    if above is None:  # the top of a column may continue the previous column
        return not DASH_AND_WORD.match(line.text)
    return ends_sentence(above) or not have_same_size(above, line)


def _starts_callout_text(group: LineGroup, line: Line) -> bool:
    """Return whether `line` starts the text below a callout in large type, such as "42%" or "Net zero"."""
    callout = group.lines[-1]
    is_short = len(group.lines) == 1 and len(callout.text.split()) <= _MAX_CALLOUT_WORDS
    is_large = callout.size > CALLOUT_SIZE_RATIO * line.size
    if not is_short or not is_large or line.marker or is_numeric(line):
        return False
    is_amount = is_value(callout.text) and not callout.text.strip(".").isdigit()  # not a chapter's number
    return is_amount or line.text[0].islower()


def _continues_group(group: LineGroup, line: Line, usual_leading: float) -> bool:
    last = group.lines[-1]
    if line.marker or not have_same_size(last, line) or _is_too_far_below(group, line, usual_leading):
        return False
    is_lone_figure = len(group.lines) == 1 and is_numeric(last)
    is_outdented = line.left < last.left - _MIN_OUTDENT_EM * group.size
    ends_list = group.marker and len(group.lines) > 1 and is_outdented
    if is_lone_figure or ends_list:
        return False
    if line.text[0].islower() or last.text.endswith("-"):
        return True
    changes_font = last.fonts and line.fonts and last.fonts.isdisjoint(line.fonts)
    if changes_font and len(group.lines) <= _MAX_HEADING_LINES:
        return False
    return _wraps_onto(group, line)


def _is_too_far_below(group: LineGroup, line: Line, usual_leading: float) -> bool:
    last = group.lines[-1]
    distance = last.baseline - line.baseline
    if len(group.lines) > 1:
        return distance > _LEADING_TOLERANCE * (group.lines[-2].baseline - last.baseline)
    is_mid_sentence = line.text[0].islower() and not ends_sentence(last)
    tolerance = _MID_SENTENCE_LEADING_TOLERANCE if is_mid_sentence else _LEADING_TOLERANCE
    return distance > tolerance * usual_leading


def _wraps_onto(group: LineGroup, line: Line) -> bool:
    """Return whether the group's last line ended for lack of room, and not on purpose."""
    last = group.lines[-1]
    column_right = max(other.right for other in (*group.lines[-3:], line))
    spare_room = column_right - last.right - first_word_width(line)
    if ends_sentence(last):
        has_hanging_indent = bool(group.marker) and len(group.lines) == 1
        is_indented = line.left - last.left >= MIN_INDENT_EM * group.size
        return spare_room < group.size and (has_hanging_indent or not is_indented)
    is_centred = abs(last.left + last.right - line.left - line.right) < group.size
    return spare_room < _MAX_RAGGED_EDGE_EM * group.size or is_centred
