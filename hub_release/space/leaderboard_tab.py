"""The app's scores: a table, a heat map and a comparison of two models, under one set of filters."""

from collections.abc import Sequence
from typing import Any

import gradio as gr

from hub_release.artifacts.registry import load_reported
from hub_release.core.errors import InputError
from hub_release.report.compare import compare_in
from hub_release.report.render import GAP, interval_text
from hub_release.report.tables import comparison_table, reported_comparison_table
from hub_release.space.boards import KINDS, Board, BoardRow, BoardScore
from hub_release.space.pages import kinds_on, render

_Cell = tuple[object, str, str]  # what sorts, what shows, and its style
_GAP: _Cell = (None, GAP, "")
_SAVE_CSV = """text => {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob(["\\ufeff", text], {type: "text/csv"}));
    link.download = "leaderboard.csv";
    link.click();
}"""
# Outside the queue, which is the demo's: scores never wait for a model.
_QUICK: dict[str, Any] = {
    "api_visibility": "private",
    "queue": False,
    "show_progress": "hidden",
    "trigger_mode": "always_last",
}


def add_leaderboard(boards: Sequence[Board], corpora: Sequence[str]) -> None:
    by_label = {board.label: board for board in boards}
    first, kinds = boards[0], kinds_on(boards)

    def show(label: str, column: str, *filters: Any) -> tuple[Any, str]:
        board = by_label[label]
        column = column if column in board.columns else board.columns[0]
        rows = board.view(column, *filters)
        return gr.update(**_table(board, column, rows)), render("heat_map", board, rows)

    def switch(label: str, *filters: Any) -> tuple[Any, ...]:
        board = by_label[label]
        columns = gr.update(choices=board.columns, value=board.columns[0])
        names = [gr.update(choices=_names(board), value=name) for name in _first_pair(board)]
        notes = render("legend", board), render("notes", board)
        return columns, *names, comparison(board, *_first_pair(board)), *notes, *show(label, "", *filters)

    def export(label: str, column: str, *filters: Any) -> str:
        return by_label[label].csv(by_label[label].view(column, *filters))

    source = gr.Radio(list(by_label), value=first.label, label="Scores", container=False, elem_id="source")
    with gr.Row(elem_id="filters"):
        search = gr.Textbox(
            label="Model name", placeholder="Search", max_length=100, max_lines=1, min_width=130
        )
        column = gr.Dropdown(first.columns, label="Rank by", filterable=False, min_width=130)
        choices = [("any corpus", ""), *((name, name) for name in corpora)]
        corpus = gr.Dropdown(
            choices, label="Trained on", filterable=False, visible=bool(corpora), min_width=130
        )
        kind = gr.CheckboxGroup(
            [(KINDS[kind], kind) for kind in kinds], value=kinds, label="Kind", scale=5, min_width=300
        )
    legend = gr.HTML(render("legend", first))
    rows = first.view(first.columns[0])
    with gr.Tab("Table"):
        table = gr.Dataframe(
            **_table(first, first.columns[0], rows),
            type="array",
            interactive=False,
            buttons=[],
            max_height=1400,
            elem_id="table",
        )
        save = gr.Button("Export CSV", size="md", elem_id="export")
        csv = gr.Textbox(visible="hidden")
    with gr.Tab("Heat map"):
        heat_map = gr.HTML(render("heat_map", first, rows))
    with gr.Tab("Compare two"):
        with gr.Row():
            pair = [
                gr.Dropdown(_names(first), value=name, label=f"Model {side}")
                for side, name in zip("AB", _first_pair(first), strict=True)
            ]
        compared = gr.HTML(comparison(first, *_first_pair(first)), elem_id="comparison")
    notes = gr.HTML(render("notes", first))

    filters = [search, kind, corpus]
    source.input(
        switch, [source, *filters], [column, *pair, compared, legend, notes, table, heat_map], **_QUICK
    )
    changes = [column.input, search.change, kind.change, corpus.change]
    gr.on(changes, show, [source, column, *filters], [table, heat_map], **_QUICK)
    gr.on(
        [side.input for side in pair],
        lambda label, a, b: comparison(by_label[label], a, b),
        [source, *pair],
        compared,
        **_QUICK,
    )
    save.click(export, [source, column, *filters], csv, **_QUICK).success(
        None, csv, js=_SAVE_CSV, api_visibility="private"
    )


def comparison(board: Board, a: str, b: str) -> str:
    if a == b or not {a, b} <= set(_names(board)):
        return render("problem", "Choose two different models.")
    if board.ranking is None:
        return render("comparison", reported_comparison_table(load_reported(), a, b))
    try:
        return render(
            "comparison", comparison_table(f"A is {a}, B is {b}", [compare_in(board.ranking, a, b)])
        )
    except InputError as error:
        return render("problem", str(error))


def _names(board: Board) -> list[str]:
    return [row.name for row in board.rows]


def _first_pair(board: Board) -> tuple[str, str]:
    """The base, or else the last model, and the best of the others."""
    rows = board.view(board.columns[0])
    a = next((row for row in rows if row.kind == "base"), rows[-1])
    return a.name, next((row for row in rows if row is not a), a).name


def _table(board: Board, column: str, rows: Sequence[BoardRow]) -> dict[str, Any]:
    """A Dataframe's settings. It sorts the numbers in `data`, and shows the texts in `display_value`."""
    columns: dict[str, list[_Cell]] = {
        "#": [_rank_cell(row.entries.get(column)) for row in rows],
        "model": [(row.name, row.label, "font-weight: 600") for row in rows],
    }
    for name in board.columns:
        columns[name] = [_score_cell(row.entries.get(name)) for row in rows]
        if name == column and board.ranking:
            columns["95% interval"] = [_interval_cell(row.entries.get(name)) for row in rows]
    lines = list(zip(*columns.values(), strict=True))
    data, shown, styling = ([[cell[part] for cell in line] for line in lines] for part in range(3))
    longest = {
        header: max([len(header), *(len(text) for _, text, _ in cells)]) for header, cells in columns.items()
    }
    return {
        "value": {
            "headers": list(columns),
            "data": data,
            "metadata": {"display_value": shown, "styling": styling},
        },
        "datatype": ["str" if header == "model" else "number" for header in columns],
        "column_widths": [_width(header, length) for header, length in longest.items()],
    }


def _width(header: str, characters: int) -> int:
    """Pixels. Names and headers are bold, and a header shares its cell with a menu."""
    per_character = 8.4 if header == "model" else 7.2
    return min(440, max(24 + round(per_character * characters), 34 + 8 * len(header)))


def _rank_cell(entry: BoardScore | None) -> _Cell:
    return (entry.rank, str(entry.rank), "") if entry else _GAP


def _score_cell(entry: BoardScore | None) -> _Cell:
    if not entry:
        return _GAP
    return (
        entry.mean,
        str(entry),
        "background: var(--leads);" * entry.leads + "font-weight: 700" * (entry.rank == 1),
    )


def _interval_cell(entry: BoardScore | None) -> _Cell:
    return (
        (entry.interval[0], interval_text(entry.interval), "color: var(--quiet)")
        if entry and entry.interval
        else _GAP
    )
