"""Where each model stands: among those that were evaluated with it, and on the shipped board."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from hub_release.analysis.gaps import Pair, is_tie
from hub_release.analysis.render import EMPTY_CELL, Cell, ReportTable
from hub_release.analysis.scores import ModelScores, Ranking, build_rankings
from hub_release.analysis.tables import ranking_table, tasks_note
from hub_release.artifacts.results import SHIPPED, load_results
from hub_release.artifacts.verdicts import Difference
from hub_release.core.bundled import bundled


@dataclass(frozen=True)
class Placement:
    """A model's rank, and its rivals grouped by the verdict on the gap in the average, the best first."""

    rank: int
    of: int  # the number of models, with this one
    beats: list[str]
    ties: list[str]  # equivalent or unclear
    trails: list[str]
    untested: list[str]
    gaps: dict[str, Difference]  # the model minus each rival


@dataclass(frozen=True)
class Standing:
    """A model's average, and how it compares with other models'."""

    model: str
    basis: str  # the protocol and the suite
    average: float
    interval: tuple[float, float]
    text_kinds: dict[str, float]
    evaluated: Placement  # among the models of the same command, and the baselines
    board: Placement | None  # None unless the protocol and the rows are those of a shipped board
    same_weights_as: str | None  # the board's row that is this very model


def standings(ranking: Ranking) -> list[Standing]:
    """Return the standing of each model that has an average, the best first."""
    board = _shipped_models(ranking)
    all_standings = []
    for name, average in ranking.averages.items():
        model = ranking.models[name]
        evaluated_rivals = {other: row for other, row in ranking.models.items() if other != name}
        same_weights = [other for other, row in board.items() if row.weights == model.weights]
        board_rivals = {other: row for other, row in board.items() if other not in same_weights}
        standing = Standing(
            model=name,
            basis=ranking.label,
            average=average.mean,
            interval=average.interval,
            text_kinds={kind: score.mean for kind, score in model.text_kinds.items()},
            evaluated=_rank_among(model, evaluated_rivals, ranking),
            board=_rank_among(model, board_rivals, ranking) if board_rivals else None,
            same_weights_as=same_weights[0] if same_weights else None,
        )
        all_standings.append(standing)
    return all_standings


def _shipped_models(ranking: Ranking) -> dict[str, ModelScores]:
    """Return the shipped models that have the ranking's protocol and rows, if it is of a whole suite."""
    if not ranking.is_whole_suite:
        return {}
    comparable = [result for result in load_results(bundled(SHIPPED)) if ranking.accepts(result)]
    boards = build_rankings(comparable, ranking.averaged)
    return {name: board.models[name] for board in boards for name in board.averages}


def _rank_among(model: ModelScores, rivals: Mapping[str, ModelScores], ranking: Ranking) -> Placement:
    """Compare a model with each rival that has an average."""
    gaps = {}
    for name, rival in rivals.items():
        if gap := Pair(rival.tasks, model.tasks, ranking.averaged, text_kinds={}).on_average():
            gaps[name] = gap
    return Placement(
        rank=1 + sum(gap.delta < 0 for gap in gaps.values()),
        of=1 + len(gaps),
        beats=[name for name, gap in gaps.items() if gap.verdict == "better"],
        ties=[name for name, gap in gaps.items() if is_tie(gap)],
        trails=[name for name, gap in gaps.items() if gap.verdict == "worse"],
        untested=[name for name, gap in gaps.items() if gap.verdict == "untested"],
        gaps=gaps,
    )


def tie_marks(standings: Sequence[Standing]) -> dict[str, str]:
    """For each model, list the numbers of the rows that it ties with. A ? marks one with no verdict."""
    row_numbers = {standing.model: number for number, standing in enumerate(standings, 1)}
    return {
        standing.model: ",".join(
            f"{row_numbers[rival]}?" if gap.verdict == "untested" else str(row_numbers[rival])
            for rival, gap in standing.evaluated.gaps.items()
            if not gap.clear
        )
        for standing in standings
    }


def tie_legend(standings: Sequence[Standing]) -> str:
    """Explain the `tie_marks` of these standings."""
    legend = "A tie is a gap in the average that is unclear, or equivalent within one point."
    if any(standing.evaluated.untested for standing in standings):
        legend += " A ? marks a gap with no verdict, which needs more seeds, or folds."
    return legend


def paper_table(ranking: Ranking, standings: Sequence[Standing]) -> ReportTable:
    """Make the whole ranking as a paper would print it, with intervals and ties."""
    table = ranking_table(ranking)
    marks = tie_marks(standings)
    rows = []
    for number, (name, cells) in enumerate(zip(ranking.models, table.rows, strict=True), 1):
        rows.append([Cell(f"{number}. {name}"), *cells[1:], Cell(marks.get(name) or EMPTY_CELL)])
    notes = [tasks_note(ranking), tie_legend(standings)]
    return replace(table, columns=[*table.columns, "ties with"], sections={"": rows}, notes=notes)
