"""A board: scores that may be ranked together. Reported and measured ones never share one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from hub_release.analysis.compare import compare_in, compare_models
from hub_release.analysis.gaps import Pair
from hub_release.analysis.render import ReportTable
from hub_release.analysis.scores import Ranking, add_models, build_rankings, cautions, remove_models
from hub_release.analysis.tables import comparison_table, reported_comparison_table
from hub_release.artifacts.registry import Reported, load_reported
from hub_release.artifacts.study import StudyRecord
from hub_release.artifacts.verdicts import AVERAGE, Claims, VerdictLabel
from hub_release.core.errors import InputError
from hub_release.space.commands import training_arguments
from hub_release.space.costs import fitting_seconds
from hub_release.space.profiles import Profile, measured_profile, reported_profile
from hub_release.space.snapshot import Snapshot


@dataclass(frozen=True)
class BoardScore:
    """One model's score in one column."""

    mean: float
    sd: float | None
    rank: int  # ties share one
    interval: tuple[float, float] | None = None
    cpu_seconds: float | None = None  # of one seed's fine-tuning


@dataclass(frozen=True)
class BoardRow:
    """One model on a board."""

    name: str
    profile: Profile
    entries: dict[str, BoardScore]  # by column, without those that the model has no score in

    @property
    def label(self) -> str:
        """The model's short name."""
        return self.profile.label or self.name


@dataclass(frozen=True, kw_only=True)
class Board:
    """A table of the page."""

    key: str  # in the page's address
    label: str
    # The tab that shows it: the paper's scores, the measured encoders, or a shipped study.
    view: Literal["checkpoints", "board", "study"]
    origin: Literal["reported", "measured", "demo"]
    columns: list[str]  # the average, if any model has one, the kinds of text, and then the tasks
    tasks: list[str]
    rows: list[BoardRow]
    notes: list[str]
    ranking: Ranking | None = None  # reported scores have none, and so no intervals or verdicts
    study: StudyRecord | None = None  # whose variants are among the rows
    claims: Claims | None = None  # of a shipped study

    @property
    def default_column(self) -> str:
        """The column to rank by at first: the leftmost that at least half of the encoders have."""
        encoders = [row for row in self.rows if row.profile.kind != "baseline"]
        counts = {column: sum(column in row.entries for row in encoders) for column in self.columns}
        return next((column for column in counts if counts[column] >= len(encoders) / 2), self.columns[0])

    def comparison(self, a: str, b: str) -> ReportTable:
        """Return the table that `hub-release compare A B` prints."""
        if a == b or not {a, b} <= {row.name for row in self.rows}:
            raise InputError("Choose two different models of this board.")
        if self.ranking is None:
            return reported_comparison_table(load_reported(), a, b)
        models = [self.ranking.models[a], self.ranking.models[b]]
        if all(model.average for model in models):
            return comparison_table(f"A is {a}, B is {b}", [compare_in(self.ranking, a, b)])
        comparison = compare_models(a, b, [result for model in models for result in model.results])
        notes = (
            ["This average is over the tasks that both models have, unlike the board's."]
            if comparison.average
            else []
        )
        return comparison_table(f"A is {a}, B is {b}", [comparison], notes)


def boards_of(snapshot: Snapshot) -> list[Board]:
    """Make the measured boards, then those of shipped studies, and then the paper's if it applies."""
    boards = [_measured_board(ranking, snapshot) for ranking in _rankings(snapshot)]
    for shipped in snapshot.shipped.studies:
        board = _measured_board(shipped.ranking, snapshot)
        boards.append(
            replace(board, key=shipped.record.name, view="study", study=shipped.record, claims=shipped.claims)
        )
    if snapshot.study and load_reported().is_about(snapshot.study):
        boards.append(_reported_board(load_reported()))
    # Number the repeated keys, which arise when a protocol was scored on two versions of the data.
    keys = [board.key for board in boards]
    for index, board in enumerate(boards):
        if earlier := keys[:index].count(board.key):
            boards[index] = replace(
                board, key=f"{board.key}-{earlier + 1}", label=f"{board.label} ({earlier + 1})"
            )
    return boards


def verdict_on(ranking: Ranking, column: str, a: str, b: str) -> VerdictLabel | None:
    """Return the verdict of `compare A B` in a column, or None in the column of a single task."""
    tasks = ranking.averaged if column == AVERAGE else ranking.text_kinds.get(column)
    gap = Pair.of(ranking, a, b).on_tasks(column, tasks) if tasks else None
    return gap.verdict if gap else None


def shared_ranks(
    means: Mapping[str, float], verdict: Callable[[str, str], VerdictLabel | None]
) -> dict[str, int]:
    """Rank models by score. A model shares the rank above it if it ties with that rank's first model.

    Ties come from paired tests, so a model may tie with an earlier leader that a higher scorer trails.
    Only the latest leader is tested, so that a lower score never gets a better rank.
    """
    ranks: dict[str, int] = {}
    leader = None
    for position, name in enumerate(sorted(means, key=means.__getitem__, reverse=True), 1):
        looks_equal = leader and round(means[name], 1) == round(means[leader], 1)
        if leader and (looks_equal or verdict(leader, name) in ("equivalent", "unclear")):
            ranks[name] = ranks[leader]
        else:
            ranks[name] = position
            leader = name
    return ranks


def _rankings(snapshot: Snapshot) -> list[Ranking]:
    """Rank the snapshot's results, and merge each shipped ranking with any of the same protocol and data."""
    study = snapshot.study
    rankings = build_rankings(snapshot.results, study.tasks if study else ())
    # The study's own protocol comes first, and probes, which are the deterministic protocols, come last.
    study_protocol = study.protocol if study else None
    rankings.sort(
        key=lambda ranking: (ranking.protocol.name != study_protocol, ranking.protocol.deterministic)
    )
    for shipped in snapshot.shipped.rankings:
        together = _join_shipped(shipped, snapshot)
        for index, ranking in enumerate(rankings):
            if all(shipped.accepts(ranking.result_of(task)) for task in ranking.data):
                rankings[index] = together
                break
        else:
            rankings.append(together)
    return rankings


def _join_shipped(shipped: Ranking, snapshot: Snapshot) -> Ranking:
    """Add the user's models to a shipped ranking. They replace shipped models with the same weights."""
    together = add_models(shipped, snapshot.results)
    added = [model for name, model in together.models.items() if name not in shipped.models]
    added_weights = {model.weights for model in added if model.average and not model.self_reported}
    return remove_models(
        together, [name for name, model in shipped.models.items() if model.weights in added_weights]
    )


def _measured_board(ranking: Ranking, snapshot: Snapshot) -> Board:
    by_column = {
        column: _column_scores(ranking, column) for column in (AVERAGE, *ranking.text_kinds, *ranking.tasks)
    }
    train_options = training_arguments(ranking, snapshot.folder)
    rows = []
    for name, model in ranking.models.items():
        profile = measured_profile(model, snapshot, train_options)
        profile.cautions += cautions(ranking, [name])
        entries = {column: scores[name] for column, scores in by_column.items() if name in scores}
        rows.append(BoardRow(name, profile, entries))

    notes = ranking.notes + [f"Left out: {note}" for note in snapshot.damaged]
    if ranking.averaged != ranking.tasks or any(model.average is None for model in ranking.models.values()):
        notes.insert(0, f"An average needs a score on each of: {', '.join(ranking.averaged)}.")
    key_parts = [ranking.protocol.name, ranking.suite, "strict" if ranking.splits == "strict" else None]
    return Board(
        key="-".join(part for part in key_parts if part),
        label=ranking.label,
        view="board",
        origin="demo" if ranking.demo else "measured",
        columns=[column for column, scores in by_column.items() if scores],
        tasks=list(ranking.data),
        rows=rows,
        notes=notes,
        ranking=ranking,
        study=snapshot.study if snapshot.results else None,
    )


def _column_scores(ranking: Ranking, column: str) -> dict[str, BoardScore]:
    """Score and rank the models that have this column."""
    tasks = ranking.averaged if column == AVERAGE else ranking.text_kinds.get(column, [column])
    scores = {}
    for name, model in ranking.models.items():
        if score := {**model.tasks, **model.text_kinds, AVERAGE: model.average}.get(column):
            scores[name] = score
    means = {name: score.mean for name, score in scores.items()}
    ranks = shared_ranks(means, partial(verdict_on, ranking, column))
    entries = {}
    for name, score in scores.items():
        seconds = fitting_seconds(ranking.models[name].tasks[task] for task in tasks)
        entries[name] = BoardScore(score.mean, score.sd, ranks[name], score.interval, seconds)
    return entries


def _reported_board(reported: Reported) -> Board:
    columns = [AVERAGE, *reported.study.tasks]
    printed = {name: {AVERAGE: model.average} | model.scores for name, model in reported.models.items()}
    rows = [BoardRow(name, reported_profile(name, reported), {}) for name in printed]
    for column in columns:
        means = {name: scores[column].mean for name, scores in printed.items()}
        ranks = shared_ranks(means, verdict=lambda a, b: None)  # the paper prints no intervals
        for row in rows:
            row.entries[column] = BoardScore(*printed[row.name][column], rank=ranks[row.name])
    return Board(
        key="reported",
        label="Reported by the paper",
        view="checkpoints",
        origin="reported",
        columns=columns,
        tasks=reported.study.tasks,
        rows=sorted(rows, key=lambda row: row.entries[AVERAGE].rank),
        notes=reported.cautions,
        study=reported.study,
    )
