"""What a reader of a score must know about the rows behind it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from hub_release.core.tasks.duplicates import exact_duplicates
from hub_release.core.tasks.labels import affirms_first
from hub_release.core.tasks.task import Task

if TYPE_CHECKING:
    from hub_release.core.tasks.data import Split


def remarks(task: Task, splits: Mapping[str, "Split"]) -> list[str]:
    notes = [
        f"The {name} split has no row of the class '{label}'."
        for name in ("train", "test")
        for label, count in zip(task.labels, splits[name].class_counts(len(task.labels)), strict=True)
        if not count
    ]
    if not task.can_score(splits["validation"].labels):
        notes.append("The validation split has no positive row, so fine-tuning scores its last epoch.")
    if task.metric == "f1" and affirms_first(task.labels):
        notes.append(f"F1 is that of the class '{task.labels[1]}', which comes last in 'labels'.")
    return notes + _leakage(task, splits["test"], splits["train"], splits["validation"])


def _leakage(task: Task, test: "Split", *seen: "Split") -> list[str]:
    repeated = len(exact_duplicates(test.inputs, [row for split in seen for row in split.inputs]))
    related = test.rows_sharing_a_group(*seen)
    found = {"are also in training": repeated, f"share a '{task.group}' with training": related}
    return [
        f"{count:,} of {len(test):,} test rows {how}. Evaluating with --splits strict separates them."
        for how, count in found.items()
        if count
    ]
