"""A task head's record, which lies beside its weights, and the check that they belong together."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from pydantic import Field

from hub_release.artifacts.models import is_model_file, model_files
from hub_release.artifacts.release import RELEASE, ReleaseRecord
from hub_release.artifacts.results import ProtocolRecord
from hub_release.core.errors import DamagedFile
from hub_release.core.files import hash_file
from hub_release.core.records import MANIFEST, Manifest, Stored
from hub_release.core.settings import Record
from hub_release.tasks.data import DataRecord
from hub_release.tasks.kinds import Metric, TaskKind
from hub_release.tasks.task import OnlyIf

HEAD, CLASSIFIER, CHECKSUMS = "head.json", "classifier.json", "checksums.json"


class HeadRecord(Stored):
    task: str
    title: str
    kind: TaskKind
    labels: list[str]
    only_if: OnlyIf | None = None
    metric: Metric
    score: float = Field(ge=0, le=100)  # of this very head, on the task's test rows
    protocol: ProtocolRecord
    seed: int
    max_length: int  # tokens: the protocol's, or the model's limit if that is lower
    data: DataRecord
    data_license: str | None = None
    citation: str | None = None
    weights: str  # of the encoder that it was made from; see `models.weights_hash`
    demo: bool = False

    @classmethod
    def of(cls, folder: Path) -> "HeadRecord":
        return cls.read(folder / HEAD)


class ClassScore(Record):
    label: str
    rows: int  # the scored rows that have this label
    precision: float
    recall: float
    f1: float
    predicted_as: list[int] | None  # its row of the confusion matrix; a multi-label task has none


class TrainedTask(HeadRecord):
    """One task of a classifier that `train` made."""

    low: float  # the 95% bootstrap interval of `score`
    high: float
    baseline: float  # the score of TF-IDF on the same rows
    validation_score: float | None
    cross_validated: bool  # the score is that of the folds' classifiers, and this one saw every row
    temperature: float  # the saved last layer is already divided by it
    classes: list[ClassScore]
    warnings: list[str]


class Classifier(Stored):
    """The record of one checkpoint for several tasks, whose logits lie side by side in this order."""

    fingerprint: str
    model: str  # the encoder that it was made from
    source: str | None
    folds: int | None
    tasks: list[TrainedTask] = Field(min_length=1)
    environment: dict[str, str]
    seconds: float


def record_file(folder: Path) -> Path | None:
    """A classifier from elsewhere has none."""
    return next(filter(Path.is_file, (folder / CLASSIFIER, folder / HEAD)), None)


def head_records(folder: Path) -> Sequence[HeadRecord]:
    """One for each task that the checkpoint answers."""
    if (folder / CLASSIFIER).is_file():
        return Classifier.read(folder / CLASSIFIER).tasks
    return [HeadRecord.of(folder)]


class Checksums(Stored):
    """The SHA-256 of each of a head's model files, as they were when its score was measured."""

    files: dict[str, str]

    @classmethod
    def of_model(cls, folder: Path) -> Self:
        return cls(files={file.name: hash_file(file) for file in model_files(folder)})


def check_head(folder: Path) -> None:
    """Refuse a head whose files differ from what its checksums, its release or its step recorded."""
    own = (record_file(folder) or folder / HEAD).name
    found = Checksums.of_model(folder).files | {own: hash_file(folder / own)}
    for recorded in _recorded_hashes(folder):
        expected = {own: found[own]} | {
            name: digest for name, digest in recorded.items() if name == own or is_model_file(name)
        }
        if differing := sorted(expected.items() ^ found.items()):
            raise DamagedFile(
                f"{folder / differing[0][0]} is damaged or was edited, so the head's score does not hold. "
                "Restore it, or make the head again."
            )


def _recorded_hashes(folder: Path) -> Iterator[dict[str, str]]:
    if (folder / CHECKSUMS).is_file():
        yield Checksums.read(folder / CHECKSUMS).files
    if (folder / RELEASE).is_file():
        yield ReleaseRecord.read(folder / RELEASE).files
    if (folder.parent / MANIFEST).is_file():
        outputs = {Path(name): record for name, record in Manifest.of(folder.parent).outputs.items()}
        if own := {
            path.name: record.sha256 for path, record in outputs.items() if path.parent.name == folder.name
        }:
            yield own


def head_folders(folder: Path) -> list[Path]:
    """The heads directly inside a folder such as `heads/<variant>/`."""
    return sorted(filter(record_file, folder.glob("[!.]*/")))
