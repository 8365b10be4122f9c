"""The command `audit`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hub_release.cli import options
from hub_release.cli.printing import print_json, print_notes, print_table
from hub_release.tasks.options import TableOptions

if TYPE_CHECKING:
    from hub_release.evaluation.audit import Audit

app = typer.Typer()


@app.command(rich_help_panel="Scores")
@options.with_option_groups
def audit(  # noqa: PLR0913
    *,
    task: options.TaskNames = None,
    data: options.Data = None,
    splits: options.Splits = "paper",
    tokenizer: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL", help="Count tokens with this model's tokenizer. Default: ModernBERT's."
        ),
    ] = None,
    max_length: Annotated[int, typer.Option(min=1, help="Rows with more tokens count as truncated.")] = 512,
    as_json: options.Json = False,
    table_options: TableOptions,
) -> None:
    """Count a task's leaked test rows, conflicting labels and long texts."""
    from hub_release.evaluation.audit import audit_tasks

    audits = audit_tasks(task or None, data, splits, tokenizer, max_length, **vars(table_options))
    if as_json:
        print_json({"tasks": list(map(_as_json, audits))})
        return
    _print_leakage(audits, max_length)
    _print_balance(audits)
    _print_script_overlap(audits)
    _print_notes(audits)


def _as_json(audit: "Audit") -> dict[str, Any]:
    data = audit.data.model_dump() | {"notes": list(map(str, audit.data.notes))}
    return asdict(audit) | {"data": data}


def _print_leakage(audits: list["Audit"], max_length: int) -> None:
    columns = ["task", "test rows", "exact", "near", "same group", "conflicts", f"over {max_length} tokens"]
    rows = [
        [
            f"{task_audit.task} (demo)" if task_audit.demo else task_audit.task,
            task_audit.test_rows,
            _format_share(task_audit.test_rows_in_train, task_audit.test_rows),
            _format_share(task_audit.near_duplicates_in_train, task_audit.test_rows),
            _format_share(task_audit.same_group_in_train, task_audit.test_rows),
            task_audit.conflicting_texts,
            _format_share(task_audit.truncation.rows if task_audit.truncation else None, task_audit.rows),
        ]
        for task_audit in audits
    ]
    print_table(columns, rows)
    print(
        "\nexact, near, same group: test rows that are also in train or validation.\n"
        "conflicts: texts with more than one label. It and the last column count all splits."
    )


def _print_balance(audits: list["Audit"]) -> None:
    rows = [
        [
            task_audit.task,
            label,
            *(
                _format_share(counts[label], task_audit.data.rows[split])
                for split, counts in task_audit.class_counts.items()
            ),
        ]
        for task_audit in audits
        for label in task_audit.class_counts["test"]
    ]
    print_table(["task", "class", "train", "validation", "test"], rows, "\nClass balance")


def _print_script_overlap(audits: list["Audit"]) -> None:
    """Print how many of the rows that the paper's scripts would score are also in their training rows."""
    rows = [
        [
            task_audit.task,
            overlap.scored_rows,
            _format_share(overlap.scored_rows_in_train, overlap.scored_rows),
        ]
        for task_audit in audits
        if (overlap := task_audit.authors_scripts)
    ]
    if rows:
        print_table(
            ["task", "scored", "trained on"], rows, "\nThe authors' two scripts, replayed on this data"
        )
        print(
            "\nThat the paper's runs had such an overlap is likely, not proven. Our splits are those above."
        )


def _print_notes(audits: list["Audit"]) -> None:
    notes = {task_audit.task: list(map(str, task_audit.data.notes)) for task_audit in audits}
    for task_audit in audits:
        if dropped := task_audit.data.dropped_unlabelled:
            notes[task_audit.task].append(f"Rows dropped for an empty label or text: {dropped}.")
    if any(notes.values()):
        print("\nNotes")
        print_notes(notes)


def _format_share(count: int | None, total: int) -> str:
    if count is None:
        return "-"
    return f"{count} ({count / total:.1%})" if count else "0"
