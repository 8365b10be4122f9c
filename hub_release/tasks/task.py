"""A task as its YAML file describes it."""

import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from hub_release.core.settings import Settings
from hub_release.tasks.kinds import TASK_KINDS, Kind, Labels, TaskKind
from hub_release.tasks.labels import label_key
from hub_release.tasks.suites import suites

SPLITS = ("train", "validation", "test")
MAX_FOLDS = 20
SOURCE_KEYS = ("train", "dataset", "url", "downloads", "prepare")  # a task has one of these keys
_KEY_REQUIRES = {
    "validation": "train", "test": "train", "config": "dataset", "revision": "dataset", "sha256": "url",
}  # fmt: skip


class OnlyIf(Settings):
    """A condition: `predict` applies a task only to texts that another task gave this label."""

    task: str
    label: str


class Download(Settings):
    """A file, pinned by its address and its checksum."""

    url: str = Field(pattern="^https?://")  # a file's address and checksum
    sha256: str = Field(pattern="^[0-9a-fA-F]{64}$")  # a file's address and checksum
    size: int | None = Field(default=None, gt=0, exclude=True)  # in bytes, to find a copy under `--data`
    format: Literal["csv", "tsv", "jsonl", "parquet", "xlsx", "zip"] | None = None  # if no suffix says it


class PreparedFile(Download):
    """A pinned table that goes into a prepared task."""

    # The class of a multi-label task that this file's labels, 0 and 1, are about.
    flags: str | None = None


class Preparation(Settings):
    """How pinned tables become a task's rows. Each text is kept once, and only if its label is clear."""

    files: list[PreparedFile] = Field(min_length=1)  # tables to pool, each pinned as in `downloads`
    classes: dict[str, list[str]] | None = None  # each class's labels in the files; others are left out
    strip_html: bool = False  # removes tags, and decodes entities
    max_words: PositiveInt | None = None  # cuts longer texts
    max_texts: PositiveInt | None = None  # caps; a hash of the text decides which are kept
    max_texts_per_class: PositiveInt | None = None  # caps; a hash of the text decides which are kept

    def class_of(self, label: str) -> str | None:
        """Return the class that a label of the files stands for, if any."""
        if self.classes is None:
            return label or None
        return next((name for name, labels in self.classes.items() if label in labels), None)


class Task(Settings):
    """A set of labelled texts: its classes, where its rows are, and how they are split."""

    name: str  # names the task in results
    title: str = ""  # shown to readers; a change retrains nothing
    description: str = ""  # shown to readers; a change retrains nothing
    citation: str | None = None  # shown to readers; a change retrains nothing
    license: str | None = None  # shown to readers; a change retrains nothing
    public: bool = False  # lets `publish` send the task's name, classes, source and credits
    kind: TaskKind  # decides the loss and the metric
    labels: list[str]  # the classes in id order, with the positive one last
    only_if: OnlyIf | None = None  # `predict` applies this task only to texts with that label
    from_table: bool = Field(False, exclude=True)  # it was a bare table, and has its file's name

    # Where the rows are.
    train: Path | None = None  # local tables; `train` alone is enough
    validation: Path | None = None  # local tables; `train` alone is enough
    test: Path | None = None  # local tables; `train` alone is enough
    dataset: str | None = None  # a Hub dataset, in place of `train`; its code is never run
    config: str | None = None  # a Hub dataset, in place of `train`; its code is never run
    revision: str | None = None  # a Hub dataset, in place of `train`; its code is never run
    url: str | None = None  # a table on the web, of up to 1 GB
    sha256: str | None = Field(None, pattern="^[0-9a-fA-F]{64}$")  # a table on the web, of up to 1 GB
    # A pinned file for each split, as in a corpus's `sources`.
    downloads: dict[Literal["train", "validation", "test"], Download] | None = None
    prepare: Preparation | None = None  # makes one table from several pinned ones
    local: str | None = None  # a table or folder under `benchmarks/`, read instead under `--data`
    local_note: str | None = None  # how that copy differs; it goes into each result
    suite: str | None = None  # the suite that this version of the task belongs to

    # What the columns mean.
    text: str = "text"  # the input's column; for retrieval, the query's
    pair: str | None = None  # a second input's column, such as the passage
    label: str | list[str] | None = None  # by default `label`; if multi-label, a column for each class
    positive_from: int | None = None  # for graded labels, the lowest grade that is positive
    group: str | None = None  # a column whose equal values stay on one side of a split
    fold: str | None = None  # a column that gives each row's fold
    folds: int | None = Field(None, ge=2, le=MAX_FOLDS)  # scores every row of one table, as `--folds` does
    drop_unlabelled: bool = False  # drops rows without a label or text, instead of stopping

    # How missing splits are made.
    as_published: bool = Field(False, exclude=True)  # lets near-duplicates cross the splits
    held_out: float = Field(0.2, gt=0, lt=1)  # a single table's share for validation and test together
    split_by: Literal["group", "row"] = "group"  # under `row`, only `audit` and `--splits strict` use `group`
    stratify_on: Literal["id", "name"] = "id"  # `name` orders classes as some published splits did
    # The rows that the authors' scripts scored, which `audit` checks too.
    authors_scored: Literal["last-rows", "unstratified"] | None = None

    @property
    def kind_rules(self) -> Kind:
        """The object that predicts and scores labels for this kind of task."""
        return TASK_KINDS[self.kind]

    @property
    def label_columns(self) -> list[str]:
        """The column of labels, or one column of 0 and 1 for each class."""
        if self.label is None:
            return self.labels if self.kind_rules.is_multilabel else ["label"]
        return [self.label] if isinstance(self.label, str) else self.label

    @property
    def columns(self) -> list[str]:
        """All columns that the task reads."""
        return [name for name in (self.text, self.pair, *self.label_columns, self.group, self.fold) if name]

    @property
    def pinned(self) -> dict[str, Download]:
        """The downloads that have a checksum, by split or, if they are prepared, by number."""
        if self.prepare:
            return {str(number): file for number, file in enumerate(self.prepare.files, 1)}
        if self.url and self.sha256:
            return {"train": Download(url=self.url, sha256=self.sha256)}
        return {str(split): download for split, download in (self.downloads or {}).items()}

    def score(self, gold: Labels, predictions: Labels) -> float:
        """Return the task's F1 or macro-F1, in percent."""
        return self.kind_rules.score(gold, predictions, len(self.labels))

    def can_score(self, gold: Labels) -> bool:
        """Return whether any row has a scored class. Otherwise F1 is 0, whatever a model predicts."""
        return bool(gold) and self.score(gold, gold) > 0

    @model_validator(mode="before")
    @classmethod
    def _default_title_to_name(cls, content: Any) -> Any:
        return {"title": str(content.get("name")), **content} if isinstance(content, dict) else content

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
            raise ValueError("use up to 64 letters, digits, '_', '.' and '-', since it names a folder")
        return name

    @model_validator(mode="after")
    def _check_labels_and_columns(self) -> Self:
        is_binary = self.kind_rules.metric == "f1"
        if len(self.labels) < 2 or not all(label.strip() for label in self.labels):
            raise ValueError("'labels' must list at least two names, none of them empty")
        if len(set(map(label_key, self.labels))) < len(self.labels):
            raise ValueError("'labels' holds the same name twice. Case and spacing do not tell names apart")
        if is_binary and len(self.labels) != 2:
            raise ValueError(
                f"a {self.kind} task has two 'labels', the positive one last. For more, use kind multiclass"
            )
        if self.positive_from is not None and not is_binary:
            raise ValueError("'positive_from' needs kind binary or retrieval")
        has_a_column_per_class = self.kind_rules.is_multilabel and len(self.label_columns) == len(self.labels)
        if isinstance(self.label, list) and not has_a_column_per_class:
            raise ValueError(
                "'label' is one column, or for a multilabel task one column for each of 'labels'"
            )
        if self.kind_rules.reads_pairs and not self.pair:
            raise ValueError("a retrieval task needs 'pair': the passage's column. 'text' is the query's")
        if {self.text, self.pair} & set(self.label_columns):
            raise ValueError("a column cannot be both the model's input and the label")
        return self

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        for key, required_key in _KEY_REQUIRES.items():
            if getattr(self, key) and not getattr(self, required_key):
                raise ValueError(f"'{key}' goes with '{required_key}', which is missing")
        sources = [key for key in SOURCE_KEYS if getattr(self, key)]
        if len(sources) > 1 or not (sources or self.local):
            raise ValueError(
                "give exactly one of 'train' (a file), 'dataset' (a Hub id), 'url', 'downloads' and 'prepare'"
            )
        if self.downloads and "train" not in self.downloads:
            raise ValueError("'downloads' needs a 'train' split")
        if self.prepare:
            if self.pair or self.fold or len(self.label_columns) > 1:
                raise ValueError("'prepare' takes one text and one 'label' column, and no 'pair' or 'fold'")
            flagged_classes = {file.flags for file in self.prepare.files if file.flags}
            if unknown := sorted({*(self.prepare.classes or ()), *flagged_classes} - set(self.labels)):
                raise ValueError(f"'prepare' names the class '{unknown[0]}', which is not among 'labels'")
        if self.suite and self.name not in suites().get(self.suite, ()):
            raise ValueError(f"no suite '{self.suite}' has a task '{self.name}'. Write 'suite: null'")
        if self.url and not self.url.startswith(("https://", "http://")):
            raise ValueError("'url' must start with https:// or http://. For a file, use 'train'")
        return self
