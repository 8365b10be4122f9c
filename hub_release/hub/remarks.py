"""Turns the notes and warnings that a model's maker was given into remarks for its readers."""

import re
from collections.abc import Iterable

_BETWEEN_SENTENCES = re.compile(r"(?<=\.) (?=[A-Z-])")
# Advice names an option or a key, or asks for more rows. Only the model's maker can follow it.
_ADVICE = re.compile(r"(^| )--\w|^Label more rows|'kind: ")
_CROSS_VALIDATION_NOTE = "Every row is scored, by"  # a card explains that in its own words


def for_readers(notes: Iterable[str]) -> list[str]:
    """Return each distinct note without its sentences of advice."""
    remarks = []
    for note in notes:
        if note.startswith(_CROSS_VALIDATION_NOTE):
            continue
        sentences = _BETWEEN_SENTENCES.split(note)
        if remark := " ".join(sentence for sentence in sentences if not _ADVICE.search(sentence)):
            remarks.append(remark)
    return list(dict.fromkeys(remarks))
