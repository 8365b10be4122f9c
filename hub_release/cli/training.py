"""`train`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from hub_release.cli.common import (
    Data,
    Device,
    Json,
    MicroBatchTokens,
    Precision,
    TaskNames,
    TrustRemoteCode,
    Yes,
    print_classes,
    print_json,
    print_table,
    runtime_of,
)

app = typer.Typer()
command = partial(app.command, rich_help_panel="Models")
_FEW_TEST_ROWS = 100


@command()
def train(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A released name, a Hub id or a folder.")],
    out: Annotated[Path, typer.Option(help="The folder that becomes the classifier.")],
    task: TaskNames = None,
    test: Annotated[Path | None, typer.Option(metavar="TABLE", help="Test rows for a table's task.")] = None,
    text_column: Annotated[str | None, typer.Option(help="In a table, if it is not obvious.")] = None,
    label_column: Annotated[str | None, typer.Option(help="In a table, if it is not obvious.")] = None,
    folds: Annotated[
        int | None, typer.Option(help="Score every row by cross-validation, and then train on all.")
    ] = None,
    data: Data = None,
    protocol: Annotated[str, typer.Option(metavar="NAME|FILE", help="The training settings.")] = "train",
    seed: Annotated[int | None, typer.Option(help="In place of the protocol's first.")] = None,
    yes: Yes = False,
    trust_remote_code: TrustRemoteCode = False,
    device: Device = "auto",
    precision: Precision = "auto",
    micro_batch_tokens: MicroBatchTokens = None,
    json: Json = False,
) -> None:
    """Fine-tune one classifier on one or many tasks, or on your own table of labelled texts."""
    from hub_release.harness.mistakes import ERRORS
    from hub_release.train.command import train_classifier

    record = train_classifier(
        model,
        out,
        tasks=task or (),
        test=test,
        text_column=text_column,
        label_column=label_column,
        folds=folds,
        data=data,
        protocol=protocol,
        seed=seed,
        yes=yes,
        trust_remote_code=trust_remote_code,
        runtime=runtime_of(device, precision, micro_batch_tokens),
    )
    if json:
        keys = {"task", "score", "low", "high", "baseline", "metric", "demo", "warnings"}
        print_json({"tasks": [each.model_dump(include=keys) for each in record.tasks]})
        return
    for each in record.tasks:
        print_classes(each.task, each.classes)
    rows = [
        [
            each.task + " (demo)" * each.demo,
            each.metric.replace("f1", "F1"),
            f"{each.score:.1f}",
            f"{each.low:.1f} to {each.high:.1f}",
            f"{each.baseline:.1f}",
            f"{each.data.rows['test']:,}",
        ]
        for each in record.tasks
    ]
    print_table(["task", "metric", "score", "95% interval", "TF-IDF", "rows"], rows, "\nMeasured, in percent")
    print()
    for note in dict.fromkeys(note for each in record.tasks for note in each.data.notes):
        print(f"{', '.join(each.task for each in record.tasks if note in each.data.notes)}: {note}")
    if not folds and not test and any(each.data.rows["test"] < _FEW_TEST_ROWS for each in record.tasks):
        print("A score on so few rows is rough. With --folds 5, every row of a table is scored.")
    for warning in (warning for each in record.tasks for warning in each.warnings):
        print(f"Warning: {warning}")
    print(f"Wrong rows, surest first: {out / ERRORS}\nThe classifier, for `hub-release predict`: {out}")
