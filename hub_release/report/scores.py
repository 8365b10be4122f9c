"""Stored results, gathered into rankings whose scores may be set against each other."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, stdev
from typing import NamedTuple, Self, TypeVar

import numpy as np

from hub_release.artifacts.registry import load_reported
from hub_release.artifacts.results import ProtocolRecord, Result
from hub_release.report import stats
from hub_release.tasks.data import DataRecord
from hub_release.tasks.task import DEFAULT_SUITE, suites

Key = TypeVar("Key", bound=Hashable)


class SeedScore(NamedTuple):
    score: float
    resampled: np.ndarray  # the score on each draw of test rows
    result: Result | None = None  # an average has none, nor has a table of scores


@dataclass(frozen=True, eq=False)
class Score:
    """One model on one task, or on average."""

    mean: float
    runs: Mapping[int, SeedScore]  # by seed
    draws: np.ndarray  # the mean on each draw of test rows and seeds

    @classmethod
    def of(cls, runs: Mapping[int, SeedScore]) -> Self:
        runs = dict(sorted(runs.items()))
        scores = np.array([run.score for run in runs.values()])
        draws = stats.resample_seeds(scores, np.stack([run.resampled for run in runs.values()]))
        return cls(fmean(scores), runs, draws)

    def only(self, seeds: Iterable[int]) -> Self:
        return self.of({seed: self.runs[seed] for seed in seeds})

    @classmethod
    def average(cls, scores: Sequence["Score"]) -> Self:
        """The mean over tasks. Its runs are the averages of the seeds that every task has."""
        runs = {
            seed: SeedScore(
                fmean(score.runs[seed].score for score in scores),
                np.mean([score.runs[seed].resampled for score in scores], axis=0),
            )
            for seed in scores[0].runs
            if all(seed in score.runs for score in scores)
        }
        draws = np.mean([score.draws for score in scores], axis=0)
        return cls(fmean(score.mean for score in scores), runs, draws)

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
        """The 95% bootstrap interval over test rows and seeds."""
        low, high = stats.interval(self.draws)
        return max(low, 0.0), min(high, 100.0)

    def interval_above(self, other: "Score") -> tuple[float, float]:
        """The paired 95% interval of this score minus the other."""
        low, high = stats.interval(self.draws - other.draws)
        return max(low, -100.0), min(high, 100.0)


@dataclass(frozen=True)
class ModelScores:
    model: str
    weights: str
    source: str | None
    self_reported: bool
    tasks: dict[str, Score]
    average: Score | None  # None unless the model has every task of the ranking's `averaged`
    is_baseline: bool


@dataclass(frozen=True)
class Ranking:
    """Scores of one protocol, with one version of each task's data."""

    protocol: ProtocolRecord
    demo: bool
    tasks: list[str]
    averaged: list[str]
    data: dict[str, DataRecord]
    models: dict[str, ModelScores]  # by `row_name`, the best average first
    suite: str | None = None  # whose tasks are averaged, unless they are the paper's or a study's

    @property
    def splits(self) -> str:
        return next(iter(self.data.values())).splits

    def result_of(self, task: str) -> Result:
        """Any one result on a task of `data`. All have the same labels and test rows."""
        return next(
            result
            for model in self.models.values()
            if task in model.tasks
            for result in model.tasks[task].results
        )

    @property
    def label(self) -> str:
        strict = self.splits == "strict"
        origin = "Demo figures, measured" if self.demo else "Measured"
        suite = f", on the {self.suite} suite" if self.suite else ""
        return f"{origin} with the {self.protocol.name} protocol{suite}{', on strict splits' * strict}"

    @property
    def notes(self) -> list[str]:
        """What a reader must know of the data, each remark once."""
        tasks_by_note = defaultdict(list)
        for task, record in self.data.items():
            for note in record.notes:
                tasks_by_note[note].append(task)
        return [
            note if len(tasks) == len(self.data) else f"{', '.join(tasks)}: {note}"
            for note, tasks in tasks_by_note.items()
        ]


def cautions(ranking: Ranking, names: Iterable[str]) -> list[str]:
    """Where these models gave every row one answer, or did no better than a baseline."""
    baselines = [model for model in ranking.models.values() if model.is_baseline]
    notes = []
    for name in names:
        model, found = ranking.models[name], defaultdict(list)
        for task, score in () if model.is_baseline else model.tasks.items():
            if any(result.is_constant for result in score.results):
                found["gives every row the same answer, in at least one run,"].append(task)
            for baseline in baselines:
                if task in baseline.tasks and score.mean <= baseline.tasks[task].mean + 1e-9:
                    found[f"does not beat {baseline.model}"].append(task)
        notes += [f"{name} {fault} on {', '.join(tasks)}." for fault, tasks in found.items()]
    return notes


def row_name(result: Result) -> str:
    """A submitted result is never pooled with our own result for a model of that name."""
    return f"{result.model} (self-reported)" if result.self_reported else result.model


def summarize(results: Iterable[Result], tasks: Sequence[str] = ()) -> list[Ranking]:
    """One ranking for each protocol and data among `results`, the fullest first.

    An average needs all of `tasks`. Any other suite that a model has completed is a ranking of its own.
    """
    settings = _grouped(
        _newest(results), lambda result: (result.protocol.hash, result.data.splits, result.demo)
    )
    groups = [group for setting in settings.values() for group in _by_data(setting)]
    groups.sort(key=_precedence, reverse=True)
    return _named_apart([ranking for group in groups for ranking in _by_suite(group, tasks)])


def _by_suite(results: list[Result], wanted: Sequence[str]) -> Iterator[Ranking]:
    """A ranking for each set of averaged tasks. The first also shows the tasks that are in no average."""
    averages = _averages(results, wanted)
    uncounted = {result.task for result in results}.difference(*averages.values())
    for place, (suite, averaged) in enumerate(averages.items()):
        own = [each for each in results if each.task in averaged or (place == 0 and each.task in uncounted)]
        elsewhere = {task for other, tasks in averages.items() if other != suite for task in tasks}
        if any(each.task not in elsewhere for each in own):
            yield replace(_ranking(own, averaged), suite=None if suite == DEFAULT_SUITE else suite)


def _averages(results: list[Result], wanted: Sequence[str]) -> dict[str, Sequence[str]]:
    """The tasks of each suite that some model has completed. `wanted` takes the default suite's place."""
    scored = [{result.task for result in own} for own in _grouped(results, row_name).values()]
    averages: dict[str, Sequence[str]] = {DEFAULT_SUITE: wanted} if wanted else {}
    for suite, tasks in suites().items():
        if set(tasks) != set(wanted) and any(own >= set(tasks) for own in scored):
            averages.setdefault(suite, tasks)
    return averages or {DEFAULT_SUITE: _in_usual_order(_common_tasks(results))}


def _common_tasks(results: list[Result]) -> set[str]:
    """Outside a suite, a task joins the average once every model that had an average is scored on it."""
    counts = Counter(map(row_name, results))
    scored: dict[str, set[str]] = defaultdict(set)
    averaged: set[str] = set()
    for result in sorted(results, key=lambda result: (result.finished, -counts[row_name(result)])):
        scored[row_name(result)].add(result.task)
        averaged = set.intersection(*(tasks for tasks in scored.values() if tasks >= averaged))
    return averaged


def _named_apart(rankings: list[Ranking]) -> list[Ranking]:
    """A protocol file that was edited keeps its name, so each version of it is called `name@hash`."""
    versions = Counter(name for name, _ in {(each.protocol.name, each.protocol.hash) for each in rankings})

    def renamed(protocol: ProtocolRecord) -> ProtocolRecord:
        return protocol.model_copy(update={"name": f"{protocol.name}@{protocol.hash[:6]}"})

    return [
        replace(each, protocol=renamed(each.protocol)) if versions[each.protocol.name] > 1 else each
        for each in rankings
    ]


def _grouped(results: Iterable[Result], key: Callable[[Result], Key]) -> dict[Key, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[key(result)].append(result)
    return groups


def _newest(results: Iterable[Result]) -> list[Result]:
    """Only the weights that each name last meant, and one result for each of their runs."""
    by_age = sorted(results, key=lambda result: (result.finished, result.fingerprint))
    weights = {row_name(result): result.weights for result in by_age}
    runs = {
        (
            row_name(result),
            result.task,
            result.protocol.hash,
            result.data.hash,
            result.data.splits,
            result.seed,
        ): result
        for result in by_age
        if result.weights == weights[row_name(result)]
    }
    return [runs[key] for key in sorted(runs)]


def _precedence(results: list[Result]) -> tuple[int, str]:
    cells = {(row_name(result), result.task) for result in results}
    return len(cells), max(result.finished for result in results)


def _by_data(results: list[Result]) -> list[list[Result]]:
    """Split results so that no task has two versions of its data in one group."""
    versions = [
        sorted(_grouped(of_task, lambda result: result.data.hash).values(), key=_precedence, reverse=True)
        for of_task in _grouped(results, lambda result: result.task).values()
    ]
    groups = []
    for place in range(max(map(len, versions))):
        own = [result for of_task in versions if place < len(of_task) for result in of_task[place]]
        # These models keep their scores on the tasks that did not change.
        models = set(map(row_name, own))
        shared = [result for of_task in versions if place >= len(of_task) for result in of_task[0]]
        groups.append(own + [result for result in shared if row_name(result) in models])
    return groups


def _ranking(results: list[Result], wanted: Sequence[str]) -> Ranking:
    by_task = _grouped(results, lambda result: result.task)
    tasks = [*wanted, *_in_usual_order(set(by_task) - set(wanted))]
    averaged = list(wanted)
    runs: dict[str, dict[str, dict[int, SeedScore]]] = defaultdict(lambda: defaultdict(dict))
    for task in filter(by_task.__contains__, tasks):
        for result, resampled in zip(by_task[task], stats.resample_rows(by_task[task]), strict=True):
            runs[row_name(result)][task][result.seed] = SeedScore(result.score, resampled, result)

    models = {}
    for name, (first, *_) in _grouped(results, row_name).items():
        scores = {task: Score.of(by_seed) for task, by_seed in runs[name].items()}
        complete = all(task in scores for task in averaged)
        average = Score.average([scores[task] for task in averaged]) if complete else None
        models[name] = ModelScores(
            first.model, first.weights, first.source, first.self_reported, scores, average, first.is_baseline
        )
    order = sorted(models, key=lambda name: (-best.mean if (best := models[name].average) else 1, name))
    return Ranking(
        protocol=results[0].protocol,
        demo=results[0].demo,
        tasks=tasks,
        averaged=averaged,
        data={task: by_task[task][0].data for task in tasks if task in by_task},
        models={name: models[name] for name in order},
    )


def _in_usual_order(tasks: set[str]) -> list[str]:
    usual = [task for task in load_reported().study.tasks if task in tasks]
    return usual + sorted(tasks.difference(usual))
