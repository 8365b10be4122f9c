"""`evaluate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from hub_release.cli.common import Data, Json, print_json

app = typer.Typer()


@app.command(rich_help_panel="Scores")
def evaluate(
    models: Annotated[
        list[str],
        typer.Argument(
            metavar="MODEL...", help="A released name, a Hub id with an optional @revision, or a folder."
        ),
    ],
    task: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|FILE", help="Repeat it for several. Without it, the default tasks."),
    ] = None,
    data: Data = None,
    protocol: Annotated[
        str,
        typer.Option(metavar="NAME|FILE", help="paper (full fine-tuning), probe (a quick look) or a file."),
    ] = "paper",
    seeds: Annotated[int | None, typer.Option(min=1, help="Runs for each task; 3 under paper.")] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="In place of the protocol's.")] = None,
    splits: Annotated[
        Literal["paper", "strict"],
        typer.Option(help="strict splits by group, and drops duplicates across splits."),
    ] = "paper",
    out: Annotated[Path, typer.Option(help="Results are kept here, and reused.")] = Path("runs/evaluate"),
    save_model: Annotated[
        bool, typer.Option("--save-model", help="Keep each fine-tuned classifier.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Go ahead even if it will take over an hour.")] = False,
    trust_remote_code: Annotated[
        bool, typer.Option("--trust-remote-code", help="Run code that comes with a model.")
    ] = False,
    json: Json = False,
) -> None:
    """Score encoders on tasks, and compare each with the first."""
    from hub_release.harness.evaluation import evaluate_models

    results = evaluate_models(
        models,
        out,
        tasks=task or (),
        data=data,
        protocol=protocol,
        seeds=seeds,
        epochs=epochs,
        splits=splits,
        save_model=save_model,
        yes=yes,
        trust_remote_code=trust_remote_code,
    )
    if json:
        keys = {"model", "task", "seed", "score", "metric", "demo"}
        print_json({"results": [result.model_dump(include=keys) for result in results]})
        return

    from hub_release.cli.report import print_comparison, print_scores

    print_scores(results)
    first, *others = dict.fromkeys(result.model for result in results)
    for other in others:
        print_comparison(results, other, first)  # the first model minus the other
