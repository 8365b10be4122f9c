"""Error analysis: scores by class, the confusion matrix, and the wrong rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from hub_release.artifacts.classifiers import ClassScore, TaskLayout
from hub_release.artifacts.results import Result
from hub_release.artifacts.spreadsheet import write_csv
from hub_release.classify.data import Split
from hub_release.tasks.kinds import TASK_KINDS, Labels

ERRORS = "errors.csv"
_COLUMNS = ("task", "seed", "file", "row", "label", "predicted", "confidence", "text", "pair")
_MAX_MATRIX_CLASSES = 20
_MAX_CONFUSIONS = 3


def score_classes(task: Result | TaskLayout, gold: Labels, predictions: Labels) -> list[ClassScore]:
    """Compute each class's precision, recall and F1, and count what its rows were mistaken for."""
    kind = TASK_KINDS[task.kind]
    is_gold = kind.indicators(gold, len(task.labels))
    is_predicted = kind.indicators(predictions, len(task.labels))
    scores = []
    for class_id, label in enumerate(task.labels):
        predicted_as = is_predicted[is_gold[:, class_id]].sum(axis=0).tolist()  # a confusion matrix's row
        true_positives = predicted_as[class_id]
        gold_count = int(is_gold[:, class_id].sum())
        predicted_count = int(is_predicted[:, class_id].sum())
        counts = zip(task.labels, predicted_as, strict=True)
        confusions = Counter({other: count for other, count in counts if count and other != label})
        has_matrix = not kind.is_multilabel and len(task.labels) <= _MAX_MATRIX_CLASSES
        scores.append(
            ClassScore(
                label=label,
                rows=gold_count,
                precision=100 * true_positives / max(predicted_count, 1),
                recall=100 * true_positives / max(gold_count, 1),
                f1=200 * true_positives / max(gold_count + predicted_count, 1),
                predicted_as=predicted_as if has_matrix else None,
                mistaken_for={} if kind.is_multilabel else dict(confusions.most_common(_MAX_CONFUSIONS)),
            )
        )
    return scores


def errors_beside(classifier: Path) -> Path:
    """Return the file of a classifier's wrong rows. It holds texts, so it lies outside the folder."""
    folder = classifier.expanduser().resolve()
    return folder.parent / f"{folder.name}-{ERRORS}"


def is_errors_file(path: Path) -> bool:
    """Return whether `write_errors` wrote this file."""
    if not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.readline(1000).rstrip() == ",".join(_COLUMNS)


def write_errors(path: Path, results: Iterable[tuple[Result, Split]]) -> None:
    """Write a table of the wrong rows, the most confident first. Each result comes with its test rows."""
    rows = [row for result, test in results for row in _wrong_rows(result, test)]
    rows.sort(key=lambda row: row[_COLUMNS.index("confidence")] or 0, reverse=True)
    write_csv(path, _COLUMNS, rows)


def _wrong_rows(result: Result, test: Split) -> Iterator[list[Any]]:
    """Yield the cells of each test row that the result has wrong, in the order of `_COLUMNS`."""
    kind = TASK_KINDS[result.kind]
    is_gold = kind.indicators(result.gold, len(result.labels))
    is_predicted = kind.indicators(result.predictions, len(result.labels))
    # The results of an earlier release have no confidence.
    confidence: Sequence[float | None] = result.details.get("confidence") or [None for _ in test.texts]
    inputs = test.inputs
    for index in np.flatnonzero((is_gold != is_predicted).any(axis=1)).tolist():
        yield [
            result.task,
            result.seed,
            *test.locations[index],
            "; ".join(compress(result.labels, is_gold[index])),
            "; ".join(compress(result.labels, is_predicted[index])),
            confidence[index],
            *inputs[index],
        ]
