"""PDF step 2: join a page's glyphs into lines by their positions, whatever order they are stored in.

The glyphs come from `pdf_glyphs` or `html_positioned`, and the lines go on to `pdf_groups`.
A line is built from runs. A run is a `Line` too, of glyphs that follow each other both in the file and
on the page.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hub_release.readers.documents.typography import BULLETS, ENUMERATOR, remove_footnote_marks

UNREADABLE = "\ufffd"  # stands for a glyph that its font does not map to a character

# Glyphs and runs on one line.
_MAX_BASELINE_SHIFT_EM = 0.55
_MAX_SIZE_RATIO = 2.2
_MAX_GLYPH_BACKSTEP_EM = 0.3  # how far a glyph may start to the left of the one before it
_MAX_RUN_OVERLAP_EM = 0.5
_MIN_SPACE_EM = 0.15  # a narrower gap lies inside a word
_MAX_SPACE_EM = 0.75
_MAX_JUSTIFIED_SPACE_EM = 2.6  # from _MAX_SPACE_EM up to this, a gap may also be the gutter between columns
_MAX_OVERPRINT_SHIFT_EM = 0.2

# A run starts a column if another run, in a row nearby, starts at the same x.
_NEARBY_ROWS = 4
_COLUMN_EDGE_POINTS = 0.7

# Subscripts and superscripts ("scripts") that are stored apart from their line.
_MAX_SCRIPT_GLYPHS = 4
_MIN_SCRIPT_SIZE_RATIO = 0.45
_MAX_SCRIPT_SIZE_RATIO = 0.85
_MAX_SCRIPT_RISE_EM = 0.9  # this and the next are multiples of the script's own size
_MAX_SCRIPT_DROP_EM = 0.7
_MAX_SCRIPT_GAP_EM = 0.2

# Superscripts within a line.
_MAX_SUPERSCRIPT_SIZE_RATIO = 0.9
_MIN_SUPERSCRIPT_RISE_EM = 0.15
_SIZE_JUMP_AFTER_SUPERSCRIPT = 1.2

# A bullet or a number that stands apart from its list item.
_LONE_MARKER = re.compile(rf"[{BULLETS}{UNREADABLE}*†‡–—−o§-]|{ENUMERATOR}")
_MAX_MARKER_GLYPHS = 6
_MAX_MARKER_DIGITS = 3
_MAX_MARKER_GAP_EM = 3.5
_MIN_ITEM_GLYPHS = 5
CALLOUT_SIZE_RATIO = 1.4  # a number this much larger than the text next to it is a highlighted figure


class Glyph(NamedTuple):
    """One character on a page."""

    text: str  # with a space before it, if it follows one
    left: float
    right: float
    baseline: float
    size: float
    font: str
    is_raised: bool  # it is a superscript although its baseline does not show that
    stored_index: int  # in the page's stored text


@dataclass(eq=False)
class Line:
    """Text on one baseline, without a wide gap."""

    glyphs: list[Glyph] = field(repr=False)  # emptied once `text` is set
    left: float
    right: float
    baseline: float
    size: float
    text: str = ""
    fonts: frozenset[str] = frozenset()
    marker: str = ""  # the bullet, number or footnote mark at its start


class Layer(NamedTuple):
    """The lines of a page that run in one direction, with the page turned so that they are upright."""

    lines: list[Line]
    width: float
    height: float


def build_lines(glyphs: Sequence[Glyph]) -> list[Line]:
    """Join glyphs, given in stored order, into lines from the top of the page down."""
    runs = _drop_overprinted_runs(_build_runs(glyphs))
    lines = _merge_runs(_insert_scripts(runs))
    for line in lines:
        _set_text_and_style(line)
    return [line for line in lines if line.text]


def group_into_rows(lines: Sequence[Line]) -> list[list[Line]]:
    """Group the lines that share a baseline. Rows run from the top down, and each from the left."""
    rows: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: -line.baseline):
        if rows and _share_baseline(rows[-1][0], line):
            rows[-1].append(line)
        else:
            rows.append([line])
    return [sorted(row, key=lambda line: line.left) for row in rows]


def _share_baseline(upper: Line, lower: Line) -> bool:
    """Return whether two baselines are within half the smaller font size, plus half a point."""
    return upper.baseline - lower.baseline <= 0.5 * min(lower.size, upper.size) + 0.5


def lines_between(bottom_up: Sequence[Line], low: float, high: float) -> Sequence[Line]:
    """Return the lines with `low <= baseline < high`, of lines that are sorted by baseline."""
    start = bisect_left(bottom_up, low, key=lambda line: line.baseline)
    end = bisect_left(bottom_up, high, key=lambda line: line.baseline)
    return bottom_up[start:end]


def _build_runs(glyphs: Sequence[Glyph]) -> list[Line]:
    runs: list[Line] = []
    for glyph in glyphs:
        if not runs or not _continues_run(runs[-1], glyph):
            runs.append(Line([glyph], glyph.left, glyph.right, glyph.baseline, glyph.size))
            continue
        run = runs[-1]
        run.glyphs.append(glyph)
        run.left = min(run.left, glyph.left)
        run.right = max(run.right, glyph.right)
        if glyph.size > _SIZE_JUMP_AFTER_SUPERSCRIPT * run.size:  # the run began with a superscript
            run.baseline = glyph.baseline
            run.size = glyph.size
    return runs


def _continues_run(run: Line, glyph: Glyph) -> bool:
    size = max(run.size, glyph.size)
    is_off_baseline = abs(glyph.baseline - run.baseline) > _MAX_BASELINE_SHIFT_EM * size
    if is_off_baseline or size > _MAX_SIZE_RATIO * min(run.size, glyph.size):
        return False
    previous = run.glyphs[-1]
    if glyph.left >= previous.left - _MAX_GLYPH_BACKSTEP_EM * size:
        return glyph.left - previous.right < _MAX_SPACE_EM * size
    is_right_to_left = unicodedata.bidirectional(glyph.text[-1]) in ("R", "AL")
    return is_right_to_left and run.left - glyph.right < size


def _drop_overprinted_runs(runs: Sequence[Line]) -> list[Line]:
    """Keep one copy of text that is drawn twice in nearly the same spot, as for a shadow or fake bold."""
    kept: dict[tuple[str, int], list[Line]] = defaultdict(list)  # by text, and by band of two points' height
    for run in runs:
        text = "".join(glyph.text for glyph in run.glyphs).replace(" ", "")
        band = round(run.baseline / 2)
        lookalikes = (other for step in (-1, 0, 1) for other in kept.get((text, band + step), ()))
        max_shift = min(_MAX_OVERPRINT_SHIFT_EM * run.size, (run.right - run.left) / 2)
        if not any(abs(other.left - run.left) < max_shift for other in lookalikes):
            kept[text, band].append(run)
    return [run for same_text in kept.values() for run in same_text]


def _insert_scripts(runs: Sequence[Line]) -> list[Line]:
    """Move each script that is stored apart into the gap that its run leaves for it."""
    bottom_up = sorted(runs, key=lambda run: run.baseline)
    inserted = set()
    for script in runs:
        if len(script.glyphs) > _MAX_SCRIPT_GLYPHS:
            continue
        low = script.baseline - _MAX_SCRIPT_RISE_EM * script.size
        high = script.baseline + _MAX_SCRIPT_DROP_EM * script.size
        for run in lines_between(bottom_up, low, high):
            if _has_gap_for_script(run, script):
                _insert_script(run, script)
                inserted.add(script)
                break
    return [run for run in runs if run not in inserted]


def _has_gap_for_script(run: Line, script: Line) -> bool:
    is_smaller = _MIN_SCRIPT_SIZE_RATIO < script.size / run.size < _MAX_SCRIPT_SIZE_RATIO
    is_within_run = run.left < script.left < run.right + _MAX_SCRIPT_GAP_EM * run.size
    centre = (script.left + script.right) / 2
    return is_smaller and is_within_run and not any(glyph.left < centre < glyph.right for glyph in run.glyphs)


def _insert_script(run: Line, script: Line) -> None:
    index = sum((glyph.left + glyph.right) / 2 < script.left for glyph in run.glyphs)
    after = run.glyphs[index:]
    if after and after[0].left - script.right < _MIN_SPACE_EM * run.size:
        after[0] = _without_space(after[0])  # that space was only the gap for the script
    run.glyphs[index:] = [_without_space(glyph) for glyph in script.glyphs] + after
    run.right = max(run.right, script.right)


def _without_space(glyph: Glyph) -> Glyph:
    return glyph._replace(text=glyph.text[-1])


def _merge_runs(runs: Sequence[Line]) -> list[Line]:
    """Join the runs on each baseline into lines, except across a gutter."""
    rows = group_into_rows(runs)
    lines: list[Line] = []
    for index, row in enumerate(rows):
        nearby_rows = rows[max(0, index - _NEARBY_ROWS) : index] + rows[index + 1 : index + 1 + _NEARBY_ROWS]
        lines.append(row[0])
        for run in row[1:]:
            line = lines[-1]
            if marker := _read_lone_marker(line, run):
                line.marker = marker
            if marker or _continues_line(line, run, nearby_rows):
                _append_run(line, run)
            else:
                lines.append(run)
    return lines


def _gap_em(line: Line, run: Line) -> float:
    return (run.left - line.right) / max(line.size, run.size)


def _is_stored_next(line: Line, run: Line) -> bool:
    """Return whether the file stores `run` right after `line`, with at most two spaces between them."""
    return run.glyphs[0].stored_index - line.glyphs[-1].stored_index in (1, 2, 3)


def _read_lone_marker(line: Line, run: Line) -> str:
    """Return the text of `line` if it is only the bullet or number of the list item `run`."""
    has_words = len(run.glyphs) >= _MIN_ITEM_GLYPHS and any(glyph.text[-1].isalpha() for glyph in run.glyphs)
    if not has_words or _gap_em(line, run) >= _MAX_MARKER_GAP_EM:
        return ""
    text = "".join(glyph.text for glyph in line.glyphs[:_MAX_MARKER_GLYPHS]).strip()
    if not text.isdigit():
        return text if _LONE_MARKER.fullmatch(text) else ""
    is_item_number = len(text) <= _MAX_MARKER_DIGITS and line.size < CALLOUT_SIZE_RATIO * run.size
    return text if is_item_number and _is_stored_next(line, run) else ""


def _continues_line(line: Line, run: Line, nearby_rows: Sequence[Sequence[Line]]) -> bool:
    if max(line.size, run.size) > _MAX_SIZE_RATIO * min(line.size, run.size):
        return False
    gap = _gap_em(line, run)
    if -_MAX_RUN_OVERLAP_EM < gap < _MAX_SPACE_EM:
        return True
    may_be_space = 0 < gap < _MAX_JUSTIFIED_SPACE_EM and _is_stored_next(line, run)
    return may_be_space and not any(_has_run_starting_at(row, run.left) for row in nearby_rows)


def _has_run_starting_at(row: Sequence[Line], x: float) -> bool:
    start = bisect_left(row, x - _COLUMN_EDGE_POINTS, key=lambda run: run.left)
    end = bisect_right(row, x + _COLUMN_EDGE_POINTS, key=lambda run: run.left)
    return start < end


def _append_run(line: Line, run: Line) -> None:
    if _gap_em(line, run) > _MIN_SPACE_EM:
        run.glyphs[0] = run.glyphs[0]._replace(text=f" {run.glyphs[0].text[-1]}")
    line.glyphs += run.glyphs
    line.right = run.right


def _set_text_and_style(line: Line) -> None:
    """Set a line's text, without footnote marks, and take its baseline and size from most of its glyphs."""
    styles = Counter((glyph.baseline, glyph.size) for glyph in line.glyphs)
    line.baseline, line.size = styles.most_common(1)[0][0]
    line.fonts = frozenset(glyph.font for glyph in line.glyphs if glyph.text[-1].isalnum())
    parts = ((_is_superscript(glyph, line), glyph.text) for glyph in line.glyphs)
    line.text, leading_mark = remove_footnote_marks(parts)
    line.marker = leading_mark or line.marker
    line.glyphs = []  # a long document's glyphs would fill the memory


def _is_superscript(glyph: Glyph, line: Line) -> bool:
    is_smaller = glyph.size < _MAX_SUPERSCRIPT_SIZE_RATIO * line.size
    is_higher = glyph.baseline > line.baseline + _MIN_SUPERSCRIPT_RISE_EM * line.size
    return glyph.is_raised or (is_smaller and is_higher)
