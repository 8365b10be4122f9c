"""Scores with their uncertainty, and the one rule for "better": the gap's interval leaves out zero.

An interval is Student's t round the mean. Its variance is that of the test rows, by the jackknife, plus that
of the mean over seeds. Gaps are paired by row and by seed. Nothing is drawn at random.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev
from typing import NamedTuple, Self, TypeVar

import numpy as np
from scipy.special import chdtri, stdtr, stdtrit

from hub_release.artifacts.results import Result
from hub_release.artifacts.verdicts import Finding
from hub_release.core.errors import InputError
from hub_release.core.files import hash_value
from hub_release.tasks.kinds import TASK_KINDS

ALPHA = 0.05
ROUNDING = 1e-9
# One seed cannot show its own luck. Unless the variance of its gap is widened, it errs 9 times in 100.
_ONE_SEED_VARIANCE = 1.5
Key = TypeVar("Key", bound=Hashable)


class Spread(NamedTuple):
    """The variance of one seed's score or gap, with its degrees of freedom."""

    variance: float
    freedom: float

    @classmethod
    def of(cls, runs: Sequence["SeedScore"]) -> Self:
        return cls(
            float(np.var([run.score for run in runs], ddof=1)) if len(runs) > 1 else 0.0, len(runs) - 1
        )

    @classmethod
    def pooled(cls, scores: Sequence["Score"]) -> Self:
        """The spread of a gap between two of these. It is a median, since failed runs spread widely."""
        own = [spread for score in scores if (spread := cls.of(list(score.runs.values()))).freedom]
        unbiased = [each.variance * each.freedom / chdtri(each.freedom, 0.5) for each in own]
        # A median makes about half as much of its data as a mean does.
        return cls(2 * float(np.median(unbiased or [0])), sum(each.freedom for each in own) / 2)

    def helped_by(self, pooled: "Spread") -> "Spread":
        """The pool's degrees of freedom, unless this variance is too large to be one of the pool's."""
        fits = self.variance * self.freedom <= pooled.variance * chdtri(self.freedom, 0.001)
        return (
            Spread(max(self.variance, pooled.variance), pooled.freedom)
            if fits and pooled.freedom > self.freedom > 0
            else self
        )


NO_SPREAD = Spread(0, 0)


class Estimate(NamedTuple):
    value: float
    error: float  # the standard error; zero where nothing measures it
    freedom: float  # the degrees of freedom of `error`

    @classmethod
    def of(cls, value: float, spread: Spread, influence: np.ndarray, least: float = 0) -> Self:
        """`influence` is (seeds, examples), as `jackknife` gives it. The rows' error is at least `least`."""
        count, examples = influence.shape
        rows, seeds, twice = max(float(np.square(influence.mean(axis=0)).sum()), least**2), 0.0, 0.0
        if count > 1:
            seeds = spread.variance / count
            # That seeds get different rows right is in both variances, and must count once.
            twice = min(float(influence.var(axis=0, ddof=1).sum()) / count, seeds, rows)
        if (variance := rows + seeds - twice) < ROUNDING**2:
            return cls(value, 0, 1)
        # A harmonic mean by shares of the variance. Satterthwaite's, by squared shares, errs too often with
        # three seeds: 7 times in 100 where their noise is the larger part.
        freedom = variance / ((rows - twice) / max(examples - 1, 1) + seeds / max(spread.freedom, 1))
        return cls(value, variance**0.5, freedom)

    @property
    def p(self) -> float:
        """Two-sided, against a true value of zero."""
        return float(2 * stdtr(self.freedom, -abs(self.value) / self.error)) if self.error else 1.0

    def interval(self, level: float = 1 - ALPHA, lowest: float = -100) -> tuple[float, float]:
        margin = float(stdtrit(self.freedom, (1 + level) / 2)) * self.error
        return round(max(self.value - margin, lowest), 9), round(min(self.value + margin, 100.0), 9)


class Decision(NamedTuple):
    delta: float
    interval: tuple[float, float] | None
    level: float  # the interval's: 0.95, or more among several comparisons
    p: float | None  # after Holm's correction
    verdict: Finding


def decide_together(gaps: Mapping[Key, Estimate]) -> dict[Key, Decision]:
    """The rule, for a family of comparisons. It errs in any of them at most 5 times in 100.

    Each interval has the level at which Holm's procedure stopped, so it leaves out zero where that rejects.
    """
    # A gap that is the same on every seed, with no test rows, says only that the seed changed nothing.
    corrected = holm({key: gap.p for key, gap in gaps.items() if gap.error or abs(gap.value) < ROUNDING})
    level = 1 - ALPHA / max(1, sum(p >= ALPHA for p in corrected.values()))
    decisions = {key: Decision(gap.value, None, level, None, "untested") for key, gap in gaps.items()}
    for key, p in corrected.items():
        low, high = interval = gaps[key].interval(level)
        verdict: Finding = "better" if low > 0 else "worse" if high < 0 else "unclear"
        decisions[key] = Decision(gaps[key].value, interval, level, p, verdict)
    return decisions


def decide_alone(gap: Estimate) -> Decision:
    return decide_together({None: gap})[None]


def holm(p_values: Mapping[Key, float]) -> dict[Key, float]:
    """Holm's step-down correction for testing all of these at once."""
    corrected, highest = {}, 0.0
    for place, name in enumerate(sorted(p_values, key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - place) * p_values[name])
        corrected[name] = min(1.0, highest)
    return corrected


def jackknife(left_out: np.ndarray) -> np.ndarray:
    """Each example's influence, from a statistic without each in turn. Their squares sum to its variance."""
    return (left_out.mean() - left_out) * np.sqrt(1 - 1 / len(left_out))


class SeedScore(NamedTuple):
    score: float
    influence: np.ndarray = np.zeros(0)  # of each of its Score's examples; a table of scores has none
    result: Result | None = None  # an average has none, nor has a table of scores


@dataclass(frozen=True, eq=False)
class Score:
    """One model on one task, or on average."""

    mean: float
    runs: Mapping[int, SeedScore]  # by seed
    examples: np.ndarray  # ids; in an average, tasks that share an example repeat its id
    support: int  # test rows that have a scored label
    is_fixed: bool  # no seed can change it

    @classmethod
    def of(
        cls,
        runs: Mapping[int, SeedScore],
        examples: Iterable[int] = (),
        support: int = 0,
        fixed: bool = False,
    ) -> Self:
        runs = dict(sorted(runs.items()))
        mean = fmean(run.score for run in runs.values())
        return cls(mean, runs, np.asarray(examples, np.int64), support, fixed)

    def only(self, seeds: Iterable[int]) -> Self:
        """A fixed score stands for every seed."""
        runs = {seed: self.runs[min(self.runs) if self.is_fixed else seed] for seed in seeds}
        return self.of(runs, self.examples, self.support, self.is_fixed)

    @classmethod
    def average(cls, scores: Sequence["Score"]) -> Self:
        """The mean over tasks. Its runs average the seeds that every task has, or else each task's first."""
        seeds = [seed for seed in scores[0].runs if all(seed in score.runs for score in scores)]
        groups = {seed: [score.runs[seed] for score in scores] for seed in seeds}
        groups = groups or {-1: [score.runs[min(score.runs)] for score in scores]}
        runs = {
            seed: SeedScore(
                fmean(run.score for run in own), np.concatenate([run.influence for run in own]) / len(own)
            )
            for seed, own in groups.items()
        }
        examples = np.concatenate([score.examples for score in scores])
        support, fixed = sum(score.support for score in scores), all(score.is_fixed for score in scores)
        return cls(fmean(score.mean for score in scores), runs, examples, support, fixed)

    @property
    def seeds(self) -> list[int]:
        return list(self.runs)

    @property
    def results(self) -> list[Result]:
        return [run.result for run in self.runs.values() if run.result]

    @property
    def sd(self) -> float | None:
        """The sample standard deviation over seeds, which one run does not have."""
        return stdev(run.score for run in self.runs.values()) if len(self.runs) > 1 else None

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The 95% interval over test rows and seeds."""
        return self._estimate(self.mean, list(self.runs.values())).interval(lowest=0.0)

    def minus(self, other: "Score", pooled: Spread = NO_SPREAD) -> Estimate:
        """The paired gap, over the seeds that both have."""
        seeds = shared_seeds([self, other])
        pairs = zip(self.only(seeds).runs.values(), other.only(seeds).runs.values(), strict=True)
        gaps = [SeedScore(x.score - y.score, x.influence - y.influence) for x, y in pairs]
        gap = self._estimate(fmean(each.score for each in gaps), gaps, pooled)
        return (
            gap._replace(error=gap.error * _ONE_SEED_VARIANCE**0.5) if rests_on_one_seed(self, other) else gap
        )

    def _estimate(self, value: float, runs: Sequence[SeedScore], pooled: Spread = NO_SPREAD) -> Estimate:
        places = np.unique(self.examples, return_inverse=True)[1]
        influence = np.stack([np.bincount(places, run.influence) for run in runs])
        # The rule of three: n rows without a difference still allow one in 3/n, which is two errors wide.
        least = 150 / self.support if self.support else 0
        return Estimate.of(value, Spread.of(runs).helped_by(pooled), influence, least)


def rests_on_one_seed(a: Score, b: Score) -> bool:
    """Whether test rows alone decide a gap that another seed might change."""
    return a.support > 0 and len(shared_seeds([a, b])) == 1 and not (a.is_fixed and b.is_fixed)


def shared_seeds(scores: Sequence[Score]) -> list[int]:
    seeded = [set(score.runs) for score in scores if not score.is_fixed]
    return sorted(set.intersection(*seeded)) if seeded else [0]


def task_scores(models: Mapping[Key, Sequence[Result]]) -> dict[Key, Score]:
    """Each model's score from its results, one for each seed. All are on one task, and the same test rows."""
    results = [result for own in models.values() for result in own]
    first, kind = results[0], TASK_KINDS[results[0].kind]
    examples, places = np.unique(_example_ids(results), return_inverse=True)

    def seed_score(run: Result) -> SeedScore:
        if (run.gold, run.kind, len(run.labels)) != (first.gold, first.kind, len(first.labels)):
            raise InputError(
                f"The results of '{run.model}' and '{first.model}' on '{run.task}' name the same data but "
                "hold different test rows. Delete the one that was edited, and evaluate it again."
            )
        by_row = kind.statistics(run.gold, run.predictions, len(run.labels))
        counts = np.zeros((len(examples), *by_row.shape[1:]), by_row.dtype)
        np.add.at(counts, places, by_row)
        return SeedScore(run.score, jackknife(kind.score_of_sums(counts.sum(axis=0) - counts)), run)

    scored = kind.indicators(first.gold, len(first.labels))[:, kind.scored_classes].any(axis=1)
    support = len(np.unique(places[scored]))
    return {
        name: Score.of(
            {run.seed: seed_score(run) for run in own},
            examples,
            support,
            fixed=own[0].protocol.deterministic or own[0].is_baseline,
        )
        for name, own in models.items()
    }


def _example_ids(results: Sequence[Result]) -> np.ndarray:
    """An id for each test row, which the same text has in every task that was fitted with this one."""
    # Baselines know of no other tasks, and a submission has no say in the intervals of our own results.
    told = min(results, key=lambda result: (result.self_reported, -len(result.fitted_together)))
    ids, tasks = told.details.get("examples"), told.fitted_together
    if not (isinstance(ids, list) and len(ids) == len(told.gold) and all(map(_is_id, ids))):
        ids, tasks = list(range(len(told.gold))), ()
    return np.array(ids, np.int64) ^ int(hash_value(tasks or [told.task])[:15], 16)


def _is_id(value: object) -> bool:
    return isinstance(value, int) and abs(value) < 2**63


def score_interval(runs: Sequence[Result]) -> tuple[float, float]:
    """The 95% interval of one model's score on one task, from its result for each seed."""
    return task_scores({None: runs})[None].interval


def decide(a: Sequence[Result], b: Sequence[Result]) -> Decision:
    """Is B better than A on this task? Each has a result for each seed, on the same test rows."""
    scores = task_scores({"a": a, "b": b})
    return decide_alone(scores["b"].minus(scores["a"]))
