"""The one page that `serve`, the Gradio Space and the static Space all show.

All that it says is decided here, and goes in as JSON. Its scripts only filter, sort and draw.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import combinations
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from hub_release.analysis.conclusions import AVERAGE
from hub_release.analysis.render import interval_text
from hub_release.artifacts.spreadsheet import csv_text
from hub_release.core.errors import InputError
from hub_release.space.boards import Board, BoardRow, BoardScore, boards_of
from hub_release.space.guide import joining, task_guide, terms
from hub_release.space.profiles import KINDS
from hub_release.space.snapshot import Snapshot

HUB = "https://huggingface.co"
MOST_MODELS_ALL_COMPARED = 30  # pairs grow with the square of the models
_PARTS = ("", "_sd", "_low", "_high")
_ABOUT = ("repo_id", "url", "availability", "parameters", "license", "cautions")
_environment = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}  # keys keep their order


def app_page(snapshot: Snapshot, boards: Sequence[Board], demo: dict[str, Any] | None) -> str:
    """It asks its server for comparisons."""
    return _page(snapshot, [_content(board, boards, snapshot) for board in boards], demo)


def static_page(snapshot: Snapshot) -> str:
    """One file that needs no server. It has no demo, and carries its comparisons."""
    boards = boards_of(snapshot)
    contents = [
        _content(board, boards, snapshot)
        | {
            "compared": {
                f"{a} {b}": comparison(board, board.rows[a].name, board.rows[b].name)
                for b, a in _pairs(board)
            }
        }
        for board in boards
    ]
    return _page(snapshot, contents, None)


def comparison(board: Board, a: str, b: str) -> dict[str, Any]:
    try:
        table = board.comparison(a, b)
    except InputError as error:
        return {"notes": [str(error)]}
    rows = [list(map(str, row)) for row in table.rows]
    return {"caption": table.caption, "columns": table.columns, "rows": rows, "notes": table.notes}


def _page(snapshot: Snapshot, boards: list[dict[str, Any]], demo: dict[str, Any] | None) -> str:
    content = {"boards": boards, "kinds": KINDS}
    return _environment.get_template("page.html").render(snapshot=snapshot, content=content, demo=demo)


def _pairs(board: Board) -> Iterator[tuple[int, int]]:
    """Places of rows. On a large board, only pairs with the base, a baseline or the best of a column."""
    anchors = [
        len(board.rows) <= MOST_MODELS_ALL_COMPARED
        or row.profile.kind in ("base", "baseline")
        or any(entry.rank == 1 for entry in row.entries.values())
        for row in board.rows
    ]
    return (pair for pair in combinations(range(len(anchors)), 2) if any(anchors[place] for place in pair))


def _content(board: Board, boards: Sequence[Board], snapshot: Snapshot) -> dict[str, Any]:
    # The paper's board has no rows or baselines of its own, so its tasks are told by measured ones.
    rankings = [each.ranking for each in ([board] if board.ranking else boards) if each.ranking]
    names = [row.name for row in board.rows if row.profile.kind not in ("other", "self-reported")]
    study = next(filter(None, map(snapshot.shipped.get, names if board.ranking else ())), snapshot.study)
    header = [
        "model",
        "kind",
        "origin",
        "protocol",
        *(name + part for name in board.columns for part in _PARTS),
    ]
    return {
        "key": board.key,
        "label": board.label,
        "origin": board.origin,
        "legend": board.legend,
        "notes": board.notes,
        "columns": board.columns,
        "firstColumn": _first_column(board),
        "heat": _heat(board),
        "rows": [_row(row, board) for row in board.rows],
        "csv": csv_text([*header, *_ABOUT], []),
        "tasks": [task_guide(task, rankings) for task in board.columns if task != AVERAGE],
        "terms": terms([*names, board.ranking.protocol.name if board.ranking else "paper"], study),
        "joining": board.ranking and joining(board.ranking, snapshot.dataset, snapshot.folder),
    }


def _first_column(board: Board) -> str:
    """The first that at least half of the encoders have, which is the average wherever it can be."""
    rows = [row for row in board.rows if row.profile.kind != "baseline"]
    full = (name for name in board.columns if 2 * sum(name in row.entries for row in rows) >= len(rows))
    return next(full, board.columns[0])


def _row(row: BoardRow, board: Board) -> dict[str, Any]:
    profile = row.profile
    url = profile.repo_id and f"{HUB}/{profile.repo_id}"
    numbers = [number for column in board.columns for number in _numbers(row.entries.get(column))]
    cells = [row.name, profile.kind, board.origin, board.ranking and board.ranking.protocol.name, *numbers]
    availability = "released" if url else profile.absence
    cells += [
        profile.repo_id,
        url,
        availability,
        profile.parameters,
        profile.license,
        " ".join(profile.cautions),
    ]
    entries = {column: _entry(entry) for column, entry in row.entries.items()}
    line = csv_text(cells, [])
    return asdict(profile) | {"name": row.name, "url": url, "entries": entries, "csv": line}


def _entry(entry: BoardScore) -> dict[str, Any]:
    """Only what it has, since a large board has thousands."""
    shown = {
        "text": f"{entry.mean:.1f}",
        "interval": entry.interval and interval_text(entry.interval),
        "sd": entry.sd is not None and f"± {entry.sd:.1f}",
        "ties": entry.ties,
        "weak": entry.weak,
        "seconds": entry.cpu_seconds and round(entry.cpu_seconds, 2),
    }
    return {"mean": round(entry.mean, 4), "rank": entry.rank} | {
        key: each for key, each in shown.items() if each
    }


def _numbers(entry: BoardScore | None) -> list[float | None]:
    numbers = [entry.mean, entry.sd, *(entry.interval or (None, None))] if entry else [None] * 4
    return [None if number is None else round(number, 3) for number in numbers]


def _heat(board: Board) -> dict[str, Any]:
    """The zero of each column: the base's score, or the median where the base has gaps."""
    complete = (row for row in board.rows if len(row.entries) == len(board.columns))
    base = next((row for row in complete if row.profile.kind == "base"), None)
    zero = {
        column: float(
            np.median(
                [
                    row.entries[column].mean
                    for row in ([base] if base else board.rows)
                    if column in row.entries
                ]
            )
        )
        for column in board.columns
    }
    encoders = [row for row in board.rows if row.profile.kind != "baseline"] or board.rows
    gaps = [abs(entry.mean - zero[column]) for row in encoders for column, entry in row.entries.items()]
    # One scale for all columns, which neither an outlier nor mere noise may set.
    scale = max(1.0, float(np.percentile(gaps, 95)))
    return {
        "zero": zero,
        "scale": scale,
        "of": f"that of {base.name}" if base else "the median of its column",
    }
