"""The layout of a run's folder."""

from dataclasses import dataclass
from pathlib import Path

from hub_release.artifacts.study import StudyRecord
from hub_release.core.errors import InputError


@dataclass(frozen=True)
class Layout:
    """The paths under the --out of `run`, `evaluate` or `train`."""

    root: Path

    def corpus(self, name: str) -> Path:
        """Return the folder of a curated corpus."""
        return self.root / "corpora" / name

    def tokens(self, name: str) -> Path:
        """Return the folder of a corpus's token ids."""
        return self.root / "tokens" / name

    def checkpoint(self, variant: str) -> Path:
        """Return the folder of a variant's weights."""
        return self.root / "checkpoints" / variant

    def state(self, variant: str) -> Path:
        """Return the folder from which a variant's pretraining resumes."""
        return self.root / "state" / variant

    def heads(self, variant: str) -> Path:
        """Return the folder of the classifiers that were trained from a variant."""
        return self.root / "heads" / variant

    def verdict(self, variant: str) -> Path:
        """Return the folder of a variant's comparison with the base."""
        return self.root / "verdicts" / variant

    def card(self, variant: str) -> Path:
        """Return the folder of a variant's model card."""
        return self.root / "cards" / variant

    def errors(self, model: str) -> Path:
        """Return the folder of the rows that a model got wrong."""
        return self.root / "errors" / model

    @property
    def results(self) -> Path:
        """The folder of the scored runs of the models that were asked for."""
        return self.root / "results"

    @property
    def baselines(self) -> Path:
        """The folder of the scored runs of the baselines that were added to them."""
        return self.root / "baselines"

    @property
    def report(self) -> Path:
        """The folder of the tables and figures."""
        return self.root / "report"

    @property
    def work(self) -> Path:
        """The folder of unfinished work, which is safe to delete when nothing runs."""
        return self.root / ".work"

    @property
    def study_file(self) -> Path:
        """The study's record, which only the --out of `run` has."""
        return self.root / "study.json"

    def study(self) -> StudyRecord:
        """Read the study's record, or refuse a folder that has none."""
        if not self.study_file.is_file():
            raise InputError(f"{self.root} has no study.json. Give the --out of `hub-release run`.")
        return StudyRecord.read(self.study_file)
