"""Shares of paragraphs, corrected for the classifier's mistakes by the adjusted count.

The counts of predicted labels are solved through the confusion matrix of the test rows' joint labels.
Drawing both the matrix and the counts from their Dirichlet posteriors gives the 95% interval.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import permutations

import numpy as np

from hub_release.classify.loading import Head
from hub_release.predict.findings import Finding, Share

Labels = Mapping[str, Sequence[str] | None]  # by task
# How many of a share's conditions a paragraph meets in order, and the label by which it fails the next.
Class = tuple[int, str]

_DRAWS, _ALPHA = 4000, 0.05
_MOST_LABELS = 4  # a task with more has its other labels as one class


class Estimator:
    """Estimates one share. All documents get the same draws of the matrix, which narrows differences."""

    def __init__(self, share: Share, heads: Sequence[Head]) -> None:
        self.share, self._heads = share, {head.name: head for head in heads}
        self._tests = {head.name: _test_rows(head) for head in heads}
        among = dict(share.among)
        # A task with `only_if` inherits that task's errors, if both were tested on the same texts.
        for task in (*share.among, *share.count):
            gate = self._heads[task].only_if
            if gate and self._tests[gate.task][0] == self._tests[task][0]:
                among = {gate.task: gate.label} | among
        self._conditions, self._among = [*among.items(), *share.count.items()], len(among)
        self._classes: list[Class] = []
        for depth, (task, label) in enumerate(self._conditions):
            others = self._heads[task].labels if self._is_small(task) else [""]
            self._classes += [(depth, other) for other in others if other != label]
        self._classes.append((len(self._conditions), ""))
        self.finding = lru_cache(1000)(self._finding)  # a table's rows have few distinct counts

    def class_of(self, labels: Labels) -> int | None:
        """The index of a paragraph's class, or None if it lacks the label of a task that is needed."""
        for depth, (task, label) in enumerate(self._conditions):
            if (given := labels.get(task)) is None:
                return None
            if label not in given:
                return self._classes.index((depth, given[0] if self._is_small(task) else ""))
        return len(self._classes) - 1

    def counts(self, paragraphs: Counter[int | None]) -> tuple[int, ...]:
        return tuple(paragraphs[place] for place in range(len(self._classes)))

    def told_apart(self, counts: Mapping[str, tuple[int, ...]]) -> list[tuple[str, str]]:
        """The pairs in which the first document has the higher share, with Bonferroni's correction."""
        draws = {name: self._draws(own) for name, own in counts.items() if self.finding(own).low is not None}
        level = _ALPHA / max(len(draws) * (len(draws) - 1), 1)
        return [(a, b) for a, b in permutations(draws, 2) if np.mean(draws[a] <= draws[b]) < level]

    def _finding(self, counts: tuple[int, ...]) -> Finding:
        declared, of = self.share, int(np.dot(counts, self._is_among))
        bare = Finding(
            name=declared.name, title=declared.title, index=declared.index, count=counts[-1], of=of
        )
        if not of:
            return bare
        if self._confusion is None:
            return bare.model_copy(update={"share": round(bare.count / of, 4)})
        rates = self._confusion / self._confusion.sum(1, keepdims=True)
        share = self._ratio(np.dot(counts, np.linalg.pinv(rates)), bare.count / of)
        low, high = np.quantile(self._draws(counts), [_ALPHA / 2, 1 - _ALPHA / 2])
        figures = {"share": share, "low": min(low, share), "high": max(high, share)}
        return bare.model_copy(update={key: round(float(value), 4) for key, value in figures.items()})

    def _draws(self, counts: tuple[int, ...]) -> np.ndarray:
        random = np.random.default_rng(counts)
        seen = random.dirichlet(np.add(counts, 1 / len(counts)), _DRAWS)
        solved = np.einsum("dp,dpt->dt", seen, self._inverses)
        draws = self._ratio(solved, random.random(_DRAWS))
        # Where nearly every draw is 0 or 1, the document has fewer mistakes than the test rows predict.
        # Its uncorrected share is then as likely as the corrected one.
        if np.mean((draws == 0) | (draws == 1)) > 1 - 2 * _ALPHA:
            draws[::2] = self._ratio(seen, draws)[::2]
        return draws

    def _ratio(self, solved: np.ndarray, otherwise: np.ndarray | float) -> np.ndarray:
        sizes = solved.clip(0)
        among = sizes @ self._is_among
        return np.where(among > 0, sizes[..., -1] / np.maximum(among, 1e-12), otherwise)

    @cached_property
    def _is_among(self) -> np.ndarray:
        return np.array([depth >= self._among for depth, _ in self._classes], float)

    @cached_property
    def _confusion(self) -> np.ndarray | None:
        """(true, predicted), with a prior of one row for each true class. None if it was not measured."""
        tests = {task: self._tests[task] for task, _ in self._conditions}
        if len({texts for texts, _ in tests.values()}) > 1 or not all(rows for _, rows in tests.values()):
            return None
        matrix = np.full((len(self._classes),) * 2, 1 / len(self._classes))
        for row in zip(*(rows for _, rows in tests.values()), strict=True):
            true, predicted = (
                self.class_of(dict(zip(tests, side, strict=True))) for side in zip(*row, strict=True)
            )
            if true is not None:
                matrix[true, predicted] += 1
        return matrix

    @cached_property
    def _inverses(self) -> np.ndarray:
        assert self._confusion is not None
        random = np.random.default_rng(0)
        rates = np.stack([random.dirichlet(row, _DRAWS) for row in self._confusion], axis=1)
        return np.linalg.inv(rates + 1e-9 * np.eye(len(self._classes)))  # so that no draw is singular

    def _is_small(self, task: str) -> bool:
        head = self._heads[task]
        return len(head.labels) <= _MOST_LABELS and head.kind.problem_type == "single_label_classification"


def _test_rows(head: Head) -> tuple[str, list[tuple[list[str] | None, list[str] | None]]]:
    """A key of the texts, and each one's true and predicted labels. An older record has only a matrix."""

    def named(ids: int | list[int] | None) -> list[str] | None:
        return None if ids is None else [head.labels[at] for at in np.atleast_1d(ids)]

    if head.record and (scored := head.record.scored):
        return scored.texts, list(zip(map(named, scored.gold), map(named, scored.predictions), strict=True))
    matrix = [each.predicted_as or [] for each in head.record.classes] if head.record else []
    return head.name, [
        (named(true), named(predicted))
        for true, row in enumerate(matrix)
        for predicted, count in enumerate(row)
        for _ in range(count)
    ]
