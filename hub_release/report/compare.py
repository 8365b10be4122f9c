"""Is model B better than model A? Paired differences, their tests, and what they allow one to say."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from hub_release.artifacts.results import Result, read_results, with_baselines
from hub_release.core.errors import InputError, suggest
from hub_release.report import stats
from hub_release.report.conclusions import AVERAGE, Difference, conclusion
from hub_release.report.scores import Ranking, Score, row_name, summarize
from hub_release.report.seed_table import read_seed_table
from hub_release.report.stats import ALPHA, holm, paired_tests
from hub_release.tasks.task import DEFAULT_SUITE

_SEEDS_FOR_WILCOXON = 6  # with fewer, its smallest two-sided p is above 0.05
Pair = tuple[Score, Score]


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


def compare_models(
    a: str,
    b: str,
    results: str | Path | Sequence[Result],
    *,
    protocol: str | None = None,
    splits: str | None = None,
    suite: str | None = None,
) -> Comparison:
    """B minus A on each task and on average, with confidence intervals and significance tests.

    Args:
        a: The model to compare against, as the results name it.
        b: The model in question.
        results: A folder of results, a table of scores by seed, or results already loaded.
        protocol: Which scores to use, if both models have them under several protocols.
        splits: `paper` or `strict`, if both models have scores on either.
        suite: `paper` or `extended`, if both models have completed either.
    """
    if not isinstance(results, str | Path):
        return _compare_results(a, b, results, "The results", protocol, splits, suite)
    path = Path(results)
    if path.is_dir():
        stored, damaged = read_results(path)
        left_out = [f"Left out: {note}" for note in damaged]
        try:
            comparison = _compare_results(
                a, b, with_baselines(stored, path), str(path), protocol, splits, suite
            )
        except InputError as error:
            raise InputError(" ".join([str(error), *left_out])) from error
        return replace(comparison, notes=comparison.notes + left_out)
    if not path.exists():
        raise InputError(
            f"{path} does not exist. Give the --out of `run` or `evaluate`, or a table of scores."
        )
    if protocol or splits or suite:
        raise InputError(f"{path} is a table, which names no protocol or splits. Leave those options out.")
    scores = read_seed_table(path)
    _check_names(a, b, scores, str(path))
    tasks = list(scores[a] | scores[b])
    return _compare(a, b, scores[a], scores[b], tasks, f"Scores from {path.name}", ranking=None)


def compare_in(ranking: Ranking, a: str, b: str) -> Comparison:
    _check_names(a, b, ranking.models, "This ranking")
    first, second = ranking.models[a].tasks, ranking.models[b].tasks
    return _compare(a, b, first, second, ranking.averaged, ranking.label, ranking)


def ties(ranking: Ranking, a: str, b: str) -> Callable[[str], bool]:
    """Whether `compare_in` tests the gap on a task, or on average, and finds it unclear. It is quicker."""
    deterministic = ranking.protocol.deterministic
    tests = _Tests(
        _paired(a, b, ranking.models[a].tasks, ranking.models[b].tasks, deterministic)[0], deterministic
    )

    def is_tie(column: str) -> bool:
        if column == AVERAGE:
            return (p := tests.p_average(ranking.averaged)) is not None and p >= ALPHA
        if column not in tests.pairs or (p := tests.p(column)) is None or p * len(tests.pairs) < ALPHA:
            return False  # Holm's correction multiplies p by the number of tasks at most
        return p >= ALPHA or tests.corrected()[column] >= ALPHA

    return is_tie


class _Tests:
    """The p-values that decide: of the t test over seeds, or of a permutation test if there are no seeds."""

    def __init__(self, pairs: Mapping[str, Pair], deterministic: bool) -> None:
        self.pairs, self.deterministic = pairs, deterministic
        self._null = cache(lambda task: _null_distribution(*pairs[task]))

    def p(self, task: str) -> float | None:
        return self._p(self.pairs[task], [task])

    def p_average(self, tasks: Sequence[str]) -> float | None:
        complete = all(task in self.pairs for task in tasks)
        means = _paired_averages([self.pairs[task] for task in tasks])[0] if complete else None
        return self._p(means, tasks) if means else None

    def corrected(self) -> dict[str, float]:
        """After Holm's correction, for each task that can be tested."""
        return holm({task: p for task in self.pairs if (p := self.p(task)) is not None})

    def _p(self, pair: Pair, tasks: Sequence[str]) -> float | None:
        if not self.deterministic:
            return stats.t_test(_gaps_by_seed(*pair))
        return stats.p_value(pair[1].mean - pair[0].mean, np.mean(list(map(self._null, tasks)), 0))


def _check_names(a: str, b: str, known: Collection[str], origin: str) -> None:
    if not known:
        raise InputError(f"{origin} holds no scores. Run `hub-release evaluate` first.")
    for name in (a, b):
        if name not in known:
            raise InputError(f"{origin} has no scores of '{name}'. {suggest(name, known)}")
    if a == b:
        raise InputError(f"Both models are '{a}'. Name two different ones.")


def _compare_results(
    a: str,
    b: str,
    results: Sequence[Result],
    origin: str,
    protocol: str | None,
    splits: str | None,
    suite: str | None,
) -> Comparison:
    _check_names(a, b, sorted(set(map(row_name, results))), origin)

    def shared_tasks(ranking: Ranking) -> int:
        both = len(ranking.models) == 2
        return len(ranking.models[a].tasks.keys() & ranking.models[b].tasks.keys()) if both else 0

    def is_wanted(ranking: Ranking) -> bool:
        name = ranking.protocol.name
        on_these_rows = splits in (None, ranking.splits) and suite in (None, ranking.suite or DEFAULT_SUITE)
        return protocol in (None, name, name.rpartition("@")[0]) and on_these_rows

    rankings = list(filter(shared_tasks, summarize(each for each in results if row_name(each) in (a, b))))
    if not rankings:
        raise InputError(
            f"{origin}: {a} and {b} were not scored on any task with the same protocol and data. "
            "Evaluate both in one command."
        )
    if not (wanted := list(filter(is_wanted, rankings))):
        choices = " or ".join(dict.fromkeys(map(_options, rankings)))
        raise InputError(f"{origin}: {a} and {b} were not both scored in that way. Choose {choices}.")
    # A later quick look does not displace fine-tuning on as many tasks.
    best = max(wanted, key=lambda ranking: (shared_tasks(ranking), not ranking.protocol.deterministic))
    comparison = compare_in(best, a, b)
    unused = [
        "Scores of both on another version of the data were not used."
        if _options(other) == _options(best)
        else f"Other scores of both were not used. To compare those, give {_options(other)}."
        for other in rankings
        if other is not best
    ]
    return replace(comparison, notes=comparison.notes + best.notes + list(dict.fromkeys(unused)))


def _options(ranking: Ranking) -> str:
    suite = f" --suite {ranking.suite}" if ranking.suite else ""
    return f"--protocol {ranking.protocol.name} --splits {ranking.splits}{suite}"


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

    if missing := [task for task in averaged if task not in pairs]:
        notes.append(f"There is no average, since it needs every task and lacks {', '.join(missing)}.")
        means = None
    else:
        means, note = _paired_averages([pairs[task] for task in averaged])
        notes += note

    differences = {task: _difference(task, *pair, has_rows) for task, pair in pairs.items()}
    average = _difference(AVERAGE, *means, has_rows) if means else None
    tests = _Tests(pairs, deterministic)
    corrected, p_average = tests.corrected(), tests.p_average(averaged)
    for task, p in corrected.items():
        differences[task] = replace(differences[task], p_holm=None if deterministic else p, clear=p < ALPHA)
    if average and p_average is not None:
        average = replace(average, clear=p_average < ALPHA)
    untested = [task for task in pairs if task not in corrected] + [AVERAGE] * (p_average is None)
    tasks = list(differences.values())
    notes += _method_notes(tasks, average, deterministic, has_rows)
    return Comparison(
        a, b, basis, tasks, average, conclusion(a, b, tasks, average, untested, has_rows), notes
    )


def _paired(
    a: str, b: str, first: Mapping[str, Score], second: Mapping[str, Score], deterministic: bool
) -> tuple[dict[str, Pair], list[str]]:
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


def _paired_averages(pairs: Sequence[Pair]) -> tuple[Pair | None, list[str]]:
    """Over the seeds that every task has, so that the gap which is printed is the one which is tested."""
    seeds = set.intersection(*(set(first.runs) for first, _ in pairs))
    if not seeds:
        return None, ["There is no average, since no seed was run on every task."]
    first, second = (
        Score.average([score.only(seeds) for score in side]) for side in zip(*pairs, strict=True)
    )
    uneven = any(len(score.runs) > len(seeds) for score, _ in pairs)
    return (first, second), ["The average is over the seeds that every task has."] * uneven


def _difference(task: str, first: Score, second: Score, has_rows: bool) -> Difference:
    by_seed = _gaps_by_seed(first, second)
    p_t, p_w = paired_tests(by_seed)
    interval = second.interval_above(first) if has_rows or len(by_seed) > 1 else None
    return Difference(
        task, first.mean, second.mean, second.mean - first.mean, interval, len(by_seed), p_t, p_w
    )


def _gaps_by_seed(first: Score, second: Score) -> np.ndarray:
    return np.array([second.runs[seed].score - first.runs[seed].score for seed in first.runs])


def _null_distribution(first: Score, second: Score) -> np.ndarray:
    return stats.null_distribution([run.result for run in (first.runs[0], second.runs[0]) if run.result])


def _method_notes(
    tasks: list[Difference], average: Difference | None, deterministic: bool, has_rows: bool
) -> list[str]:
    if deterministic:
        notes = [
            "The protocol is deterministic, so seeds give no p-value. Intervals are over test rows, and a "
            "permutation test over those rows decides whether B is better or worse."
        ]
    else:
        over = "seeds and test rows" if has_rows else "seeds alone"
        several = any(task.seeds > 1 for task in tasks)
        notes = [f"Intervals are over {over}; p-values are over seeds."] * several
        notes += ["With one seed, intervals are over test rows alone."] * (has_rows and not several)
    if 1 < (seeds := min(task.seeds for task in tasks)) < _SEEDS_FOR_WILCOXON:
        notes.append(f"With {seeds} seeds Wilcoxon's test cannot reach {ALPHA}.")
    if constant := [task.task for task in tasks if task.seeds > 1 and task.p_t is None]:
        notes.append(f"Every seed gives the same difference on {', '.join(constant)}, so there is no t test.")
    rows = [*tasks, average] if average and len(tasks) > 1 else tasks
    if doubtful := [row.task for row in rows if not (row.clear or row.spans_zero)]:
        notes.append(
            f"The interval leaves out zero on {', '.join(doubtful)}. That alone is no verdict: the test is "
            "stricter where there are many tasks, or few seeds or rows."
        )
    return notes
