"""What a study's repositories are called on the Hub."""

from dataclasses import dataclass

from hub_release.core.layout import StudyRecord
from hub_release.core.models import HUB_ID

DEFAULT_TAG = "v1.0"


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
        """All are, but for a base that the Hub already has in stock form."""
        is_base = self.study.variants[variant].kind == "base"
        return not is_base or self.study.base_converted or self.study.base is None

    def home(self, variant: str) -> str | None:
        """Where on the Hub a variant is found, whoever released it."""
        if self.is_released(variant):
            return self.model(variant)
        return hub_id(self.study.base)


def _repo(study: str, suffix: str, namespace: str | None) -> str:
    return f"{namespace}/{study}-{suffix}" if namespace else f"{study}-{suffix}"


def hub_id(source: str | None) -> str | None:
    """The `owner/name` of `owner/name[@revision]`. Anything else has none."""
    repo_id = (source or "").partition("@")[0]
    return repo_id if HUB_ID.fullmatch(repo_id) else None
