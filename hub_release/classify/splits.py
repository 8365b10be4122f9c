"""Draws the splits and the folds that a source lacks. They never depend on a run's seed.

Rows are drawn in clusters: near-duplicates, and the rows of one group, always end up on the same side.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import chain, combinations
from typing import Any

from hub_release.core.errors import InputError
from hub_release.core.files import hash_value
from hub_release.tasks.leakage import Input, letters_key, linked_rows
from hub_release.tasks.rows import Row
from hub_release.tasks.task import SPLITS, Task

SPLIT_SEED = 42
VALIDATION_SHARE = 0.1
RowsBySplit = dict[str, list[Row]]


def make_splits(
    task: Task, published: RowsBySplit, strict: bool, draw: Collection[str] = SPLITS
) -> tuple[RowsBySplit, list[str]]:
    """Return the train, validation and test rows, and notes on how they were split.

    A split that `published` lacks is drawn from the training rows if `draw` names it, and is otherwise empty.
    """
    notes = []
    by_group = task.group is not None and (strict or task.split_by == "group")
    rows = dict(published)
    if "validation" in rows and "test" not in rows:
        rows["test"] = rows.pop("validation")
        notes.append("There is no test split, so the validation split is scored.")
    if strict and by_group and _splits_share_a_group(rows):
        rows = {"train": list(chain(*rows.values()))}
        notes.append(f"The given splits shared a '{task.group}', so they were joined and split again.")

    if "test" not in rows and "test" in draw:
        rows["train"], held_out = _hold_out(task, rows["train"], task.held_out, by_group, notes)
        rows["validation"], rows["test"] = _hold_out(task, held_out, 0.5, by_group, notes)
    elif "validation" not in rows and "validation" in draw:
        rows["train"], rows["validation"] = _hold_out(task, rows["train"], VALIDATION_SHARE, by_group, notes)

    has_users_splits = len(published) > 1 and not task.as_published
    if "validation" in draw and (strict or has_users_splits):
        notes += _drop_duplicates(task, rows)
    return {split: rows.get(split, []) for split in SPLITS}, list(dict.fromkeys(notes))


def shuffle_split(rows: Sequence[Any], share: float, strata: Sequence[Any] | None = None) -> list[list[Any]]:
    """Return the rows that scikit-learn keeps and the share that it holds out, each in its order."""
    from sklearn.model_selection import train_test_split

    sides = train_test_split(range(len(rows)), test_size=share, random_state=SPLIT_SEED, stratify=strata)
    return [[rows[index] for index in side] for side in sides]


def find_duplicates(protected: Sequence[Input], inputs: Sequence[Input]) -> set[int]:
    """Find the indices of the `inputs` that nearly repeat a `protected` one, or are a pair that holds one."""
    protected_keys = set(map(letters_key, protected))
    # A cluster's id is the index of its first row, so the lowest ids are of clusters with a protected row.
    cluster_ids = linked_rows([*protected, *inputs])[len(protected) :]
    return {
        index
        for index, (text, pair) in enumerate(inputs)
        if cluster_ids[index] < len(protected)
        or (pair and protected_keys & {letters_key((text, None)), letters_key((pair, None))})
    }


def draw_folds(
    inputs: Sequence[Input],
    strata: Sequence[str],
    groups: Sequence[object],
    preset_folds: Sequence[int | None],
    fold_count: int,
) -> list[int]:
    """Return each row's fold. Clusters are sorted by stratum, and then dealt out to the folds in turn.

    A cluster whose rows have preset folds takes the first of those instead.
    """

    def sort_key(cluster: list[int]) -> tuple[list[str], str]:
        cluster_strata = sorted({strata[index] for index in cluster})
        return cluster_strata, min(hash_value(inputs[index]) for index in cluster)

    clusters = _group_indices(linked_rows(inputs, groups))
    fold_of_row: dict[int, int] = {}
    for turn, cluster in enumerate(sorted(clusters, key=sort_key)):
        presets = (preset for index in cluster if (preset := preset_folds[index]) is not None)
        fold_of_row |= dict.fromkeys(cluster, next(presets, turn % fold_count))
    return [fold_of_row[index] for index in range(len(inputs))]


def _group_indices(cluster_ids: Iterable[object]) -> list[list[int]]:
    """Return the row indices of each cluster, given the cluster of each row."""
    clusters = defaultdict(list)
    for index, cluster_id in enumerate(cluster_ids):
        clusters[cluster_id].append(index)
    return list(clusters.values())


def _hold_out(task: Task, rows: list[Row], share: float, by_group: bool, notes: list[str]) -> list[list[Row]]:
    """Return the kept rows and the held-out rows. If the split is not stratified, say so in `notes`."""
    groups = [row.group for row in rows] if by_group else None
    if task.as_published:  # the published way of splitting takes no care of near-duplicates
        clusters = _group_indices(groups or range(len(rows)))
    else:
        clusters = _group_indices(linked_rows([row.input for row in rows], groups))

    sides = _stratified_split(rows, clusters, share)
    if sides is None:
        try:
            sides = shuffle_split(clusters, share)
        except ValueError as error:
            scarce = f"values of '{task.group}'" if by_group else "rows"
            raise InputError(
                f"The task {task.name} has too few {scarce} to split into train, validation and test, "
                "counting near-duplicates as one. Add more, or give a file for each split."
            ) from error
        if not task.kind_rules.is_multilabel:
            notes.append("A class has too few rows for a stratified split, so the split is a plain shuffle.")
    return [[rows[index] for index in chain(*clusters)] for clusters in sides]


def _stratified_split(rows: list[Row], clusters: list[list[int]], share: float) -> list[list[Any]] | None:
    """Split the clusters so that the classes keep their shares. Return None if that is impossible."""
    if rows[0].stratum is None:  # as in a multi-label task
        return None
    strata: list[Any] = [row.stratum for row in rows]
    if len(clusters) < len(rows):
        # A cluster counts as its highest class, which spreads rare positives over the splits.
        strata = [max(rows[index].label for index in cluster) for cluster in clusters]
    with suppress(ValueError):  # a class of one row, or fewer rows on a side than there are classes
        return shuffle_split(clusters, share, strata)
    return None


def _splits_share_a_group(rows: RowsBySplit) -> bool:
    groups = [{row.group for row in split} for split in rows.values()]
    return any(first & second for first, second in combinations(groups, 2))


def _drop_duplicates(task: Task, rows: RowsBySplit) -> list[str]:
    """Drop duplicates across splits from `rows`, and return notes that count them.

    Test keeps every row. Validation loses its duplicates of test, and train its duplicates of either.
    """
    notes = []
    for split, protected_splits in (("validation", ["test"]), ("train", ["validation", "test"])):
        protected = [row.input for name in protected_splits for row in rows[name]]
        duplicates = find_duplicates(protected, [row.input for row in rows[split]])
        rows[split] = [row for index, row in enumerate(rows[split]) if index not in duplicates]
        protected_names = " or ".join(protected_splits)
        if not rows[split]:
            raise InputError(
                f"Every {split} row of the task {task.name} is also in {protected_names}, exactly or "
                "nearly, so none is left. Check that the task's files differ."
            )
        if duplicates:
            notes.append(f"Duplicates of {protected_names} rows dropped from {split}: {len(duplicates):,}.")
    return notes
