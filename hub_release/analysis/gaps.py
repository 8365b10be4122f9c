"""Turns two models' scores into gaps with intervals and verdicts. Every comparison goes through `Pair`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

from hub_release.analysis.render import gap_interval_text
from hub_release.analysis.scores import Ranking
from hub_release.artifacts.intervals import (
    Dispersion,
    Estimate,
    Interval,
    fold_dispersion,
    gap_between,
    interval_of,
    mean_of,
    verdict_of,
)
from hub_release.artifacts.scores import Score
from hub_release.artifacts.verdicts import AVERAGE, Difference

ONE_SEED_REASON = "the variance between training runs cannot be estimated from one seed on a fixed split"


@dataclass(frozen=True)
class Pair:
    """Two models' scores by task. Each gap is B minus A."""

    a: Mapping[str, Score]
    b: Mapping[str, Score]
    averaged: Sequence[str]  # the tasks that the average is over
    text_kinds: Mapping[str, Sequence[str]]  # the tasks of each kind of text

    @classmethod
    def of(cls, ranking: Ranking, a: str, b: str) -> "Pair":
        """Pair two models of a ranking."""
        return cls(ranking.models[a].tasks, ranking.models[b].tasks, ranking.averaged, ranking.text_kinds)

    @cached_property
    def task_gaps(self) -> dict[str, Estimate]:
        """The gap on each task that both models have."""
        shared = [task for task in self.a if task in self.b]
        return {task: gap_between(self.a[task].estimate, self.b[task].estimate) for task in shared}

    @cached_property
    def dispersion(self) -> Dispersion:
        """The dispersion of the gaps between folds, pooled over all shared tasks."""
        return fold_dispersion(list(self.task_gaps.values()))

    def interval(self, tasks: Sequence[str]) -> Interval | None:
        """Return the interval of the gap in the mean of these tasks."""
        return interval_of(mean_of([self.task_gaps[task] for task in tasks]), self.dispersion)

    def on_average(self) -> Difference | None:
        """Return the gap in the average, or None if either model lacks one of its tasks."""
        return self.on_tasks(AVERAGE, self.averaged)

    def by_text_kind(self) -> list[Difference]:
        """Return the gap on each kind of text of which both models have every task."""
        differences = [self.on_tasks(kind, tasks) for kind, tasks in self.text_kinds.items()]
        return [difference for difference in differences if difference]

    def by_task(self) -> list[Difference]:
        """Return each task's gap, with no verdict: among many tasks, some would look clear by chance."""
        differences = [self.on_tasks(task, [task]) for task in self.task_gaps]
        return [without_verdict(difference) for difference in differences if difference]

    def on_tasks(self, name: str, tasks: Sequence[str]) -> Difference | None:
        """Return the gap in the mean of these tasks under `name`, or None if either model lacks one."""
        if not self.task_gaps.keys() >= set(tasks):
            return None
        a = fmean(self.a[task].mean for task in tasks)
        b = fmean(self.b[task].mean for task in tasks)
        scores = [model[task] for model in (self.a, self.b) for task in tasks]
        interval = self.interval(tasks)
        verdict = verdict_of(interval)
        return Difference(
            task=name,
            a=a,
            b=b,
            delta=b - a,
            interval=(max(interval.low, -100.0), min(interval.high, 100.0)) if interval else None,
            seeds=min((len(score.runs) for score in scores if not score.is_fixed), default=1),
            clear=verdict in ("better", "worse"),
            verdict=verdict,
        )


def without_verdict(difference: Difference) -> Difference:
    """Return a gap as an exploratory one, with its interval but no verdict."""
    return replace(difference, clear=False, verdict=None)


def is_tie(difference: Difference) -> bool:
    """Tell whether a gap was tested, and neither model is shown to be better."""
    return difference.verdict in ("equivalent", "unclear")


def describe_gap(a: str, b: str, difference: Difference, scope: str = "On average") -> str:
    """Say in one sentence what a gap shows."""
    gap = f"{difference.delta:+z.1f} points"
    if difference.interval is None:
        return f"{scope}, {b} lies {gap} from {a}, with no test rows or spread over seeds to test it."
    interval = f"95% interval {gap_interval_text(difference.interval)}"
    if difference.clear:
        size = f"{abs(difference.delta):.1f}" if round(difference.delta, 1) else "under 0.1"
        return f"{scope}, {b} is {size} points {difference.verdict} than {a} ({interval})."
    if difference.verdict == "equivalent":
        return f"{scope}, {b} is equivalent to {a}, within one point ({gap}, {interval})."
    if difference.verdict == "unclear":
        return f"{scope}, it is unclear whether {b} is better or worse than {a} ({gap}, {interval})."
    return f"{scope}, {b} lies {gap} from {a} ({interval}). There is no verdict, since {ONE_SEED_REASON}."
