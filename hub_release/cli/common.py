"""Options and output that the commands share."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from hub_release.artifacts.classifiers import ClassScore

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Data = Annotated[
    Path | None,
    typer.Option(help="A folder with corpus/ and benchmarks/, or with copies of pinned downloads."),
]
TaskNames = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME|FILE|TABLE", help="A task, in place of the default ones. Repeatable."),
]
TestTable = Annotated[
    Path | None, typer.Option(metavar="TABLE", help="The test rows of a task that is a table.")
]
TextColumn = Annotated[str | None, typer.Option(help="A table's column of texts.")]
LabelColumns = Annotated[
    list[str] | None, typer.Option(help="A table's column of labels. Repeat it if each label has its own.")
]
Folds = Annotated[int | None, typer.Option(metavar="K", help="Score every row, by K-fold cross-validation.")]
FoldColumn = Annotated[str | None, typer.Option(help="Cross-validate over the folds that this column gives.")]
MaxLength = Annotated[
    int | None,
    typer.Option(metavar="N", help="Read only N tokens of each text."),
]
SplitChoice = Annotated[
    Literal["paper", "strict"],
    typer.Option(help="strict splits by group, and drops duplicates across splits."),
]
TrustRemoteCode = Annotated[
    bool, typer.Option("--trust-remote-code", help="Run code that comes with a model.")
]
Yes = Annotated[bool, typer.Option("--yes", help="Go ahead even if it will take over an hour.")]
Redo = Annotated[bool, typer.Option("--redo", help="Replace pretraining that is out of date.")]
Device = Annotated[str, typer.Option(metavar="auto|cpu|cuda[:N]|mps", help="Where the model runs.")]
Precision = Annotated[
    Literal["auto", "fp32", "bf16"], typer.Option(help="auto takes bf16 where it is faster.")
]
MicroBatchTokens = Annotated[
    int | None, typer.Option(min=1, help="Tokens in one forward pass. Default: what fits.")
]


def runtime_of(device: str, precision: str, micro_batch_tokens: int | None) -> Any:
    from hub_release.core.settings import parse
    from hub_release.encoder.runtime import Runtime

    return parse(
        Runtime,
        {"device": device, "precision": precision, "micro_batch_tokens": micro_batch_tokens},
        "Options",
    )


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=1, allow_nan=False))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """Cells are plain text, and are never cut to fit."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    headers = (Column(Text(column)) for column in columns)
    table = Table(*headers, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    if title:
        print(title)
    Console(width=10_000).print(table)


def print_classes(title: str, classes: "Sequence[ClassScore]") -> None:
    """Each class's scores, with its row of the confusion matrix or else its commonest errors."""
    extra = [f"as {each.label}" for each in classes if each.predicted_as]
    rows: list[list[object]] = []
    for each in classes:
        errors = ", ".join(f"{label} ({count})" for label, count in each.mistaken_for.items())
        scores = (f"{value:.1f}" for value in (each.precision, each.recall, each.f1))
        rows.append([each.label, each.rows, *scores, *(each.predicted_as or filter(None, [errors]))])
    if not extra and any(each.mistaken_for for each in classes):
        extra = ["mistaken for"]
    print_table([title, "rows", "precision", "recall", "F1", *extra], rows, " ")
