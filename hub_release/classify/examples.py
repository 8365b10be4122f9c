"""The rows of the tasks that one classifier learns, split so that no task trains on what another scores."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np

from hub_release.artifacts.notes import Note
from hub_release.classify.data import Split, SplitRule, TaskData, cap_rows, load_task_data, replace_splits
from hub_release.classify.protocols import Protocol
from hub_release.classify.splits import VALIDATION_SHARE, draw_folds, find_duplicates
from hub_release.core.errors import InputError
from hub_release.core.files import hash_value
from hub_release.tasks.leakage import Input, letters_key, transliterations
from hub_release.tasks.loading import load_task
from hub_release.tasks.suites import suite_fits
from hub_release.tasks.task import MAX_FOLDS, Task


def group_by_classifier(tasks: Sequence[Task], protocol: Protocol) -> list[list[Task]]:
    """Group the tasks, with one group for each classifier.

    A suite's task brings along those that the suite fits with it, so its score never depends on the request.
    """
    if protocol.method == "multitask":
        return [list(tasks)]
    groups: dict[tuple[str | None, str], dict[str, Task]] = {}  # by suite and first task, and then by name
    for task in tasks:
        if not task.suite:
            groups[None, task.name] = {task.name: task}
            continue
        names = next(names for names in suite_fits(task.suite) if task.name in names)
        key = (task.suite, names[0])
        if key not in groups:
            groups[key] = {name: load_task(f"{task.suite}/{name}") for name in names}
        groups[key][task.name] = task
    return [list(group.values()) for group in groups.values()]


@dataclass
class TaskLoader:
    """A cache of tasks' rows, which are read and split once however many models are fitted."""

    data: Path | None  # a folder with copies of the bundled tasks
    splits: SplitRule = "paper"
    folds: int | None = None  # in place of the tasks' own number
    _cache: dict[str, list[TaskData]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.folds is not None and not 2 <= self.folds <= MAX_FOLDS:
            raise InputError(f"--folds must be from 2 to {MAX_FOLDS}, not {self.folds}.")

    def task_data(self, tasks: Sequence[Task], protocol: Protocol) -> list[TaskData]:
        """Return each task's splits for one classifier of all these tasks, capped as the protocol says."""
        key = repr([tasks, protocol.max_train_rows, protocol.max_test_rows])
        if key not in self._cache:
            self._cache[key] = self.load(tasks, protocol.max_train_rows, protocol.max_test_rows)
        return self._cache[key]

    def load(
        self, tasks: Sequence[Task], max_train_rows: int | None = None, max_test_rows: int | None = None
    ) -> list[TaskData]:
        """Read and split the tasks as `rows` does, but with no protocol and no cache."""
        folds = self.folds or max(task.folds or 0 for task in tasks) or None
        has_folds = bool(folds) or any(task.fold for task in tasks)
        needs_joint_split = has_folds or len(tasks) > 1 or bool(tasks[0].suite)
        # The joint split draws the folds or the validation rows itself.
        splits_to_draw = [] if has_folds else ["test"]
        if not needs_joint_split:
            splits_to_draw.append("validation")

        loaded = [load_task_data(task, self.data, self.splits, splits_to_draw) for task in tasks]
        loaded = [cap_rows(data, max_train_rows, max_test_rows) for data in loaded]
        if needs_joint_split:
            loaded = _split_jointly(loaded, folds)
        for data in loaded:
            if not data.task.can_score(data.test.labels):
                raise InputError(
                    f"The test split of the task {data.task.name} ({data.record.origin}) has no positive "
                    "row, so every model would score 0. Add some, or score a whole table with --folds 5."
                )
        return loaded


def pool_examples(splits: Sequence[Split]) -> tuple[list[Input], list[np.ndarray]]:
    """Merge the tasks' texts into one list of examples. Also return, by task, each row's index in that list.

    A text that several tasks label is one example. One that a task holds twice is two: its labels may differ.
    """
    examples: list[Input] = []
    example_index: dict[tuple[Input, int], int] = {}  # by the text's key, and its occurrence within a task
    indices_by_task = []
    for split in splits:
        # One task may write "€5m" where an earlier one has "EUR5m".
        originals = transliterations(examples, split.inputs) if examples else {}
        occurrences = Counter[Input]()
        indices = []
        for row_index, row in enumerate(split.inputs):
            text_key = letters_key(examples[originals[row_index]] if row_index in originals else row)
            occurrences[text_key] += 1
            key = (text_key, occurrences[text_key])
            if key not in example_index:
                example_index[key] = len(examples)
                examples.append(row)
            indices.append(example_index[key])
        indices_by_task.append(np.array(indices, int))
    return examples, indices_by_task


def _split_jointly(tasks: Sequence[TaskData], folds: int | None) -> list[TaskData]:
    """Pool all rows that are in no test split, and draw folds from them, or else one validation split.

    A task that has no test rows is then scored on all its rows, by cross-validation.
    """
    splits = _rows_outside_test_splits(tasks)
    fold_numbers = _number_column_folds(tasks, folds)
    folds = folds or len(fold_numbers)
    # Without folds, the validation split is the first of ten.
    folds_by_task = _draw_joint_folds(splits, fold_numbers, folds or round(1 / VALIDATION_SHARE))
    tasks = [
        _apply_folds(data, rows, row_folds, fold_numbers, folds)
        for data, rows, row_folds in zip(tasks, splits, folds_by_task, strict=True)
    ]
    if len(tasks) == 1:
        return tasks
    # A task's score depends on the rows of those that it is fitted with, so its hash covers them too.
    hashes = [data.record.hash for data in tasks]
    return [
        replace(data, record=data.record.model_copy(update={"hash": hash_value([index, hashes])}))
        for index, data in enumerate(tasks)
    ]


def _rows_outside_test_splits(tasks: Sequence[TaskData]) -> list[Split]:
    """Return each task's training and validation rows, less the duplicates of any task's test rows."""
    splits = [Split.joined([data.train, data.validation]) for data in tasks]
    test_inputs = [row for data in tasks for row in data.test.inputs]
    inputs = list(dict.fromkeys(row for split in splits for row in split.inputs))
    leaked = {inputs[index] for index in find_duplicates(test_inputs, inputs)} if test_inputs else set()
    return [split.where(row not in leaked for row in split.inputs) for split in splits]


def _number_column_folds(tasks: Sequence[TaskData], folds: int | None) -> dict[str, int]:
    """Give a number to each fold that the tasks' fold columns name, if they have any."""
    names = {name for data in tasks for name in data.train.folds or ()}
    task = next((data.task for data in tasks if data.task.fold), None)
    if task:
        premise = f"The task {task.name} takes its folds from the column '{task.fold}'"
        if folds:
            raise InputError(f"{premise}. Leave out --folds.")
        if not 2 <= len(names) <= MAX_FOLDS:
            raise InputError(f"{premise}, which must hold 2 to {MAX_FOLDS} values, not {len(names):,}.")
    in_order = sorted(names, key=lambda name: (len(name), name))  # "2" comes before "10"
    return {name: number for number, name in enumerate(in_order)}


def _draw_joint_folds(splits: Sequence[Split], fold_numbers: dict[str, int], count: int) -> list[list[int]]:
    """Return, by task, the fold of each row. The folds are stratified by all tasks' labels."""
    examples, indices_by_task = pool_examples(splits)
    inputs = [examples[index] for indices in indices_by_task for index in indices]
    strata: list[str] = []
    groups: list[str | None] = []
    preset_folds: list[int | None] = []
    for task_index, split in enumerate(splits):
        blanks = [None] * len(split)
        strata += [f"{task_index}:{label}" for label in split.labels]
        groups += [f"{task_index}:{group}" for group in split.groups] if split.groups else blanks
        preset_folds += [fold_numbers[name] for name in split.folds] if split.folds else blanks
    row_folds = iter(draw_folds(inputs, strata, groups, preset_folds, count))
    return [list(islice(row_folds, len(split))) for split in splits]


def _apply_folds(
    data: TaskData, rows: Split, row_folds: list[int], fold_numbers: dict[str, int], folds: int
) -> TaskData:
    """Make `rows` the task's training rows, in `folds` folds. With 0 folds, the first fold is validation."""
    if len(set(row_folds)) < (folds or 2):
        remedy = "Lower --folds, or add rows." if folds else "Add rows, and check that its files differ."
        raise InputError(
            f"The task {data.task.name} has too few texts to fill {folds or 2} folds or splits, counting "
            f"near-duplicates and groups as one and leaving out those of a test split. {remedy}"
        )
    notes = []
    if dropped := len(data.train) + len(data.validation) - len(rows):
        notes.append(Note(text=f"Rows left out because their text is in a test split: {dropped:,}."))
    column_folds = [fold_numbers[name] for name in rows.folds or ()]
    if moved := sum(before != after for before, after in zip(column_folds, row_folds, strict=False)):
        notes.append(Note(text=f"Rows moved to the fold of a near-duplicate or of their group: {moved:,}."))
    if not len(data.test):
        notes.append(
            Note(text=f"Every row is scored, by {folds}-fold cross-validation.", topic="cross-validation")
        )

    rows = replace(rows, folds=row_folds if folds else None)
    is_validation = np.array([not folds and fold == 0 for fold in row_folds])
    splits = {
        "train": rows.where(~is_validation),
        "validation": rows.where(is_validation),
        "test": data.test if len(data.test) else rows,
    }
    return replace_splits(data, splits, notes)
