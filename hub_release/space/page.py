"""The one page that `serve`, the Gradio Space and the static Space all show.

Its sentences are in the templates. Its boards go in as JSON, which the scripts filter, sort and draw.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict
from itertools import permutations
from pathlib import Path
from typing import Any

import jinja2

from hub_release.analysis.claims import base_gaps, claims_table
from hub_release.analysis.render import gap_interval_text, interval_text, verdict_text
from hub_release.artifacts.registry import load_reported
from hub_release.artifacts.release import hub_id
from hub_release.artifacts.spreadsheet import csv_text
from hub_release.artifacts.verdicts import AVERAGE, Claim
from hub_release.core.errors import InputError
from hub_release.space.boards import Board, BoardRow, BoardScore, boards_of
from hub_release.space.commands import submission_commands
from hub_release.space.guide import bundled_task, load_guide
from hub_release.space.recommendation import LAPTOP_MARGIN, recommend
from hub_release.space.snapshot import Snapshot
from hub_release.space.zero_shot import load_zero_shot

HUB = "https://huggingface.co"
MOST_MODELS_ALL_COMPARED = 30  # pairs grow with the square of the models
_MOST_AXIS_STEPS = 5


def app_page(snapshot: Snapshot, boards: Sequence[Board], demo: dict[str, Any] | None) -> str:
    """Render the page of the Gradio app, which asks its server for comparisons."""
    return _render(snapshot, boards, [_board_json(board) for board in boards], demo)


def static_page(snapshot: Snapshot) -> str:
    """Render one file that needs no server. It has no demo, and carries its comparisons."""
    boards = boards_of(snapshot)
    boards_json = [_board_json(board) | {"compared": _all_comparisons(board)} for board in boards]
    return _render(snapshot, boards, boards_json, None)


def comparison_json(board: Board, a: str, b: str) -> dict[str, Any]:
    """Return the table of B against A, or a note on why there is none."""
    try:
        table = board.comparison(a, b)
    except InputError as error:
        return {"notes": [str(error)]}
    rows = [[str(cell) for cell in row] for row in table.rows]
    return {"caption": table.caption, "columns": table.columns, "rows": rows, "notes": table.notes}


def _render(
    snapshot: Snapshot,
    boards: Sequence[Board],
    boards_json: list[dict[str, Any]],
    demo: dict[str, Any] | None,
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}  # keys keep their order
    environment.filters.update(
        score="{:.1f}".format,
        signed="{:+z.1f}".format,
        minutes=_minutes_text,
        interval=interval_text,
        gap_interval=gap_interval_text,
        verdict=verdict_text,
    )
    environment.globals.update(
        snapshot=snapshot,
        guide=load_guide(),
        reported=load_reported(),
        zero_shot=load_zero_shot(),
        laptop_margin=LAPTOP_MARGIN,
        recommend=recommend,
        submission_commands=submission_commands,
        bundled_task=bundled_task,
        claims_table=claims_table,
        base_gaps=base_gaps,
        axis_ticks=_axis_ticks,
    )
    content = {"boards": boards_json}
    return environment.get_template("page.html").render(boards=boards, content=content, demo=demo)


def _all_comparisons(board: Board) -> dict[str, Any]:
    """Compare pairs of rows, by their indices. On a large board, one must be a base, a baseline or a best."""
    anchors = {row.name for row in board.rows if row.profile.kind in ("base", "baseline")}
    for column in board.columns:
        means = {row.name: row.entries[column].mean for row in board.rows if column in row.entries}
        anchors.add(max(means, key=means.__getitem__))
    is_small = len(board.rows) <= MOST_MODELS_ALL_COMPARED
    return {
        f"{index_a} {index_b}": comparison_json(board, a.name, b.name)
        for (index_a, a), (index_b, b) in permutations(enumerate(board.rows), 2)
        if is_small or anchors & {a.name, b.name}
    }


def _board_json(board: Board) -> dict[str, Any]:
    references = [] if board.ranking else load_guide().checkpoints.references
    reference_rows = [row for row in board.rows if row.name in references]
    return {
        "key": board.key,
        "label": board.label,
        "title": board.study.title if board.study and board.view == "study" else board.label,
        "columns": board.columns,
        "tasks": board.tasks,
        "firstColumn": board.default_column,
        "references": [row.label for row in reference_rows],
        "rows": [_row_json(row, board, reference_rows) for row in board.rows],
        "csvHeader": _csv_header(board),
    }


def _row_json(row: BoardRow, board: Board, references: Sequence[BoardRow]) -> dict[str, Any]:
    gaps = [row.entries[AVERAGE].mean - reference.entries[AVERAGE].mean for reference in references]
    return asdict(row.profile) | {
        "name": row.name,
        "label": row.label,
        "url": _hub_url(row.profile.repo_id),
        "classifierUrl": _hub_url(hub_id(row.profile.classifier)),
        "entries": {column: _score_json(entry) for column, entry in row.entries.items()},
        "referenceGaps": [f"{gap:+z.1f}" for gap in gaps],
        "csvLine": _csv_line(row, board),
    }


def _score_json(entry: BoardScore) -> dict[str, Any]:
    return {
        "mean": round(entry.mean, 4),
        "text": f"{entry.mean:.1f}",
        "rank": entry.rank,
        "interval": entry.interval and interval_text(entry.interval),
        "sd": None if entry.sd is None else f"± {entry.sd:.1f}",
        "seconds": entry.cpu_seconds and round(entry.cpu_seconds, 3),
        "time": entry.cpu_seconds and _minutes_text(entry.cpu_seconds),
    }


def _csv_header(board: Board) -> str:
    scores = [column + suffix for column in board.columns for suffix in ("", "_sd", "_low", "_high")]
    about = ["repo_id", "url", "availability", "parameters", "license", "cautions"]
    return csv_text(["model", "kind", "origin", "protocol", *scores, *about], [])


def _csv_line(row: BoardRow, board: Board) -> str:
    profile = row.profile
    cells: list[object] = [
        row.name,
        profile.kind,
        board.origin,
        board.ranking and board.ranking.protocol.name,
    ]
    for column in board.columns:
        entry = row.entries.get(column)
        numbers = [entry.mean, entry.sd, *(entry.interval or (None, None))] if entry else [None] * 4
        cells += [None if number is None else round(number, 3) for number in numbers]
    availability = "released" if profile.repo_id else profile.absence
    cells += [profile.repo_id, _hub_url(profile.repo_id), availability, profile.parameters, profile.license]
    return csv_text([*cells, " ".join(profile.cautions)], [])


def _hub_url(repo_id: str | None) -> str | None:
    return f"{HUB}/{repo_id}" if repo_id else None


def _minutes_text(seconds: float) -> str:
    """Write a time to two significant digits."""
    return f"{float(f'{seconds / 60:.2g}'):g} min"


def _axis_ticks(claims: Sequence[Claim]) -> list[float]:
    """Return round numbers that span zero and the interval of each claim's gap."""
    ends = [end for claim in claims for end in claim.gap.interval or [claim.gap.delta]]
    low = min(-0.1, *ends)
    high = max(0.1, *ends)
    step = next(step for step in (0.5, 1, 2, 5, 10, 20, 50) if high - low <= step * _MOST_AXIS_STEPS)
    return [step * index for index in range(math.floor(low / step), math.ceil(high / step) + 1)]
