"""Reads scores by seed from a user's table, with the columns model, task, seed and f1."""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from hub_release.artifacts.scores import Score
from hub_release.core.errors import InputError
from hub_release.readers.tables.formats import open_table
from hub_release.readers.tables.table import cell_text

_COLUMNS = ("model", "task", "seed", "f1")
_SUMMARY_ROWS = {"average", "avg", "mean", "overall", "total"}
# A comma is a decimal point in a score, which is at most 100, and separates thousands in a seed.
_SCORE = re.compile(r"\+?(\d*[.,]?\d+(?:[eE][+-]?\d+)?)\s*%?")
_SEED = re.compile(r"(\d{1,3}(?:[,.'’\s]\d{3})+|\d{1,20})(?:[.,]0{1,2})?")


def read_seed_table(path: Path) -> dict[str, dict[str, Score]]:
    """Return each model's score on each task. A table has no test rows, so only seeds give an interval."""
    table = open_table(path, expect=_COLUMNS)
    columns = [table.column(name) for name in _COLUMNS]
    runs: dict[str, dict[str, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    spellings: dict[tuple[str, str], str] = {}
    # For each model and each task, whether any of its scores shows that they are not fractions of 1.
    is_in_percent: dict[tuple[str, str], bool] = defaultdict(bool)
    for number, row in table.rows():
        where = f"{path}, row {number}"
        cells = [cell_text(row.get(column)) for column in columns]
        if "" in cells:
            raise InputError(
                f"{where}: '{columns[cells.index('')]}' is empty. Fill it in, or delete the row."
            )
        model, task, seed, f1 = cells
        if _normalize_name(task) in _SUMMARY_ROWS:
            raise InputError(f"{where}: '{task}' is not a task. Delete such rows: the average is computed.")
        model = _check_spelling("model", model, spellings, where)
        task = _check_spelling("task", task, spellings, where)
        score = _parse_score(f1, where)
        if score > 0:  # zero is the same on either scale
            is_in_percent["model", model] |= score > 1 or "%" in f1
            is_in_percent["task", task] |= score > 1 or "%" in f1
        first_score = runs[model][task].setdefault(_parse_seed(seed, where), score)
        if score != first_score:
            raise InputError(f"{where}: {model} has another score on {task} for seed {seed}. Keep one.")

    if not runs:
        raise InputError(f"{path} has no rows. Give one for each model, task and seed.")
    for (column, name), in_percent in is_in_percent.items():
        if not in_percent:
            raise InputError(
                f"{path}: no score of the {column} '{name}' is above 1. Scores are in percent, so multiply "
                "them by 100. If they really are so low, write them with a % sign."
            )
    return {
        model: {task: Score.without_rows(by_seed) for task, by_seed in by_task.items()}
        for model, by_task in runs.items()
    }


def _check_spelling(column: str, name: str, spellings: dict[tuple[str, str], str], where: str) -> str:
    """Return a name as it was first written. Refuse another spelling, whose seeds would be left out."""
    first = spellings.setdefault((column, _normalize_name(name)), name)
    if unicodedata.normalize("NFC", first) != unicodedata.normalize("NFC", name):
        raise InputError(f"{where}: the {column} {name!r} was written {first!r} before. Use one spelling.")
    return first


def _normalize_name(name: str) -> str:
    """Remove what differs between spellings of one name: case, spaces and a final full stop."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".\0")


def _parse_score(text: str, where: str) -> float:
    match = _SCORE.fullmatch(text)
    score = float(match[1].replace(",", ".")) if match else None
    if score is None or score > 100:
        raise InputError(f"{where}: '{text:.40}' is not a score. Give F1 in percent, from 0 to 100.")
    return score


def _parse_seed(text: str, where: str) -> int:
    match = _SEED.fullmatch(text)
    if not match:
        raise InputError(f"{where}: '{text:.40}' is not a seed. Give a whole number.")
    return int(re.sub(r"\D", "", match[1]))
