"""The two tables that `predict` writes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from hub_release.artifacts.spreadsheet import write_csv
from hub_release.predict.analysis import Answer
from hub_release.predict.heads import Head
from hub_release.predict.sources import Document

Labelled = tuple[Document, list[dict[str, Answer]]]  # the answers are in the order of the paragraphs
_DIGITS = 4
_PLACE_COLUMNS = ("file", "row", "page", "text")


def write_paragraphs(path: Path, heads: Sequence[Head], labelled: Sequence[Labelled]) -> None:
    columns = list(_PLACE_COLUMNS)
    for head in heads:
        columns.append(f"{head.name}_label" if head.name in _PLACE_COLUMNS else head.name)
        columns += [f"{head.name}_p_{label}" for label in head.labels]
    rows = (
        [document.file, document.row, page, text, *_paragraph_cells(heads, known)]
        for document, answers in labelled
        for (page, text), known in zip(document.paragraphs, answers, strict=True)
    )
    write_csv(path, columns, rows)


def _paragraph_cells(heads: Sequence[Head], known: dict[str, Answer]) -> Iterator[object]:
    for head in heads:
        answer = known.get(head.name)
        yield answer and "; ".join(answer.labels)
        yield from (answer and round(answer.probabilities[label], _DIGITS) for label in head.labels)


def write_summary(path: Path, heads: Sequence[Head], labelled: Sequence[Labelled]) -> None:
    columns = ["file", "row", "pages", "paragraphs", "fragments_skipped"]
    for head in heads:
        columns += [f"{head.name}_{what}_{label}" for what in ("n", "share") for label in head.labels]
    rows = (
        [document.file, document.row, document.pages, len(answers), document.fragments]
        + [cell for head in heads for cell in _summary_cells(head, answers)]
        for document, answers in labelled
    )
    write_csv(path, columns, rows)


def _summary_cells(head: Head, answers: Sequence[dict[str, Answer]]) -> list[object]:
    """Counts, and then shares of the paragraphs that the task applies to."""
    given = [known[head.name].labels for known in answers if head.name in known]
    counts = Counter(label for labels in given for label in labels)
    shares = [round(counts[label] / len(given), _DIGITS) if given else None for label in head.labels]
    return [*(counts[label] for label in head.labels), *shares]
