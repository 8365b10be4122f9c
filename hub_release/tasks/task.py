"""A task as its YAML file describes it."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from hub_release.core.bundled import bundled, find
from hub_release.core.errors import InputError, suggest
from hub_release.core.settings import Settings, parse
from hub_release.core.yaml_files import read_lineage, read_yaml
from hub_release.readers.formats import is_table
from hub_release.tasks.inferred import infer_task
from hub_release.tasks.kinds import TASK_KINDS, Kind, Labels, TaskKind
from hub_release.tasks.labels import label_key

DEFAULT_SUITE = "paper"
SPLITS = ("train", "validation", "test")
_SOURCES = ("train", "dataset", "url", "downloads")
_SOURCE_KEYS = {
    *SPLITS,
    "dataset",
    "config",
    "revision",
    "url",
    "sha256",
    "downloads",
    "local",
    "local_note",
    "authors_scored",
}


class OnlyIf(Settings):
    """`predict` applies a task only to texts that another task gave this label."""

    task: str
    label: str


class Download(Settings):
    """One split's table, pinned by its address and its checksum."""

    url: str = Field(pattern="^https?://")
    sha256: str = Field(pattern="^[0-9a-fA-F]{64}$")
    format: Literal["csv", "tsv", "jsonl", "parquet", "xlsx"] | None = None  # if its suffix does not say


class Task(Settings):
    name: str
    title: str = ""
    description: str = ""
    citation: str | None = None
    license: str | None = None
    kind: TaskKind
    labels: list[str]
    only_if: OnlyIf | None = None

    # Where the rows are.
    train: Path | None = None
    validation: Path | None = None
    test: Path | None = None
    dataset: str | None = None
    config: str | None = None
    revision: str | None = None
    url: str | None = None
    sha256: str | None = Field(None, pattern="^[0-9a-fA-F]{64}$")
    downloads: dict[Literal["train", "validation", "test"], Download] | None = None
    local: str | None = None  # under `benchmarks/`, read instead when --data is given
    local_note: str | None = None  # how that copy differs; it goes into each result

    # What the columns mean.
    text: str = "text"
    pair: str | None = None
    label: str | list[str] | None = None
    positive_from: int | None = None  # the label is a grade, and this one or a higher is class 1
    group: str | None = None
    drop_unlabelled: bool = False

    # How missing splits are made.
    held_out: float = Field(0.2, gt=0, lt=1)  # of a single table: half for validation, half for test
    split_by: Literal["group", "row"] = "group"  # `row` leaves `group` to `audit` and --splits strict
    stratify_on: Literal["id", "name"] = "id"  # scikit-learn draws classes in sorted order
    authors_scored: Literal["last-rows", "unstratified"] | None = None  # a test set for `audit` to check

    @property
    def rules(self) -> Kind:
        """How its kind decides and scores."""
        return TASK_KINDS[self.kind]

    @property
    def label_columns(self) -> list[str]:
        if self.label is None:
            return self.labels if self.rules.several_labels else ["label"]
        return [self.label] if isinstance(self.label, str) else self.label

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.text, self.pair, *self.label_columns, self.group) if name]

    def score(self, gold: Labels, predictions: Labels) -> float:
        return self.rules.score(gold, predictions, len(self.labels))

    def can_score(self, gold: Labels) -> bool:
        return self.rules.can_score(gold, len(self.labels))

    @model_validator(mode="before")
    @classmethod
    def _title_defaults_to_name(cls, content: Any) -> Any:
        return {"title": str(content.get("name"))} | content if isinstance(content, dict) else content

    @field_validator("name")
    @classmethod
    def _name_suits_a_folder(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
            raise ValueError("use up to 64 letters, digits, '_', '.' and '-', since it names a folder")
        return name

    @model_validator(mode="after")
    def _labels_suit_the_kind(self) -> Self:
        if len(self.labels) < 2 or not all(label.strip() for label in self.labels):
            raise ValueError("'labels' must list at least two names, none of them empty")
        if len(set(map(label_key, self.labels))) < len(self.labels):
            raise ValueError("'labels' holds the same name twice. Case and spacing do not tell names apart")
        if self.rules.metric == "f1" and len(self.labels) != 2:
            raise ValueError(
                f"a {self.kind} task has two 'labels', the positive one last. Else use multiclass"
            )
        if self.positive_from is not None and self.rules.metric != "f1":
            raise ValueError("'positive_from' needs kind binary or retrieval")
        if isinstance(self.label, list) and (
            not self.rules.several_labels or len(self.label) != len(self.labels)
        ):
            raise ValueError(
                "'label' is one column, or for a multilabel task one column for each of 'labels'"
            )
        if self.rules.reads_pairs and not self.pair:
            raise ValueError("a retrieval task needs 'pair': the passage's column. 'text' is the query's")
        if {self.text, self.pair} & set(self.label_columns):
            raise ValueError("a column cannot be both the model's input and the label")
        return self

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        needs = {"validation": "train", "test": "train", "config": "dataset", "revision": "dataset"}
        for key, needed in (needs | {"sha256": "url"}).items():
            if getattr(self, key) and not getattr(self, needed):
                raise ValueError(f"'{key}' goes with '{needed}', which is missing")
        given = [key for key in _SOURCES if getattr(self, key)]
        if len(given) > 1 or not (given or self.local):
            raise ValueError(
                "give exactly one of 'train' (a file), 'dataset' (a Hub id), 'url' and 'downloads'"
            )
        if self.downloads and "train" not in self.downloads:
            raise ValueError("'downloads' needs a 'train' split")
        if self.url and not self.url.startswith(("https://", "http://")):
            raise ValueError("'url' must start with https:// or http://. For a file, use 'train'")
        return self


def load_task(name_or_path: str | Path, beside: Path = Path()) -> Task:
    """A bundled task by its name, or a task file or a table whose path is relative to `beside`."""
    path = find("task", name_or_path, "eval/tasks", beside)
    if is_table(path):
        return table_task(path)
    content: dict[str, Any] = {}
    for own in read_lineage(path, "task", "eval/tasks", _read_task_file):
        if any(own.get(key) for key in _SOURCES):
            content = {key: value for key, value in content.items() if key not in _SOURCE_KEYS}
        elif "local" in own:
            content.pop("local_note", None)
        content |= own
    return parse(Task, content, path)


def table_task(
    path: Path, test: Path | None = None, text_column: str | None = None, label_column: str | None = None
) -> Task:
    path, test = path.expanduser(), test and test.expanduser()
    for file in filter(None, (path, test)):
        if not file.is_file():
            raise InputError(f"There is no file {file}. Give a table of texts and their labels.")
    return parse(Task, infer_task(path, test, text_column, label_column), path)


def load_tasks(names: Iterable[str | Path | Task], beside: Path = Path()) -> list[Task]:
    """Each task once. Results and benchmarks are filed by name, so two tasks may not share one."""
    tasks: dict[str, Task] = {}
    for name in names:
        task = name if isinstance(name, Task) else load_task(name, beside)
        if tasks.setdefault(task.name, task) != task:
            given = task.name if name is task else name
            raise InputError(f"{given}: another task is also called '{task.name}'. Change its 'name'.")
    return list(tasks.values())


@cache
def suites() -> dict[str, list[str]]:
    return read_yaml(bundled("eval/suites.yaml"))


def suite_tasks(suite: str = DEFAULT_SUITE) -> list[str]:
    if suite not in suites():
        raise InputError(f"There is no suite '{suite}'. {suggest(suite, suites())}")
    return list(suites()[suite])


def _read_task_file(path: Path) -> dict[str, Any]:
    if is_table(path):
        raise InputError(f"{path} is a table, which no task can extend. Name it with 'train'.")
    content = read_yaml(path, True)
    files = {split: file for split in SPLITS if isinstance(file := content.get(split), str)}
    return content | {split: path.parent / Path(file).expanduser() for split, file in files.items()}
