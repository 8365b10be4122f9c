"""A task's rows, split and ready to score, with the notes that a reader of the score needs."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal

from hub_release.core.errors import InputError
from hub_release.core.files import hash_value
from hub_release.core.settings import Record
from hub_release.tasks.labels import affirms_first
from hub_release.tasks.leakage import Input, exact_duplicates
from hub_release.tasks.rows import Row, read_rows
from hub_release.tasks.sources import find_source, is_demo, task_inputs
from hub_release.tasks.splits import make_splits
from hub_release.tasks.task import SPLITS, Task

Splits = Literal["paper", "strict"]
LEAKAGE_REMEDY = "Evaluating with --splits strict separates them."
_DESCRIPTIVE_KEYS = {"title", "description", "citation", "license", "only_if", "local_note", "authors_scored"}
_REMOTE_KEYS = {"dataset", "config", "revision", "url", "sha256", "downloads"}


class DataRecord(Record):
    """The rows behind a score. Scores compare only where `hash` agrees."""

    hash: str
    origin: str  # a Hub id, a URL or a file's name, never a local path
    revision: str | None = None
    splits: Literal["paper", "strict"] = "paper"
    rows: dict[str, int]
    dropped_unlabelled: int = 0
    notes: list[str] = []  # what a reader must know: a partial copy, capped rows


@dataclass(frozen=True)
class Split:
    texts: list[str]
    pairs: list[str] | None
    labels: list[Any]  # a class id for each row, or a list of 0 and 1 for each row
    groups: list[str] | None
    places: list[tuple[str, int]] = field(default_factory=list, compare=False)  # file and row number

    @classmethod
    def joined(cls, splits: Sequence["Split"]) -> "Split":
        def column(name: str) -> list[Any]:
            return [cell for split in splits for cell in getattr(split, name) or ()]

        return cls(
            column("texts"),
            column("pairs") or None,
            column("labels"),
            column("groups") or None,
            column("places"),
        )

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def inputs(self) -> list[Input]:
        return list(zip_longest(self.texts, self.pairs or ()))

    def take(self, indices: Sequence[int]) -> "Split":
        def chosen(column: Any) -> Any:
            return column and [column[index] for index in indices]

        return Split(*map(chosen, (self.texts, self.pairs, self.labels, self.groups, self.places)))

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
    has_own_test: bool = True  # its source has a split to score, which was not drawn here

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
        notes=[*source.notes, *notes, *_notes(task, made)],
    )
    return TaskData(
        task, made["train"], made["validation"], made["test"], record, source.demo, len(published.rows) > 1
    )


def task_identity(task: Task, data: Path | None) -> dict[str, Any]:
    """All that decides a task's rows, apart from the content of `task_inputs`. It has no local path."""
    unused = _DESCRIPTIVE_KEYS | {*SPLITS, "local"} | (_REMOTE_KEYS if task_inputs(task, data) else set())
    return task.identity(exclude=unused) | {"demo": is_demo(task, data)}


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
    return with_splits(data, made, [f"Rows were capped: {', '.join(cuts)}.", *_notes(data.task, made)])


def with_splits(data: TaskData, made: Mapping[str, Split], new_notes: list[str]) -> TaskData:
    """The task with other rows, whose notes replace those about the former ones."""
    outdated = _notes(data.task, data.splits)
    notes = [note for note in data.record.notes if note not in outdated] + new_notes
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
        places=[row.place for row in rows],
    )


def _hash_rows(task: Task, splits: Mapping[str, Split]) -> str:
    """Over what a model sees and is scored on, so that it survives saving a file another way."""
    rows = {name: [split.texts, split.pairs, split.labels] for name, split in splits.items()}
    return hash_value({"kind": task.kind, "classes": len(task.labels), "rows": rows})


def _notes(task: Task, splits: Mapping[str, Split]) -> list[str]:
    notes = [
        f"The {name} split has no row of the class '{label}'."
        for name in ("train", "test")
        for label, count in zip(task.labels, splits[name].class_counts(len(task.labels)), strict=True)
        if not count
    ]
    if not task.can_score(splits["validation"].labels):
        notes.append("The validation split has no positive row, so fine-tuning scores its last epoch.")
    if task.rules.metric == "f1" and affirms_first(task.labels):
        notes.append(f"F1 is that of the class '{task.labels[1]}', which comes last in 'labels'.")
    return notes + _leakage_notes(task, splits["test"], splits["train"], splits["validation"])


def _leakage_notes(task: Task, test: Split, *seen: Split) -> list[str]:
    repeated = len(exact_duplicates(test.inputs, [row for split in seen for row in split.inputs]))
    related = test.rows_sharing_a_group(*seen)
    found = {"are also in training": repeated, f"share a '{task.group}' with training": related}
    return [
        f"{count:,} of {len(test):,} test rows {how}. {LEAKAGE_REMEDY}"
        for how, count in found.items()
        if count
    ]
