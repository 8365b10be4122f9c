"""Groups stored results into rankings, within which scores may be compared."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from hub_release.artifacts.intervals import ROUNDING
from hub_release.artifacts.notes import Note, card_texts, list_notes
from hub_release.artifacts.registry import load_reported
from hub_release.artifacts.results import DataRecord, ProtocolRecord, Result, with_baselines
from hub_release.artifacts.scores import Score, task_scores, with_pooled_dispersion
from hub_release.tasks.suites import suite_tasks, suite_text_kinds, suites

PAPER_SUITE = "paper"
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class ModelScores:
    """One model's row in a ranking."""

    model: str
    weights: str
    source: str | None
    self_reported: bool
    is_baseline: bool
    tasks: dict[str, Score]
    text_kinds: dict[str, Score]  # only the kinds of which it has every task
    average: Score | None  # None unless it has every task of the ranking's `averaged`

    @property
    def results(self) -> list[Result]:
        """Its results on every task, under every seed."""
        return [result for score in self.tasks.values() for result in score.results]


@dataclass(frozen=True)
class Ranking:
    """Scores of one protocol, with one version of each task's data."""

    protocol: ProtocolRecord
    demo: bool
    tasks: list[str]  # those of `averaged`, and then any others that were scored
    averaged: list[str]  # the tasks that the average is over
    text_kinds: dict[str, list[str]]  # the tasks of each kind of text, if the suite has kinds
    data: dict[str, DataRecord]  # for each task that has a score
    models: dict[str, ModelScores]  # by `row_name`, the best average first
    suite: str | None  # None for the paper's tasks, and for tasks that the user chose

    @property
    def splits(self) -> str:
        """The splits of all its tasks, `paper` or `strict`."""
        return next(iter(self.data.values())).splits

    @property
    def averages(self) -> dict[str, Score]:
        """The average of each model that has one, the best first."""
        return {name: model.average for name, model in self.models.items() if model.average}

    @property
    def is_whole_suite(self) -> bool:
        """Whether the average is over exactly the tasks of its suite."""
        return set(self.averaged) == set(suites().get(self.suite or PAPER_SUITE, ()))

    def result_of(self, task: str) -> Result:
        """Return any one result on a scored task. All have the same labels and test rows."""
        return next(model.tasks[task].results[0] for model in self.models.values() if task in model.tasks)

    def accepts(self, result: Result) -> bool:
        """Tell whether a result has this ranking's protocol and rows, and so may join it."""
        data = self.data.get(result.task)
        same_rows = data is not None and (data.hash, data.splits) == (result.data.hash, result.data.splits)
        return same_rows and self.protocol.hash == result.protocol.hash and self.demo == result.demo

    @property
    def label(self) -> str:
        """A phrase that says where the scores come from, such as "Measured with the fast protocol"."""
        origin = "Demo figures, measured" if self.demo else "Measured"
        part = "" if self.is_whole_suite else "part of "
        suite = f", on {part}the {self.suite} suite" if self.suite else ""
        strict = ", on strict splits" if self.splits == "strict" else ""
        return f"{origin} with the {self.protocol.name} protocol{suite}{strict}"

    @property
    def notes(self) -> list[str]:
        """What a reader must know about the data. A note names its tasks, unless it holds for all."""
        return list_notes({task: list(map(str, self._notes_on(task))) for task in self.data})

    @property
    def card_notes(self) -> list[str]:
        """The same notes, as a card gives them."""
        return list_notes({task: card_texts(self._notes_on(task)) for task in self.data})

    def _notes_on(self, task: str) -> list[Note]:
        notes = list(self.data[task].notes)
        if absent := self.result_of(task).absent_classes:
            names = ", ".join(map(repr, absent))
            notes.append(Note(text=f"Macro-F1 leaves out the classes that have no test row: {names}."))
        return notes


def build_rankings(results: Iterable[Result], study_tasks: Sequence[str] = ()) -> list[Ranking]:
    """Make a ranking for each protocol, suite and version of the data. The one with most scores is first.

    Args:
        results: Results of any models, tasks and protocols.
        study_tasks: The tasks that a study averages. Any other completed suite gets a ranking of its own.
    """
    by_setting = _group_by(results, lambda result: (result.protocol.hash, result.data.splits, result.demo))
    groups = [
        group
        for setting_results in by_setting.values()
        for suite_results in _split_by_suite(setting_results, study_tasks)
        for group in _split_by_data_version(_latest_results(suite_results))
    ]
    groups.sort(key=_size_and_date, reverse=True)
    rankings = [ranking for group in groups for ranking in _rankings_of_group(group, study_tasks)]
    return _disambiguate_protocols(rankings)


def add_models(ranking: Ranking, results: Iterable[Result]) -> Ranking:
    """Add to a ranking the models that it lacks, from those results that have its protocol and rows."""
    added = [
        result for result in results if ranking.accepts(result) and row_name(result) not in ranking.models
    ]
    if not added:
        return ranking
    ranked = [result for model in ranking.models.values() for result in model.results]
    combined = _build_ranking(ranked + _latest_results(added), ranking.averaged, ranking.suite)
    return replace(ranking, models=combined.models)


def remove_models(ranking: Ranking, names: Iterable[str]) -> Ranking:
    """Remove these models from a ranking."""
    removed = set(names)
    models = {name: model for name, model in ranking.models.items() if name not in removed}
    return replace(ranking, models=models)


def protocol_first(rankings: Iterable[Ranking], protocol: str) -> list[Ranking]:
    """Move the rankings of one protocol to the front."""
    return sorted(rankings, key=lambda ranking: ranking.protocol.name != protocol)


def row_name(result: Result) -> str:
    """Name a result's row, so that a submission is never pooled with a measured model of the same name."""
    return f"{result.model} (self-reported)" if result.self_reported else result.model


def baselines_for(results: Iterable[Result], folder: Path) -> list[Result]:
    """Return the baselines' results in `folder` that share a protocol and data with one of `results`."""
    scored = {(result.protocol.hash, result.data.hash) for result in results}
    baselines = with_baselines([], folder)
    return [result for result in baselines if (result.protocol.hash, result.data.hash) in scored]


def cautions(ranking: Ranking, names: Iterable[str]) -> list[str]:
    """Say where these models gave one answer to all rows, read texts in part, or did not beat a baseline."""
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
            if cut_count := result.details.get("cut"):
                fault = f"read only the first {result.details.get('max_length')} tokens of some test texts"
                tasks_by_fault[fault].append(f"{task} ({cut_count} of {len(result.gold)})")
            for baseline in baselines:
                if task in baseline.tasks and score.mean <= baseline.tasks[task].mean + ROUNDING:
                    tasks_by_fault[f"does not beat {baseline.model}"].append(task)
        notes += [f"{name} {fault} on {', '.join(tasks)}." for fault, tasks in tasks_by_fault.items()]
    return notes


def _group_by(results: Iterable[Result], key: Callable[[Result], Key]) -> dict[Key, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[key(result)].append(result)
    return groups


def _task_names(results: Iterable[Result]) -> set[str]:
    return {result.task for result in results}


def _split_by_suite(results: list[Result], study_tasks: Sequence[str]) -> Iterable[list[Result]]:
    """Split results by their suite, but keep a study's tasks together if no one suite has them all."""
    study_results = [result for result in results if result.task in study_tasks]
    study_groups = _group_by(study_results, lambda result: result.suite).values()
    one_suite_has_all = any(_task_names(group) == set(study_tasks) for group in study_groups)
    kept_together = study_tasks if len(study_groups) > 1 and not one_suite_has_all else ()
    return _group_by(results, lambda result: None if result.task in kept_together else result.suite).values()


def _latest_results(results: Iterable[Result]) -> list[Result]:
    """Keep, of one protocol's results, each model's latest weights, and their latest result for each run."""
    oldest_first = sorted(results, key=lambda result: (result.finished, result.fingerprint))
    latest_weights = {row_name(result): result.weights for result in oldest_first}
    by_run = {
        (row_name(result), result.task, result.data.hash, result.seed): result
        for result in oldest_first
        if result.weights == latest_weights[row_name(result)]
    }
    return [by_run[run] for run in sorted(by_run)]


def _size_and_date(results: list[Result]) -> tuple[int, str]:
    """Return a sort key for groups: the number of scores, and then the time of the last evaluation."""
    scores = {(row_name(result), result.task) for result in results}
    return len(scores), max(result.evaluated_at for result in results)


def _split_by_data_version(results: list[Result]) -> list[list[Result]]:
    """Split results so that no task has two versions of its data in one group.

    The first group has each task's most used version, the second its next one, and so on.
    """
    versions_by_task = []
    for task_results in _group_by(results, lambda result: result.task).values():
        versions = _group_by(task_results, lambda result: result.data.hash).values()
        versions_by_task.append(sorted(versions, key=_size_and_date, reverse=True))
    groups = []
    for index in range(max(map(len, versions_by_task))):
        group = [
            result for versions in versions_by_task if index < len(versions) for result in versions[index]
        ]
        # The group's models keep their scores on the tasks that have no further version.
        models = set(map(row_name, group))
        unchanged = [versions[0] for versions in versions_by_task if index >= len(versions)]
        group += [result for version in unchanged for result in version if row_name(result) in models]
        groups.append(group)
    return groups


def _rankings_of_group(results: list[Result], study_tasks: Sequence[str]) -> Iterator[Ranking]:
    """Yield a ranking for each set of averaged tasks. The first also shows the tasks in no average."""
    averaged_by_suite = _tasks_to_average(results, study_tasks)
    unaveraged = _task_names(results).difference(*averaged_by_suite.values())
    for index, (suite, averaged) in enumerate(averaged_by_suite.items()):
        tasks = {*averaged, *unaveraged} if index == 0 else set(averaged)
        ranked = [result for result in results if result.task in tasks]
        other_averages = [names for other, names in averaged_by_suite.items() if other != suite]
        if _task_names(ranked).difference(*other_averages):  # otherwise it only repeats the other rankings
            yield _build_ranking(ranked, averaged, None if suite == PAPER_SUITE else suite)


def _tasks_to_average(results: list[Result], study_tasks: Sequence[str]) -> dict[str, Sequence[str]]:
    """Return the tasks to average, by suite: a study's, and those of any suite that a model has completed."""
    recorded_suite = results[0].suite if len({result.suite for result in results}) == 1 else None
    if recorded_suite:
        candidates = {name: tasks for name, tasks in suites().items() if name == recorded_suite}
    else:  # results that name no suite belong to every suite that has no versions of tasks of its own
        candidates = {name: tasks for name, tasks in suites().items() if suite_tasks(name) == tasks}
    default_suite = recorded_suite or PAPER_SUITE

    averaged: dict[str, Sequence[str]] = {}
    can_be_the_studys = recorded_suite is None or set(study_tasks) <= set(candidates.get(recorded_suite, ()))
    if study_tasks and can_be_the_studys:
        averaged[default_suite] = study_tasks
    tasks_by_model = [_task_names(model_results) for model_results in _group_by(results, row_name).values()]
    for suite, tasks in candidates.items():
        is_completed = any(scored >= set(tasks) for scored in tasks_by_model)
        if is_completed and set(tasks) != set(study_tasks):
            averaged.setdefault(suite, tasks)
    return averaged or {default_suite: _in_paper_order(_common_tasks(results))}


def _common_tasks(results: list[Result]) -> set[str]:
    """Return the tasks to average where there is neither a study nor a completed suite.

    Scoring one model on one more task must not take the others' averages away. So the results are replayed
    in the order they were made, and the set grows only when all models that have its tasks share another.
    """
    result_counts = Counter(map(row_name, results))
    tasks_by_model: dict[str, set[str]] = defaultdict(set)
    averaged: set[str] = set()
    for result in sorted(results, key=lambda result: (result.finished, -result_counts[row_name(result)])):
        tasks_by_model[row_name(result)].add(result.task)
        averaged = set.intersection(*(tasks for tasks in tasks_by_model.values() if tasks >= averaged))
    return averaged


def _in_paper_order(tasks: set[str]) -> list[str]:
    """Order the paper's tasks as it does, and any others after them by name."""
    paper_tasks = [task for task in load_reported().study.tasks if task in tasks]
    return paper_tasks + sorted(tasks.difference(paper_tasks))


def _disambiguate_protocols(rankings: list[Ranking]) -> list[Ranking]:
    """Call each version of a protocol `name@hash`, where its file was edited between runs on one suite."""
    versions = {(ranking.protocol.name, ranking.suite, ranking.protocol.hash) for ranking in rankings}
    version_counts = Counter((name, suite) for name, suite, _ in versions)
    renamed = []
    for ranking in rankings:
        protocol = ranking.protocol
        if version_counts[protocol.name, ranking.suite] > 1:
            protocol = protocol.model_copy(update={"name": f"{protocol.name}@{protocol.hash[:6]}"})
        renamed.append(replace(ranking, protocol=protocol))
    return renamed


def _build_ranking(results: list[Result], averaged: Sequence[str], suite: str | None) -> Ranking:
    """Score and order the models of results that may all be compared."""
    results_by_task = _group_by(results, lambda result: result.task)
    tasks = [*averaged, *_in_paper_order(set(results_by_task) - set(averaged))]
    scored_tasks = [task for task in tasks if task in results_by_task]
    suite_kinds = suite_text_kinds(suite) if suite in suites() else {}
    text_kinds = {kind: members for kind, members in suite_kinds.items() if set(members) <= set(averaged)}

    scores_by_model: dict[str, dict[str, Score]] = defaultdict(dict)
    for task in scored_tasks:
        for name, score in task_scores(_group_by(results_by_task[task], row_name)).items():
            scores_by_model[name][task] = score
    models = {name: _build_row(scores, averaged, text_kinds) for name, scores in scores_by_model.items()}

    def best_first(name: str) -> tuple[bool, float, str]:
        average = models[name].average
        return average is None, -average.mean if average else 0, name

    return Ranking(
        protocol=results[0].protocol,
        demo=results[0].demo,
        tasks=tasks,
        averaged=list(averaged),
        text_kinds=text_kinds,
        data={task: results_by_task[task][0].data for task in scored_tasks},
        models={name: models[name] for name in sorted(models, key=best_first)},
        suite=suite,
    )


def _build_row(
    scores: dict[str, Score], averaged: Sequence[str], text_kinds: dict[str, list[str]]
) -> ModelScores:
    """Add to one model's scores by task their means for each kind of text, and their average."""
    scores = with_pooled_dispersion(scores)

    def average_of(tasks: Sequence[str]) -> Score | None:
        return Score.average([scores[task] for task in tasks]) if scores.keys() >= set(tasks) else None

    kind_scores = {kind: average_of(tasks) for kind, tasks in text_kinds.items()}
    any_result = next(iter(scores.values())).results[0]
    return ModelScores(
        model=any_result.model,
        weights=any_result.weights,
        source=any_result.source,
        self_reported=any_result.self_reported,
        is_baseline=any_result.is_baseline,
        tasks=scores,
        text_kinds={kind: score for kind, score in kind_scores.items() if score},
        average=average_of(averaged),
    )
