"""Picks the public cautions from a private task's notes, which are text and may name classes or columns."""

import re
from collections.abc import Iterable

from hub_release.classify.data import LEAKAGE_REMEDY

_N_OF_M = r"([\d,]+ of [\d,]+)"
# A pattern for the start of a note, and the sentence that is sent in its place. Only counts are carried over.
_CAUTIONS = {
    rf"{_N_OF_M} test rows are also in training": rf"\1 test rows are also in training. {LEAKAGE_REMEDY}",
    rf"{_N_OF_M} test rows share a ": rf"\1 test rows share a group with training. {LEAKAGE_REMEDY}",
    rf"{_N_OF_M} rows have a text that another": r"\1 rows have a text that another row labels differently.",
    rf"{_N_OF_M} test texts were cut at ([\d,]+) tokens": r"\1 test texts were cut at \2 tokens.",
    r"[Aa] score on ([\d,]+) test rows is rough": r"A score on \1 test rows is rough.",
    r"[Aa] score on [\d,]+ test rows, with under (\d+)": r"At least one class has under \1 test rows.",
    r"The (train|test) split has no row of the class": r"The \1 split has no row of one of the classes.",
    r"Rows were capped": "Only a sample of the rows was used.",
    r"Demo data": "Demo data. Its scores say nothing about a model.",
    r"it gives every row the same answer": "it gives every row the same answer.",
    r"it does not beat TF-IDF": "it does not beat TF-IDF.",
}


def public_cautions(notes: Iterable[str]) -> list[str]:
    """Reword the notes that bear on a score without the user's words, and leave out all others."""
    cautions = [
        match.expand(template)
        for note in notes
        for pattern, template in _CAUTIONS.items()
        if (match := re.match(pattern, note))
    ]
    return list(dict.fromkeys(cautions))
