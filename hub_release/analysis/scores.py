"""Stored results, gathered into rankings whose scores may be set against each other."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TypeVar

from hub_release.artifacts.registry import load_reported
from hub_release.artifacts.results import DataRecord, ProtocolRecord, Result, with_baselines
from hub_release.artifacts.significance import Score, task_scores
from hub_release.tasks.task import DEFAULT_SUITE, suite_tasks, suites

Key = TypeVar("Key", bound=Hashable)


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

    def takes(self, result: Result) -> bool:
        """Whether the result may be ranked with these."""
        data = self.data.get(result.task)
        own = data and (self.protocol.hash, data.hash, data.splits, self.demo)
        return own == (result.protocol.hash, result.data.hash, result.data.splits, result.demo)

    @property
    def label(self) -> str:
        strict = ", on strict splits" if self.splits == "strict" else ""
        origin = "Demo figures, measured" if self.demo else "Measured"
        suite = f", on the {self.suite} suite" if self.suite else ""
        return f"{origin} with the {self.protocol.name} protocol{suite}{strict}"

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
    """Where these models gave every row one answer, did no better than a baseline, or read texts in part."""
    baselines = [model for model in ranking.models.values() if model.is_baseline]
    notes = []
    for name in names:
        model, found = ranking.models[name], defaultdict(list)
        for task, score in () if model.is_baseline else model.tasks.items():
            if any(result.is_constant for result in score.results):
                found["gives every row the same answer, in at least one run,"].append(task)
            details, rows = score.results[0].details, len(score.results[0].gold)
            if cut := details.get("cut"):
                fault = f"read only the first {details.get('max_length')} tokens of some test texts"
                found[fault].append(f"{task} ({cut} of {rows})")
            for baseline in baselines:
                if task in baseline.tasks and score.mean <= baseline.tasks[task].mean + 1e-9:
                    found[f"does not beat {baseline.model}"].append(task)
        notes += [f"{name} {fault} on {', '.join(tasks)}." for fault, tasks in found.items()]
    return notes


def row_name(result: Result) -> str:
    """A submitted result is never pooled with our own result for a model of that name."""
    return f"{result.model} (self-reported)" if result.self_reported else result.model


def baselines_for(results: Iterable[Result], folder: Path) -> list[Result]:
    """The baselines' results in `folder` that share a protocol and data with one of `results`."""
    scored = {(each.protocol.hash, each.data.hash) for each in results}
    return [each for each in with_baselines([], folder) if (each.protocol.hash, each.data.hash) in scored]


def protocol_first(rankings: Iterable[Ranking], protocol: str) -> list[Ranking]:
    """The rankings in their order, but with those of a study's own protocol at the front."""
    return sorted(rankings, key=lambda ranking: ranking.protocol.name != protocol)


def summarize(results: Iterable[Result], tasks: Sequence[str] = ()) -> list[Ranking]:
    """One ranking for each protocol and data among `results`, the fullest first.

    An average needs all of `tasks`. Any other suite that a model has completed is a ranking of its own.
    """
    newest = _newest(results)
    # A suite may have rows of its own under the usual tasks' names. A baseline is on it by having those rows.
    own_rows = {tuple(sorted(tasks)): suite for suite, tasks in _suites(own_rows=True).items()}
    suite_of = {each.data.hash: suite for each in newest if (suite := own_rows.get(each.fitted_together))}
    settings = _grouped(
        newest, lambda each: (each.protocol.hash, each.data.splits, each.demo, suite_of.get(each.data.hash))
    )
    groups = [(group, key[-1]) for key, setting in settings.items() for group in _by_data(setting)]
    groups.sort(key=lambda each: _precedence(each[0]), reverse=True)
    return _named_apart([ranking for group, suite in groups for ranking in _by_suite(group, tasks, suite)])


def joined(ranking: Ranking, results: Iterable[Result]) -> Ranking:
    """The ranking, with the other models that have its protocol and rows. Its scores and tasks stay."""
    scores = [score for model in ranking.models.values() for score in model.tasks.values()]
    others = [
        each for each in _newest(results) if ranking.takes(each) and row_name(each) not in ranking.models
    ]
    if not others:
        return ranking
    together = _ranking([result for score in scores for result in score.results] + others, ranking.averaged)
    return replace(ranking, models=together.models)


@cache
def _suites(own_rows: bool) -> dict[str, list[str]]:
    return {suite: tasks for suite, tasks in suites().items() if (suite_tasks(suite) != tasks) == own_rows}


def _by_suite(results: list[Result], wanted: Sequence[str], rows_of: str | None) -> Iterator[Ranking]:
    """A ranking for each set of averaged tasks. The first also shows the tasks that are in no average."""
    averages = _averages(results, wanted, rows_of)
    uncounted = {result.task for result in results}.difference(*averages.values())
    for place, (suite, averaged) in enumerate(averages.items()):
        own = [each for each in results if each.task in averaged or (place == 0 and each.task in uncounted)]
        elsewhere = {task for other, tasks in averages.items() if other != suite for task in tasks}
        if any(each.task not in elsewhere for each in own):
            yield replace(_ranking(own, averaged), suite=None if suite == DEFAULT_SUITE else suite)


def _averages(results: list[Result], wanted: Sequence[str], rows_of: str | None) -> dict[str, Sequence[str]]:
    """The tasks of each suite that some model has completed. `wanted` takes the first suite's place."""
    scored = [{result.task for result in own} for own in _grouped(results, row_name).values()]
    first = rows_of or DEFAULT_SUITE
    possible = {first: _suites(own_rows=True)[first]} if rows_of else _suites(own_rows=False)
    fits = wanted and (not rows_of or set(wanted) <= set(possible[first]))
    averages: dict[str, Sequence[str]] = {first: wanted} if fits else {}
    for suite, tasks in possible.items():
        if set(tasks) != set(wanted) and any(own >= set(tasks) for own in scored):
            averages.setdefault(suite, tasks)
    return averages or {first: _in_usual_order(_common_tasks(results))}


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
    by_model: dict[str, dict[str, Score]] = defaultdict(dict)
    for task in filter(by_task.__contains__, tasks):
        for name, score in task_scores(_grouped(by_task[task], row_name)).items():
            by_model[name][task] = score

    models = {}
    for name, (first, *_) in _grouped(results, row_name).items():
        scores = by_model[name]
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
