"""The command `train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hub_release.cli import options
from hub_release.cli.printing import print_class_scores, print_json, print_notes, print_table
from hub_release.tasks.options import TableOptions

if TYPE_CHECKING:
    from hub_release.artifacts.classifiers import TaskRecord

app = typer.Typer()


@app.command(rich_help_panel="Models")
@options.with_option_groups
def train(  # noqa: PLR0913
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A name from `list`, a Hub id or a folder.")],
    *,
    out: Annotated[Path, typer.Option(help="The folder to write the classifier to.")],
    task: options.TaskNames = None,
    max_length: options.MaxLength = None,
    data: options.Data = None,
    protocol: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="The fine-tuning settings: fast, paper or a file.")
    ] = "fast",
    seed: Annotated[int | None, typer.Option(help="The random seed. Default: the protocol's first.")] = None,
    yes: options.Yes = False,
    trust_remote_code: options.TrustRemoteCode = False,
    as_json: options.Json = False,
    table_options: TableOptions,
    runtime: "options.Runtime",
) -> None:
    """Fine-tune one classifier on bundled tasks or on your own table."""
    from hub_release.classify.mistakes import errors_beside
    from hub_release.evaluation.training import train_classifier

    record = train_classifier(
        model,
        out,
        tasks=task or (),
        max_length=max_length,
        data=data,
        protocol=protocol,
        seed=seed,
        yes=yes,
        trust_remote_code=trust_remote_code,
        runtime=runtime,
        **vars(table_options),
    )
    if as_json:
        keys = {"task", "score", "low", "high", "baseline", "metric", "demo"}
        scores = [
            scored.model_dump(include=keys) | {"warnings": scored.warning_lines} for scored in record.tasks
        ]
        print_json({"tasks": scores})
        return
    _print_scores(record.tasks)
    if errors_beside(out).is_file():
        print(f"Wrong rows, surest first: {errors_beside(out)}")
    print(f"The classifier, for `hub-release predict`: {out}")


def _print_scores(records: "list[TaskRecord]") -> None:
    """Print the scores by class and by task, and then what a reader of them must know."""
    for record in records:
        print_class_scores(record.task, record.classes)
    rows = [
        [
            f"{record.task} (demo)" if record.demo else record.task,
            record.metric.replace("f1", "F1"),
            f"{record.score:.1f}",
            f"{record.low:.1f} to {record.high:.1f}",
            f"{record.baseline:.1f}",
            f"{record.data.rows['test']:,}",
        ]
        for record in records
    ]
    print_table(["task", "metric", "score", "95% interval", "TF-IDF", "rows"], rows, "\nMeasured, in percent")
    print()
    for record in records:
        if record.unseen_groups:
            print(
                f"{record.task}: Scored on {record.unseen_groups:,} values of '{record.group_column}', "
                "each by a fit that had not seen it."
            )
    notes_by_task = {
        record.task: [str(note) for note in record.data.notes if note not in record.warnings]
        for record in records
    }
    print_notes(notes_by_task)
    for record in records:
        for line in record.warning_lines:
            print(f"Warning: {line}")
