"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from hub_release.encoder.runtime import Runtime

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


def runtime(device: str, precision: str, micro_batch_tokens: int | None) -> "Runtime":
    from hub_release.core.settings import parse
    from hub_release.encoder.runtime import Runtime

    given = {"device": device, "precision": precision, "micro_batch_tokens": micro_batch_tokens}
    return parse(Runtime, given, "Options")
