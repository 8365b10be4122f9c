"""Scores and comparisons, laid out as tables."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import chain

from hub_release.analysis.compare import Comparison
from hub_release.analysis.gaps import without_verdict
from hub_release.analysis.render import (
    EMPTY_CELL,
    Cell,
    ReportTable,
    gap_interval_text,
    interval_text,
    p_text,
    verdict_text,
)
from hub_release.analysis.scores import ModelScores, Ranking, cautions
from hub_release.analysis.seed_tests import SEEDS_FOR_WILCOXON
from hub_release.artifacts.registry import Reported, ReportedModel, ReportedScore
from hub_release.artifacts.results import Result
from hub_release.artifacts.scores import Score
from hub_release.artifacts.verdicts import AVERAGE, Difference


def score_table(ranking: Ranking, subject: str, sections: Mapping[str, Sequence[str]]) -> ReportTable:
    """Make a row for each scored model of `sections`, with the best of each column in bold.

    Args:
        ranking: The scores.
        subject: The start of the caption.
        sections: The names of the models to show under each heading.
    """
    names = list(dict.fromkeys(chain(*sections.values())))
    columns = [*ranking.tasks, *ranking.text_kinds, AVERAGE]
    scores = {name: _row_scores(ranking, name) for name in names if name in ranking.models}
    best_means = [
        max((round(score.mean, 1) for score in column if score), default=None)
        for column in zip(*scores.values(), strict=True)
    ]

    def row(name: str) -> list[Cell]:
        cells = [Cell(name)]
        for score, best_mean in zip(scores[name], best_means, strict=True):
            if score is None:
                cells.append(Cell(EMPTY_CELL))
            else:
                is_best = len(scores) > 1 and round(score.mean, 1) == best_mean
                cells.append(Cell.of(score.mean, None if score.is_fixed else score.sd, bold=is_best))
        return cells

    rows = {
        heading: [row(name) for name in members if name in scores] for heading, members in sections.items()
    }
    runs = _describe_runs([ranking.models[name] for name in scores])
    return ReportTable(
        caption=f"{subject}. {ranking.label}: F1 in percent, {runs}.",
        columns=["model", *columns],
        sections={heading: section for heading, section in rows.items() if section},
        records=[
            _score_record(ranking, name, column, score)
            for name, model_scores in scores.items()
            for column, score in zip(columns, model_scores, strict=True)
            if score
        ],
        notes=_score_notes(ranking, names),
    )


def _row_scores(ranking: Ranking, name: str) -> list[Score | None]:
    """List a model's scores by task, by kind of text and on average, with None for any that it lacks."""
    model = ranking.models[name]
    return [
        *(model.tasks.get(task) for task in ranking.tasks),
        *(model.text_kinds.get(kind) for kind in ranking.text_kinds),
        model.average,
    ]


def _score_notes(ranking: Ranking, names: Sequence[str]) -> list[str]:
    """Say what a reader must know about the data, these models' scores and their averages."""
    models = {name: ranking.models[name] for name in names if name in ranking.models}
    notes = ranking.notes + cautions(ranking, models)
    if unscored := [name for name in names if name not in models]:
        notes.append(f"Left out, having no scores: {', '.join(unscored)}.")
    if any(model.average is None for model in models.values()):
        notes.append("A model that lacks a task has no average.")
    if ranking.averaged != ranking.tasks:
        notes.append(f"The average is over {', '.join(ranking.averaged)}.")
    if any(map(_has_uneven_seeds, models.values())):
        notes.append("Where tasks differ in their seeds, the ± of an average is over those that all have.")
    return notes


def ranking_table(ranking: Ranking) -> ReportTable:
    """Tabulate all models, with the interval of their average and what a paper must say of the scores."""
    table = score_table(ranking, "Scores", {"": list(ranking.models)})
    # The last column is the average, which only repeats a single task.
    columns = table.columns[:-1] if len(ranking.tasks) == 1 else table.columns
    rows = [
        [*row[: len(columns)], Cell(interval_text(model.average.interval if model.average else None))]
        for row, model in zip(table.rows, ranking.models.values(), strict=True)
    ]
    kind_notes = [f"{kind} is the mean of {', '.join(tasks)}." for kind, tasks in ranking.text_kinds.items()]
    notes = [tasks_note(ranking), *kind_notes, *table.notes]
    return replace(table, columns=[*columns, "95% interval"], sections={"": rows}, notes=notes)


def tasks_note(ranking: Ranking) -> str:
    """Name each task's metric, and the rows that it was scored on."""
    return "; ".join(_describe_task(ranking.result_of(task)) for task in ranking.data) + "."


def _describe_task(result: Result) -> str:
    metric = f"F1 of '{result.labels[1]}'" if result.metric == "f1" else "macro-F1"
    folds = result.details.get("folds")
    rows = f"rows, by {folds}-fold cross-validation" if folds else "test rows"
    return f"{result.task}: {metric} on {len(result.gold):,} {rows}"


def _has_uneven_seeds(model: ModelScores) -> bool:
    average = model.average
    return average is not None and any(score.seeds != average.seeds for score in model.tasks.values())


def _describe_runs(models: Sequence[ModelScores]) -> str:
    """Say over how many runs the scores are."""
    scores = [score for model in models for score in model.tasks.values()]
    seed_counts = sorted({len(score.runs) for score in scores if not score.is_fixed})
    if not seed_counts:
        return "from one deterministic run"
    if seed_counts == [1]:
        return "from one seed"
    return f"mean ± sample standard deviation over {' or '.join(map(str, seed_counts))} seeds"


def _score_record(ranking: Ranking, model: str, task: str, score: Score) -> dict[str, object]:
    return {
        "model": model,
        "task": task,
        "mean": score.mean,
        "sd": score.sd,
        "low": score.interval[0],
        "high": score.interval[1],
        "seeds": len(score.runs),
        "origin": "demo" if ranking.demo else "measured",
        "protocol": ranking.protocol.name,
        "splits": ranking.splits,
    }


def reported_table(reported: Reported) -> ReportTable:
    """Tabulate all of the paper's scores, marked as reported and not measured."""
    columns = [*reported.study.tasks, AVERAGE]
    scores = {
        name: [*(model.scores[task] for task in reported.study.tasks), model.average]
        for name, model in reported.models.items()
    }
    return ReportTable(
        caption=f'Reported in "{reported.source}", and not measured here: F1 in percent, mean ± deviation.',
        columns=["model", *columns],
        sections={"": [[Cell(name), *(Cell.of(*score) for score in row)] for name, row in scores.items()]},
        records=[
            {"model": name, "task": task, "mean": score.mean, "sd": score.sd, "origin": "reported"}
            for name, row in scores.items()
            for task, score in zip(columns, row, strict=True)
        ],
        notes=[*reported.cautions, *reported.model_cautions],
    )


def comparison_table(
    subject: str,
    comparisons: Sequence[Comparison],
    data_notes: Sequence[str] = (),
    *,
    exploratory: bool = False,
) -> ReportTable:
    """Make a section for each comparison. They come from one ranking, or from one table of scores.

    An `exploratory` table, such as the paper's Table 3, shows the paired tests over seeds and no verdict.
    Comparisons from a table of scores show both, since their interval is that of the paired t test.
    """
    rows = [
        (comparison, without_verdict(difference) if exploratory else difference)
        for comparison in comparisons
        for difference in comparison.differences
    ]
    has_tests = any(difference.p_w is not None for _, difference in rows)
    shows_tests = has_tests and (exploratory or not comparisons[0].has_rows)
    columns = ["task", "A", "B", "delta", "95% interval"]
    if shows_tests:
        columns += ["p t", "p Wilcoxon"]
    if not exploratory:
        columns.append("B is")
    sections: dict[str, list[list[Cell]]] = {}
    for comparison, difference in rows:
        cells = _difference_cells(difference)
        section = sections.setdefault(f"A is {comparison.a}, B is {comparison.b}", [])
        section.append([cells[column] for column in columns])

    notes = [] if exploratory else [comparison.conclusion for comparison in comparisons]
    notes += [note for comparison in comparisons for note in comparison.notes]
    if shows_tests:
        notes.append("The p-values are of the paper's paired tests, over the seeds that both models have.")
        if max(difference.seeds for _, difference in rows) < SEEDS_FOR_WILCOXON:
            notes.append(f"With under {SEEDS_FOR_WILCOXON} seeds, Wilcoxon's test cannot reach 0.05.")
    return ReportTable(
        caption=f"{subject}. {comparisons[0].basis}: F1 in percent. Delta is B minus A.",
        columns=columns,
        sections=sections,
        records=[_difference_record(comparison, difference) for comparison, difference in rows],
        notes=list(dict.fromkeys([*notes, *data_notes])),
    )


def _difference_cells(difference: Difference) -> dict[str, Cell]:
    """Make a gap's cell for each column that a table may have."""
    return {
        "task": Cell(difference.task),
        "A": Cell(f"{difference.a:.1f}"),
        "B": Cell(f"{difference.b:.1f}"),
        "delta": Cell(f"{difference.delta:+z.1f}", bold=difference.clear),
        "95% interval": Cell(gap_interval_text(difference.interval)),
        "p t": Cell(p_text(difference.p_t)),
        "p Wilcoxon": Cell(p_text(difference.p_w)),
        "B is": Cell(verdict_text(difference.verdict)),
    }


def _difference_record(comparison: Comparison, difference: Difference) -> dict[str, object]:
    fields = asdict(difference)
    low, high = fields.pop("interval") or (None, None)
    models = {"model_a": comparison.a, "model_b": comparison.b}
    return {**models, **fields, "low": low, "high": high, "basis": comparison.basis}


def reported_comparison_table(reported: Reported, a: str, b: str) -> ReportTable:
    """Tabulate the gaps between two of the paper's models, with its tests if its Table 3 has this pair."""
    a_scores = _reported_scores(reported.models[a])
    b_scores = _reported_scores(reported.models[b])
    tests = next((pair.tasks for pair in reported.comparisons if {pair.a, pair.b} == {a, b}), {})
    rows = []
    for task, a_score in a_scores.items():
        b_score = b_scores[task]
        row = [Cell(task), Cell.of(*a_score), Cell.of(*b_score), Cell(f"{b_score.mean - a_score.mean:+z.1f}")]
        if tests:
            row += (
                [Cell(tests[task].p_t), Cell(tests[task].p_w)]
                if task in tests
                else [Cell(EMPTY_CELL), Cell(EMPTY_CELL)]
            )
        rows.append(row)
    note = (
        "The p-values are the paper's, over ten seeds and not corrected for the number of tasks."
        if tests
        else "The paper prints no test of this pair, so these gaps may be noise."
    )
    return ReportTable(
        caption=f"A is {a}, B is {b}. Reported by the paper: F1 in percent. Delta is B minus A.",
        columns=["task", "A", "B", "delta", *(["p t", "p Wilcoxon"] if tests else [])],
        sections={"": rows},
        notes=[note],
    )


def _reported_scores(model: ReportedModel) -> dict[str, ReportedScore]:
    return {**model.scores, AVERAGE: model.average}
