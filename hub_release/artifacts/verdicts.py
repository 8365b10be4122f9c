"""The outcome of comparing two models, and a study's two files of them: claims.json and verdict.json."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, Field

from hub_release.core.records import Stored
from hub_release.core.settings import Record

VERDICT = "verdict.json"
CLAIMS = "claims.json"
AVERAGE = "average"
CONFIDENCE_LEVEL = 0.95
EQUIVALENCE_MARGIN = 1.0  # in points of F1
# "untested" means that there is no verdict, since nothing measured the variance between training runs.
VerdictLabel = Literal["better", "worse", "equivalent", "unclear", "untested"]


@dataclass(frozen=True, kw_only=True)
class Difference:
    """B minus A on one task, on one kind of text, or on average."""

    task: str  # or the kind of text, or AVERAGE
    a: float
    b: float
    delta: float  # b - a, each over all of its seeds
    interval: tuple[float, float] | None
    seeds: int  # of the model that has fewer
    # The paper's paired tests over the seeds that both have: t, Wilcoxon's, and t with Holm's correction.
    p_t: float | None = None
    p_w: float | None = None
    p_holm: float | None = None
    clear: bool = False  # the verdict is better or worse
    verdict: VerdictLabel | None = None  # None for a single task, and for an exploratory comparison
    level: float = CONFIDENCE_LEVEL


class Claim(Record):
    """One of a study's comparisons. It has a verdict only if it answers a pre-specified question."""

    subject: str  # adaptation, joint, source, decay, drop, replicate, or question for any other pair
    a: str
    b: str
    gap: Difference
    text_kinds: list[Difference] = []  # beside a gap in the average; they are exploratory
    question: str | None = None
    answer: str | None = None
    reported: str | None = None  # what a paper reports on the question


class Claims(Stored):
    """A study's questions with their answers, and then its exploratory comparisons."""

    basis: str  # where the scores come from
    scale: str  # how large the study is
    demo: bool
    claims: list[Claim]

    @property
    def questions(self) -> list[Claim]:
        """The claims that answer a pre-specified question."""
        return [claim for claim in self.claims if claim.question]


class Gap(Record):
    """A model beside its base, on one corpus, task or kind of text, or on all of them."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    on: str  # the corpus, task or kind of text
    adapted: float = Field(validation_alias="own", serialization_alias="own")  # the model's loss or score
    base: float
    interval: tuple[float, float] | None  # of adapted minus base, paired, at 95%
    tfidf: float | None = None
    verdict: VerdictLabel | None = None  # as that of a Difference

    @property
    def is_clear(self) -> bool:
        """Whether the verdict is better or worse."""
        return self.verdict in ("better", "worse")


class Verdict(Stored):
    """One model against its base."""

    model: str
    weights: str
    losses: list[Gap]  # on held-out text; the last is over all corpora
    scores: list[Gap]  # by task and by kind of text; the last is the average
    is_better: bool  # on the tasks, or without tasks by its loss
    sentence: str


def claims_in(report: Path) -> Claims | None:
    """Read a report's claims. A study that scores no task has none."""
    return Claims.read(report / CLAIMS) if (report / CLAIMS).is_file() else None


def verdicts_in(folders: Iterable[Path]) -> list[Verdict]:
    """Read the verdict in each of these folders that has one."""
    return [Verdict.read(folder / VERDICT) for folder in folders if (folder / VERDICT).is_file()]
