"""Results on standard output, as JSON or as tables."""

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hub_release.artifacts.classifiers import ClassScore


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
