"""A task's rows, split and ready to score."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal

from hub_release.core.errors import InputError
from hub_release.core.files import hash_value
from hub_release.core.results import DataRecord
from hub_release.core.tasks.duplicates import Input
from hub_release.core.tasks.remarks import remarks
from hub_release.core.tasks.rows import Row, read_rows
from hub_release.core.tasks.sources import find_source, is_demo, task_inputs
from hub_release.core.tasks.splits import make_splits
from hub_release.core.tasks.task import SPLITS, Task

Splits = Literal["paper", "strict"]
_DESCRIPTIVE_KEYS = {"title", "description", "citation", "license", "only_if", "local_note", "authors_scored"}
_REMOTE_KEYS = {"dataset", "config", "revision", "url", "sha256"}


@dataclass(frozen=True)
class Split:
    texts: list[str]
    pairs: list[str] | None
    labels: list[Any]  # a class id for each row, or a list of 0 and 1 for each row
    groups: list[str] | None

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def inputs(self) -> list[Input]:
        return list(zip_longest(self.texts, self.pairs or ()))

    def take(self, indices: Sequence[int]) -> "Split":
        def chosen(column: Any) -> Any:
            return column and [column[index] for index in indices]

        return Split(chosen(self.texts), chosen(self.pairs), chosen(self.labels), chosen(self.groups))

    def rows_sharing_a_group(self, *others: "Split") -> int:
        theirs = {group for other in others for group in other.groups or ()}
        return sum(group in theirs for group in self.groups or ())

    def class_counts(self, class_count: int) -> list[int]:
        counts = Counter(index for label in self.labels for index in _classes(label))
        return [counts[index] for index in range(class_count)]


@dataclass(frozen=True)
class TaskData:
    task: Task
    train: Split
    validation: Split
    test: Split
    record: DataRecord
    demo: bool = False

    @property
    def splits(self) -> dict[str, Split]:
        return {"train": self.train, "validation": self.validation, "test": self.test}


def load_task_data(task: Task, data: Path | None, splits: Splits = "paper") -> TaskData:
    source = find_source(task, data)
    published = read_rows(task, source)
    rows, notes = make_splits(task, published.rows, strict=splits == "strict")
    made = {name: _as_split(rows[name]) for name in SPLITS}
    if len({row.label for row in rows["train"]}) < 2:
        raise InputError(
            f"Every training row of the task {task.name} ({source.origin}) has the same label, "
            "so there is nothing to learn. Add rows of the other classes."
        )
    record = DataRecord(
        hash=_hash_rows(task, made),
        origin=source.origin,
        revision=source.revision,
        splits=splits,
        rows={name: len(split) for name, split in made.items()},
        dropped_unlabelled=published.dropped,
        notes=[*source.notes, *notes, *remarks(task, made)],
    )
    return TaskData(task, made["train"], made["validation"], made["test"], record, source.demo)


def task_identity(task: Task, data: Path | None) -> dict[str, Any]:
    """All that decides a task's rows, apart from the content of `task_inputs`. It has no local path."""
    unused = _DESCRIPTIVE_KEYS | {*SPLITS, "local"} | (_REMOTE_KEYS if task_inputs(task, data) else set())
    # Without defaults, so that a key added in a later release makes no finished step stale.
    return task.model_dump(mode="json", exclude=unused, exclude_defaults=True) | {"demo": is_demo(task, data)}


def task_passages(task: Task, data: Path | None) -> list[str]:
    """Each distinct text of every split, with both texts of a pair."""
    rows = [row for split in read_rows(task, find_source(task, data)).rows.values() for row in split]
    return list(dict.fromkeys(text for row in rows for text in (row.text, row.pair) if text))


def cap_rows(data: TaskData, train: int | None, test: int | None) -> TaskData:
    """At most so many rows, with the classes in proportion. `test` also caps validation."""
    limits = {"train": train, "validation": test, "test": test}
    made = {name: _capped(split, limits[name]) for name, split in data.splits.items()}
    cuts = [
        f"{name} {len(made[name]):,} of {len(split):,}"
        for name, split in data.splits.items()
        if len(made[name]) < len(split)
    ]
    if not cuts:
        return data
    outdated = remarks(data.task, data.splits)
    notes = [note for note in data.record.notes if note not in outdated]
    notes += [f"Rows were capped: {', '.join(cuts)}.", *remarks(data.task, made)]
    record = data.record.model_copy(
        update={
            "hash": _hash_rows(data.task, made),
            "rows": {name: len(split) for name, split in made.items()},
            "notes": notes,
        }
    )
    return replace(data, train=made["train"], validation=made["validation"], test=made["test"], record=record)


def _capped(split: Split, limit: int | None) -> Split:
    if limit is None or len(split) <= limit:
        return split
    frequency = Counter(index for label in split.labels for index in _classes(label))
    # By a hash of the text, so that tasks which share texts tend to keep the same ones.
    draws = [hash_value(row) for row in split.inputs]
    by_rarest_class = defaultdict(list)
    for row in sorted(range(len(split)), key=draws.__getitem__):
        by_rarest_class[min(_classes(split.labels[row]), key=frequency.__getitem__, default=None)].append(row)
    # Every class gives its first row before any gives a second, and then rows in step with its size.
    turns = sorted(
        (rank / len(rows), draws[row], row)
        for rows in by_rarest_class.values()
        for rank, row in enumerate(rows)
    )
    return split.take(sorted(row for *_, row in turns[:limit]))


def _classes(label: int | list[int]) -> list[int]:
    return [label] if isinstance(label, int) else [index for index, flag in enumerate(label) if flag]


def _as_split(rows: list[Row]) -> Split:
    return Split(
        texts=[row.text for row in rows],
        pairs=[row.pair for row in rows if row.pair] or None,
        labels=[row.label if isinstance(row.label, int) else list(row.label) for row in rows],
        groups=[row.group for row in rows if row.group] or None,
    )


def _hash_rows(task: Task, splits: Mapping[str, Split]) -> str:
    """Over what a model sees and is scored on, so that it survives saving a file another way."""
    rows = {name: [split.texts, split.pairs, split.labels] for name, split in splits.items()}
    return hash_value({"kind": task.kind, "classes": len(task.labels), "rows": rows})
