"""A release on the Hub: the names of its repositories, and the files that describe it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from hub_release.artifacts.results import Result
from hub_release.artifacts.study import StudyRecord
from hub_release.core.files import hash_value
from hub_release.core.hub_errors import HUB_ID
from hub_release.core.records import Stored
from hub_release.core.settings import Record

DEFAULT_TAG = "v1.0"
RELEASE = "release.json"
BENCHMARKS = "benchmarks.json"
SUBMITTED = "submitted"  # the start of a submission's folder under results/


def results_repo(study: str, namespace: str | None) -> str:
    """The dataset whose study.json tells the names of all the rest."""
    return _repo(study, "results", namespace)


@dataclass(frozen=True)
class Names:
    """Without a namespace, these are the bare names on the cards in the run's own folder."""

    study: StudyRecord
    namespace: str | None = None
    tag: str | None = None

    def model(self, variant: str) -> str:
        return _repo(self.study.name, variant, self.namespace)

    def head(self, variant: str, task: str) -> str:
        return f"{self.model(variant)}-{task}"

    @property
    def dataset(self) -> str:
        return results_repo(self.study.name, self.namespace)

    @property
    def space(self) -> str:
        return _repo(self.study.name, "leaderboard", self.namespace)

    def is_released(self, variant: str) -> bool:
        """All are, but for those that the Hub already has in stock form."""
        return self._origin(variant) is None

    def home(self, variant: str) -> str | None:
        """Where on the Hub a variant is found, whoever released it."""
        return self.model(variant) if self.is_released(variant) else hub_id(self._origin(variant))

    def _origin(self, name: str) -> str | None:
        variant = self.study.variants[name]
        return self.study.base if variant.kind == "base" and not self.study.base_converted else variant.source


def _repo(study: str, suffix: str, namespace: str | None) -> str:
    return f"{namespace}/{study}-{suffix}" if namespace else f"{study}-{suffix}"


def hub_id(source: str | None) -> str | None:
    """The `owner/name` of `owner/name[@revision]`. Anything else has none."""
    repo_id = (source or "").partition("@")[0]
    return repo_id if HUB_ID.fullmatch(repo_id) else None


class ReleaseRecord(Stored):
    """In every repository: the SHA-256 of each other file that the release put there."""

    study: str  # empty for a model that was published by itself
    tag: str
    files: dict[str, str]


class Benchmark(Record):
    """One task as the release scored it. All but `task` and `protocol_name` are hashes."""

    task: str
    data: str
    gold: str
    protocol: str
    protocol_name: str

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls(
            task=result.task,
            data=result.data.hash,
            gold=hash_value([result.kind, result.labels, result.gold]),
            protocol=result.protocol.hash,
            protocol_name=result.protocol.name,
        )


class Benchmarks(Stored):
    """In the results dataset: what a submission is checked against."""

    demo: bool
    benchmarks: list[Benchmark]

    @classmethod
    def of(cls, results: Iterable[Result], demo: bool) -> Self:
        return cls(demo=demo, benchmarks=list(dict.fromkeys(map(Benchmark.of, results))))
