"""What a comparison of two models found: the one record, and the two files of a study that store it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hub_release.core.records import Stored
from hub_release.core.settings import Record

VERDICT = "verdict.json"
CLAIMS = "claims.json"
AVERAGE = "average"
LEVEL = 0.95
EQUIVALENCE_MARGIN = 1.0  # in points of F1
# "untested" is no verdict: nothing measured the variance between training runs.
Finding = Literal["better", "worse", "equivalent", "unclear", "untested"]


@dataclass(frozen=True, kw_only=True)
class Difference:
    """B minus A on one task, on one kind of text, or on average."""

    task: str
    a: float
    b: float
    delta: float  # b - a, each over all of its seeds
    interval: tuple[float, float] | None
    seeds: int  # of the model that has fewer
    p_t: float | None = None  # these three are the paper's paired tests, over the seeds that both have
    p_w: float | None = None
    p_holm: float | None = None
    clear: bool = False  # the verdict is better or worse
    verdict: Finding | None = None  # a task has none, nor has a study's exploratory comparison
    level: float = LEVEL


class Claim(Record):
    """One of a study's comparisons. Only one that answers a pre-specified question has a verdict."""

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
        return [claim for claim in self.claims if claim.question]


class Gap(Record):
    """A model beside its base, on one corpus, task or kind of text, or on all of them."""

    on: str
    own: float
    base: float
    interval: tuple[float, float] | None  # of own minus base, paired, at 95%
    tfidf: float | None = None
    verdict: Finding | None = None  # as that of a Difference

    @property
    def is_clear(self) -> bool:
        return self.verdict in ("better", "worse")


class Verdict(Stored):
    """One model against its base."""

    model: str
    weights: str
    losses: list[Gap]  # on held-out text; the last is over all corpora
    scores: list[Gap]  # the last is the average
    is_better: bool  # on the tasks, or without tasks by its loss
    sentence: str


def claims_in(report: Path) -> Claims | None:
    """Read a report's claims. A study that scores no task has none."""
    return Claims.read(report / CLAIMS) if (report / CLAIMS).is_file() else None


def verdicts_in(folders: Iterable[Path]) -> list[Verdict]:
    return [Verdict.read(folder / VERDICT) for folder in folders if (folder / VERDICT).is_file()]
