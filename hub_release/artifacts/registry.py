"""The paper's released checkpoints, and its reported scores, which are never ranked with measured ones."""

from collections import defaultdict
from functools import cache
from typing import Literal, NamedTuple

from hub_release.artifacts.study import StudyRecord
from hub_release.core.bundled import bundled
from hub_release.core.records import Stored
from hub_release.core.settings import Record, load_settings


class ReleasedModel(Record):
    """One of the paper's checkpoints."""

    repo_id: str | None = None  # None if it was never released
    description: str
    note: str | None = None  # what a user must know before relying on it


class Registry(Record):
    """The paper's checkpoints, by their variant names."""

    format: Literal[1]
    title: str
    recommended: str
    parameters: int
    models: dict[str, ReleasedModel]


@cache
def load_registry() -> Registry:
    """Read the registry that ships with the package."""
    return load_settings(Registry, bundled("eval/registry.yaml"))


class ReportedScore(NamedTuple):
    """A score as the paper prints it."""

    mean: float
    sd: float  # the population standard deviation over seeds


class ReportedTest(NamedTuple):
    """A gap with the p-values of its paired t test and its Wilcoxon test, as the paper prints them."""

    delta: float
    p_t: str  # text, since the paper prints "<.001"
    p_w: str


class ReportedModel(Record):
    """One model's row in the paper."""

    tables: list[int]  # the numbers of the tables that print it
    seeds: int
    average: ReportedScore
    scores: dict[str, ReportedScore]  # by task
    cautions: list[str] = []


class ReportedComparison(Record):
    """The paper's tests of B minus A."""

    a: str
    b: str
    tasks: dict[str, ReportedTest]


class Reported(Stored):
    """The paper's design, with all of the scores and tests that it reports."""

    source: str  # the paper's title
    cautions: list[str]
    study: StudyRecord
    models: dict[str, ReportedModel]  # by variant or baseline name
    comparisons: list[ReportedComparison]

    @property
    def model_cautions(self) -> list[str]:
        """The cautions on single models, each stated once after the names of the models that it concerns."""
        models_by_caution = defaultdict(list)
        for name, model in self.models.items():
            for caution in model.cautions:
                models_by_caution[caution].append(name)
        return [f"{', '.join(names)}: {caution}" for caution, names in models_by_caution.items()]

    def is_about(self, study: StudyRecord) -> bool:
        """Tell whether `study` is the paper's, and so may show these figures beside its own."""
        return study.name == self.study.name and not study.demo and set(self.study.tasks) <= set(study.tasks)


@cache
def load_reported() -> Reported:
    """Read the paper's scores, which ship with the package."""
    return load_settings(Reported, bundled("eval/reported/paper.yaml"))
