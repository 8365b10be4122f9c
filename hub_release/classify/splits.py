"""Draws the splits and the folds that a source lacks. They never depend on a run's seed.

What is drawn is a unit: rows that are near-duplicates or share a group. No unit is ever parted.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import combinations
from typing import Any

from hub_release.core.errors import InputError
from hub_release.core.files import hash_value
from hub_release.tasks.leakage import Input, letters_key, linked_rows
from hub_release.tasks.rows import Row
from hub_release.tasks.task import SPLITS, Task

SPLIT_SEED = 42
VALIDATION_SHARE = 0.1
BySplit = dict[str, list[Row]]


def make_splits(
    task: Task, published: BySplit, strict: bool, draw: Collection[str] = SPLITS
) -> tuple[BySplit, list[str]]:
    """Train, validation and test rows, and what a reader must know. A split not in `draw` may stay empty."""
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
        groups = [row.group for row in whole] if by_group else None
        if task.as_published:
            units: Sequence[object] = groups or range(len(whole))
        else:
            units = linked_rows([row.input for row in whole], groups)
        try:
            kept, held, stratified = _divide(whole, units, share)
        except ValueError as error:
            unit = f"values of '{task.group}'" if by_group else "rows"
            raise InputError(
                f"The task {task.name} has too few {unit} to split into train, validation and test, "
                "counting near-duplicates as one. Add more, or give a file for each split."
            ) from error
        if not stratified and not task.rules.is_multilabel:
            notes.append("A class has too few rows for a stratified split, so the split is a plain shuffle.")
        return kept, held

    if "test" not in rows and "test" in draw:
        rows["train"], rest = divide(rows["train"], task.held_out)
        rows["validation"], rows["test"] = divide(rest, 0.5)
    elif "validation" not in rows and "validation" in draw:
        rows["train"], rows["validation"] = divide(rows["train"], VALIDATION_SHARE)
    if "validation" in draw and (strict or (len(published) > 1 and not task.as_published)):
        notes += _drop_duplicates(task, rows)
    return {split: rows.get(split, []) for split in SPLITS}, list(dict.fromkeys(notes))


def shuffle_split(items: Sequence[Any], share: float, strata: Sequence[Any] | None = None) -> list[list[Any]]:
    """scikit-learn's split, with the items in the order that it returns them."""
    from sklearn.model_selection import train_test_split

    sides = train_test_split(range(len(items)), test_size=share, random_state=SPLIT_SEED, stratify=strata)
    return [[items[index] for index in side] for side in sides]


def _divide(rows: list[Row], unit_of: Sequence[object], share: float) -> tuple[list[Row], list[Row], bool]:
    """The rows that are kept, those that are held out, and whether the classes kept their shares."""
    members = defaultdict(list)
    for row, unit in zip(rows, unit_of, strict=True):
        members[unit].append(row)
    units, stratified = list(members.values()), rows[0].stratum is not None
    # A unit of several rows counts as its highest class, which spreads rare positives over the splits.
    strata: list[Any] = [max(row.label for row in unit) for unit in units]
    if len(units) == len(rows):
        strata = [row.stratum for row in rows]
    try:
        sides = shuffle_split(units, share, strata if stratified else None)
    except ValueError:  # a class of one row, or fewer rows on a side than there are classes
        sides, stratified = shuffle_split(units, share), False
    kept, held = ([row for unit in side for row in unit] for side in sides)
    return kept, held, stratified


def _share_a_group(rows: BySplit) -> bool:
    groups = [{row.group for row in split} for split in rows.values()]
    return any(first & second for first, second in combinations(groups, 2))


def _drop_duplicates(task: Task, rows: BySplit) -> list[str]:
    """Test keeps every row. Validation loses its duplicates of test, and train those of either."""
    notes = []
    for split, later in (("validation", ["test"]), ("train", ["validation", "test"])):
        protected = [row.input for name in later for row in rows[name]]
        leaking = duplicates_of(protected, [row.input for row in rows[split]])
        rows[split] = [row for index, row in enumerate(rows[split]) if index not in leaking]
        if not rows[split]:
            raise InputError(
                f"Every {split} row of the task {task.name} is also in {' or '.join(later)}, exactly or "
                "nearly, so none is left. Check that the task's files differ."
            )
        if leaking:
            notes.append(f"Duplicates of {' or '.join(later)} rows dropped from {split}: {len(leaking):,}.")
    return notes


def duplicates_of(protected: Sequence[Input], inputs: Sequence[Input]) -> set[int]:
    """Which `inputs` are near-duplicates of `protected` ones, or pairs that hold a protected text."""
    keys = set(map(letters_key, protected))
    leaders = linked_rows([*protected, *inputs])[len(protected) :]
    return {
        index
        for index, (text, pair) in enumerate(inputs)
        if leaders[index] < len(protected)
        or (pair and keys & {letters_key((text, None)), letters_key((pair, None))})
    }


def draw_folds(
    inputs: Sequence[Input],
    strata: Sequence[str],
    groups: Sequence[object],
    given: Sequence[int | None],
    count: int,
) -> list[int]:
    """Each row's fold. Units are dealt out by stratum; one that has `given` folds takes the first of them."""
    leaders = linked_rows(inputs, groups)
    units = defaultdict(list)
    for row, leader in enumerate(leaders):
        units[leader].append(row)

    def order(unit: list[int]) -> tuple[list[str], str]:
        return sorted({strata[row] for row in unit}), min(hash_value(inputs[row]) for row in unit)

    fold_of = {
        unit[0]: next((fold for row in unit if (fold := given[row]) is not None), place % count)
        for place, unit in enumerate(sorted(units.values(), key=order))
    }
    return [fold_of[leader] for leader in leaders]
