"""Turns stored results into scores with their uncertainty. The method is in `intervals`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, stdev
from typing import Self

import numpy as np

from hub_release.artifacts.intervals import (
    Dispersion,
    Estimate,
    fold_dispersion,
    gap_between,
    interval_of,
    jackknife,
    mean_of,
    mean_over_seeds,
)
from hub_release.artifacts.results import Result
from hub_release.core.errors import InputError
from hub_release.core.files import hash_value
from hub_release.tasks.kinds import TASK_KINDS


@dataclass(frozen=True, eq=False)
class Score:
    """The score of one model on one task, or on the average of several."""

    runs: Mapping[int, float]  # by seed; an average has the seeds that all of its tasks have
    estimate: Estimate
    dispersion: Dispersion  # pooled over the model's tasks
    results: Sequence[Result] = ()  # empty for an average, and for a table of scores

    @classmethod
    def without_rows(cls, runs: Mapping[int, float]) -> Self:
        """Make a score from its value under each seed, as a table of scores gives it, with no test rows."""
        no_units = np.zeros(0, np.int64)
        estimate = mean_over_seeds({seed: Estimate(f1, no_units, np.zeros(0)) for seed, f1 in runs.items()})
        return cls(dict(sorted(runs.items())), estimate, fold_dispersion([estimate]))

    @classmethod
    def average(cls, scores: Sequence["Score"]) -> Self:
        """Average scores that share their dispersion."""
        seeds = [seed for seed in scores[0].runs if all(seed in score.runs for score in scores)]
        runs = {seed: fmean(score.runs[seed] for score in scores) for seed in seeds}
        return cls(runs, mean_of([score.estimate for score in scores]), scores[0].dispersion)

    @property
    def mean(self) -> float:
        """The mean F1 over the seeds, in percent."""
        return self.estimate.value

    @property
    def seeds(self) -> list[int]:
        """The seeds of the runs."""
        return list(self.runs)

    @property
    def is_fixed(self) -> bool:
        """Whether the score comes from deterministic fits alone, so that no seed can change it."""
        return self.estimate.seed_df == math.inf

    @property
    def sd(self) -> float | None:
        """The sample standard deviation over seeds, which one run does not have."""
        return stdev(self.runs.values()) if len(self.runs) > 1 else None

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The 95% interval, within the range of F1."""
        interval = interval_of(self.estimate, self.dispersion)
        return (max(interval.low, 0.0), min(interval.high, 100.0)) if interval else (0.0, 100.0)


def with_pooled_dispersion(tasks: Mapping[str, Score]) -> dict[str, Score]:
    """Give all of one model's scores the dispersion of its folds over all tasks."""
    dispersion = fold_dispersion([score.estimate for score in tasks.values()])
    return {task: replace(score, dispersion=dispersion) for task, score in tasks.items()}


def task_scores(models: Mapping[str, Sequence[Result]]) -> dict[str, Score]:
    """Score each model from its results, one for each seed. All are on one task, and the same test rows."""
    all_results = [result for results in models.values() for result in results]
    # One result gives the units and folds of all. It is not a submission, which must not change the others'
    # intervals, and it names the most tasks of its fit, which an earlier release's baselines did not record.
    reference = min(all_results, key=lambda result: (result.self_reported, -len(result.fitted_together)))
    for result in all_results:
        _check_same_rows(result, reference)
    kind = TASK_KINDS[reference.kind]
    class_count = len(reference.labels)
    units, unit_of_row = np.unique(_unit_ids(reference), return_inverse=True)
    folds = _fold_of_unit(reference, unit_of_row)
    has_scored_label = kind.indicators(reference.gold, class_count)[:, kind.scored_classes].any(axis=1)
    support = int(has_scored_label.sum())

    def estimate_run(result: Result) -> Estimate:
        row_counts = kind.statistics(result.gold, result.predictions, class_count)
        unit_counts = np.zeros((len(units), *row_counts.shape[1:]), row_counts.dtype)
        np.add.at(unit_counts, unit_of_row, row_counts)
        leave_one_out_scores = kind.score_of_sums(unit_counts.sum(axis=0) - unit_counts)
        return Estimate(result.score, units, jackknife(leave_one_out_scores), folds=folds, support=support)

    scores = {}
    for name, results in models.items():
        results = sorted(results, key=lambda result: result.seed)
        if results[0].protocol.deterministic or results[0].is_baseline:
            estimate = estimate_run(results[0])
        else:
            estimate = mean_over_seeds({result.seed: estimate_run(result) for result in results})
        runs = {result.seed: result.score for result in results}
        scores[name] = Score(runs, estimate, fold_dispersion([estimate]), results)
    return scores


def _check_same_rows(result: Result, reference: Result) -> None:
    same_task = result.kind == reference.kind and len(result.labels) == len(reference.labels)
    if not same_task or result.gold != reference.gold:
        raise InputError(
            f"The results of '{result.model}' and '{reference.model}' on '{result.task}' name the same data "
            "but hold different test rows. Delete the one that was edited, and evaluate it again."
        )


def _unit_ids(result: Result) -> np.ndarray:
    """Return the unit of each test row. A text has the same id in all the tasks of one fit."""
    if "examples" in result.details:
        ids = np.array(result.details["examples"], np.int64)
        tasks = result.fitted_together or (result.task,)
    else:
        ids = np.arange(len(result.gold))
        tasks = (result.task,)
    # Every fit numbers its texts from 0. A 60-bit hash of its tasks keeps the ids of different fits apart.
    return ids ^ int(hash_value(tasks)[:15], 16)


def _fold_of_unit(result: Result, unit_of_row: np.ndarray) -> np.ndarray | None:
    """Return the fold of each unit, or None for a fixed split."""
    fold_of_row = result.details.get("fold_of_row")
    if fold_of_row is None:
        return None
    folds = np.zeros(unit_of_row.max() + 1, np.int64)
    folds[unit_of_row] = fold_of_row
    return folds if folds.min() < folds.max() else None


def score_interval(runs: Sequence[Result]) -> tuple[float, float]:
    """Return the 95% interval of one model's score on one task, from its result for each seed."""
    return task_scores({"model": runs})["model"].interval


def outscores(classifier: Result, baseline: Result) -> bool:
    """Tell whether the interval of a saved classifier's gap to a baseline lies above zero.

    The claim is about one set of weights, not about training, so a fixed split needs no second seed.
    """
    scores = task_scores({"baseline": [baseline], "classifier": [classifier]})
    gap = gap_between(scores["baseline"].estimate, scores["classifier"].estimate)
    interval = interval_of(gap, fold_dispersion([gap]))
    return interval is not None and interval.low > 0
