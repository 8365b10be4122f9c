"""A release on the Hub: the names of its repositories, and the files that describe it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from hub_release.artifacts.layout import Layout
from hub_release.artifacts.results import Result
from hub_release.artifacts.study import StudyRecord
from hub_release.core.bundled import bundled
from hub_release.core.errors import InputError, suggest
from hub_release.core.files import hash_value
from hub_release.core.hub_errors import HUB_ID
from hub_release.core.records import Manifest, Stored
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
    """A study's repository names. Without a namespace they are bare, as on the run's own cards."""

    study: StudyRecord
    namespace: str | None = None
    tag: str | None = None
    base_is_private: bool = False

    @classmethod
    def of(
        cls, layout: Layout, study: StudyRecord, namespace: str | None = None, tag: str | None = None
    ) -> Self:
        """A base from the user's own files is no work of the study, and may not be theirs to publish."""
        is_private = not (study.base or Manifest.of(layout.checkpoint("base")).settings.get("tiny"))
        return cls(study, namespace, tag, is_private)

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
        """Every variant is released, but for a private base and those that the Hub has in stock form."""
        is_private = self.base_is_private and self.study.variants[variant].kind == "base"
        return self._origin(variant) is None and not is_private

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


def check_license(license: str | list[str] | None, given_as: str) -> None:
    """The Hub takes only the ids of its list, and would refuse another after the repository was made."""
    known = bundled("model_cards/licenses.txt").read_text(encoding="utf-8").split()
    for name in filter(None, license if isinstance(license, list) else [license]):
        if name not in known:
            raise InputError(
                f"{given_as}: '{name}' is not one of the Hub's licence ids. {suggest(str(name), known)} "
                "For any other licence, give 'other' and add a LICENSE file."
            )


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
