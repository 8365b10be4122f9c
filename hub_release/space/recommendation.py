"""Chooses the models that are named above a measured board: the best, and the one for a laptop."""

from dataclasses import dataclass

from hub_release.space.boards import Board, BoardRow, verdict_on

LAPTOP_MARGIN = 2  # the points of F1 that a quicker model may give up


@dataclass(frozen=True)
class Recommendation:
    """The answer to "which encoder is best?", by one column of a board."""

    column: str
    best: BoardRow
    unbeaten: list[BoardRow]  # the other encoders, and the baseline, that `best` is not shown to beat
    baseline: BoardRow | None  # the highest one
    laptop: BoardRow | None  # the quickest to fine-tune of those within LAPTOP_MARGIN of the best


def recommend(board: Board) -> Recommendation | None:
    """Choose among a board's encoders, or return None if it has none. Submitted scores do not count."""
    column = board.default_column
    rows = [row for row in board.rows if column in row.entries and row.profile.kind != "self-reported"]
    rows.sort(key=lambda row: row.entries[column].mean, reverse=True)
    encoders = [row for row in rows if row.profile.kind != "baseline"]
    if not (encoders and board.ranking):
        return None
    best = encoders[0]
    baseline = next((row for row in rows if row.profile.kind == "baseline"), None)
    rivals = [*encoders[1:], baseline] if baseline else encoders[1:]
    unbeaten = [row for row in rivals if verdict_on(board.ranking, column, row.name, best.name) != "better"]
    laptop = None if board.ranking.protocol.deterministic else _quickest_near_best(encoders, column)
    return Recommendation(column, best, unbeaten, baseline, laptop)


def _quickest_near_best(best_first: list[BoardRow], column: str) -> BoardRow | None:
    timed = [row for row in best_first if row.entries[column].cpu_seconds]
    sizes = [row.profile.parameters or 0 for row in timed]
    if len(timed) < 2 or max(sizes) < 1.01 * min(
        sizes
    ):  # the times of one architecture differ by noise alone
        return None
    best_score = best_first[0].entries[column].mean
    near_best = [row for row in timed if round(best_score - row.entries[column].mean, 1) <= LAPTOP_MARGIN]
    return min(near_best, key=lambda row: row.entries[column].cpu_seconds or 0, default=None)
