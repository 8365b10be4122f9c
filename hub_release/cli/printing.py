"""Prints results on standard output, as JSON or as tables."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hub_release.artifacts.classifiers import ClassScore


def print_json(document: Any) -> None:
    """Print strict JSON, in which NaN is an error."""
    print(json.dumps(document, indent=1, allow_nan=False))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """Print a table. Its cells are never read as markup, and never cut to fit the terminal."""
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


def print_notes(notes_by_name: Mapping[str, Sequence[str]]) -> None:
    """Print each distinct note once, after the names of all the tasks or models that have it."""
    for note in dict.fromkeys(chain(*notes_by_name.values())):
        print(f"{', '.join(name for name, notes in notes_by_name.items() if note in notes)}: {note}")


def print_class_scores(title: str, scores: "Sequence[ClassScore]") -> None:
    """Print each class's scores, with its row of the confusion matrix or else its commonest errors."""
    columns = [title, "rows", "precision", "recall", "F1"]
    if any(score.predicted_as for score in scores):
        columns += [f"as {score.label}" for score in scores]
    elif any(score.mistaken_for for score in scores):
        columns.append("mistaken for")
    rows = []
    for score in scores:
        row = [score.label, score.rows, f"{score.precision:.1f}", f"{score.recall:.1f}", f"{score.f1:.1f}"]
        if score.predicted_as:
            row += score.predicted_as
        elif score.mistaken_for:
            row.append(", ".join(f"{label} ({count})" for label, count in score.mistaken_for.items()))
        rows.append(row)
    print_table(columns, rows, title=" ")  # an empty line above the table
