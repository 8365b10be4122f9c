"""Scores and comparisons, laid out as tables."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

from hub_release.analysis.compare import Comparison
from hub_release.analysis.conclusions import AVERAGE, Difference
from hub_release.analysis.render import GAP, Cell, ReportTable, interval_text, p_text
from hub_release.analysis.scores import Ranking, cautions
from hub_release.artifacts.registry import Reported
from hub_release.artifacts.significance import Score


def score_table(ranking: Ranking, subject: str, sections: Mapping[str, Sequence[str]]) -> ReportTable:
    """A row for each scored model of `sections`, with the best of each column in bold."""
    wanted = list(dict.fromkeys(name for names in sections.values() for name in names))
    scores = {
        name: [*map(model.tasks.get, ranking.tasks), model.average]
        for name in wanted
        if (model := ranking.models.get(name))
    }
    columns = [*ranking.tasks, AVERAGE]
    best = [
        max((round(score.mean, 1) for score in column if score), default=None)
        for column in zip(*scores.values(), strict=True)
    ]

    def row(name: str) -> list[Cell]:
        cells = [
            Cell.of(score.mean, score.sd, len(scores) > 1 and round(score.mean, 1) == top)
            if score
            else Cell(GAP)
            for score, top in zip(scores[name], best, strict=True)
        ]
        return [Cell(name), *cells]

    rows = {heading: [row(name) for name in names if name in scores] for heading, names in sections.items()}
    notes = ranking.notes + cautions(ranking, scores)
    if unscored := [name for name in wanted if name not in scores]:
        notes.append(f"Left out, having no scores: {', '.join(unscored)}.")
    if any(row[-1] is None for row in scores.values()):
        notes.append("A model that lacks a task has no average.")
    if ranking.averaged != ranking.tasks:
        notes.append(f"The average is over {', '.join(ranking.averaged)}.")
    if any(map(_has_uneven_seeds, scores.values())):
        notes.append("Where tasks differ in their seeds, the ± of an average is over those that all have.")
    seeds = {len(score.runs) for row in scores.values() for score in row[:-1] if score}
    return ReportTable(
        caption=f"{subject}. {ranking.label}: F1 in percent, {_spread(ranking, seeds)}.",
        columns=["model", *columns],
        sections={heading: section for heading, section in rows.items() if section},
        records=[
            _score_record(ranking, name, task, score)
            for name, row in scores.items()
            for task, score in zip(columns, row, strict=True)
            if score
        ],
        notes=notes,
    )


def ranking_table(ranking: Ranking) -> ReportTable:
    """All models, with the interval of their average and what a paper must say of the scores."""
    table = score_table(ranking, "Scores", {"": list(ranking.models)})
    shown = slice(-1 if len(ranking.tasks) == 1 else None)  # one task is its own average
    rows = [
        [*row[shown], Cell(interval_text(model.average.interval if model.average else None))]
        for row, model in zip(table.rows, ranking.models.values(), strict=True)
    ]
    tasks = "; ".join(_about_task(ranking, task) for task in ranking.data)
    columns, notes = [*table.columns[shown], "95% interval"], [f"{tasks}.", *table.notes]
    return replace(table, columns=columns, sections={"": rows}, notes=notes)


def _about_task(ranking: Ranking, task: str) -> str:
    result = ranking.result_of(task)
    metric = f"F1 of '{result.labels[1]}'" if result.metric == "f1" else "macro-F1"
    folds = result.details.get("folds")
    rows = f"rows, by {folds}-fold cross-validation" if folds else "test rows"
    return f"{task}: {metric} on {len(result.gold):,} {rows}"


def _has_uneven_seeds(row: Sequence[Score | None]) -> bool:
    *tasks, average = row
    return bool(average and any(score.seeds != average.seeds for score in tasks if score))


def _spread(ranking: Ranking, seeds: set[int]) -> str:
    if ranking.protocol.deterministic:
        return "from one deterministic run"
    if seeds == {1}:
        return "from one seed"
    return f"mean ± sample standard deviation over {' or '.join(map(str, sorted(seeds)))} seeds"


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
    subject: str, comparisons: Sequence[Comparison], data_notes: Sequence[str] = ()
) -> ReportTable:
    """A section for each comparison. They come from one ranking, or from one table of scores."""
    rows = [(each, row) for each in comparisons for row in filter(None, [*each.tasks, each.average])]
    tested = any(row.p_w is not None for _, row in rows)
    sections: dict[str, list[list[Cell]]] = {}
    for each, row in rows:
        sections.setdefault(f"A is {each.a}, B is {each.b}", []).append(_difference_cells(row, tested))
    notes = [each.conclusion for each in comparisons] + [note for each in comparisons for note in each.notes]
    return ReportTable(
        caption=f"{subject}. {comparisons[0].basis}: F1 in percent. Delta is B minus A.",
        columns=[
            "task",
            "A",
            "B",
            "delta",
            "95% interval",
            *(["seeds", "p t", "p Wilcoxon", "p Holm"] if tested else []),
            "B is",
        ],
        sections=sections,
        records=[_difference_record(each, row) for each, row in rows],
        notes=list(dict.fromkeys([*notes, *data_notes])),
    )


def _difference_cells(row: Difference, tested: bool) -> list[Cell]:
    tests = [str(row.seeds), p_text(row.p_t), p_text(row.p_w), p_text(row.p_holm)] if tested else []
    return [
        *map(Cell, [row.task, f"{row.a:.1f}", f"{row.b:.1f}"]),
        Cell(f"{row.delta:+.1f}", bold=row.clear),
        *map(Cell, [interval_text(row.interval, "+"), *tests, row.verdict if row.clear else GAP]),
    ]


def _difference_record(comparison: Comparison, row: Difference) -> dict[str, object]:
    fields = asdict(row)
    low, high = fields.pop("interval") or (None, None)
    newer = {key: fields.pop(key) for key in ("verdict", "level")}  # the earlier columns keep their places
    return {
        "model_a": comparison.a,
        "model_b": comparison.b,
        **fields,
        "low": low,
        "high": high,
        "basis": comparison.basis,
        **newer,
    }


def reported_comparison_table(reported: Reported, a: str, b: str) -> ReportTable:
    """The gaps between two printed rows, with the paper's own tests if its Table 3 has this pair."""
    first, second = (
        {**reported.models[name].scores, AVERAGE: reported.models[name].average} for name in (a, b)
    )
    tests = next((each.tasks for each in reported.comparisons if {each.a, each.b} == {a, b}), {})
    rows = []
    for task in first:
        gap = Cell(f"{second[task].mean - first[task].mean:+.1f}")
        p_values = [tests[task].p_t, tests[task].p_w] if task in tests else [GAP, GAP] if tests else []
        rows.append([Cell(task), Cell.of(*first[task]), Cell.of(*second[task]), gap, *map(Cell, p_values)])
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
