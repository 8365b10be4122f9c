"""Stored results, gathered into rankings whose scores may be set against each other."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import TypeVar

from hub_release.artifacts.intervals import ROUNDING
from hub_release.artifacts.registry import load_reported
from hub_release.artifacts.results import DataRecord, ProtocolRecord, Result, with_baselines
from hub_release.artifacts.significance import Score, task_scores, with_pooled_dispersion
from hub_release.tasks.task import suite_tasks, suite_text_kinds, suites

PAPER_SUITE = "paper"
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class ModelScores:
    model: str
    weights: str
    source: str | None
    self_reported: bool
    is_baseline: bool
    tasks: dict[str, Score]
    text_kinds: dict[str, Score]  # those of which it has every task
    average: Score | None  # None unless it has every task of the ranking's `averaged`

    @property
    def results(self) -> list[Result]:
        return [result for score in self.tasks.values() for result in score.results]


@dataclass(frozen=True)
class Ranking:
    """Scores of one protocol, with one version of each task's data."""

    protocol: ProtocolRecord
    demo: bool
    tasks: list[str]
    averaged: list[str]
    text_kinds: dict[str, list[str]]  # the tasks of each kind of text, if the suite has kinds
    data: dict[str, DataRecord]
    models: dict[str, ModelScores]  # by `row_name`, the best average first
    suite: str | None  # whose tasks these are, unless they are the paper's or the user's choice

    @property
    def splits(self) -> str:
        return next(iter(self.data.values())).splits

    @property
    def averages(self) -> dict[str, Score]:
        """The average of each model that has one, the best first."""
        return {name: model.average for name, model in self.models.items() if model.average}

    @property
    def is_whole_suite(self) -> bool:
        return set(self.averaged) == set(suites().get(self.suite or PAPER_SUITE, ()))

    def result_of(self, task: str) -> Result:
        """Return any one result on a task of `data`. All have the same labels and test rows."""
        return next(model.tasks[task].results[0] for model in self.models.values() if task in model.tasks)

    def takes(self, result: Result) -> bool:
        """Whether the result may be ranked with these."""
        data = self.data.get(result.task)
        if data is None or (data.hash, data.splits) != (result.data.hash, result.data.splits):
            return False
        return (self.protocol.hash, self.demo) == (result.protocol.hash, result.demo)

    @property
    def label(self) -> str:
        strict = ", on strict splits" if self.splits == "strict" else ""
        origin = "Demo figures, measured" if self.demo else "Measured"
        part = "" if self.is_whole_suite else "part of "
        suite = f", on {part}the {self.suite} suite" if self.suite else ""
        return f"{origin} with the {self.protocol.name} protocol{suite}{strict}"

    @property
    def notes(self) -> list[str]:
        """What a reader must know of the data, each remark once."""
        tasks_by_note = defaultdict(list)
        for task, record in self.data.items():
            for note in record.notes:
                tasks_by_note[note].append(task)
            if absent := self.result_of(task).absent_classes:
                names = ", ".join(map(repr, absent))
                tasks_by_note[f"Macro-F1 leaves out the classes that have no test row: {names}."].append(task)
        return [
            note if len(tasks) == len(self.data) else f"{', '.join(tasks)}: {note}"
            for note, tasks in tasks_by_note.items()
        ]


def cautions(ranking: Ranking, names: Iterable[str]) -> list[str]:
    """Say where these models gave one answer to all rows, did not beat a baseline, or read texts in part."""
    baselines = [model for model in ranking.models.values() if model.is_baseline]
    notes = []
    for name in names:
        if ranking.models[name].is_baseline:
            continue
        tasks_by_fault = defaultdict(list)
        for task, score in ranking.models[name].tasks.items():
            if any(result.is_constant for result in score.results):
                tasks_by_fault["gives every row the same answer, in at least one run,"].append(task)
            result = score.results[0]
            if cut := result.details.get("cut"):
                fault = f"read only the first {result.details.get('max_length')} tokens of some test texts"
                tasks_by_fault[fault].append(f"{task} ({cut} of {len(result.gold)})")
            for baseline in baselines:
                if task in baseline.tasks and score.mean <= baseline.tasks[task].mean + ROUNDING:
                    tasks_by_fault[f"does not beat {baseline.model}"].append(task)
        notes += [f"{name} {fault} on {', '.join(tasks)}." for fault, tasks in tasks_by_fault.items()]
    return notes


def row_name(result: Result) -> str:
    """Name a result's row. A submission is never pooled with our own result for a model of that name."""
    return f"{result.model} (self-reported)" if result.self_reported else result.model


def baselines_for(results: Iterable[Result], folder: Path) -> list[Result]:
    """Return the baselines' results in `folder` that share a protocol and data with one of `results`."""
    scored = {(result.protocol.hash, result.data.hash) for result in results}
    baselines = with_baselines([], folder)
    return [result for result in baselines if (result.protocol.hash, result.data.hash) in scored]


def protocol_first(rankings: Iterable[Ranking], protocol: str) -> list[Ranking]:
    """Move the rankings of a study's own protocol to the front."""
    return sorted(rankings, key=lambda ranking: ranking.protocol.name != protocol)


def summarize(results: Iterable[Result], tasks: Sequence[str] = ()) -> list[Ranking]:
    """Make a ranking for each protocol, suite and version of the data, the fullest first.

    `tasks` are those of a study, which its average needs. Any other completed suite is a ranking of its own.
    """
    settings = _grouped(results, lambda result: (result.protocol.hash, result.data.splits, result.demo))
    by_suite = [of_suite for setting in settings.values() for of_suite in _by_suite(setting, tasks)]
    groups = [group for of_suite in by_suite for group in _by_data(_newest(of_suite))]
    groups.sort(key=_precedence, reverse=True)
    return _named_apart([ranking for group in groups for ranking in _by_average(group, tasks)])


def joined(ranking: Ranking, results: Iterable[Result]) -> Ranking:
    """Add the models of `results` that have the ranking's protocol and rows, and that it lacks."""
    added = [result for result in results if ranking.takes(result) and row_name(result) not in ranking.models]
    if not added:
        return ranking
    ranked = [result for model in ranking.models.values() for result in model.results]
    together = _ranking(ranked + _newest(added), ranking.averaged, ranking.suite)
    return replace(ranking, models=together.models)


def without(ranking: Ranking, names: Iterable[str]) -> Ranking:
    """Take these rows out of a ranking."""
    dropped = set(names)
    return replace(ranking, models={name: row for name, row in ranking.models.items() if name not in dropped})


def _by_suite(results: list[Result], study_tasks: Sequence[str]) -> Iterable[list[Result]]:
    """Split results by their suite. A study whose tasks come from several keeps them together."""
    of_study = _grouped((result for result in results if result.task in study_tasks), attrgetter("suite"))
    is_covered = any({result.task for result in group} == set(study_tasks) for group in of_study.values())
    mixed = study_tasks if len(of_study) > 1 and not is_covered else ()
    return _grouped(results, lambda result: None if result.task in mixed else result.suite).values()


def _by_average(results: list[Result], study_tasks: Sequence[str]) -> Iterator[Ranking]:
    """Yield a ranking for each set of averaged tasks. The first also shows the tasks in no average."""
    averages = _averages(results, study_tasks)
    unaveraged = {result.task for result in results}.difference(*averages.values())
    for index, (suite, averaged) in enumerate(averages.items()):
        shown = {*averaged, *unaveraged} if index == 0 else set(averaged)
        elsewhere = {task for other, tasks in averages.items() if other != suite for task in tasks}
        ranked = [result for result in results if result.task in shown]
        if any(result.task not in elsewhere for result in ranked):
            yield _ranking(ranked, averaged, None if suite == PAPER_SUITE else suite)


def _averages(results: list[Result], study_tasks: Sequence[str]) -> dict[str, Sequence[str]]:
    """Return the tasks to average, by suite: a study's, and those of any suite that a model has completed."""
    # Rows that are no suite's own version belong to every suite that lists their task by its plain name.
    rows_of = results[0].suite if len({result.suite for result in results}) == 1 else None
    candidates = [rows_of] if rows_of else [name for name in suites() if suite_tasks(name) == suites()[name]]
    suite_lists = {suite: suites()[suite] for suite in candidates if suite in suites()}
    first_suite = rows_of or PAPER_SUITE
    averages: dict[str, Sequence[str]] = {}
    if study_tasks and (rows_of is None or set(study_tasks) <= set(suite_lists.get(rows_of, ()))):
        averages[first_suite] = study_tasks
    tasks_by_model = [{result.task for result in runs} for runs in _grouped(results, row_name).values()]
    for suite, tasks in suite_lists.items():
        if set(tasks) != set(study_tasks) and any(scored >= set(tasks) for scored in tasks_by_model):
            averages.setdefault(suite, tasks)
    return averages or {first_suite: _in_usual_order(_common_tasks(results))}


def _common_tasks(results: list[Result]) -> set[str]:
    """Return the tasks to average outside a suite, so that a later evaluation takes no average away.

    A task joins them once every model that had an average is scored on it.
    """
    counts = Counter(map(row_name, results))
    tasks_by_model: dict[str, set[str]] = defaultdict(set)
    averaged: set[str] = set()
    for result in sorted(results, key=lambda result: (result.finished, -counts[row_name(result)])):
        tasks_by_model[row_name(result)].add(result.task)
        averaged = set.intersection(*(tasks for tasks in tasks_by_model.values() if tasks >= averaged))
    return averaged


def _named_apart(rankings: list[Ranking]) -> list[Ranking]:
    """Call each version of a protocol `name@hash`, where its file was edited between runs on one suite."""
    versions = {(ranking.protocol.name, ranking.suite, ranking.protocol.hash) for ranking in rankings}
    version_counts = Counter((name, suite) for name, suite, _ in versions)
    named = []
    for ranking in rankings:
        protocol = ranking.protocol
        if version_counts[protocol.name, ranking.suite] > 1:
            protocol = protocol.model_copy(update={"name": f"{protocol.name}@{protocol.hash[:6]}"})
        named.append(replace(ranking, protocol=protocol))
    return named


def _grouped(results: Iterable[Result], key: Callable[[Result], Key]) -> dict[Key, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[key(result)].append(result)
    return groups


def _newest(results: Iterable[Result]) -> list[Result]:
    """Of one protocol's results, keep the weights that each name last meant, and one result for each run."""
    by_age = sorted(results, key=lambda result: (result.finished, result.fingerprint))
    weights = {row_name(result): result.weights for result in by_age}
    runs = {
        (row_name(result), result.task, result.data.hash, result.seed): result
        for result in by_age
        if result.weights == weights[row_name(result)]
    }
    return [runs[key] for key in sorted(runs)]


def _precedence(results: list[Result]) -> tuple[int, str]:
    """Order by the number of scores, and then by the last evaluation."""
    cells = {(row_name(result), result.task) for result in results}
    return len(cells), max(result.evaluated_at for result in results)


def _by_data(results: list[Result]) -> list[list[Result]]:
    """Split results so that no task has two versions of its data in one group."""
    versions_by_task = [
        sorted(_grouped(of_task, lambda result: result.data.hash).values(), key=_precedence, reverse=True)
        for of_task in _grouped(results, lambda result: result.task).values()
    ]
    groups = []
    for index in range(max(map(len, versions_by_task))):
        changed = [versions[index] for versions in versions_by_task if index < len(versions)]
        unchanged = [versions[0] for versions in versions_by_task if index >= len(versions)]
        group = [result for version in changed for result in version]
        # These models keep their scores on the tasks that did not change.
        models = set(map(row_name, group))
        group += [result for version in unchanged for result in version if row_name(result) in models]
        groups.append(group)
    return groups


def _ranking(results: list[Result], averaged: Sequence[str], suite: str | None) -> Ranking:
    by_task = _grouped(results, lambda result: result.task)
    tasks = [*averaged, *_in_usual_order(set(by_task) - set(averaged))]
    scored_tasks = [task for task in tasks if task in by_task]
    suite_kinds = suite_text_kinds(suite) if suite in suites() else {}
    text_kinds = {kind: members for kind, members in suite_kinds.items() if set(members) <= set(averaged)}

    by_model: dict[str, dict[str, Score]] = defaultdict(dict)
    for task in scored_tasks:
        for name, score in task_scores(_grouped(by_task[task], row_name)).items():
            by_model[name][task] = score
    models = {name: _model_scores(scores, averaged, text_kinds) for name, scores in by_model.items()}

    def best_first(name: str) -> tuple[float, str]:
        average = models[name].average
        return -average.mean if average else 1, name

    return Ranking(
        protocol=results[0].protocol,
        demo=results[0].demo,
        tasks=tasks,
        averaged=list(averaged),
        text_kinds=text_kinds,
        data={task: by_task[task][0].data for task in scored_tasks},
        models={name: models[name] for name in sorted(models, key=best_first)},
        suite=suite,
    )


def _model_scores(
    scores: dict[str, Score], averaged: Sequence[str], text_kinds: dict[str, list[str]]
) -> ModelScores:
    scores = with_pooled_dispersion(scores)

    def average_of(tasks: Sequence[str]) -> Score | None:
        return Score.average([scores[task] for task in tasks]) if scores.keys() >= set(tasks) else None

    kind_scores = {kind: average_of(tasks) for kind, tasks in text_kinds.items()}
    result = next(iter(scores.values())).results[0]
    return ModelScores(
        model=result.model,
        weights=result.weights,
        source=result.source,
        self_reported=result.self_reported,
        is_baseline=result.is_baseline,
        tasks=scores,
        text_kinds={kind: score for kind, score in kind_scores.items() if score},
        average=average_of(averaged),
    )


def _in_usual_order(tasks: set[str]) -> list[str]:
    usual = [task for task in load_reported().study.tasks if task in tasks]
    return usual + sorted(tasks.difference(usual))
