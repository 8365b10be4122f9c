"""A task's rows, split and ready to score, with the notes that a reader of the score needs."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal, get_args

from hub_release.artifacts.notes import Note, Topic
from hub_release.artifacts.results import DataRecord
from hub_release.classify.splits import make_splits
from hub_release.core.errors import InputError, suggest
from hub_release.core.files import hash_value
from hub_release.tasks.labels import is_yes_then_no
from hub_release.tasks.leakage import Input, conflicting_rows, exact_duplicates
from hub_release.tasks.public import recorded_origin
from hub_release.tasks.rows import Row, read_rows
from hub_release.tasks.sources import find_source, is_demo, task_inputs
from hub_release.tasks.task import SPLITS, Task

SplitRule = Literal["paper", "strict"]
_LEAKAGE_REMEDY = "Evaluating with --splits strict separates them."
_DEMO_NOTE = Note(
    text="Demo data, model-written and model-labelled. Its scores say nothing about a model.", topic="demo"
)
# The keys of a task file that change none of its rows.
_DESCRIPTIVE_KEYS = {
    "public",
    "title",
    "description",
    "citation",
    "license",
    "only_if",
    "local_note",
    "authors_scored",
}
_DOWNLOAD_KEYS = {"dataset", "config", "revision", "url", "sha256", "downloads"}
# With fewer test rows than these, a score gets a warning.
_MIN_TEST_ROWS = 100
_MIN_TEST_ROWS_PER_CLASS = 5


@dataclass(frozen=True)
class Split:
    """Labelled rows, stored by column. A column that the task lacks is None."""

    texts: list[str]
    pairs: list[str] | None  # the second text of each row
    labels: list[Any]  # a class id for each row, or a list of 0 and 1 for each row
    groups: list[str] | None
    locations: list[tuple[str, int]] = field(default_factory=list, compare=False)  # file and row number
    folds: list[Any] | None = None  # names from a fold column, or the numbers that were drawn

    @classmethod
    def from_rows(cls, rows: Sequence[Row]) -> "Split":
        """Arrange rows by column."""
        return cls(
            texts=[row.text for row in rows],
            pairs=[row.pair for row in rows if row.pair] or None,
            labels=[row.label if isinstance(row.label, int) else list(row.label) for row in rows],
            groups=[row.group for row in rows if row.group] or None,
            locations=[row.location for row in rows],
            folds=[row.fold for row in rows if row.fold] or None,
        )

    @classmethod
    def joined(cls, splits: Sequence["Split"]) -> "Split":
        """Concatenate splits, in order."""
        return cls(
            texts=[text for split in splits for text in split.texts],
            pairs=[pair for split in splits for pair in split.pairs or ()] or None,
            labels=[label for split in splits for label in split.labels],
            groups=[group for split in splits for group in split.groups or ()] or None,
            locations=[location for split in splits for location in split.locations],
            folds=[fold for split in splits for fold in split.folds or ()] or None,
        )

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def inputs(self) -> list[Input]:
        """What a model reads of each row: its text, and its second text or None."""
        return list(zip_longest(self.texts, self.pairs or ()))

    def take(self, indices: Sequence[int]) -> "Split":
        """Return the rows at these indices."""
        columns: dict[str, Any] = {
            name: [column[index] for index in indices] for name, column in vars(self).items() if column
        }
        return replace(self, **columns)

    def where(self, mask: Iterable[object]) -> "Split":
        """Return the rows at which the mask is true."""
        return self.take([index for index, is_kept in enumerate(mask) if is_kept])

    def rows_sharing_a_group(self, *others: "Split") -> int:
        """Count the rows whose group also occurs in one of the other splits."""
        other_groups = {group for other in others for group in other.groups or ()}
        return sum(group in other_groups for group in self.groups or ())

    def class_counts(self, class_names: Sequence[str]) -> dict[str, int]:
        """Count the rows of each of the task's classes."""
        counts = Counter(class_id for label in self.labels for class_id in _class_ids(label))
        return {name: counts[class_id] for class_id, name in enumerate(class_names)}


@dataclass(frozen=True)
class TaskData:
    """A task with its three splits, and the record that describes them in a result."""

    task: Task
    train: Split
    validation: Split
    test: Split
    record: DataRecord
    demo: bool = False
    preparation_notes: tuple[Note, ...] = ()  # how the rows were read and split; the record's first notes

    @property
    def splits(self) -> dict[str, Split]:
        """The splits by name."""
        return {"train": self.train, "validation": self.validation, "test": self.test}

    @property
    def cross_validated(self) -> bool:
        """Whether each row is scored by a classifier that was fitted on the other folds."""
        return self.test.folds is not None

    @property
    def all_rows(self) -> Split:
        """Each row once. Under cross-validation the test rows are the training rows."""
        return self.test if self.cross_validated else Split.joined([self.train, self.validation, self.test])

    @property
    def warnings(self) -> list[Note]:
        """A warning, if the test rows are too few for the score to mean much."""
        if self.demo or self.task.as_published:
            return []
        counts = self.test.class_counts(self.task.labels)
        rare_classes = [name for name, count in counts.items() if count < _MIN_TEST_ROWS_PER_CLASS]
        if not rare_classes and len(self.test) >= _MIN_TEST_ROWS:
            return []
        remedy = "Label more rows." if self.cross_validated else "--folds 5 scores every row of a table."
        if not rare_classes:
            return [Note.on("few-rows", len(self.test), advice=remedy)]
        others = f" and {len(rare_classes) - 1} more" if len(rare_classes) > 1 else ""
        text = (
            f"A score on {len(self.test):,} test rows, with under {_MIN_TEST_ROWS_PER_CLASS} of the class "
            f"'{rare_classes[0]}'{others}, is rough."
        )
        return [Note(text=text, topic="rare-class", counts=(_MIN_TEST_ROWS_PER_CLASS,), advice=remedy)]


def load_task_data(
    task: Task, data: Path | None, splits: SplitRule = "paper", draw: Collection[str] = SPLITS
) -> TaskData:
    """Read a task's rows and split them.

    Args:
        task: The task to read.
        data: A folder with copies of the bundled tasks. Without it, they are downloaded.
        splits: `strict` splits by group, and drops duplicates across splits.
        draw: The splits to draw from the training rows, if the source lacks them.
    """
    if splits not in get_args(SplitRule):
        raise InputError(f"There are no splits '{splits}'. {suggest(splits, get_args(SplitRule))}")
    source = find_source(task, data)
    origin = recorded_origin(task, source.origin)  # an address may hold a password
    published = read_rows(task, source)
    rows, split_notes = make_splits(task, published.rows, strict=splits == "strict", draw=draw)
    if len({row.label for row in rows["train"]}) < 2:
        raise InputError(
            f"Every training row of the task {task.name} ({origin}) has the same label, "
            "so there is nothing to learn. Add rows of the other classes."
        )
    record = DataRecord(
        hash="",  # `_refresh_record` fills in the hash, the row counts and the notes
        origin=origin,
        revision=source.revision,
        splits=splits,
        rows={},
        dropped_unlabelled=published.dropped,
        from_table=task.from_table,
        public=task.public,
    )
    train, validation, test = (Split.from_rows(rows[name]) for name in SPLITS)
    notes = [_DEMO_NOTE] if source.demo else []
    notes += [Note(text=text) for text in (*source.notes, *published.notes, *split_notes)]
    return _refresh_record(TaskData(task, train, validation, test, record, source.demo, tuple(notes)))


def replace_splits(data: TaskData, splits: Mapping[str, Split], notes: Sequence[Note] = ()) -> TaskData:
    """Return the task with other rows and a record that describes them. `notes` say what was done."""
    return _refresh_record(
        replace(
            data,
            train=splits["train"],
            validation=splits["validation"],
            test=splits["test"],
            preparation_notes=(*data.preparation_notes, *notes),
        )
    )


def cap_rows(data: TaskData, train: int | None, test: int | None) -> TaskData:
    """Cap the number of rows, with the classes in proportion. `test` also caps validation."""
    limits = {"train": train, "validation": test, "test": test}
    capped = {name: _stratified_sample(split, limits[name]) for name, split in data.splits.items()}
    cuts = [
        f"{name} {len(capped[name]):,} of {len(split):,}"
        for name, split in data.splits.items()
        if len(capped[name]) < len(split)
    ]
    note = Note(text=f"Rows were capped: {', '.join(cuts)}.", topic="capped")
    return replace_splits(data, capped, [note]) if cuts else data


def task_identity(task: Task, data: Path | None) -> dict[str, Any]:
    """Return the settings that decide a task's rows. They hold no local path, and no file's content."""
    ignored_keys = _DESCRIPTIVE_KEYS | {*SPLITS, "local"}
    if task_inputs(task, data):  # local files are read, so nothing is downloaded
        ignored_keys |= _DOWNLOAD_KEYS
    return task.identity(exclude=ignored_keys) | {"demo": is_demo(task, data)}


def task_passages(task: Task, data: Path | None) -> list[str]:
    """Return each distinct text of every split, with both texts of a pair."""
    splits = read_rows(task, find_source(task, data)).rows.values()
    return _distinct_texts(row.input for split in splits for row in split)


def held_out_passages(task: Task, data: Path | None) -> list[str]:
    """Return each distinct text that is scored or that picks the epoch. Under folds, that is every text."""
    if task.folds or task.fold:
        return task_passages(task, data)
    task_data = load_task_data(task, data)
    return _distinct_texts(task_data.validation.inputs + task_data.test.inputs)


def unsplit_row_count(task: Task, data: Path | None) -> int | None:
    """Count the rows of a task that is one table, and that says nothing of its splits. Else return None."""
    if task.fold or task.folds or task.as_published or task.suite or "held_out" in task.model_fields_set:
        return None
    source = find_source(task, data)
    return len(read_rows(task, source).rows["train"]) if set(source.files) == {"train"} else None


def _distinct_texts(inputs: Iterable[Input]) -> list[str]:
    return list(dict.fromkeys(text for row in inputs for text in row if text))


def _class_ids(label: int | list[int]) -> list[int]:
    """Return the ids of a row's one class, or of all its labels in a multi-label task."""
    return [label] if isinstance(label, int) else [class_id for class_id, flag in enumerate(label) if flag]


def _stratified_sample(split: Split, limit: int | None) -> Split:
    """Keep `limit` rows, in their order. A row with several labels counts as its rarest one."""
    if limit is None or len(split) <= limit:
        return split
    frequency = Counter(class_id for label in split.labels for class_id in _class_ids(label))
    # Shuffle by a hash of the text, so that tasks which share texts tend to keep the same ones.
    hashes = [hash_value(row) for row in split.inputs]
    indices_by_class = defaultdict(list)
    for index in sorted(range(len(split)), key=lambda index: hashes[index]):
        rarest = min(_class_ids(split.labels[index]), key=lambda class_id: frequency[class_id], default=None)
        indices_by_class[rarest].append(index)
    # Every class gives its first row before any gives a second, and then rows in step with its size.
    priority = {
        index: (rank / len(indices), hashes[index], index)
        for indices in indices_by_class.values()
        for rank, index in enumerate(indices)
    }
    by_priority = sorted(priority, key=lambda index: priority[index])
    return split.take(sorted(by_priority[:limit]))


def _refresh_record(data: TaskData) -> TaskData:
    """Return the task with a record whose hash, row counts and notes are those of its present rows."""
    # The hash covers what a model sees and is scored on, so it survives saving a file another way.
    content: dict[str, Any] = {
        "kind": data.task.kind,
        "classes": len(data.task.labels),
        "rows": {name: [split.texts, split.pairs, split.labels] for name, split in data.splits.items()},
    }
    if data.test.folds:
        content["folds"] = data.test.folds
    notes = [*data.preparation_notes, *_class_notes(data), *_leakage_notes(data), *_conflict_notes(data)]
    changes = {
        "hash": hash_value(content),
        "rows": {name: len(split) for name, split in data.splits.items()},
        "notes": notes + data.warnings,
    }
    return replace(data, record=data.record.model_copy(update=changes))


def _class_notes(data: TaskData) -> list[Note]:
    """Note the classes that a split lacks, and a positive class that may not be the intended one."""
    task = data.task
    topics: dict[str, Topic] = {"train": "class-not-trained", "test": "class-not-tested"}
    notes = [
        Note(text=f"The {split_name} split has no row of the class '{class_name}'.", topic=topic)
        for split_name, topic in topics.items()
        for class_name, count in data.splits[split_name].class_counts(task.labels).items()
        if not count
    ]
    if len(data.validation) and not task.can_score(data.validation.labels):
        notes.append(
            Note(text="The validation split has no positive row, so fine-tuning scores its last epoch.")
        )
    if task.kind_rules.metric == "f1" and is_yes_then_no(task.labels):
        notes.append(Note(text=f"F1 is that of the class '{task.labels[1]}', which comes last in 'labels'."))
    return notes


def _leakage_notes(data: TaskData) -> list[Note]:
    """Note the test rows whose text or group is also in training or validation."""
    if data.cross_validated:
        return []
    test = data.test
    seen = Split.joined([data.train, data.validation])
    notes = []
    if count := len(exact_duplicates(test.inputs, seen.inputs)):
        notes.append(Note.on("leaked-texts", count, len(test), advice=_LEAKAGE_REMEDY))
    if count := test.rows_sharing_a_group(seen):
        text = f"{count:,} of {len(test):,} test rows share a '{data.task.group}' with training."
        notes.append(
            Note(text=text, topic="leaked-groups", counts=(count, len(test)), advice=_LEAKAGE_REMEDY)
        )
    return notes


def _conflict_notes(data: TaskData) -> list[Note]:
    """Note the rows of a user's task whose text occurs again with another label."""
    if data.task.as_published or data.task.suite:
        return []  # `audit` counts those of the bundled tasks
    rows = data.all_rows
    count = len(conflicting_rows(rows.inputs, rows.labels))
    if not count:
        return []
    advice = ""
    if not data.task.kind_rules.is_multilabel:
        option = "--multilabel" if data.task.from_table else "'kind: multilabel'"
        advice = f"If a text may have several labels, {option} unites them."
    return [Note.on("conflicting-labels", count, len(rows), advice=advice)]
