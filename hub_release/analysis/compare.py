"""Is model B better than model A? Paired differences, their tests, and what they allow one to say."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hub_release.analysis.conclusions import AVERAGE, Difference, conclusion
from hub_release.analysis.scores import Ranking, row_name, summarize
from hub_release.analysis.seed_table import read_seed_table
from hub_release.artifacts.results import Result, read_results, with_baselines
from hub_release.artifacts.significance import (
    ALPHA,
    ROUNDING,
    Decision,
    Score,
    decide_alone,
    decide_together,
    holm,
    rests_on_one_seed,
    shared_seeds,
)
from hub_release.artifacts.verdicts import Finding
from hub_release.core.errors import InputError, suggest
from hub_release.tasks.task import DEFAULT_SUITE

_SEEDS_FOR_WILCOXON = 6  # with fewer, its smallest two-sided p is above 0.05
_MEAN = ""  # the average's key among the tasks, one of which may be called "average"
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
    verdict: Finding | None  # the average's
    one_seed: bool  # test rows alone decided a gap that another seed might change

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
        suite: A suite's name, if both models have completed several.
    """
    if not isinstance(results, str | Path):
        return _compare_results(a, b, results, "The results", protocol, splits, suite)
    path = Path(results).expanduser()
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
    return _compare(a, b, scores[a], scores[b], tasks, f"Scores from {path.name}")


def compare_in(ranking: Ranking, a: str, b: str) -> Comparison:
    _check_names(a, b, ranking.models, "This ranking")
    first, second = ranking.models[a].tasks, ranking.models[b].tasks
    return _compare(a, b, first, second, ranking.averaged, ranking.label)


def decisions_in(ranking: Ranking, a: str, b: str) -> dict[str, Decision]:
    """The verdicts of `compare_in` by task and on average, without its slow p-values."""
    pairs, _ = _paired(a, b, ranking.models[a].tasks, ranking.models[b].tasks, ranking.averaged)
    return {column or AVERAGE: decision for column, decision in _decisions(pairs).items()}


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
) -> Comparison:
    pairs, notes = _paired(a, b, first, second, averaged)
    if not pairs:
        raise InputError(f"{a} and {b} share no seed on any task. Score both with the same tasks and seeds.")
    tests = {column: _tests_over_seeds(*pair) for column, pair in pairs.items()}
    p_holm = holm({task: p for task, (p, _) in tests.items() if task != _MEAN and p is not None})
    rows = {
        column: Difference(
            column or AVERAGE,
            pairs[column][0].mean,
            pairs[column][1].mean,
            decision.delta,
            decision.interval,
            len(pairs[column][0].runs),
            *tests[column],
            p_holm.get(column),
            clear=decision.verdict in ("better", "worse"),
            verdict=decision.verdict,
            level=decision.level,
        )
        for column, decision in _decisions(pairs).items()
    }
    average, tasks = rows.pop(_MEAN, None), list(rows.values())
    one_seed = any(rests_on_one_seed(*pair) for pair in pairs.values())
    notes += _method_notes(tasks, has_rows=any(x.support for x, _ in pairs.values()))
    said = conclusion(a, b, tasks, average, one_seed)
    return Comparison(
        a, b, basis, tasks, average, said, notes, average.verdict if average else None, one_seed
    )


def _decisions(pairs: Mapping[str, Pair]) -> dict[str, Decision]:
    """The tasks are one family. The average is the one planned comparison."""
    gaps = {column: second.minus(first) for column, (first, second) in pairs.items()}
    average = {_MEAN: decide_alone(gaps.pop(_MEAN))} if _MEAN in gaps else {}
    return decide_together(gaps) | average


def _paired(
    a: str, b: str, first: Mapping[str, Score], second: Mapping[str, Score], averaged: Sequence[str]
) -> tuple[dict[str, Pair], list[str]]:
    """Both models' scores and averages, cut to the seeds that they share, and notes of what is left out."""
    pairs, notes, trimmed = {}, [], []
    for task in {**first, **second}:
        if task not in first or task not in second:
            notes.append(f"{task} is left out: {b if task in first else a} has no comparable score on it.")
        elif not (seeds := shared_seeds(both := [first[task], second[task]])):
            notes.append(f"{task} is left out: the two models share no seed on it.")
        else:
            pairs[task] = first[task].only(seeds), second[task].only(seeds)
            if any(score.seeds != seeds for score in both if not score.is_fixed):
                trimmed.append(task)
    if trimmed:
        notes.append(f"Seeds that only one model has are left out on {', '.join(trimmed)}.")

    if missing := [task for task in averaged if task not in pairs]:
        notes.append(f"There is no average, since it needs every task and lacks {', '.join(missing)}.")
    elif not (seeds := shared_seeds([score for task in averaged for score in pairs[task]])):
        notes.append("There is no average, since no seed was run on every task.")
    else:
        if any(pairs[task][0].seeds != seeds for task in averaged):
            notes.append("The average is over the seeds that every task has.")
        x, y = (Score.average([pairs[task][side].only(seeds) for task in averaged]) for side in (0, 1))
        pairs[_MEAN] = x, y
    return pairs, notes


def _tests_over_seeds(first: Score, second: Score) -> tuple[float | None, float | None]:
    """Two-sided p of the paired t test and of Wilcoxon's signed-rank test."""
    gaps = np.array([second.runs[seed].score - first.runs[seed].score for seed in first.runs])
    if len(gaps) < 2:
        return None, None
    if np.abs(gaps).max() < ROUNDING:
        return 1.0, 1.0
    from scipy import stats  # slow to import, and a deterministic protocol never gets here

    # With no spread t is infinite. That says that the seed changed nothing, not that the gap is certain.
    p_t = float(stats.ttest_1samp(gaps, 0).pvalue) if np.ptp(gaps) >= ROUNDING else None
    # Rounded, since 70.3 - 70.1 and 50.3 - 50.1 must tie.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return p_t, float(stats.wilcoxon(gaps.round(9)).pvalue)


def _method_notes(tasks: list[Difference], has_rows: bool) -> list[str]:
    seeds = max(task.seeds for task in tasks)
    over = "seeds alone" if not has_rows else "test rows and seeds" if seeds > 1 else "test rows"
    notes = [f"Intervals are over {over}. A gap is clear where its interval leaves out zero."]
    if (level := tasks[0].level) > 1 - ALPHA:
        notes.append(f"The tasks' intervals are widened to {100 * level:.3g}%, by Holm's correction.")
    if seeds > 1 and has_rows:
        notes.append("The p-values are over seeds alone, and leave out the choice of test rows.")
    if 1 < seeds < _SEEDS_FOR_WILCOXON:
        notes.append(f"With {seeds} seeds Wilcoxon's test cannot reach {ALPHA}.")
    return notes
