"""Undo what page breaks do to text: running lines, and paragraphs cut in two.

A running line is a page header or footer. `join_pages` serves HTML that has page breaks but no
positions, such as a filing. The PDF reader shares the patterns, and the test for lines that recur.
"""

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from itertools import groupby, pairwise, takewhile
from typing import TypeVar

from hub_release.readers.documents.blocks import SENTENCE_END, TextBlock, is_prose, is_value

LineOrBlock = TypeVar("LineOrBlock")

DASH_AND_WORD = re.compile("[–—-] [a-z]")
MID_SENTENCE_START = re.compile(rf"(?!www\.|https?:)[a-zß-öø-ÿα-ωа-я](?![\dA-Z])|{DASH_AND_WORD.pattern}")
OPEN_END = re.compile(  # no sentence ends like this
    r"(?:[,–-]|\b(?:the|an?|of|to|in|on|at|by|for|from|with|and|or|as|that|our|its|their|is|are|than))$"
)
_PAGE_NUMBER = re.compile(r"\W*(?:page )?(?:[A-Z]-)?(?:\d{1,3}|[ivx]+)[ –—-]*", re.IGNORECASE)
_SHORT_DOCUMENT_PAGES = 6
_MARGIN_BLOCKS = 4  # this many blocks at either end of a page may be running lines
_MAX_RUNNING_LINE_CHARACTERS = 200
_MAX_LONE_RUNNING_LINE_CHARACTERS = 80  # of a header or footer that occurs only once


def running_line_words(text: str) -> tuple[str, ...]:
    """Return what a running line keeps from page to page: its words, sorted, without the page number."""
    without_roman_numerals = re.sub(r"\b[ivx]+\b", "", text)
    return tuple(sorted(re.findall(r"[^\W\d]+", without_roman_numerals.lower())))


def find_recurring(keys_by_page: Sequence[Mapping[LineOrBlock, Hashable]]) -> set[LineOrBlock]:
    """Find the lines or blocks whose key occurs on three pages, or on two of a short document."""
    page_counts = Counter(key for keys in keys_by_page for key in set(keys.values()))
    min_pages = 2 if len(keys_by_page) <= _SHORT_DOCUMENT_PAGES else 3
    return {line for keys in keys_by_page for line, key in keys.items() if page_counts[key] >= min_pages}


def join_pages(blocks: Sequence[TextBlock]) -> list[TextBlock]:
    """Give running lines the role `navigation`, and join each paragraph that a page break cuts."""
    pages = [list(page) for _, page in groupby(blocks, key=lambda block: block.page)]
    _mark_running_lines(pages)  # headers
    _mark_running_lines([page[::-1] for page in pages])  # footers
    joined_to: dict[TextBlock, TextBlock] = {}  # the rest of a paragraph, and the block that starts it
    for page, next_page in pairwise(pages):
        last = _find_first_paragraph(page[::-1])
        rest = _find_first_paragraph(next_page)
        if not last or not rest:
            continue
        start = joined_to.get(last, last)
        if _continues_paragraph(start, rest):
            start.page_starts = [*start.page_starts, len(start.text)]
            start.text = f"{start.text} {rest.text}"
            start.role = "body"
            joined_to[rest] = start
    return [block for block in blocks if block not in joined_to]


def _mark_running_lines(pages: Sequence[Sequence[TextBlock]]) -> None:
    """Mark the running lines and page numbers with which each page starts."""
    margins = [list(takewhile(_could_be_running_line, page[:_MARGIN_BLOCKS])) for page in pages]
    keys_by_page = [{block: running_line_words(block.text) for block in margin} for margin in margins]
    recurring = find_recurring(keys_by_page)
    for margin in margins:
        for block in margin:
            if not (block in recurring or block.role == "navigation" or _PAGE_NUMBER.fullmatch(block.text)):
                break
            block.role = "navigation"


def _could_be_running_line(block: TextBlock) -> bool:
    figure_count = sum(is_value(cell) for _, cell in block.cells)  # one may be the page number
    return len(block.text) < _MAX_RUNNING_LINE_CHARACTERS and figure_count <= 1


def _find_first_paragraph(page: Sequence[TextBlock]) -> TextBlock | None:
    """Return the text with which a page starts, or None if it starts with a heading or a table."""
    blocks = [block for block in page if block.role not in ("navigation", "footnote")]
    if len(blocks) > 1 and _is_lone_running_line(blocks[0]):
        blocks = blocks[1:]
    if blocks and blocks[0].role in ("body", "fragment") and not blocks[0].cells:
        return blocks[0]
    return None


def _is_lone_running_line(block: TextBlock) -> bool:
    """Return whether a block looks like a running line, although too few pages repeat it to prove that."""
    is_label = block.role in ("fragment", "table") and len(block.text) < _MAX_LONE_RUNNING_LINE_CHARACTERS
    has_page_number = bool(re.search(r"^\d|\d$", block.text))
    is_part_of_sentence = MID_SENTENCE_START.match(block.text) or OPEN_END.search(block.text)
    return is_label and has_page_number and not is_part_of_sentence


def _continues_paragraph(start: TextBlock, rest: TextBlock) -> bool:
    if rest.marker:
        return False
    if MID_SENTENCE_START.match(rest.text) or OPEN_END.search(start.text):
        return True
    is_unfinished = not SENTENCE_END.search(start.text) and not start.text.endswith((":", ";"))
    is_running_text = is_prose(start.text) and not start.marker and bool(SENTENCE_END.search(rest.text))
    return is_unfinished and is_running_text
