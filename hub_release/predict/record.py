"""predict.json: what `predict` found, and how."""

from typing import Any, ClassVar

from hub_release.artifacts.classifiers import TaskRecord
from hub_release.core.records import Stored
from hub_release.core.settings import Record
from hub_release.predict.findings import Finding


class UsedHead(Record):
    task: str
    quick_fit: bool
    record: TaskRecord | None  # without its scored rows


class Prediction(Stored):
    """The findings, and how the files beside this one were made."""

    FORMAT: ClassVar[int] = 2

    model: str
    notes: list[str]
    heads: list[UsedHead]
    documents: int
    pages: int
    paragraphs: int
    skipped: dict[str, str]  # why, by file
    findings: dict[str, list[Finding]]  # by file: the declared shares, and then each label's
    targets: dict[str, int]  # the rows of targets.csv, by file
    files: list[str]

    @classmethod
    def migrated(cls, content: dict[str, Any], version: int) -> dict[str, Any]:
        return content | {"findings": {}, "targets": {}, "files": ["paragraphs.csv", "summary.csv"]}
