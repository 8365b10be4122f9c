"""Options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from hub_release.tasks.options import TableOptions

if TYPE_CHECKING:
    from hub_release.encoder.runtime import Runtime

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Data = Annotated[
    Path | None,
    typer.Option(help="A folder of local data: corpus/, benchmarks/, or copies of files to download."),
]
TaskNames = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME|FILE|TABLE",
        help="A bundled task, a task file or a labelled table, in place of the default tasks. Repeatable.",
    ),
]
MaxLength = Annotated[int | None, typer.Option(metavar="N", help="Read only N tokens of each text.")]
Splits = Annotated[
    Literal["paper", "strict"],
    typer.Option(help="paper keeps each task's splits. strict splits by group, and drops duplicates."),
]
TrustRemoteCode = Annotated[
    bool, typer.Option("--trust-remote-code", help="Run code that comes with a model.")
]
Yes = Annotated[bool, typer.Option("--yes", help="Go ahead even if it will take over an hour.")]
Redo = Annotated[bool, typer.Option("--redo", help="Replace finished pretraining that is out of date.")]
Executor = Annotated[Literal["local", "slurm"], typer.Option(help="Run on this machine, or as Slurm jobs.")]


def _table_option(help: str, *names: str, metavar: str | None = "COLUMN") -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="Your own tables")


def _build_table_options(  # noqa: PLR0913
    *,
    text_column: Annotated[
        list[str] | None, _table_option("The column of texts. Give it twice for pairs of texts.")
    ] = None,
    label_column: Annotated[
        list[str] | None, _table_option("The column of labels. Repeat it if each label has its own column.")
    ] = None,
    multilabel: Annotated[
        bool, _table_option("Give a text the labels of all its rows.", "--multilabel", metavar=None)
    ] = False,
    group_column: Annotated[
        str | None, _table_option("Keep rows that share a value here, such as a company, in one split.")
    ] = None,
    test: Annotated[Path | None, _table_option("A separate table of test rows.", metavar="TABLE")] = None,
    folds: Annotated[
        int | None, _table_option("Score every row, by K-fold cross-validation.", metavar="K")
    ] = None,
    fold_column: Annotated[
        str | None, _table_option("Cross-validate over the folds that this column gives.")
    ] = None,
) -> TableOptions:
    return TableOptions(
        text_column=text_column,
        label_column=label_column,
        multilabel=multilabel,
        group_column=group_column,
        test=test,
        folds=folds,
        fold_column=fold_column,
    )


def _build_runtime(
    *,
    device: Annotated[
        str,
        typer.Option(
            metavar="auto|cpu|cuda[:N]|mps", help="Where the model runs.", rich_help_panel="Hardware"
        ),
    ] = "auto",
    precision: Annotated[
        Literal["auto", "fp32", "bf16"],
        typer.Option(
            help="The number format. auto uses bf16 where it is faster.", rich_help_panel="Hardware"
        ),
    ] = "auto",
    micro_batch_tokens: Annotated[
        int | None,
        typer.Option(
            min=1, help="Tokens in one forward pass. Default: as many as fit.", rich_help_panel="Hardware"
        ),
    ] = None,
) -> "Runtime":
    from hub_release.core.settings import parse
    from hub_release.encoder.runtime import Runtime

    keys = {"device": device, "precision": precision, "micro_batch_tokens": micro_batch_tokens}
    return parse(Runtime, keys, "Options")


# Each function's parameters are a group of options, which a command gets by having a parameter of this name.
_OPTION_GROUPS: dict[str, Callable[..., Any]] = {
    "table_options": _build_table_options,
    "runtime": _build_runtime,
}


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's parameters `table_options` and `runtime` into the options that they are built from."""
    parameters = inspect.signature(command).parameters
    groups = {
        name: inspect.signature(build).parameters
        for name, build in _OPTION_GROUPS.items()
        if name in parameters
    }

    @wraps(command)
    def call_with_groups(**arguments: Any) -> None:
        for name, group in groups.items():
            arguments[name] = _OPTION_GROUPS[name](**{option: arguments.pop(option) for option in group})
        command(**arguments)

    # Typer has no groups of options, and reads a command's options from its signature.
    expanded = [parameter for name, parameter in parameters.items() if name not in groups]
    expanded += [parameter for group in groups.values() for parameter in group.values()]
    call_with_groups.__signature__ = inspect.Signature(expanded)  # type: ignore[attr-defined]
    call_with_groups.__annotations__ = {parameter.name: parameter.annotation for parameter in expanded}
    return call_with_groups
