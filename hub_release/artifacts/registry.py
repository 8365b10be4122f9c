"""The paper's released checkpoints, and its reported scores, which are never ranked with measured ones."""

from collections import defaultdict
from functools import cache
from typing import Literal, NamedTuple

from hub_release.artifacts.study import StudyRecord
from hub_release.core.bundled import bundled
from hub_release.core.records import Stored
from hub_release.core.settings import Record, load


class ReleasedModel(Record):
    repo_id: str | None = None  # None: never released
    description: str
    note: str | None = None  # what a user must know before relying on it


class Registry(Record):
    format: Literal[1]
    title: str
    recommended: str
    parameters: int
    models: dict[str, ReleasedModel]


@cache
def load_registry() -> Registry:
    return load(Registry, bundled("eval/registry.yaml"))


class Printed(NamedTuple):
    mean: float
    sd: float  # the population's, over seeds


class PrintedTest(NamedTuple):
    delta: float
    p_t: str  # text, since the paper prints "<.001"
    p_w: str


class ReportedModel(Record):
    tables: list[int]
    seeds: int
    average: Printed
    scores: dict[str, Printed]
    cautions: list[str] = []


class ReportedComparison(Record):
    a: str
    b: str
    tasks: dict[str, PrintedTest]


class Reported(Stored):
    source: str
    cautions: list[str]
    study: StudyRecord
    models: dict[str, ReportedModel]  # by variant or baseline name
    comparisons: list[ReportedComparison]

    @property
    def model_cautions(self) -> list[str]:
        """Each once, after the names of the models that it concerns."""
        concerned = defaultdict(list)
        for name, model in self.models.items():
            for caution in model.cautions:
                concerned[caution].append(name)
        return [f"{', '.join(names)}: {caution}" for caution, names in concerned.items()]

    def is_about(self, study: StudyRecord) -> bool:
        """Whether `study` is the paper's, and may show these figures beside its own."""
        return study.name == self.study.name and not study.demo and set(self.study.tasks) <= set(study.tasks)


@cache
def load_reported() -> Reported:
    return load(Reported, bundled("eval/reported/paper.yaml"))
