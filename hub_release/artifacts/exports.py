"""The record of a classifier's ONNX export, which lies in `onnx/` beside its weights."""

from pathlib import Path
from typing import Self

from hub_release.artifacts.classifiers import LAYOUT_KEY, ClassScore, ScoredRows, TaskRecord
from hub_release.artifacts.models import EXPORT, ONNX_FILES, Precision, read_config
from hub_release.core.files import hash_file, hash_value
from hub_release.core.progress import say_once
from hub_release.core.records import Stored
from hub_release.core.settings import Record


class ExportScore(Record):
    """One file on one task's test rows."""

    task: str
    score: float
    low: float
    high: float
    agreement: float  # the percentage of rows that get the label of fp32
    classes: list[ClassScore]
    scored: ScoredRows

    def applied_to(self, record: TaskRecord) -> TaskRecord:
        """The record with this file's scores. A cross-validated one keeps its own: it saw every row."""
        changes = {key: value for key, value in self if key not in ("task", "agreement")}
        return record if record.cross_validated else record.model_copy(update=changes)


class ExportRecord(Stored):
    model: str  # see `model_hash`
    window: int  # the most tokens of one pass
    files: dict[str, str]  # the SHA-256 of each, by its path in the classifier's folder
    scores: dict[Precision, list[ExportScore]]  # also of an int8 that was not kept; none without test rows

    @classmethod
    def of(cls, folder: Path, weights: str) -> Self | None:
        """None if the folder has no export of these weights and their configuration."""
        record = cls.read(folder / EXPORT) if (folder / EXPORT).is_file() else None
        if record and record.model != model_hash(folder, weights):
            say_once(f"The export in {folder} is of an earlier model, and is left aside. Export again.")
            return None
        return record

    @property
    def kept(self) -> dict[Precision, str]:
        return {precision: name for precision, name in ONNX_FILES.items() if name in self.files}

    @property
    def int8_loss(self) -> float:
        """The points that int8 scores below fp32, on average over the tasks."""
        pairs = zip(self.scores["fp32"], self.scores["int8"], strict=True)
        return sum(exact.score - rounded.score for exact, rounded in pairs) / len(self.scores["fp32"])


def model_hash(folder: Path, weights: str) -> str:
    """A hash of all that decides the logits. It leaves out names, which `publish` may change."""
    names = ("id2label", "label2id", LAYOUT_KEY, "_path", "_file")
    config = {key: value for key, value in read_config(folder).items() if not key.endswith(names)}
    vocabulary = [
        hash_file(path) for pattern in ("tokenizer.*", "vocab.*") for path in sorted(folder.glob(pattern))
    ]
    return hash_value([weights, config, vocabulary])
