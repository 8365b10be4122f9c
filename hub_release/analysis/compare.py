"""Compares two models: finds their scores, and gathers their gaps into one answer."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from hub_release.analysis.gaps import Pair, describe_gap
from hub_release.analysis.scores import PAPER_SUITE, Ranking, build_rankings, row_name
from hub_release.analysis.seed_table import read_seed_table
from hub_release.analysis.seed_tests import holm, paired_tests
from hub_release.artifacts.intervals import TrainingVariance
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.results import (
    BASELINES,
    Result,
    read_results,
    studies_in,
    study_results,
    with_baselines,
)
from hub_release.artifacts.scores import Score
from hub_release.artifacts.study import StudyRecord
from hub_release.artifacts.verdicts import Difference, VerdictLabel
from hub_release.core.errors import InputError, suggest

_FEW_DEGREES_OF_FREEDOM = 3  # below this, Student's t is over 1.6 times the normal's


@dataclass(frozen=True)
class Comparison:
    """The answer to whether model B is better than model A. Its fields are the keys of `compare --json`."""

    a: str
    b: str
    basis: str  # where the scores come from
    tasks: list[Difference]
    text_kinds: list[Difference]
    average: Difference | None
    conclusion: str
    notes: list[str]
    verdict: VerdictLabel | None  # on the average
    one_seed: bool  # the intervals cover test rows alone
    has_rows: bool  # the scores come with test rows, which a table of scores lacks

    @property
    def differences(self) -> list[Difference]:
        """All gaps: by task, by kind of text, and on average."""
        return [*self.tasks, *self.text_kinds, *([self.average] if self.average else [])]

    def as_json(self) -> dict[str, Any]:
        """Return the comparison as `compare --json` prints it."""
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
    """Compute B minus A on each task, on each kind of text and on average, with intervals and a verdict.

    Args:
        a: The model to compare against, as the results name it.
        b: The model in question.
        results: A folder of results, a table of scores by seed, or results already loaded.
        protocol: Which scores to use, if both models have them under several protocols.
        splits: `paper` or `strict`, if both models have scores on either.
        suite: A suite's name, if both models have completed several.
    """
    selection = _Selection(protocol, splits, suite)
    if not isinstance(results, str | Path):
        return _compare_results(a, b, results, "The results", selection)
    path = Path(results).expanduser()
    if path.is_dir():
        return _compare_folder(a, b, path, selection)
    if not path.exists():
        raise InputError(
            f"{path} does not exist. Give the --out of `run` or `evaluate`, or a table of scores."
        )
    if protocol or splits or suite:
        raise InputError(f"{path} is a table, which names no protocol or splits. Leave those options out.")
    scores = read_seed_table(path)
    _check_names(a, b, scores, str(path))
    pair = Pair(scores[a], scores[b], averaged=list(scores[a] | scores[b]), text_kinds={})
    return _with_seed_tests(_compare_pair(a, b, pair, f"Scores from {path.name}"), pair)


def compare_in(ranking: Ranking, a: str, b: str, *, seed_tests: bool = False) -> Comparison:
    """Compare two models of a ranking. The paper's tests over seeds are slow, so they are optional."""
    _check_names(a, b, ranking.models, "This ranking")
    pair = Pair.of(ranking, a, b)
    comparison = _compare_pair(a, b, pair, ranking.label)
    return _with_seed_tests(comparison, pair) if seed_tests else comparison


@dataclass(frozen=True)
class _Selection:
    """The options that choose among several rankings."""

    protocol: str | None
    splits: str | None
    suite: str | None

    def matches(self, ranking: Ranking) -> bool:
        """Tell whether a ranking has every option that was given. `fast` also matches `fast@HASH`."""
        name = ranking.protocol.name
        return (
            self.protocol in (None, name, name.rpartition("@")[0])
            and self.splits in (None, ranking.splits)
            and self.suite in (None, ranking.suite or PAPER_SUITE)
        )


def _check_names(a: str, b: str, scored_models: Collection[str], origin: str) -> None:
    if not scored_models:
        raise InputError(f"{origin} holds no scores. Run `hub-release evaluate` first.")
    for name in (a, b):
        if name not in scored_models:
            raise InputError(f"{origin} has no scores of '{name}'. {suggest(name, scored_models)}")
    if a == b:
        raise InputError(f"Both models are '{a}'. Name two different ones.")


def _compare_folder(a: str, b: str, folder: Path, selection: _Selection) -> Comparison:
    """Compare two models of a folder's results, its baselines, or the studies in its subfolders."""
    results, problems = read_results(folder)
    results = with_baselines(results, folder)
    left_out = [f"Left out: {problem}" for problem in problems]
    layout = Layout(folder)
    study = layout.study() if layout.study_file.is_file() else None
    if study and not {a, b} <= {*study.variants, *study.baselines, *BASELINES}:
        study = None  # a model from outside the study need not have its tasks
    # A name that the folder lacks may be that of a study in a subfolder: `soup` finds `soup (small)`.
    for study_layout in studies_in(folder):
        names = set(map(row_name, results))
        if not {a, b} <= names:
            results += [result for result in study_results(study_layout) if result.model not in names]
            a = a if a in names else study_layout.study().qualified_name(a)
            b = b if b in names else study_layout.study().qualified_name(b)
    try:
        comparison = _compare_results(a, b, results, str(folder), selection, study)
    except InputError as error:
        raise InputError(" ".join([str(error), *left_out])) from error
    return replace(comparison, notes=comparison.notes + left_out)


def _compare_results(
    a: str,
    b: str,
    results: Sequence[Result],
    origin: str,
    selection: _Selection,
    study: StudyRecord | None = None,
) -> Comparison:
    """Compare two models in the best ranking that has both. Messages call the results `origin`."""
    _check_names(a, b, sorted(set(map(row_name, results))), origin)
    pair_results = [result for result in results if row_name(result) in (a, b)]
    all_rankings = build_rankings(pair_results, study.tasks if study else ())
    rankings = [ranking for ranking in all_rankings if _count_shared_tasks(ranking, a, b)]
    if not rankings:
        raise InputError(
            f"{origin}: {a} and {b} were not scored on any task with the same protocol and data. "
            "Evaluate both in one command."
        )
    selected = [ranking for ranking in rankings if selection.matches(ranking)]
    if not selected:
        choices = " or ".join(dict.fromkeys(map(_options_for, rankings)))
        raise InputError(f"{origin}: {a} and {b} were not both scored in that way. Choose {choices}.")

    def preference(ranking: Ranking) -> tuple[bool, int, bool]:
        """Prefer the ranking of the study's report, then more tasks, and then fine-tuning to a probe."""
        is_in_report = study and ranking.protocol.name == study.protocol and ranking.averaged == study.tasks
        return bool(is_in_report), _count_shared_tasks(ranking, a, b), not ranking.protocol.deterministic

    best = max(selected, key=preference)
    comparison = compare_in(best, a, b, seed_tests=True)
    unused_notes = dict.fromkeys(
        "Scores of both on another version of the data were not used."
        if _options_for(ranking) == _options_for(best)
        else f"Other scores of both were not used. To compare those, give {_options_for(ranking)}."
        for ranking in rankings
        if ranking is not best
    )
    return replace(comparison, notes=[*comparison.notes, *best.notes, *unused_notes])


def _count_shared_tasks(ranking: Ranking, a: str, b: str) -> int:
    has_both = a in ranking.models and b in ranking.models
    return len(ranking.models[a].tasks.keys() & ranking.models[b].tasks.keys()) if has_both else 0


def _options_for(ranking: Ranking) -> str:
    """Write the options of `compare` that select a ranking."""
    suite = f" --suite {ranking.suite}" if ranking.suite else ""
    return f"--protocol {ranking.protocol.name} --splits {ranking.splits}{suite}"


def _compare_pair(a: str, b: str, pair: Pair, basis: str) -> Comparison:
    """Gather a pair's gaps, with a conclusion and notes on what is left out and what the intervals cover."""
    if not pair.task_gaps:
        raise InputError(f"{a} and {b} share no task. Score both on the same tasks.")
    notes = [
        f"{task} is left out: {b if task in pair.a else a} has no comparable score on it."
        for task in {**pair.a, **pair.b}
        if task not in pair.task_gaps
    ]
    average = pair.on_average()
    if average:
        conclusion = describe_gap(a, b, average)
    else:
        missing = [task for task in pair.averaged if task not in pair.task_gaps]
        conclusion = f"There is no average, and so no verdict: it needs scores on {', '.join(missing)}."
    interval = pair.interval(pair.averaged if average else list(pair.task_gaps))
    has_rows = any(len(gap.units) for gap in pair.task_gaps.values())
    if interval:
        notes.append(_coverage_note(interval.training, has_rows))
    if interval and interval.df < _FEW_DEGREES_OF_FREEDOM and interval.training in ("folds", "seeds"):
        notes.append(f"So few {interval.training} make the intervals wide. More seeds would narrow them.")
    return Comparison(
        a=a,
        b=b,
        basis=basis,
        tasks=pair.by_task(),
        text_kinds=pair.by_text_kind(),
        average=average,
        conclusion=conclusion,
        notes=notes,
        verdict=average.verdict if average else None,
        one_seed=interval is not None and interval.training == "unmeasured",
        has_rows=has_rows,
    )


def _coverage_note(training: TrainingVariance, has_rows: bool) -> str:
    """Say which sources of variance the intervals cover."""
    if not has_rows:
        return "Intervals cover the variance between seeds alone, since a table of scores has no test rows."
    if training == "deterministic":
        return "Intervals cover the choice of test rows. These fits are deterministic."
    if training == "unmeasured":
        return "Intervals cover test rows alone. For a verdict, evaluate both with --seeds 3, or by folds."
    return f"Intervals cover test rows and training, whose variance is measured between {training}."


def _with_seed_tests(comparison: Comparison, pair: Pair) -> Comparison:
    """Add to each gap the p-values of the paper's paired tests over seeds."""

    def with_p_values(gap: Difference, tasks: Sequence[str]) -> Difference:
        p_t, p_w = paired_tests(
            Score.average([pair.a[task] for task in tasks]), Score.average([pair.b[task] for task in tasks])
        )
        return replace(gap, p_t=p_t, p_w=p_w)

    task_gaps = [with_p_values(gap, [gap.task]) for gap in comparison.tasks]
    p_holm = holm({gap.task: gap.p_t for gap in task_gaps if gap.p_t is not None})
    return replace(
        comparison,
        tasks=[replace(gap, p_holm=p_holm.get(gap.task)) for gap in task_gaps],
        text_kinds=[with_p_values(gap, pair.text_kinds[gap.task]) for gap in comparison.text_kinds],
        average=with_p_values(comparison.average, pair.averaged) if comparison.average else None,
    )
