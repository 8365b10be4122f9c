"""Paragraphs and documents from users' files."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from hub_release.core.errors import InputError
from hub_release.core.text import read_text
from hub_release.readers.articles import read_articles
from hub_release.readers.back_matter import without_back_matter
from hub_release.readers.formats import is_table, open_table
from hub_release.readers.pdf import pdf_paragraphs
from hub_release.readers.table import table_texts

_XML_SUFFIXES = (".xml", ".nxml")
_PROSE_SUFFIXES = (".pdf", *_XML_SUFFIXES, ".txt", ".md")
MAX_FILE_MB = 200

_BLANK_LINE = re.compile(r"\n[^\S\n]*\n\s*")
_SHORTEST_SENTENCE = 8  # words


class Paragraph(NamedTuple):
    document: str
    page: int | None
    text: str


def read_paragraphs(path: Path, max_file_mb: float = MAX_FILE_MB) -> Iterator[Paragraph]:
    """A file's paragraphs in reading order. In a table, each row is a document, named `FILE#ROW`."""
    if is_table(path):
        for row, text in table_texts(open_table(path), ()):
            yield from (Paragraph(f"{path.name}#{row}", None, piece) for piece in _split(text))
        return
    suffix = path.suffix.lower()
    if suffix not in _PROSE_SUFFIXES:
        raise InputError(f"{path} has an unknown format. Convert it to PDF, XML, text or a table.")
    try:
        _check_size(path, max_file_mb)
        if suffix == ".pdf":
            yield from (Paragraph(path.name, page, text) for page, text in pdf_paragraphs(path))
        elif suffix in _XML_SUFFIXES:
            articles = read_articles(path)
            for number, texts in enumerate(articles, 1):
                name = f"{path.name}#{number}" if len(articles) > 1 else path.name
                yield from (Paragraph(name, None, text) for text in texts)
        else:
            yield from (Paragraph(path.name, None, text) for text in _split(read_text(path)))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def _check_size(path: Path, max_file_mb: float) -> None:
    size = path.stat().st_size
    if not size:
        raise InputError(f"{path} is empty.")
    if size > max_file_mb * 1e6:
        raise InputError(
            f"{path} is too large: {size / 1e6:.1f} MB, over the limit of {max_file_mb:g}. Split it."
        )


def _split(text: str) -> list[str]:
    pieces = _BLANK_LINE.split("\n".join(text.splitlines()))
    return [piece.strip() for piece in pieces if piece.strip()]


def read_bodies(path: Path, max_file_mb: float = MAX_FILE_MB) -> dict[str, str]:
    """The documents in a PDF, XML or text file, without references, declarations or figures' labels."""
    suffix, bodies = path.suffix.lower(), {}
    for name, group in groupby(read_paragraphs(path, max_file_mb), lambda paragraph: paragraph.document):
        paragraphs = [paragraph.text for paragraph in group]
        if suffix not in _XML_SUFFIXES:
            paragraphs = list(without_back_matter(paragraphs))
        bodies[name] = "\n\n".join(_without_fragments(paragraphs) if suffix == ".pdf" else paragraphs)
    if not bodies:
        raise InputError(f"{path} holds no text.")
    return bodies


def _without_fragments(paragraphs: list[str]) -> list[str]:
    """A fragment stays only as the heading of what follows."""
    whole = [_is_sentence(paragraph) for paragraph in paragraphs]
    return [
        paragraph
        for index, paragraph in enumerate(paragraphs)
        if whole[index] or (_is_wordy(paragraph) and any(whole[index + 1 : index + 3]))
    ]


def _is_wordy(text: str) -> bool:
    return sum(map(str.isalpha, text)) > max(3, len(text) / 2) and not text[0].islower()


def _is_sentence(text: str) -> bool:
    return len(text.split()) >= _SHORTEST_SENTENCE and sum(map(str.isalpha, text)) > len(text) * 0.4
