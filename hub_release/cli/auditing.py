"""`audit`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from hub_release.cli import options
from hub_release.cli.printing import print_json, print_table

if TYPE_CHECKING:
    from hub_release.evaluation.audit import Audit

app = typer.Typer()


@app.command(rich_help_panel="Scores")
def audit(
    task: options.TaskNames = None,
    data: options.Data = None,
    splits: options.SplitChoice = "paper",
    tokenizer: Annotated[
        str | None,
        typer.Option(metavar="FOLDER|HUB_ID", help="Whose tokens to count. Default: ModernBERT's."),
    ] = None,
    max_length: Annotated[int, typer.Option(min=1, help="Rows with more tokens count as truncated.")] = 512,
    as_json: options.Json = False,
) -> None:
    """Count a task's leaked test rows, conflicting labels and long texts."""
    from hub_release.evaluation.audit import audit_tasks

    audits = audit_tasks(task or None, data, splits, tokenizer, max_length)
    if as_json:
        print_json({"tasks": [asdict(found) | {"data": found.data.model_dump()} for found in audits]})
        return
    _print_leakage(audits, max_length)
    _print_balance(audits)
    _print_script_overlap(audits)
    _print_notes(audits)


def _print_leakage(audits: list["Audit"], max_length: int) -> None:
    columns = ["task", "test rows", "exact", "near", "same group", "conflicts", f"over {max_length} tokens"]
    rows = [
        [
            f"{found.task} (demo)" if found.demo else found.task,
            found.test_rows,
            _share(found.test_rows_in_train, found.test_rows),
            _share(found.near_duplicates_in_train, found.test_rows),
            _share(found.same_group_in_train, found.test_rows),
            found.conflicting_texts,
            _share(found.truncation.rows if found.truncation else None, sum(found.data.rows.values())),
        ]
        for found in audits
    ]
    print_table(columns, rows)
    print(
        "\nexact, near, same group: test rows that are also in train or validation.\n"
        "conflicts: texts with more than one label. It and the last column count all splits."
    )


def _print_balance(audits: list["Audit"]) -> None:
    rows = [
        [found.task, label]
        + [_share(counts[label], found.data.rows[split]) for split, counts in found.class_counts.items()]
        for found in audits
        for label in found.class_counts["test"]
    ]
    print_table(["task", "class", "train", "validation", "test"], rows, "\nClass balance")


def _print_script_overlap(audits: list["Audit"]) -> None:
    rows = [
        [found.task, overlap.scored_rows, _share(overlap.scored_rows_in_train, overlap.scored_rows)]
        for found in audits
        if (overlap := found.authors_scripts)
    ]
    if rows:
        print_table(
            ["task", "scored", "trained on"], rows, "\nThe authors' two scripts, replayed on this data"
        )
        print(
            "\nThat the paper's runs had such an overlap is likely, not proven. Our splits are those above."
        )


def _print_notes(audits: list["Audit"]) -> None:
    tasks_by_note: dict[str, list[str]] = {}
    for found in audits:
        notes = list(found.data.notes)
        if dropped := found.data.dropped_unlabelled:
            notes.append(f"Rows dropped for an empty label or text: {dropped}.")
        for note in notes:
            tasks_by_note.setdefault(note, []).append(found.task)
    if tasks_by_note:
        print("\nNotes")
    for note, tasks in tasks_by_note.items():
        print(f"{', '.join(tasks)}: {note}")


def _share(count: int | None, total: int) -> str:
    if count is None:
        return "-"
    return f"{count} ({count / total:.1%})" if count else "0"
