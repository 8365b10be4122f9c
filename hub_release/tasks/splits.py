"""Makes the splits that a source lacks. They never depend on a run's seed."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Any

from hub_release.core.errors import InputError
from hub_release.tasks.leakage import similar_pairs
from hub_release.tasks.rows import Row
from hub_release.tasks.task import SPLITS, Task

SPLIT_SEED = 42
VALIDATION_SHARE = 0.1
BySplit = dict[str, list[Row]]


def make_splits(task: Task, published: BySplit, strict: bool) -> tuple[BySplit, list[str]]:
    """Train, validation and test rows, and what a reader must know about them."""
    notes = []
    by_group = task.group is not None and (strict or task.split_by == "group")
    rows = dict(published)
    if "validation" in rows and "test" not in rows:
        rows["test"] = rows.pop("validation")
        notes.append("There is no test split, so the validation split is scored.")
    if strict and by_group and _share_a_group(rows):
        rows = {"train": [row for split in rows.values() for row in split]}
        notes.append(f"The given splits shared a '{task.group}', so they were joined and split again.")

    def divide(whole: list[Row], share: float) -> tuple[list[Row], list[Row]]:
        try:
            kept, held, stratified = _divide_groups(whole, share) if by_group else _divide_rows(whole, share)
        except ValueError as error:
            unit = f"values of '{task.group}'" if by_group else "rows"
            raise InputError(
                f"The task {task.name} has too few {unit} to split into train, validation and test. "
                "Add more, or give a file for each split."
            ) from error
        if not stratified and not task.rules.several_labels:
            notes.append("A class has too few rows for a stratified split, so the split is a plain shuffle.")
        return kept, held

    if "test" not in rows:
        rows["train"], rest = divide(rows["train"], task.held_out)
        rows["validation"], rows["test"] = divide(rest, 0.5)
    elif "validation" not in rows:
        rows["train"], rows["validation"] = divide(rows["train"], VALIDATION_SHARE)
    if strict:
        notes += _drop_duplicates(task, rows)
    return {split: rows[split] for split in SPLITS}, list(dict.fromkeys(notes))


def shuffle_split(items: Sequence[Any], share: float, strata: Sequence[Any] | None = None) -> list[list[Any]]:
    """scikit-learn's split, with the items in the order that it returns them."""
    from sklearn.model_selection import train_test_split

    sides = train_test_split(range(len(items)), test_size=share, random_state=SPLIT_SEED, stratify=strata)
    return [[items[index] for index in side] for side in sides]


def _divide(items: Sequence[Any], share: float, strata: list[Any]) -> tuple[list[Any], list[Any], bool]:
    if None not in strata:
        try:
            kept, held = shuffle_split(items, share, strata)
            return kept, held, True
        except ValueError:
            pass  # a class of one row, or fewer rows on a side than there are classes
    kept, held = shuffle_split(items, share)
    return kept, held, False


def _divide_rows(rows: list[Row], share: float) -> tuple[list[Row], list[Row], bool]:
    return _divide(rows, share, [row.stratum for row in rows])


def _divide_groups(rows: list[Row], share: float) -> tuple[list[Row], list[Row], bool]:
    members = defaultdict(list)
    for row in rows:
        members[row.group].append(row)
    groups = list(members.values())
    # A group counts as its highest class, which spreads rare positives over the splits.
    strata = [None if group[0].stratum is None else max(row.label for row in group) for group in groups]
    kept, held, stratified = _divide(groups, share, strata)
    return [row for group in kept for row in group], [row for group in held for row in group], stratified


def _share_a_group(rows: BySplit) -> bool:
    groups = [{row.group for row in split} for split in rows.values()]
    return any(first & second for first, second in combinations(groups, 2))


def _drop_duplicates(task: Task, rows: BySplit) -> list[str]:
    """Test keeps every row. Validation loses its duplicates of test, and train those of either."""
    notes = []
    for split, later in (("validation", ["test"]), ("train", ["validation", "test"])):
        protected = [row.input for name in later for row in rows[name]]
        _, leaking = similar_pairs(protected, [row.input for row in rows[split]])
        rows[split] = [row for index, row in enumerate(rows[split]) if index not in leaking]
        if not rows[split]:
            raise InputError(
                f"Every {split} row of the task {task.name} is also in {' or '.join(later)}, "
                "so --splits strict leaves none. Check the task's files."
            )
        if leaking:
            notes.append(f"Duplicates of {' or '.join(later)} rows dropped from {split}: {len(leaking):,}.")
    return notes
