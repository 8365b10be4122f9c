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
SUBMITTED = "submitted"  # the prefix of a submission's folder under results/


def results_repo(study: str, namespace: str | None) -> str:
    """Name a study's results dataset, whose study.json gives the names of its other repositories."""
    return _repo_id(study, "results", namespace)


@dataclass(frozen=True)
class RepoNames:
    """A study's repository names. Without a namespace they are bare, as on the run's own cards."""

    study: StudyRecord
    namespace: str | None = None
    tag: str | None = None
    base_is_private: bool = False

    @classmethod
    def of(
        cls, layout: Layout, study: StudyRecord, namespace: str | None = None, tag: str | None = None
    ) -> Self:
        """Name the repositories of the run in `layout`."""
        # A base from the user's own files is no work of the study, and may not be theirs to publish.
        may_publish_base = study.base or Manifest.of(layout.checkpoint("base")).settings.get("tiny")
        return cls(study, namespace, tag, base_is_private=not may_publish_base)

    def model(self, variant: str) -> str:
        """Name a variant's repository."""
        return _repo_id(self.study.name, variant, self.namespace)

    def head(self, variant: str, task: str) -> str:
        """Name the repository of a classifier that was trained from a variant."""
        return f"{self.model(variant)}-{task}"

    @property
    def dataset(self) -> str:
        """The repository of the results."""
        return results_repo(self.study.name, self.namespace)

    @property
    def space(self) -> str:
        """The repository of the leaderboard."""
        return _repo_id(self.study.name, "leaderboard", self.namespace)

    def is_released(self, variant: str) -> bool:
        """Tell whether the release uploads a variant. It leaves out a private base and what the Hub has."""
        is_private = self.base_is_private and self.study.variants[variant].kind == "base"
        return self._existing_source(variant) is None and not is_private

    def hub_id_of(self, variant: str) -> str | None:
        """Return the Hub id where a variant is found, whoever released it."""
        return self.model(variant) if self.is_released(variant) else hub_id(self._existing_source(variant))

    def _existing_source(self, name: str) -> str | None:
        """Return the source of a variant that the study took unchanged from the Hub."""
        variant = self.study.variants[name]
        return self.study.base if variant.kind == "base" and not self.study.base_converted else variant.source


def _repo_id(study: str, suffix: str, namespace: str | None) -> str:
    return f"{namespace}/{study}-{suffix}" if namespace else f"{study}-{suffix}"


def hub_id(source: str | None) -> str | None:
    """Return the `owner/name` of `owner/name[@revision]`, or None for anything else."""
    repo_id = (source or "").partition("@")[0]
    return repo_id if HUB_ID.fullmatch(repo_id) else None


def check_license(license: str | list[str] | None, given_as: str) -> None:
    """Refuse a licence that is not on the Hub's list, which the Hub would do only after making a repository.

    `given_as` says where the user gave it, such as "--license".
    """
    license_ids = bundled("model_cards/licenses.txt").read_text(encoding="utf-8").split()
    names = license if isinstance(license, list) else [license]
    for name in names:
        if name and name not in license_ids:
            raise InputError(
                f"{given_as}: '{name}' is not one of the Hub's licence ids. "
                f"{suggest(str(name), license_ids)} For any other licence, give 'other' and add a "
                "LICENSE file."
            )


class ReleaseRecord(Stored):
    """The record in every published repository, with the SHA-256 of each other file of the release."""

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
        """Describe the task, rows and protocol of a result."""
        return cls(
            task=result.task,
            data=result.data.hash,
            gold=hash_value([result.kind, result.labels, result.gold]),
            protocol=result.protocol.hash,
            protocol_name=result.protocol.name,
        )


class Benchmarks(Stored):
    """The tasks of a release, against which a submission is checked. It lies in the results dataset."""

    demo: bool
    benchmarks: list[Benchmark]

    @classmethod
    def of(cls, results: Iterable[Result], demo: bool) -> Self:
        """Collect the distinct benchmarks of a release's results."""
        return cls(demo=demo, benchmarks=list(dict.fromkeys(map(Benchmark.of, results))))
