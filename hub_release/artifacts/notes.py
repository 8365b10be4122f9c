"""What a reader of a score must know, as it is stored with results and classifiers."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, Literal, Self

from pydantic import NonNegativeInt, model_validator

from hub_release.core.settings import Record

Topic = Literal[
    "leaked-texts", "leaked-groups", "conflicting-labels", "cut-texts", "few-rows", "rare-class",
    "class-not-trained", "class-not-tested", "capped", "demo", "constant", "below-tfidf", "cross-validation",
    "other",
]  # fmt: skip

# The topics that bear on a score, each in a sentence that has a note's counts and none of the user's words.
_PUBLIC_SENTENCES: dict[Topic, str] = {
    "leaked-texts": "{:,} of {:,} test rows are also in training.",
    "leaked-groups": "{:,} of {:,} test rows share a group with training.",
    "conflicting-labels": "{:,} of {:,} rows have a text that another row labels differently.",
    "cut-texts": "{:,} of {:,} test texts were cut at {:,} tokens.",
    "few-rows": "A score on {:,} test rows is rough.",
    "rare-class": "At least one class has under {:,} test rows.",
    "class-not-trained": "The train split has no row of one of the classes.",
    "class-not-tested": "The test split has no row of one of the classes.",
    "capped": "Only a sample of the rows was used.",
    "demo": "Demo data. Its scores say nothing about a model.",
    "constant": "It gives every row the same answer.",
    "below-tfidf": "It does not beat TF-IDF.",
}


class Note(Record):
    """One fact about a score or its rows."""

    text: str  # it may name the user's classes and columns
    topic: Topic = "other"
    counts: tuple[NonNegativeInt, ...] = ()  # those of the topic's public sentence
    advice: str = ""  # only whoever made the score can follow it, so cards leave it out

    @classmethod
    def on(cls, topic: Topic, *counts: int, advice: str = "") -> Self:
        """Make a note whose text is the topic's public sentence."""
        return cls(text=_PUBLIC_SENTENCES[topic].format(*counts), topic=topic, counts=counts, advice=advice)

    def __str__(self) -> str:
        return f"{self.text} {self.advice}".strip()

    @model_validator(mode="before")
    @classmethod
    def _open_sentence(cls, content: Any) -> Any:
        return _fields_of_sentence(content) if isinstance(content, str) else content

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        if len(self.counts) != _PUBLIC_SENTENCES.get(self.topic, "").count("{"):
            raise ValueError(f"a note on '{self.topic}' has the wrong number of counts")
        return self


def public_notes(notes: Iterable[Note]) -> list[Note]:
    """Reword the notes that bear on a score without the user's words, and leave out all others."""
    reworded = [Note.on(note.topic, *note.counts) for note in notes if note.topic in _PUBLIC_SENTENCES]
    return list(dict.fromkeys(reworded))


def card_texts(notes: Iterable[Note]) -> list[str]:
    """Return the notes without their advice. A card explains cross-validation in its own words."""
    return [note.text for note in notes if note.topic != "cross-validation"]


def list_notes(notes_by_task: Mapping[str, Sequence[str]]) -> list[str]:
    """List each note once, after the names of its tasks unless it holds for all."""
    lines = []
    for note in dict.fromkeys(chain(*notes_by_task.values())):
        tasks = [task for task, notes in notes_by_task.items() if note in notes]
        lines.append(note if len(tasks) == len(notes_by_task) else f"{', '.join(tasks)}: {note}")
    return lines


# Release 0.1.0 stored a note as its sentences. These are how they began.
_COUNT = r"(\d[\d,]*)"
_OPENINGS: dict[Topic, str] = {
    "leaked-texts": rf"{_COUNT} of {_COUNT} test rows are also in training",
    "leaked-groups": rf"{_COUNT} of {_COUNT} test rows share a ",
    "conflicting-labels": rf"{_COUNT} of {_COUNT} rows have a text that another",
    "cut-texts": rf"{_COUNT} of {_COUNT} test texts were cut at {_COUNT} tokens",
    "few-rows": rf"A score on {_COUNT} test rows is rough",
    "rare-class": rf"(?:A score on [\d,]+ test rows, with|At least one class has) under {_COUNT}",
    "class-not-trained": "The train split has no row of",
    "class-not-tested": "The test split has no row of",
    "capped": "Rows were capped|Only a sample of the rows",
    "demo": "Demo data",
    "constant": "It gives every row the same answer",
    "below-tfidf": "It does not beat TF-IDF",
    "cross-validation": "Every row is scored, by",
}
_BEFORE_ADVICE = re.compile(r"(?<=\.) (?=Evaluating with --|--folds |Label more rows|If a text may have)")


def _fields_of_sentence(sentence: str) -> dict[str, Any]:
    """Recover the fields of a note that an earlier release stored as text."""
    text, *advice = _BEFORE_ADVICE.split(sentence)
    fields = {"text": text, "advice": " ".join(advice)}
    for topic, opening in _OPENINGS.items():
        if match := re.match(opening, text):
            counts = [int(count.replace(",", "")) for count in match.groups()]
            return fields | {"topic": topic, "counts": counts}
    return fields
