"""The files beside a classifier's weights: its record, its tasks' layout, its training rows and checksums."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, ValidationInfo, field_validator

from hub_release.artifacts.models import ADAPTER, is_model_file, model_files, read_config
from hub_release.artifacts.notes import Note
from hub_release.artifacts.release import RELEASE, ReleaseRecord
from hub_release.artifacts.results import DataRecord, ProtocolRecord
from hub_release.core.errors import DamagedFile, InputError
from hub_release.core.files import cache_folder, hash_file
from hub_release.core.records import MANIFEST, Manifest, Stored
from hub_release.core.settings import Record, parse
from hub_release.tasks.kinds import TASK_KINDS, Labels, Metric, TaskKind
from hub_release.tasks.leakage import Input, letters_key
from hub_release.tasks.task import OnlyIf

CLASSIFIER = "classifier.json"
HEAD = "head.json"  # an earlier release's record, which holds one task
CHECKSUMS = "checksums.json"
ROWS = "rows.json"
# transformers reads these wherever it finds them. Any other file that a user adds changes nothing.
ALWAYS_LOADED = {
    "config.json", "model.safetensors", ADAPTER, "tokenizer.json", "tokenizer_config.json",
    "added_tokens.json", "special_tokens_map.json",
}  # fmt: skip
LAYOUT_KEY = "hub_release"  # the key in config.json that holds a `LogitLayout`
UNNAMED_TASK = "label"  # the task of a classifier that hub-release did not train


class TaskLayout(Record):
    """One task of a classifier, which has one logit for each label."""

    task: str
    kind: TaskKind
    labels: list[str]
    only_if: OnlyIf | None = None


class ClassScore(Record):
    """A classifier's scores on one class."""

    label: str
    rows: int  # the number of scored rows that have this label
    precision: float
    recall: float
    f1: float
    predicted_as: list[int] | None  # its row of the confusion matrix, if the task has one and it is small
    mistaken_for: dict[str, int] = {}  # the counts of its commonest wrong predictions


class ScoredRows(Record):
    """A classifier's predictions on every text that it was scored on, without the texts."""

    texts: str  # a hash; the rows of tasks that share it are the same texts in the same order
    gold: list[int | list[int] | None]  # None where this task has no label for the text
    predictions: Labels


class TaskRecord(Stored, TaskLayout):
    """One task of a classifier, with its scores and how it was trained."""

    FORMAT: ClassVar[int] = 3  # 3 added the groups and the settings that ran, and made notes records

    title: str
    metric: Metric
    score: float = Field(ge=0, le=100)
    protocol: ProtocolRecord
    seed: int
    max_length: int | None  # how many tokens of a text it reads; None means all
    data: DataRecord
    data_license: str | None = None
    citation: str | None = None
    weights: str  # the hash of the encoder that it was made from; see `models.weights_hash`
    demo: bool = False

    # An earlier release's head.json has none of the following.
    low: float | None = None  # with `high`, the 95% interval of `score`
    high: float | None = None
    baseline: float | None = None  # the score of TF-IDF on the same rows
    beats_baseline: bool | None = None
    validation_score: float | None = None
    cross_validated: bool = False  # the score is that of the folds' classifiers, and this one saw every row
    temperature: float | None = None  # the saved last layer is already divided by it
    language: str | None = None  # of the training texts, if they share one
    classes: list[ClassScore] = []
    warnings: list[Note] = []  # reasons to distrust the score
    scored: ScoredRows | None = None
    group_column: str | None = None
    unseen_groups: int | None = None  # the number of groups among the scored rows, if none was trained on
    epochs: int | None = None  # of the saved weights; the protocol has only a starting value
    learning_rate: float | None = None  # the encoder's peak rate, after scaling to its width

    @field_validator("warnings", mode="before")
    @classmethod
    def _open_warning_lines(cls, warnings: Any, info: ValidationInfo) -> Any:
        """Turn the lines that format 2 stored, such as "task: it is rough.", back into sentences."""
        if not isinstance(warnings, list) or not all(isinstance(warning, str) for warning in warnings):
            return warnings
        sentences = [line.removeprefix(f"{info.data.get('task')}: ") for line in warnings]
        return [sentence[:1].upper() + sentence[1:] for sentence in sentences]

    @property
    def warning_lines(self) -> list[str]:
        """Each warning after the task's name."""
        return [f"{self.task}: {warning}" for warning in self.warnings]


class ClassifierRecord(Stored):
    """The record of one classifier. Its tasks' logits lie side by side, in the order of `tasks`."""

    FORMAT: ClassVar[int] = 3  # 3 added `ancestors`

    tasks: list[TaskRecord] = Field(min_length=1)
    fingerprint: str | None = None
    model: str | None = None  # the encoder that it was made from
    source: str | None = None  # `owner/name@commit`, for an encoder from the Hub
    ancestors: list[str] = []  # for an encoder from a folder; see `lineage.hub_ancestors`
    folds: int | None = None
    environment: dict[str, str] = {}
    seconds: float | None = None

    @classmethod
    def of(cls, folder: Path) -> Self:
        """Read a folder's classifier.json, or its head.json as a classifier with one task."""
        if record_file(folder) == folder / HEAD:
            return cls(tasks=[TaskRecord.read(folder / HEAD)])
        return cls.read(folder / CLASSIFIER)


def record_file(folder: Path) -> Path | None:
    """Find a folder's classifier.json or head.json. A merged or third-party classifier has neither."""
    return next((path for path in (folder / CLASSIFIER, folder / HEAD) if path.is_file()), None)


def classifier_folders(folder: Path) -> list[Path]:
    """List the classifiers directly inside a folder such as `heads/<variant>/`."""
    return sorted(subfolder for subfolder in folder.glob("[!.]*/") if record_file(subfolder))


class LogitLayout(Record):
    """A classifier's tasks without their scores. It is kept in config.json, so that a merge has it too."""

    tasks: list[TaskLayout] = []
    max_length: int | None = None

    @classmethod
    def of(cls, folder: Path) -> Self:
        """Read the layout from a classifier's record, or else from its configuration."""
        if not record_file(folder):
            return parse(cls, read_config(folder).get(LAYOUT_KEY) or {}, folder / "config.json")
        records = ClassifierRecord.of(folder).tasks
        tasks = [TaskLayout(**record.model_dump(include=set(TaskLayout.model_fields))) for record in records]
        return cls(tasks=tasks, max_length=records[0].max_length)

    def tasks_for_labels(self, name: str, labels: list[str], problem_type: str | None) -> list[TaskLayout]:
        """Return the tasks of the checkpoint `name`, given the labels and problem type in its config.json.

        If the labels are not this layout's, it was trained elsewhere, and counts as one unnamed task.
        """
        prefixed_labels = [f"{task.task}:{label}" for task in self.tasks for label in task.labels]
        expected_labels = self.tasks[0].labels if len(self.tasks) == 1 else prefixed_labels
        if labels == expected_labels:
            return self.tasks
        is_multilabel = problem_type == TASK_KINDS["multilabel"].problem_type
        if problem_type == "regression" or (len(labels) == 1 and not is_multilabel):
            raise InputError(f"{name} gives a number, and not a class. Give a classifier or an encoder.")
        if len(set(labels)) < len(labels):
            raise InputError(f"{name} has two classes of one name. Correct id2label in its config.json.")
        kind: TaskKind = "multilabel" if is_multilabel else "multiclass"
        return [TaskLayout(task=UNNAMED_TASK, kind=kind, labels=labels)]


class TrainingRows(Stored):
    """Hashes of a classifier's training texts. They can confirm a guessed text, so are never published."""

    hashes: list[str]  # see `row_hash`
    tasks: list[dict[str, Any]] = []  # only in an earlier release's files; see `TaskDefinitions`


def row_hash(row: Input) -> str:
    """Hash a text, or a pair of texts, so that copies which differ only in formatting get the same hash."""
    return hashlib.blake2b(repr(letters_key(row)).encode(), digest_size=8).hexdigest()


def training_hashes(folder: Path) -> set[str] | None:
    """Return the `row_hash` of each text that a model was trained on, or None if its folder does not say."""
    return set(TrainingRows.read(folder / ROWS).hashes) if (folder / ROWS).is_file() else None


class TaskDefinitions(Stored):
    """What is needed to load a classifier's rows again. It has paths, so it lies in the user's cache."""

    tasks: list[dict[str, Any]]

    @staticmethod
    def path(fingerprint: str) -> Path:
        """Return the cache's file for the classifier with this fingerprint."""
        return cache_folder() / "trained-on" / f"{fingerprint}.json"


def definitions_file(folder: Path) -> Path:
    """Return the file that says where a classifier's rows are. An earlier release kept that in rows.json."""
    fingerprint = ClassifierRecord.of(folder).fingerprint if record_file(folder) else None
    if fingerprint and TaskDefinitions.path(fingerprint).is_file():
        return TaskDefinitions.path(fingerprint)
    return folder / ROWS


def task_definitions(folder: Path) -> list[dict[str, Any]]:
    """Return the definitions of a classifier's tasks. There are none unless this user trained it."""
    path = definitions_file(folder)
    if not path.is_file():
        return []
    return TrainingRows.read(path).tasks if path.name == ROWS else TaskDefinitions.read(path).tasks


class Checksums(Stored):
    """The SHA-256 of each of a classifier's model files, as they were when its score was measured."""

    files: dict[str, str]

    @classmethod
    def of_model(cls, folder: Path) -> Self:
        """Hash the model files that are in a folder now."""
        return cls(files={file.name: hash_file(file) for file in model_files(folder)})


def check_classifier(folder: Path) -> None:
    """Refuse a classifier whose files differ from what its checksums, its release or its step recorded."""
    record = record_file(folder) or folder / CLASSIFIER
    current = Checksums.of_model(folder).files | {record.name: hash_file(record)}
    for recorded in _recorded_hashes(folder):
        names = ALWAYS_LOADED | {name for name in recorded if name == record.name or is_model_file(name)}
        if changed := sorted(name for name in names if recorded.get(name) != current.get(name)):
            raise DamagedFile(
                f"{folder / changed[0]} is damaged or was edited, so the classifier's scores do not hold. "
                "Restore it, or train the classifier again."
            )


def _recorded_hashes(folder: Path) -> Iterator[dict[str, str]]:
    """Yield the hashes by file name from each record of them that the folder has."""
    if (folder / CHECKSUMS).is_file():
        yield Checksums.read(folder / CHECKSUMS).files
    if (folder / RELEASE).is_file():
        yield ReleaseRecord.read(folder / RELEASE).files
    if (folder.parent / MANIFEST).is_file():
        step_hashes = {
            Path(name).name: output.sha256
            for name, output in Manifest.of(folder.parent).outputs.items()
            if Path(name).parent.name == folder.name
        }
        if step_hashes:
            yield step_hashes
