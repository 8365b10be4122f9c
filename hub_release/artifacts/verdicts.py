"""A verdict: whether a model is shown to be better than its base."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from hub_release.core.records import Stored
from hub_release.core.settings import Record

VERDICT = "verdict.json"
# What a comparison found. "untested" has neither test rows nor a spread over seeds to go by.
Finding = Literal["better", "worse", "unclear", "untested"]


class Gap(Record):
    """A model beside its base, on one corpus or task or on all of them."""

    on: str
    own: float
    base: float
    interval: tuple[float, float] | None  # of own minus base, paired, at 95%; a task's is wider, by Holm
    tfidf: float | None = None
    verdict: Finding | None = None  # older records have none

    @property
    def is_clear(self) -> bool:
        return self.verdict in ("better", "worse")


class Verdict(Stored):
    model: str
    weights: str
    losses: list[Gap]  # on held-out text; the last is over all corpora
    scores: list[Gap]  # the last is the average
    is_better: bool  # on the tasks, or without tasks by its loss
    sentence: str


def verdicts_in(folders: Iterable[Path]) -> list[Verdict]:
    return [Verdict.read(folder / VERDICT) for folder in folders if (folder / VERDICT).is_file()]
