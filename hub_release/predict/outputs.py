"""The two tables that `predict` writes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from hub_release.artifacts.spreadsheet import write_csv
from hub_release.predict.inputs import InputDocument
from hub_release.predict.predictor import Answer, Head, Predictor

_DIGITS = 4
_PLACE_COLUMNS = ("file", "row", "page", "text")


def write_tables(
    predictor: Predictor, documents: Sequence[InputDocument], paragraphs: Path, summary: Path
) -> int:
    """Label the documents, writing each paragraph as it comes. Returns how many were truncated."""
    heads, totals, truncated = predictor.heads, [], 0
    answers = predictor.label([text for document in documents for _, text in document.paragraphs])

    def rows() -> Iterator[list[object]]:
        nonlocal truncated
        for document in documents:
            own = list(islice(answers, len(document.paragraphs)))
            truncated += sum(any(answer.truncated for answer in known.values()) for known in own)
            for (page, text), known in zip(document.paragraphs, own, strict=True):
                yield [document.file, document.row, page, text, *_paragraph_cells(heads, known)]
            counts = [cell for head in heads for cell in _summary_cells(head, own)]
            totals.append(
                [document.file, document.row, document.pages, len(own), document.fragments, *counts]
            )

    by_paragraph, by_document = (
        list(_PLACE_COLUMNS),
        ["file", "row", "pages", "paragraphs", "fragments_skipped"],
    )
    for head in heads:
        by_paragraph.append(f"{head.name}_label" if head.name in _PLACE_COLUMNS else head.name)
        by_paragraph += [f"{head.name}_p_{label}" for label in head.labels]
        by_document += [f"{head.name}_{what}_{label}" for what in ("n", "share") for label in head.labels]
    write_csv(paragraphs, by_paragraph, rows())
    write_csv(summary, by_document, totals)
    return truncated


def _paragraph_cells(heads: Sequence[Head], known: dict[str, Answer]) -> Iterator[object]:
    for head in heads:
        answer = known.get(head.name)
        yield answer and "; ".join(answer.labels)
        yield from (answer and round(answer.probabilities[label], _DIGITS) for label in head.labels)


def _summary_cells(head: Head, answers: Sequence[dict[str, Answer]]) -> list[object]:
    """Counts, and then shares of the paragraphs that the task applies to."""
    given = [known[head.name].labels for known in answers if head.name in known]
    counts = Counter(label for labels in given for label in labels)
    shares = [round(counts[label] / len(given), _DIGITS) if given else None for label in head.labels]
    return [*(counts[label] for label in head.labels), *shares]
