"""predict.json: what `predict` found, and how."""

from typing import Any, ClassVar

from hub_release.artifacts.classifiers import TaskRecord
from hub_release.core.records import Stored
from hub_release.core.settings import Record
from hub_release.predict.findings import Finding
from hub_release.predict.questions import Passage
from hub_release.predict.targets import PossibleTarget, Target


class UsedHead(Record):
    task: str
    quick_fit: bool
    record: TaskRecord | None  # without its scored rows


class FileResults(Record):
    """What one file says. In predict.json each list is cut short; the CSV files are whole."""

    targets: list[Target] = []
    possible_targets: list[PossibleTarget] = []
    about_targets: str = ""  # that none was found, or where more may be
    answers: dict[str, list[Passage]] = {}  # by question, of those that it was asked; empty is "not found"
    no_shares: str = ""  # why it has none


class Prediction(Stored):
    """The findings, and how the files beside this one were made."""

    FORMAT: ClassVar[int] = 3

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
    results: dict[str, FileResults] = {}  # by file
    questions: dict[str, str] = {}  # by title
    comparisons: list[str] = []  # which files the shares tell apart

    @classmethod
    def migrated(cls, content: dict[str, Any], version: int) -> dict[str, Any]:
        added = {"findings": {}, "targets": {}, "files": ["paragraphs.csv", "summary.csv"]}
        return content | added if version == 1 else content
