"""The layout of a run's folder."""

from dataclasses import dataclass
from pathlib import Path

from hub_release.artifacts.study import StudyRecord
from hub_release.core.errors import InputError


@dataclass(frozen=True)
class Layout:
    root: Path

    def corpus(self, name: str) -> Path:
        return self.root / "corpora" / name

    def tokens(self, name: str) -> Path:
        return self.root / "tokens" / name

    def checkpoint(self, variant: str) -> Path:
        return self.root / "checkpoints" / variant

    def state(self, variant: str) -> Path:
        return self.root / "state" / variant

    def heads(self, variant: str) -> Path:
        return self.root / "heads" / variant

    def verdict(self, variant: str) -> Path:
        return self.root / "verdicts" / variant

    def card(self, variant: str) -> Path:
        return self.root / "cards" / variant

    @property
    def results(self) -> Path:
        return self.root / "results"

    @property
    def baselines(self) -> Path:
        return self.root / "baselines"

    def errors(self, model: str) -> Path:
        return self.root / "errors" / model

    @property
    def report(self) -> Path:
        return self.root / "report"

    @property
    def work(self) -> Path:
        return self.root / ".work"

    @property
    def study_file(self) -> Path:
        return self.root / "study.json"

    def study(self) -> StudyRecord:
        if not self.study_file.is_file():
            raise InputError(f"{self.root} has no study.json. Give the --out of `hub-release run`.")
        return StudyRecord.read(self.study_file)
