"""A board: scores that may be ranked together. Reported and measured ones never share one."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from hub_release.artifacts.registry import Reported, load_reported
from hub_release.artifacts.spreadsheet import csv_text
from hub_release.artifacts.study import StudyRecord, Variant
from hub_release.report.conclusions import AVERAGE
from hub_release.report.render import Cell
from hub_release.report.scores import Ranking, Score, cautions, summarize
from hub_release.space.snapshot import Snapshot

KINDS = {
    "base": "Base",
    "cx": "CX",
    "lrd": "CX + LRD",
    "merge": "Merge",
    "outside": "Given",
    "other": "Other",
    "baseline": "Baseline",
    "self-reported": "Self-reported",
}


@dataclass(frozen=True)
class BoardScore:
    mean: float
    sd: float | None
    interval: tuple[float, float] | None
    rank: int  # equal scores share one
    leads: bool  # it is the best, or cannot be told from the best

    def __str__(self) -> str:
        return str(Cell.of(self.mean, self.sd))


@dataclass(frozen=True)
class BoardRow:
    name: str
    kind: str
    corpora: list[str]
    entries: dict[str, BoardScore]  # by column; a gap has none
    marks: str

    @property
    def label(self) -> str:
        return f"{self.name} {self.marks}".strip()


@dataclass(frozen=True)
class Board:
    label: str
    origin: str  # reported, measured or demo
    columns: list[str]  # the average, if any model has one, and then the tasks
    rows: list[BoardRow]
    legend: str
    notes: list[str]
    ranking: Ranking | None  # reported scores have none, and so no intervals or tests

    def view(
        self, column: str, search: str = "", kinds: Collection[str] = KINDS, corpus: str = ""
    ) -> list[BoardRow]:
        """The rows that pass the filters, the best in `column` first and gaps last."""
        rows = [
            row
            for row in self.rows
            if search.strip().casefold() in row.name.casefold()
            and row.kind in kinds
            and (not corpus or corpus in row.corpora)
        ]
        return sorted(rows, key=lambda row: -row.entries[column].mean if column in row.entries else 1)

    def csv(self, rows: Iterable[BoardRow]) -> str:
        parts = ("", "_sd", "_low", "_high")
        header = [
            "model",
            "kind",
            "origin",
            "protocol",
            *(name + part for name in self.columns for part in parts),
        ]
        protocol = self.ranking.protocol.name if self.ranking else None
        lines = []
        for row in rows:
            numbers = [number for column in self.columns for number in _numbers(row.entries.get(column))]
            lines.append([row.name, row.kind, self.origin, protocol, *numbers])
        return csv_text(header, lines)


def _numbers(entry: BoardScore | None) -> list[float | None]:
    numbers = [entry.mean, entry.sd, *(entry.interval or (None, None))] if entry else [None] * 4
    return [None if number is None else round(number, 3) for number in numbers]


def boards_of(snapshot: Snapshot) -> list[Board]:
    study = snapshot.study
    rankings = summarize(snapshot.results, study.tasks if study else ())
    if study:
        rankings.sort(key=lambda ranking: ranking.protocol.name != study.protocol)
    boards = [_measured(ranking, study) for ranking in rankings]
    for board in boards:
        board.notes.extend(f"Left out: {note}" for note in snapshot.damaged)
    if study and (reported := load_reported()).is_about(study):
        was_run = any(result.model in study.variants for result in snapshot.results)
        boards.insert(len(boards) if was_run else 0, _reported(reported))
    labels = [board.label for board in boards]
    return [
        replace(board, label=f"{board.label} ({earlier + 1})")
        if (earlier := labels[:place].count(board.label))
        else board
        for place, board in enumerate(boards)
    ]


def _measured(ranking: Ranking, study: StudyRecord | None) -> Board:
    scores = {
        name: ({AVERAGE: model.average} if model.average else {}) | model.tasks
        for name, model in ranking.models.items()
    }
    columns = [
        column for column in (AVERAGE, *ranking.tasks) if any(column in row for row in scores.values())
    ]
    rivals = {column: [row[column] for row in scores.values() if column in row] for column in columns}
    rows = []
    for name, row in scores.items():
        entries = {column: _measured_entry(score, rivals[column]) for column, score in row.items()}
        kind, corpora = _making(study.variants.get(name) if study else None)
        kind = "baseline" if ranking.models[name].is_baseline else kind
        kind = "self-reported" if ranking.models[name].self_reported else kind
        rows.append(
            BoardRow(name, kind, corpora, entries, "★" if study and name == study.release.recommended else "")
        )

    spread, resampled = (
        ("", "") if ranking.protocol.deterministic else (" ± standard deviation over seeds", " and seeds")
    )
    legend = (
        f"F1 in percent{spread}. Intervals come from resampling test rows{resampled}. "
        "Shaded scores tie with the best of their column: the 95% interval of the gap includes zero."
    )
    notes = ranking.notes + cautions(ranking, ranking.models)
    if ranking.averaged != ranking.tasks or any(model.average is None for model in ranking.models.values()):
        notes.append(f"An average needs a score on each of: {', '.join(ranking.averaged)}.")
    if any(row.kind == "self-reported" for row in rows):
        notes.append("Self-reported scores were sent in by others, and were not measured again.")
    return Board(ranking.label, "demo" if ranking.demo else "measured", columns, rows, legend, notes, ranking)


def _measured_entry(score: Score, column: Sequence[Score]) -> BoardScore:
    best = max(column, key=lambda rival: rival.mean)
    leads = score.mean == best.mean or best.interval_above(score)[0] <= 0
    return BoardScore(
        score.mean, score.sd, score.interval, _rank(score.mean, [rival.mean for rival in column]), leads
    )


def _reported(reported: Reported) -> Board:
    scores = {name: {AVERAGE: model.average} | model.scores for name, model in reported.models.items()}
    rows = []
    for name, model in reported.models.items():
        entries = {}
        for column, (mean, sd) in scores[name].items():
            rank = _rank(mean, [row[column].mean for row in scores.values()])
            entries[column] = BoardScore(mean, sd, None, rank, rank == 1)
        marks = "★" * (name == reported.study.release.recommended) + "†" * bool(model.cautions)
        rows.append(BoardRow(name, *_making(reported.study.variants.get(name)), entries, marks))
    legend = (
        "F1 in percent ± standard deviation over seeds, as the paper prints them; none was measured here. "
        "A shaded score is the highest of its column. There are no intervals, and a small gap may be noise."
    )
    notes = [
        f'These are scores of the authors\' own checkpoints, from "{reported.source}".',
        *reported.cautions,
        *(f"† {caution}" for caution in reported.model_cautions),
    ]
    return Board(
        "Reported by the paper", "reported", [AVERAGE, *reported.study.tasks], rows, legend, notes, None
    )


def _rank(mean: float, column: Iterable[float]) -> int:
    return 1 + sum(round(rival, 1) > round(mean, 1) for rival in column)


def _making(variant: Variant | None) -> tuple[str, list[str]]:
    return (variant.kind, variant.corpora) if variant else ("other", [])
