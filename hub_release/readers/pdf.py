"""Paragraphs from a PDF's lines, by their type size, spacing and indents."""

import json
import math
import re
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from hub_release.core.errors import InputError
from hub_release.readers.repair import LINE_END_HYPHEN, dehyphenator, repair

MAX_SECONDS = 600
_MARGIN = 0.1  # of the page's height, at the top and the bottom
_FEWEST_LETTERS_A_PAGE = 20
_LOOK_BACK = 150  # blocks; a figure's labels can lie between the halves of a paragraph
_SENTENCE_END = re.compile(r"""[.!?:]["”’)\]]?[\d,–]{0,12}$""")
_BULLET = re.compile(r"[•▪■●◦‣]|[–-] ")
_OWN_START = re.compile(rf"{_BULLET.pattern}|(?:Fig|Figure|Table)\.? \d")
_LOWER_CASE_START = re.compile(r"[a-z](?!\d)")
_BROKEN_LINK = re.compile(r"((?:https?://|www\.)\S*)(?<=[./_-]) (?=[a-z\d][^\s/]*/)")
_FAILURES = {
    "encrypted": "is encrypted. Save a copy without the password.",
    "broken": "is a broken PDF, or not a PDF. Download or export it again.",
}


class Line(NamedTuple):
    text: str
    left: float
    right: float
    baseline: float
    size: float
    height_on_page: float


@dataclass
class Block:
    page: int
    lines: list[Line]

    @property
    def text(self) -> str:
        text = " ".join(line.text for line in self.lines).replace(f"{LINE_END_HYPHEN} ", LINE_END_HYPHEN)
        return _BROKEN_LINK.sub(r"\1", text)


def read_pdf(path: Path, max_pages: float = math.inf) -> tuple[list[tuple[int, str]], int]:
    """Each paragraph with the page on which it starts, and the number of pages."""
    pages = _read_lines(path, max_pages)
    letters = sum(character.isalpha() for page in pages for line in page for character in line.text)
    if letters < _FEWEST_LETTERS_A_PAGE * max(len(pages), 1):
        raise InputError(f"{path} has no text layer: it looks scanned. Run OCR on it first.")
    blocks = []
    for number, lines in enumerate(_without_running_lines(pages), 1):
        blocks += _blocks(number, lines)
    blocks = _rejoined(blocks)
    # Repair first, so that a word with a ligature is known in its plain spelling.
    texts = [LINE_END_HYPHEN.join(map(repair, block.text.split(LINE_END_HYPHEN))) for block in blocks]
    mend = dehyphenator(" ".join(texts))
    return [(block.page, mend(text)) for block, text in zip(blocks, texts, strict=True) if text], len(pages)


def _read_lines(path: Path, max_pages: float) -> list[list[Line]]:
    command = [sys.executable, "-P", str(Path(__file__).with_name("pdf_lines.py")), str(path), str(max_pages)]
    try:
        done = subprocess.run(command, capture_output=True, timeout=MAX_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise InputError(
            f"{path} took over {MAX_SECONDS} s to read. Split it, or export it again."
        ) from error
    if done.returncode:
        raise InputError(
            f"{path} is broken: the PDF reader ended with status {done.returncode}. Export it again."
        )
    content = json.loads(done.stdout)
    if "error" in content:
        raise InputError(f"{path} {_FAILURES[content['error']]}")
    if content["count"] > max_pages:
        raise InputError(f"{path} has {content['count']} pages, over the limit of {max_pages}.")
    return [[Line(*line) for line in page] for page in content["pages"]]


def _without_running_lines(pages: list[list[Line]]) -> list[list[Line]]:
    """Headers, footers and page numbers lie in the margins, and recur at the same height."""

    def key(line: Line) -> tuple[int, tuple[str, ...]] | None:
        if _MARGIN < line.height_on_page < 1 - _MARGIN:
            return None
        return round(line.height_on_page * 20), tuple(sorted(re.findall(r"[^\W\d]+", line.text.lower())))

    seen = Counter(found for page in pages for found in set(map(key, page)) if found)
    often = 2 if len(pages) <= 6 else 3

    def is_running(line: Line) -> bool:
        found = key(line)
        return found is not None and (seen[found] >= often or line.text.isdigit())

    return [[line for line in page if not is_running(line)] for page in pages]


def _blocks(page: int, lines: list[Line]) -> list[Block]:
    blocks: list[Block] = []
    for line in lines:
        above = blocks[-1].lines if blocks else []
        if above and _is_rest_of(above[-1], line):
            above[-1] = _joined(above[-1], line)
        elif above and _continues(above, line):
            above.append(line)
        else:
            blocks.append(Block(page, [line]))
    return blocks


def _is_rest_of(start: Line, line: Line) -> bool:
    """PDFium often ends a line at a superscript or a subscript."""
    size = max(start.size, line.size)
    return abs(line.baseline - start.baseline) < 0.6 * size and -size < line.left - start.right < 1.5 * size


def _joined(start: Line, rest: Line) -> Line:
    longer = max(start, rest, key=lambda line: len(line.text))
    gap = " " if rest.left - start.right > 0.22 * longer.size else ""
    return longer._replace(text=start.text + gap + rest.text, left=start.left, right=rest.right)


def _same_size(one: Line, other: Line) -> bool:
    return abs(one.size - other.size) <= 0.04 * one.size


def _continues(above: list[Line], line: Line) -> bool:
    last, size = above[-1], above[-1].size
    drop = last.baseline - line.baseline
    leading = above[-2].baseline - last.baseline if len(above) > 1 else 1.7 * size
    if not _same_size(last, line) or not 0 < drop <= 1.25 * leading or _BULLET.match(line.text):
        return False
    if line.text[0].islower() or last.text.endswith(LINE_END_HYPHEN):
        return True
    # A line that had room for the next word was ended on purpose.
    room = max(other.right for other in (*above[-3:], line)) - last.right
    first_word = (line.right - line.left) * (len(line.text.split()[0]) + 1) / len(line.text)
    if _SENTENCE_END.search(last.text):
        return room < first_word + size and line.left - last.left < 0.6 * size
    return room < first_word + 8 * size


def _rejoined(blocks: list[Block]) -> list[Block]:
    """Join the halves of a paragraph that a column, a page or a figure has parted."""
    joined: list[Block] = []
    for block in blocks:
        earlier = (
            other
            for other in reversed(joined[-_LOOK_BACK:])
            if _same_size(other.lines[-1], block.lines[0]) and _is_prose(other)
        )
        start = next(earlier, None)
        if start and _runs_on(start, block):
            start.lines += block.lines
        else:
            joined.append(block)
    return joined


def _is_prose(block: Block) -> bool:
    return sum(line.text.count(" ") for line in block.lines[:3]) >= 6


def _runs_on(start: Block, block: Block) -> bool:
    last, first = start.lines[-1], block.lines[0]
    if _SENTENCE_END.search(last.text):
        return False
    if _LOWER_CASE_START.match(first.text):
        return len(block.lines) > 1 or len(first.text) > 10 or first.text.endswith(".")
    # Any other start counts only in a new column, after a line that was full.
    new_column = block.page > start.page or first.baseline > last.baseline
    full = len(start.lines) > 1 and len(last.text) > 0.85 * len(start.lines[-2].text)
    return new_column and full and len(block.lines) > 1 and not _OWN_START.match(first.text)
