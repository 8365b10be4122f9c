"""The tasks' rows as one set of examples, in which a text that several tasks label occurs once."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hub_release.core.errors import InputError
from hub_release.core.files import hash_value
from hub_release.tasks.data import Split, TaskData, with_splits
from hub_release.tasks.leakage import Input, letters_key, similar_pairs, transliterations

VALIDATION_FOLDS = 10  # without cross-validation, one of so many is the validation split


@dataclass(frozen=True)
class Part:
    """One task's share of the examples."""

    data: TaskData  # the rows as the classifier uses them, for its record
    rows: Split  # all that are not held out for a test
    examples: np.ndarray  # the example of each of them
    cross_validated: bool


@dataclass(frozen=True)
class Examples:
    inputs: list[Input]
    folds: np.ndarray  # the fold of each example; without cross-validation, 0 is the validation split
    parts: list[Part]


def pool_examples(tasks: Sequence[TaskData], folds: int | None) -> Examples:
    """Under cross-validation, a task whose source has no test split gives all its rows."""
    whole = [bool(folds) and not data.has_own_test for data in tasks]
    tested = [row for data, used in zip(tasks, whole, strict=True) if not used for row in data.test.inputs]
    offered = [
        Split.joined([data.train, data.validation, *[data.test] * used])
        for data, used in zip(tasks, whole, strict=True)
    ]
    leaked = _among_tested(list(dict.fromkeys(row for rows in offered for row in rows.inputs)), tested)
    kept = [rows.take([at for at, row in enumerate(rows.inputs) if row not in leaked]) for rows in offered]
    inputs, members = _merged(kept)
    fold_of = _folds(inputs, kept, members, folds or VALIDATION_FOLDS)
    if folds and 0 < len(set(fold_of)) < folds:
        raise InputError(
            f"{len(set(fold_of))} distinct texts or groups cannot fill {folds} folds. Lower --folds."
        )
    parts = []
    for data, before, rows, examples, used in zip(tasks, offered, kept, members, whole, strict=True):
        if not len(rows) or np.ptp(fold_of[examples]) == 0:
            raise InputError(
                f"The task {data.task.name} has too few texts to train on, once those in a test split are "
                "left out. Add rows, and check that its training and test files differ."
            )
        held = np.zeros(len(rows), bool) if folds else fold_of[examples] == 0
        splits = {
            "train": rows.take(np.flatnonzero(~held).tolist()),
            "validation": rows.take(np.flatnonzero(held).tolist()),
            "test": rows if used else data.test,
        }
        if not data.task.can_score(splits["test"].labels):
            raise InputError(
                f"The test rows of the task {data.task.name} hold no positive one, so any classifier would "
                "score 0. Add some, or score every row of a table with --folds 5."
            )
        notes = [
            f"The score is from {folds}-fold cross-validation; the classifier then saw every row."
        ] * used
        if dropped := len(before) - len(rows):
            notes.append(f"Rows left out because their text is in a test split: {dropped:,}.")
        parts.append(Part(with_splits(data, splits, notes), rows, examples, used))
    return Examples(inputs, fold_of, parts)


def _among_tested(inputs: Sequence[Input], tested: Sequence[Input]) -> set[Input]:
    """Copies of a text differ in their cleaning, so near-duplicates count too, as do pairs that hold one."""
    keys = set(map(letters_key, tested))
    _, similar = similar_pairs(tested, inputs)

    def is_tested(row: Input) -> bool:
        return any(letters_key(form) in keys for form in {row, *((text, None) for text in row if text)})

    return {row for index, row in enumerate(inputs) if index in similar or is_tested(row)}


def _merged(splits: Sequence[Split]) -> tuple[list[Input], list[np.ndarray]]:
    """A text that one task holds twice stays two examples, since its labels may differ."""
    inputs: list[Input] = []
    known: dict[tuple[Input, int], int] = {}
    members = []
    for rows in splits:
        repeats, own = Counter[Input](), []
        same = transliterations(inputs, rows.inputs) if inputs else {}
        for index, row in enumerate(rows.inputs):
            key = letters_key(inputs[same[index]] if index in same else row)
            repeats[key] += 1
            own.append(known.setdefault((key, repeats[key]), len(inputs)))
            if own[-1] == len(inputs):
                inputs.append(row)
        members.append(np.array(own, int))
    return inputs, members


def _folds(inputs: list[Input], splits: Sequence[Split], members: list[np.ndarray], count: int) -> np.ndarray:
    """Stratified by all tasks' labels. Copies of a text, and rows of one group, share a fold."""
    from scipy.cluster.hierarchy import DisjointSet

    keys = [hash_value(letters_key(row)) for row in inputs]
    related, labels = DisjointSet(keys), defaultdict(list)
    for task, (rows, examples) in enumerate(zip(splits, members, strict=True)):
        first: dict[str, str] = {}
        for row, example in enumerate(examples):
            labels[keys[example]].append(f"{task}:{rows.labels[row]}")
            if rows.groups:
                related.merge(keys[example], first.setdefault(rows.groups[row], keys[example]))
    groups = sorted(related.subsets(), key=lambda group: (max(labels[key] for key in group), min(group)))
    fold_of = {key: place % count for place, group in enumerate(groups) for key in group}
    return np.array([fold_of[key] for key in keys], int)
