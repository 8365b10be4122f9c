"""Paragraphs from PDF, XML and text files, and from plain text."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hub_release.core.errors import InputError
from hub_release.core.text import read_text
from hub_release.readers.articles import read_articles
from hub_release.readers.pdf import read_pdf
from hub_release.readers.repair import printable
from hub_release.readers.table import MAX_TEXT_CHARACTERS

XML_SUFFIXES = (".xml", ".nxml")
_PROSE_SUFFIXES = (".pdf", *XML_SUFFIXES, ".txt", ".md")
MAX_FILE_MB = 200

_BLANK_LINE = re.compile(r"\n[^\S\n]*\n\s*")
SENTENCE_ENDS = (".", "!", "?", '."', ".”")


class LongParagraph(ValueError):
    """A paragraph past the limit. The message gives its length."""


class Prose(NamedTuple):
    """A PDF, an XML article or a text file."""

    name: str
    blocks: Sequence[tuple[int | None, str]]  # each with the page on which it starts
    pages: int | None = None


def read_prose(path: Path, max_file_mb: float = MAX_FILE_MB, max_pages: float = math.inf) -> list[Prose]:
    """The documents in a file. Only XML holds several, which are named `FILE#N`."""
    suffix = path.suffix.lower()
    if suffix not in _PROSE_SUFFIXES:
        raise InputError(f"{path} has an unknown format. Convert it to PDF, XML, text or a table.")
    try:
        _check_size(path, max_file_mb)
        if suffix == ".pdf":
            return [Prose(path.name, *read_pdf(path, max_pages))]
        articles = read_articles(path) if suffix in XML_SUFFIXES else [_blocks(read_text(path))]
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    return [
        Prose(path.name + f"#{number}" * (len(articles) > 1), [(None, text) for text in blocks])
        for number, blocks in enumerate(articles, 1)
    ]


def split_paragraphs(text: str) -> list[str]:
    """Split at blank lines. Where most lines of a block end a sentence, each line is a paragraph."""
    paragraphs = []
    for block in _blocks(printable(text).replace("\0", "")):
        lines = block.split("\n")
        ends = [line.rstrip().endswith(SENTENCE_ENDS) for line in lines[:-1]]
        paragraphs += lines if 2 * sum(ends) > len(ends) else [block]
    if (longest := max(map(len, paragraphs), default=0)) > MAX_TEXT_CHARACTERS:
        raise LongParagraph(
            f"a paragraph of {longest:,} characters, over the limit of {MAX_TEXT_CHARACTERS:,}"
        )
    return [" ".join(paragraph.split()) for paragraph in paragraphs]


def _check_size(path: Path, max_file_mb: float) -> None:
    size = path.stat().st_size
    if not size:
        raise InputError(f"{path} is empty.")
    if size > max_file_mb * 1e6:
        raise InputError(
            f"{path} is too large: {size / 1e6:.1f} MB, over the limit of {max_file_mb:g}. Split it."
        )


def _blocks(text: str) -> list[str]:
    pieces = _BLANK_LINE.split("\n".join(text.splitlines()))
    return [piece.strip() for piece in pieces if piece.strip()]
