"""Reads only the running text of documents, as a corpus needs it."""

from collections.abc import Callable, Sequence
from pathlib import Path

from hub_release.core.errors import InputError
from hub_release.readers.documents.back_matter import without_back_matter
from hub_release.readers.documents.paragraphs import MAX_FILE_MB, XML_SUFFIXES, read_document_text
from hub_release.readers.documents.unread import unread_notes

_EXCLUDED_ROLES = ("navigation", "contents", "garbled")
_MIN_SENTENCE_WORDS = 8


def read_bodies(
    path: Path, max_file_mb: float = MAX_FILE_MB, on_unread: Callable[[Sequence[str]], None] = lambda _: None
) -> dict[str, str]:
    """Read the documents of a file that is no table, without references, declarations or figures' labels.

    Returns the texts by their names. `on_unread` is given the notes on what could not be read.
    """
    bodies = {}
    for prose in read_document_text(path, max_file_mb):
        on_unread(unread_notes(prose.empty_pages, prose.garbled_pages, prose.unread))
        paragraphs = [block.text for block in prose.blocks if block.role not in _EXCLUDED_ROLES]
        if path.suffix.lower() not in XML_SUFFIXES:
            paragraphs = list(without_back_matter(paragraphs))
        if prose.blocks:
            bodies[prose.name] = "\n\n".join(_remove_fragments(paragraphs) if prose.pages else paragraphs)
    if not bodies:
        raise InputError(f"{path} holds no text.")
    return bodies


def _remove_fragments(paragraphs: list[str]) -> list[str]:
    """Keep sentences, and the headings that have one among the next two paragraphs."""
    is_sentence = [_is_sentence(paragraph) for paragraph in paragraphs]
    return [
        paragraph
        for index, paragraph in enumerate(paragraphs)
        if is_sentence[index] or (_could_be_heading(paragraph) and any(is_sentence[index + 1 : index + 3]))
    ]


def _could_be_heading(text: str) -> bool:
    return sum(map(str.isalpha, text)) > max(3, len(text) / 2) and not text[0].islower()


def _is_sentence(text: str) -> bool:
    return len(text.split()) >= _MIN_SENTENCE_WORDS and sum(map(str.isalpha, text)) > len(text) * 0.4
