"""HTML for the app and for the static page. Jinja escapes every value, so names and texts stay text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from hub_release.report.render import GAP, interval_text
from hub_release.space.boards import KINDS, Board, BoardRow, boards_of
from hub_release.space.snapshot import Snapshot

TEMPLATES = Path(__file__).with_name("templates")
_BLUE, _ORANGE = "37, 130, 220", "232, 110, 30"  # told apart by colour-blind readers too


def render(part: str, *values: Any) -> str:
    """One macro of `parts.html`."""
    return str(getattr(_environment.get_template("parts.html").module, part)(*values))


def static_page(snapshot: Snapshot) -> str:
    """The leaderboard as one file that needs no server, and so has no demo and no tests of differences."""
    boards = boards_of(snapshot)
    return _environment.get_template("static.html").render(
        snapshot=snapshot, boards=boards, kinds=kinds_on(boards)
    )


def kinds_on(boards: Sequence[Board]) -> list[str]:
    return [kind for kind in KINDS if any(row.kind == kind for board in boards for row in board.rows)]


class Heat:
    """Each score's distance from the base's, or from its column's median where the base has gaps."""

    def __init__(self, board: Board) -> None:
        complete = (row for row in board.rows if len(row.entries) == len(board.columns))
        base = next((row for row in complete if row.kind == "base"), None)
        self.reference = f"that of {base.name}" if base else "the median of the column"
        self._zero = {
            column: np.median(
                [
                    row.entries[column].mean
                    for row in ([base] if base else board.rows)
                    if column in row.entries
                ]
            )
            for column in board.columns
        }
        gaps = [abs(self.gap(row, column)) for row in board.rows for column in row.entries]
        # One scale for all columns, which neither an outlier nor mere noise may set.
        self.scale = max(1.0, float(np.percentile(gaps, 95)))

    def gap(self, row: BoardRow, column: str) -> float:
        return float(row.entries[column].mean - self._zero[column])

    def colour(self, gap: float) -> str:
        return f"rgba({_BLUE if gap > 0 else _ORANGE}, {0.65 * min(1, abs(gap) / self.scale):.2f})"


_environment = jinja2.Environment(
    loader=jinja2.FileSystemLoader(TEMPLATES),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.globals |= {"GAP": GAP, "KINDS": KINDS, "Heat": Heat, "interval_text": interval_text}
