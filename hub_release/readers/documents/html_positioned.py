"""HTML step 3 for pages that were converted from a PDF, in which CSS gives each line its position.

The runs from `html_runs` are turned back into glyphs, which then take the PDF's steps from `pdf_lines` on.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from lxml.html import HtmlElement

from hub_release.readers.documents.blocks import DocumentText
from hub_release.readers.documents.html_blocks import build_html_blocks
from hub_release.readers.documents.html_runs import (
    DEFAULT_FONT_SIZE,
    RunGroup,
    StyleSheet,
    length_in_points,
    text_length,
)
from hub_release.readers.documents.pdf_layout import build_blocks
from hub_release.readers.documents.pdf_lines import Glyph, Layer, build_lines

_A4_WIDTH = 595  # in points
_A4_HEIGHT = 842
_MAX_LINE_CHARACTERS = 200  # a browser would wrap a longer line
# The fonts are not at hand. Letters are set narrow, so that a line never reaches into the next column.
_NARROW_LETTER_EM = 0.38
_WIDE_LETTER_EM = 0.6
_ASCENT_EM = 0.8
_DEFAULT_LINE_HEIGHT_EM = 1.2
_BASELINE_TOLERANCE_EM = 0.6
_MAX_PHRASE_WIDTH_EM = 8
_MIN_COLUMN_LINES = 3  # this many texts that start at the same x are a column


def is_positioned(run_groups: Sequence[RunGroup]) -> bool:
    """Return whether most of a document's text is positioned line by line."""
    positioned, flowing = _split_positioned(run_groups)
    return sum(map(text_length, positioned)) > sum(map(text_length, flowing))


def read_positioned(
    name: str, root: HtmlElement, run_groups: Sequence[RunGroup], styles: StyleSheet
) -> DocumentText:
    """Read each container of positioned text as a page. A page's other text follows its positioned text."""
    pages: list[list[Layer]] = []
    all_flowing: list[RunGroup] = []
    for container, page_groups in groupby(run_groups, key=lambda runs: runs[0].container):
        positioned, flowing = _split_positioned(list(page_groups))
        page_style = styles.style_of(root if container is None else container)
        width = length_in_points(page_style, "width") or _A4_WIDTH
        height = length_in_points(page_style, "height") or _A4_HEIGHT
        pages.append([Layer(build_lines(_set_page(positioned, height)), width, height)])
        all_flowing += [[run._replace(page=len(pages)) for run in runs] for runs in flowing]
    blocks = build_blocks(pages) + build_html_blocks(root, all_flowing)
    blocks.sort(key=lambda block: block.page or 0)
    garbled_pages = sorted({block.page or 0 for block in blocks if block.role == "garbled"})
    return DocumentText(name, blocks, len(pages), garbled_pages=garbled_pages)


def _split_positioned(run_groups: Sequence[RunGroup]) -> tuple[list[RunGroup], list[RunGroup]]:
    """Return the groups that have a position to themselves and only short lines, and the other groups."""
    groups_at_position = Counter((runs[0].container, runs[0].position) for runs in run_groups)
    positioned = []
    flowing = []
    for runs in run_groups:
        has_own_position = runs[0].position and groups_at_position[runs[0].container, runs[0].position] == 1
        lines = "".join(run.text for run in runs).split("\n")
        if has_own_position and all(len(line) < _MAX_LINE_CHARACTERS for line in lines):
            positioned.append(runs)
        else:
            flowing.append(runs)
    return positioned, flowing


def _set_page(run_groups: Sequence[RunGroup], page_height: float) -> list[Glyph]:
    """Estimate the glyphs of a page's positioned text."""
    glyphs: list[Glyph] = []
    positions = [runs[0].position or 0j for runs in run_groups]
    starts_at_x = Counter(position.real for position in positions)
    previous_reach = 0.0  # how far right the previous text would go in a wide font
    previous_is_phrase = False
    for runs, position in zip(run_groups, positions, strict=True):
        size = max(run.size or DEFAULT_FONT_SIZE for run in runs) * runs[0].scale
        left = position.real
        is_measured_from_top = position.imag <= 0
        baseline = page_height + position.imag - _ASCENT_EM * size if is_measured_from_top else position.imag

        if glyphs:
            # Where this text continues the previous line, close the gap that the narrow letters left.
            last = glyphs[-1]
            is_level = abs(last.baseline - baseline) < _BASELINE_TOLERANCE_EM * max(size, last.size)
            starts_column = not previous_is_phrase and starts_at_x[left] >= _MIN_COLUMN_LINES
            if is_level and last.left < left < previous_reach and not starts_column:
                glyphs[-1] = last._replace(right=left)

        width = _append_glyphs(glyphs, runs, left, baseline)
        last_size = (runs[-1].size or DEFAULT_FONT_SIZE) * runs[-1].scale
        previous_reach = left + width * _WIDE_LETTER_EM / _NARROW_LETTER_EM + last_size
        previous_is_phrase = width < _MAX_PHRASE_WIDTH_EM * last_size
    return glyphs


def _append_glyphs(glyphs: list[Glyph], runs: RunGroup, left: float, baseline: float) -> float:
    """Set runs in narrow letters from a starting point, and return the width of their last line."""
    x = left
    space = " "  # before the next glyph
    for run in runs:
        size = (run.size or DEFAULT_FONT_SIZE) * run.scale
        font = "bold" if run.is_bold else "plain"
        for character in run.text:
            end = x + _NARROW_LETTER_EM * size
            if not character.isspace():
                text = space + character
                glyphs.append(Glyph(text, x, end, baseline, size, font, run.is_raised, len(glyphs)))
            space = " " if character.isspace() else ""
            x = end
            if character == "\n":
                x = left
                baseline -= run.line_height * run.scale or _DEFAULT_LINE_HEIGHT_EM * size
    return x - left
