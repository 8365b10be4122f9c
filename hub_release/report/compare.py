"""Is model B better than model A? Paired differences, their tests, and what they allow one to say."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hub_release.core.errors import InputError, suggest
from hub_release.core.results import Result, load_results
from hub_release.report import bootstrap
from hub_release.report.scores import Ranking, Score, row_name, summarize
from hub_release.report.seed_table import read_seed_table
from hub_release.report.significance import ALPHA, holm, paired_tests, share_beyond_zero

AVERAGE = "average"
_SEEDS_FOR_WILCOXON = 6  # with fewer, its smallest two-sided p is above 0.05


@dataclass(frozen=True)
class Difference:
    """B minus A on one task, or on average, over the seeds that both have."""

    task: str
    a: float
    b: float
    delta: float
    interval: tuple[float, float] | None
    seeds: int
    p_t: float | None
    p_w: float | None
    p_holm: float | None = None
    clear: bool = False  # at the 5% level; for a task, after Holm's correction


@dataclass(frozen=True)
class Comparison:
    a: str
    b: str
    basis: str  # where the scores come from
    tasks: list[Difference]
    average: Difference | None
    conclusion: str
    notes: list[str]

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


def compare_models(a: str, b: str, results: str | Path | Sequence[Result]) -> Comparison:
    """B minus A, from a folder of results, a table of scores by seed, or results already loaded."""
    if not isinstance(results, str | Path):
        return _compare_results(a, b, results, "The results")
    path = Path(results)
    if path.is_dir():
        return _compare_results(a, b, load_results(path), str(path))
    if not path.exists():
        raise InputError(
            f"{path} does not exist. Give the --out of `run` or `evaluate`, or a table of scores."
        )
    scores = read_seed_table(path)
    _check_names(a, b, scores, str(path))
    tasks = list(scores[a] | scores[b])
    return _compare(a, b, scores[a], scores[b], tasks, f"Scores from {path.name}", ranking=None)


def compare_in(ranking: Ranking, a: str, b: str) -> Comparison:
    _check_names(a, b, ranking.models, "This ranking")
    first, second = ranking.models[a].tasks, ranking.models[b].tasks
    return _compare(a, b, first, second, ranking.averaged, ranking.label, ranking)


def _check_names(a: str, b: str, known: Collection[str], origin: str) -> None:
    if not known:
        raise InputError(f"{origin} holds no scores. Run `hub-release evaluate` first.")
    for name in (a, b):
        if name not in known:
            raise InputError(f"{origin} has no scores of '{name}'. {suggest(name, known)}")
    if a == b:
        raise InputError(f"Both models are '{a}'. Name two different ones.")


def _compare_results(a: str, b: str, results: Sequence[Result], origin: str) -> Comparison:
    _check_names(a, b, sorted(set(map(row_name, results))), origin)
    rankings = summarize(result for result in results if row_name(result) in (a, b))

    def shared_tasks(ranking: Ranking) -> int:
        both = len(ranking.models) == 2
        return len(ranking.models[a].tasks.keys() & ranking.models[b].tasks.keys()) if both else 0

    best, *others = sorted(rankings, key=shared_tasks, reverse=True)
    if not shared_tasks(best):
        raise InputError(
            f"{origin}: {a} and {b} were not scored on any task with the same protocol and data. "
            "Evaluate both in one command."
        )
    comparison = compare_in(best, a, b)
    unused = [
        f"Other scores of both were not used: {other.label}." for other in others if shared_tasks(other)
    ]
    return replace(comparison, notes=comparison.notes + best.notes + unused)


def _compare(
    a: str,
    b: str,
    first: Mapping[str, Score],
    second: Mapping[str, Score],
    averaged: Sequence[str],
    basis: str,
    ranking: Ranking | None,
) -> Comparison:
    deterministic = ranking is not None and ranking.protocol.deterministic
    has_rows = ranking is not None
    pairs, notes = _paired(a, b, first, second, deterministic)
    if not pairs:
        raise InputError(f"{a} and {b} share no seed on any task. Score both with the same tasks and seeds.")

    differences = {task: _difference(task, *pair, has_rows) for task, pair in pairs.items()}
    evidence = {task: _evidence(differences[task], *pairs[task], deterministic) for task in pairs}
    for task, p in holm({task: p for task, p in evidence.items() if p is not None}).items():
        differences[task] = replace(differences[task], p_holm=None if deterministic else p, clear=p < ALPHA)

    average = None
    if missing := [task for task in averaged if task not in pairs]:
        notes.append(f"There is no average, since it needs every task and lacks {', '.join(missing)}.")
    else:
        means = [Score.average([pairs[task][side] for task in averaged]) for side in (0, 1)]
        average = _difference(AVERAGE, means[0], means[1], has_rows)
        p_average = _evidence(average, means[0], means[1], deterministic)
        average = replace(average, clear=p_average is not None and p_average < ALPHA)

    tasks = list(differences.values())
    notes += _method_notes(tasks, deterministic, has_rows)
    return Comparison(a, b, basis, tasks, average, _conclusion(a, b, tasks, average, deterministic), notes)


def _paired(
    a: str, b: str, first: Mapping[str, Score], second: Mapping[str, Score], deterministic: bool
) -> tuple[dict[str, tuple[Score, Score]], list[str]]:
    """Both models' scores, cut to the seeds that they share, and a note of what that leaves out."""
    pairs, notes, trimmed = {}, [], []
    for task in {**first, **second}:
        if task not in first or task not in second:
            notes.append(f"{task} is left out: {b if task in first else a} has no comparable score on it.")
            continue
        x, y = first[task].runs, second[task].runs
        if deterministic:
            x, y = {0: x[min(x)]}, {0: y[min(y)]}
        if not (seeds := x.keys() & y.keys()):
            notes.append(f"{task} is left out: the two models share no seed on it.")
            continue
        if x.keys() != y.keys():
            trimmed.append(task)
        pairs[task] = Score.of({seed: x[seed] for seed in seeds}), Score.of({seed: y[seed] for seed in seeds})
    if trimmed:
        notes.append(f"Seeds that only one model has are left out on {', '.join(trimmed)}.")
    return pairs, notes


def _difference(task: str, first: Score, second: Score, has_rows: bool) -> Difference:
    by_seed = np.array([second.runs[seed].score - first.runs[seed].score for seed in first.runs])
    p_t, p_w = paired_tests(by_seed)
    interval = bootstrap.interval(second.draws - first.draws) if has_rows or len(by_seed) > 1 else None
    return Difference(
        task, first.mean, second.mean, second.mean - first.mean, interval, len(by_seed), p_t, p_w
    )


def _evidence(difference: Difference, first: Score, second: Score, deterministic: bool) -> float | None:
    """What decides whether a difference is clear: the test rows if seeds play no part, else the t test."""
    return share_beyond_zero(second.draws - first.draws) if deterministic else difference.p_t


def _method_notes(tasks: list[Difference], deterministic: bool, has_rows: bool) -> list[str]:
    if deterministic:
        return ["The protocol is deterministic: intervals are over test rows, and seeds give no p-value."]
    notes = [
        f"Intervals are over {'seeds and test rows' if has_rows else 'seeds alone'}; p-values are over seeds."
    ]
    if 1 < (seeds := min(task.seeds for task in tasks)) < _SEEDS_FOR_WILCOXON:
        notes.append(
            f"With {seeds} seeds Wilcoxon's test cannot reach {ALPHA}, and intervals are too narrow."
        )
    if constant := [task.task for task in tasks if task.seeds > 1 and task.p_t is None]:
        notes.append(f"Every seed gives the same difference on {', '.join(constant)}, so there is no t test.")
    return notes


def _conclusion(
    a: str, b: str, tasks: list[Difference], average: Difference | None, deterministic: bool
) -> str:
    if not deterministic and all(task.p_t is None for task in tasks):
        return "Nothing can be concluded without a spread over seeds. Score both models with three or more."
    sentences = []
    if average:
        sentences.append(_about_average(a, b, average, deterministic))
    if len(tasks) > 1 or not average:
        better = [task.task for task in tasks if task.clear and task.delta > 0]
        worse = [task.task for task in tasks if task.clear and task.delta < 0]
        found = [
            f"{word} on {', '.join(names)}" for word, names in (("better", better), ("worse", worse)) if names
        ]
        verdict = f"{b} is {' and '.join(found)}" if found else "no task shows a clear difference"
        sentences.append(f"After Holm's correction, {verdict}.")
    return " ".join(sentences)


def _about_average(a: str, b: str, average: Difference, deterministic: bool) -> str:
    if not average.clear:
        return f"On average, {b} cannot be told from {a}: a gap of {average.delta:+.1f} points may be noise."
    direction = "better" if average.delta > 0 else "worse"
    finding = f"On average, {b} is {abs(average.delta):.1f} points {direction} than {a}"
    if not deterministic and average.interval and average.interval[0] <= 0 <= average.interval[1]:
        return f"{finding} on these test rows, but other rows might reverse that."
    return f"{finding}."
