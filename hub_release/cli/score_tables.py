"""Prints the results of `evaluate` and `compare`. Tables are laid out to fit a terminal of 80 columns."""

import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from itertools import combinations

from hub_release.analysis.compare import Comparison
from hub_release.analysis.gaps import describe_gap
from hub_release.analysis.render import EMPTY_CELL, interval_text, latex_table
from hub_release.analysis.scores import Ranking, build_rankings
from hub_release.analysis.standings import Standing, paper_table, standings, tie_legend, tie_marks
from hub_release.analysis.tables import comparison_table, score_table
from hub_release.artifacts.results import Result
from hub_release.classify.mistakes import score_classes
from hub_release.cli.printing import print_class_scores, print_json, print_table

_TERMINAL_WIDTH = 80
_COLUMN_SPACING = 3  # as `print_table` leaves it
_MAX_MODELS_COMPARED_IN_PAIRS = 4  # more would have too many pairs, and the ranking marks every tie anyway


def print_evaluation(results: Sequence[Result], requested: Sequence[Result], by_class: bool) -> None:
    """Print each ranking among the results, and end it with the standing of each requested model.

    Args:
        results: All results, with those of the baselines.
        requested: The results of the models that the user named.
        by_class: First print each of those results' scores by class.
    """
    if by_class:
        for result in requested:
            seed = "" if result.protocol.deterministic else f", seed {result.seed}"
            print_class_scores(
                f"{result.model} on {result.task}{seed}",
                score_classes(result, result.gold, result.predictions),
            )
    requested_models = {result.model for result in requested}
    for ranking in build_rankings(results):
        all_standings = standings(ranking)
        _print_task_scores(ranking)
        print("\nLaTeX:", latex_table(paper_table(ranking, all_standings)), sep="\n")
        if len(all_standings) > 1:
            _print_ranking(all_standings)
        requested_standings = [standing for standing in all_standings if standing.model in requested_models]
        if 1 < len(requested_standings) <= _MAX_MODELS_COMPARED_IN_PAIRS:
            print()
            for higher, lower in combinations(requested_standings, 2):
                print(describe_gap(lower.model, higher.model, higher.evaluated.gaps[lower.model]))
        for standing in requested_standings:
            _print_standing(standing)


def print_evaluation_json(results: Sequence[Result], requested: Sequence[Result]) -> None:
    """Print the scores and standings of the requested models, and the baselines' scores, as JSON."""
    keys = {"model", "task", "seed", "score", "metric", "demo"}
    requested_models = {result.model for result in requested}
    all_standings = [standing for ranking in build_rankings(results) for standing in standings(ranking)]
    print_json(
        {
            "results": [result.model_dump(include=keys) for result in requested],
            "baselines": [result.model_dump(include=keys) for result in results if result.is_baseline],
            "standings": [
                asdict(standing) for standing in all_standings if standing.model in requested_models
            ],
        }
    )


def print_comparison(comparison: Comparison) -> None:
    """Print the gaps between two models, with the notes that explain them."""
    table = comparison_table(f"A is {comparison.a}, B is {comparison.b}", [comparison])
    print_table(table.columns, table.rows, table.caption)
    print("", *table.notes, sep="\n")


def _print_task_scores(ranking: Ranking) -> None:
    """Print a row for each task and a column for each model, in as many tables as the width needs."""
    table = score_table(ranking, "Scores", {"": list(ranking.models)})  # it has a row for each model
    task_column = ["task", *table.columns[1:]]
    short_names = [name.rpartition("/")[2] for name in ranking.models]
    names = short_names if len(set(short_names)) == len(short_names) else list(ranking.models)
    model_columns = [[name, *map(str, row[1:])] for name, row in zip(names, table.rows, strict=True)]
    print(table.caption)
    while model_columns:
        columns = [task_column, model_columns.pop(0)]
        while model_columns and _table_width([*columns, model_columns[0]]) <= _TERMINAL_WIDTH:
            columns.append(model_columns.pop(0))
        header, *rows = zip(*columns, strict=True)
        print_table(header, rows)
        print()
    for note in table.notes:
        print(note)


def _table_width(columns: Sequence[Sequence[str]]) -> int:
    return sum(max(map(len, column)) for column in columns) + _COLUMN_SPACING * (len(columns) - 1)


def _print_ranking(all_standings: Sequence[Standing]) -> None:
    marks = tie_marks(all_standings)
    rows = [
        [
            f"{rank}. {standing.model}",
            f"{standing.average:.1f}",
            interval_text(standing.interval),
            marks[standing.model] or EMPTY_CELL,
        ]
        for rank, standing in enumerate(all_standings, 1)
    ]
    print_table(["model", "average", "95% interval", "ties with"], rows)
    print(textwrap.fill(tie_legend(all_standings), _TERMINAL_WIDTH))


def _print_standing(standing: Standing) -> None:
    """Print a model's averages and, if it has one, its rank and rivals on the bundled leaderboard."""
    print(f"\n{standing.model}")
    _print_field("average", f"{standing.average:.1f} (95% interval {interval_text(standing.interval)})")
    for kind, score in standing.text_kinds.items():
        _print_field(kind, f"{score:.1f}")
    board = standing.board
    if board is None:
        return
    has_other_name = standing.same_weights_as not in (None, standing.model)
    alias = f", where these weights are {standing.same_weights_as}" if has_other_name else ""
    _print_field("place", f"{board.rank} of {board.of} on the shipped board{alias}")
    rivals = {"trails": board.trails, "ties": board.ties, "beats": board.beats, "no verdict": board.untested}
    for label, names in rivals.items():
        for index, name in enumerate(names):
            gap = board.gaps[name]
            kind_of_tie = f", {gap.verdict}" if label == "ties" else ""
            _print_field(label if index == 0 else "", f"{name} ({gap.delta:+z.1f}{kind_of_tie})")


def _print_field(label: str, text: str) -> None:
    indent = f"  {label:<11} "
    print(
        textwrap.fill(
            text,
            _TERMINAL_WIDTH,
            initial_indent=indent,
            subsequent_indent=" " * len(indent),
            break_on_hyphens=False,
        )
    )
