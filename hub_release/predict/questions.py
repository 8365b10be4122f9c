"""The passages that best answer a question, ranked by the cosine of TF-IDF vectors and of embeddings."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hub_release.core.errors import InputError
from hub_release.core.text import read_text
from hub_release.readers.formats import is_table, open_table
from hub_release.readers.repair import visible
from hub_release.readers.table import UnusedRows, table_texts

if TYPE_CHECKING:
    from hub_release.encoder.classifier import Features

BEST = 5
MAX_QUESTIONS = 200
_IN_ANY_QUESTION = ("does", "did", "company")
_STEM = 5  # letters


def all_questions(asked: Sequence[str], file: str | Path | None) -> list[str]:
    """Each once. A file has one on each line, or is a table with the column `question`."""
    if isinstance(asked, str):
        raise InputError("Give a list of questions.")
    if not all(question.strip() for question in asked):
        raise InputError("A question is empty. Write it after --ask, in quotes.")
    listed = _questions_in(Path(file)) if file else []
    questions = list(dict.fromkeys(" ".join(visible(question).split()) for question in (*asked, *listed)))
    if len(questions) > MAX_QUESTIONS:
        raise InputError(f"There are {len(questions):,} questions, over the limit of {MAX_QUESTIONS}.")
    return questions


def _questions_in(path: Path) -> list[str]:
    if is_table(path):
        table = open_table(path, ["question"])
        found = [text for _, text in table_texts(table, ["question", "questions"], UnusedRows())]
    else:
        found = [line for line in read_text(path).splitlines() if line.strip()]
    if not found:
        raise InputError(f"{path} holds no question. Write one on each line.")
    return found


def similarities(
    questions: Sequence[str], passages: Sequence[str], embeddings: "Features | None" = None
) -> np.ndarray:
    """(questions, passages). Words count by their first letters, so that "reduced" finds "reduction"."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer
    from sklearn.metrics.pairwise import cosine_similarity

    words = TfidfVectorizer(
        stop_words=[*ENGLISH_STOP_WORDS, *_IN_ANY_QUESTION], strip_accents="unicode"
    ).build_analyzer()
    terms = TfidfVectorizer(analyzer=lambda text: [word[:_STEM] for word in words(text)], sublinear_tf=True)
    scores = np.zeros((len(questions), len(passages)))
    if any(map(words, passages)):
        known = terms.fit_transform(passages)
        scores += cosine_similarity(terms.transform(questions), known)
    if embeddings:
        scores += cosine_similarity(
            *(embeddings.of([(text, None) for text in side]) for side in (questions, passages))
        )
        embeddings.forget()
    return scores


def best_passages(
    questions: Sequence[str], passages: Sequence[str], embeddings: "Features | None" = None
) -> list[list[int]]:
    """For each question, the places of the best distinct passages. One with no likeness is never given."""
    places: dict[str, int] = {}
    for place, text in enumerate(passages):
        places.setdefault(text, place)
    first_copies = list(places.values())
    return [
        [first_copies[at] for at in np.argsort(-row, kind="stable")[:BEST] if row[at] > 0]
        for row in similarities(questions, list(places), embeddings)
    ]
