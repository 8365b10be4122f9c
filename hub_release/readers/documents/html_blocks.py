"""HTML step 3: split the runs from `html_runs` into paragraphs, and make each a `TextBlock` with a role."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from lxml.html import HtmlElement

from hub_release.readers.documents.blocks import SENTENCE_END, TextBlock, has_letters, is_prose
from hub_release.readers.documents.html_runs import (
    DEFAULT_FONT_SIZE,
    RunGroup,
    TextRun,
    link_share,
    text_length,
)
from hub_release.readers.documents.html_tables import HeadedCells, read_table_rows
from hub_release.readers.documents.typography import (
    LARGE_TYPE,
    SMALL_TYPE,
    TYPED_MARKER,
    could_be_heading,
    marker_kind,
    remove_footnote_marks,
)
from hub_release.readers.repair import repair_characters

_MIN_NAVIGATION_LINK_SHARE = 0.9
_MAIN_HEADING_LEVELS = (1, 2, 3)  # such a heading stays one although it is a link
# <hN> has the rank -N. These are the ranks of headings that only their type shows.
_LARGE_TYPE_RANK = -1.5  # on a level with both <h1> and <h2>
_BOLD_CAPITALS_RANK = -4
_BOLD_RANK = -5


def build_html_blocks(root: HtmlElement, run_groups: Sequence[RunGroup]) -> list[TextBlock]:
    """Make a text block of each paragraph and of each data row."""
    cells_by_row = _read_tables(root, run_groups)
    body_size = _find_body_size(run_groups)
    blocks = []
    for runs in run_groups:
        if runs[0].row is None:
            blocks += [_to_block(paragraph, [], body_size) for paragraph in _split_at_line_breaks(runs)]
        else:
            blocks.append(_to_block(runs, cells_by_row.get(runs[0].row, []), body_size))
    return [block for block in blocks if block.text]


def _read_tables(root: HtmlElement, run_groups: Sequence[RunGroup]) -> dict[HtmlElement, HeadedCells]:
    text_by_cell = {}
    for runs in run_groups:
        for cell, cell_runs in groupby(runs, key=lambda run: run.cell):
            text_by_cell[cell], _ = _join_runs(list(cell_runs))
    return {row: cells for table in root.iter("table") for row, cells in read_table_rows(table, text_by_cell)}


def _find_body_size(run_groups: Sequence[RunGroup]) -> float:
    """Return the font size of most of the text outside tables and headings."""
    sizes: Counter[float] = Counter()
    for runs in run_groups:
        if runs[0].row is None and not runs[0].heading_level:
            sizes[_longest_run(runs).size] += text_length(runs)
    return max(sizes, key=lambda size: sizes[size], default=0) or DEFAULT_FONT_SIZE


def _longest_run(runs: RunGroup) -> TextRun:
    return max(runs, key=lambda run: len(run.text.strip()))


def _join_runs(runs: RunGroup) -> tuple[str, str]:
    """Return the text without footnote marks, and the mark that starts it."""
    return remove_footnote_marks((run.is_raised, run.text) for run in runs)


def _split_into_lines(runs: RunGroup) -> list[list[TextRun]]:
    lines: list[list[TextRun]] = [[]]
    for run in runs:
        first_line, *later_lines = run.text.split("\n")
        lines[-1].append(run._replace(text=first_line))
        lines += [[run._replace(text=f" {text}", is_raised=False)] for text in later_lines]
    return lines


def _split_at_line_breaks(runs: RunGroup) -> Iterator[list[TextRun]]:
    """Yield a block's paragraphs, which end at an empty line, after a bold title and before a list item.

    Where most lines end a sentence, each such line ends a paragraph too.
    """
    lines = _split_into_lines(runs)
    texts = [_join_runs(line)[0] for line in lines]
    sentence_ends = [bool(SENTENCE_END.search(text)) for text in texts[:-1] if text]
    lines_are_paragraphs = sum(sentence_ends) > len(sentence_ends) / 2
    paragraph = lines[0]
    for line, text, previous_text in zip(lines[1:], texts[1:], texts[:-1], strict=True):
        follows_paragraph = not previous_text or (lines_are_paragraphs and SENTENCE_END.search(previous_text))
        follows_title = all(run.is_bold for run in paragraph if run.text.strip())
        if follows_paragraph or follows_title or TYPED_MARKER.match(text):
            yield paragraph
            paragraph = []
        paragraph += line
    yield paragraph


def _to_block(runs: RunGroup, cells: HeadedCells, body_size: float) -> TextBlock:
    """Make a block of a paragraph or a data row. Its longest run stands for its style."""
    text, footnote_mark = _join_runs(runs)
    main_run = _longest_run(runs)
    typed_marker = TYPED_MARKER.match(text)
    marker = str(main_run.list_depth or "")
    if typed_marker:
        marker += marker_kind(typed_marker[0].strip())
    has_number = bool(typed_marker and typed_marker["number"])
    is_list_item = main_run.list_depth > 0
    if typed_marker and not has_number:  # a bullet is removed, and a number stays
        text = text[typed_marker.end() :]
        is_list_item = True
    block = TextBlock(repair_characters(text).strip(), main_run.page, main_run.role, marker=marker)
    if block.role != "body":  # the markup has given it a role
        return block

    is_sentence = bool(SENTENCE_END.search(block.text))
    is_main_heading = main_run.heading_level in _MAIN_HEADING_LEVELS
    min_cells = 3 if typed_marker else 2  # a list may be laid out as a table, with a cell for the marker
    if link_share(runs) > _MIN_NAVIGATION_LINK_SHARE and not is_sentence and not is_main_heading:
        block.role = "navigation"
    elif main_run.heading_level and (could_be_heading(block.text) or not is_prose(block.text)):
        block.role = "heading"
        block.rank = -main_run.heading_level
    elif len(cells) >= min_cells or any(header for header, _ in cells):
        has_sentence = any(SENTENCE_END.search(cell) and is_prose(cell) for _, cell in cells)
        block.role = "body" if has_sentence else "table"
        block.cells = cells
        block.marker = ""
    elif footnote_mark or (has_number and 0 < main_run.size < SMALL_TYPE * body_size):
        block.role = "footnote"
    elif not is_list_item and (rank := _rank_by_type(block.text, runs, body_size)):
        block.role = "heading"
        block.rank = rank
    elif not (marker or is_sentence or is_prose(block.text)):
        block.role = "fragment"
    return block


def _rank_by_type(text: str, runs: RunGroup, body_size: float) -> float | None:
    """Return the rank of a heading that only its large or bold type shows, or None if it is no heading."""
    is_large = _longest_run(runs).size > LARGE_TYPE * body_size
    runs_with_letters = [run for run in runs if has_letters(run.text)]
    is_bold = bool(runs_with_letters) and all(run.is_bold for run in runs_with_letters)
    if not (is_large or is_bold) or not could_be_heading(text) or is_prose(text):
        return None
    if is_large:
        return _LARGE_TYPE_RANK
    return _BOLD_CAPITALS_RANK if text.isupper() else _BOLD_RANK
