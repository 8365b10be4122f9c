"""`compare` and `report`, and the tables that `evaluate` ends with."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hub_release.cli.common import Json, print_json, print_table

if TYPE_CHECKING:
    from hub_release.artifacts.results import Result
    from hub_release.report.compare import Comparison
    from hub_release.report.render import ReportTable

app = typer.Typer()


@app.command(rich_help_panel="Scores")
def compare(
    a: Annotated[str, typer.Argument(help="The model to compare against, as the results name it.")],
    b: Annotated[str, typer.Argument(help="The model in question.")],
    results: Annotated[
        Path, typer.Option(help="The --out of `run` or `evaluate`, or a table of model, task, seed and f1.")
    ],
    protocol: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which scores, if both have them under several.")
    ] = None,
    splits: Annotated[
        Literal["paper", "strict"] | None, typer.Option(help="Which scores, if both have them on either.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Test whether model B is better than model A, on each task and on average."""
    from hub_release.report.compare import compare_models

    comparison = compare_models(a, b, results, protocol=protocol, splits=splits)
    if as_json:
        print_json(comparison.as_json())
    else:
        _show_comparison(comparison)


@app.command(rich_help_panel="Scores")
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The --out of `run` or `evaluate`.")],
    as_json: Json = False,
) -> None:
    """Write the paper's tables and figures to DIR/report, from stored results and weights."""
    from hub_release.artifacts.layout import Layout
    from hub_release.report.build import INDEX, report_folder

    outcome = report_folder(folder)
    index = Layout(folder).report / INDEX
    if as_json:
        exhibits = [{"name": name, "left_out": why} for name, why in outcome.items()]
        print_json({"report": str(index), "exhibits": exhibits})
        return
    for name, why in outcome.items():
        print(f"{name}: left out: {why}." if why else f"{name}: written.")
    print(f"Read {index}")


def print_scores(results: "list[Result]") -> None:
    """A table and LaTeX rows for each protocol and data among `results`."""
    from hub_release.report.render import interval_text, latex_row
    from hub_release.report.scores import row_name, summarize
    from hub_release.report.tables import score_table

    as_given = dict.fromkeys(map(row_name, results))
    for ranking in summarize(results):
        names = [name for name in as_given if name in ranking.models]
        table = score_table(ranking, "Scores", {"": names})
        averages = [ranking.models[name].average for name in names]
        intervals = [interval_text(average.interval if average else None) for average in averages]
        rows = [[*row, interval] for row, interval in zip(table.rows, intervals, strict=True)]
        print_table([*table.columns, "95% interval"], rows, table.caption)
        _show_notes(table)
        print("\nLaTeX:", f"% {' & '.join(table.columns)}", *map(latex_row, table.rows), sep="\n")


def print_comparison(results: "list[Result]", a: str, b: str) -> None:
    from hub_release.report.compare import compare_models

    print()
    _show_comparison(compare_models(a, b, results))


def _show_comparison(comparison: "Comparison") -> None:
    from hub_release.report.tables import comparison_table

    table = comparison_table(f"A is {comparison.a}, B is {comparison.b}", [comparison])
    print_table(table.columns, table.rows, table.caption)
    _show_notes(table)


def _show_notes(table: "ReportTable") -> None:
    if table.notes:
        print("", *table.notes, sep="\n")
