"""A board: scores that may be ranked together. Reported and measured ones never share one."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from statistics import fmean

from hub_release.analysis.compare import compare_in, compare_models, decisions_in
from hub_release.analysis.conclusions import AVERAGE, ONE_SEED
from hub_release.analysis.render import ReportTable
from hub_release.analysis.scores import Ranking, cautions, joined, summarize
from hub_release.analysis.tables import comparison_table, reported_comparison_table
from hub_release.artifacts.registry import Reported, load_reported
from hub_release.artifacts.significance import Decision, Score
from hub_release.core.errors import InputError
from hub_release.space.guide import training_tasks
from hub_release.space.profiles import Profile, measured_profile, reported_profile
from hub_release.space.snapshot import Snapshot

Decisions = Callable[[str, str], dict[str, Decision]]


@dataclass(frozen=True)
class BoardScore:
    mean: float
    sd: float | None
    rank: int  # equal scores share one
    interval: tuple[float, float] | None = None
    ties: bool = False  # `compare` tests it against the best, and cannot tell the two apart
    weak: bool = False  # it does not beat a baseline
    cpu_seconds: float | None = None  # of one seed's fine-tuning


@dataclass(frozen=True)
class BoardRow:
    name: str
    profile: Profile
    entries: dict[str, BoardScore]  # by column; a gap has none


@dataclass(frozen=True)
class Board:
    key: str  # in a view's address
    label: str
    origin: str  # reported, measured or demo
    columns: list[str]  # the average, if any model has one, and then the tasks
    rows: list[BoardRow]
    legend: str
    notes: list[str]
    ranking: Ranking | None  # reported scores have none, and so no intervals or tests
    decisions: Decisions  # those of `compare`, by column

    def is_better(self, row: BoardRow, other: BoardRow, column: str) -> bool:
        gap = self.decisions(row.name, other.name).get(column)
        return gap is not None and gap.verdict == "worse"

    def comparison(self, a: str, b: str) -> ReportTable:
        """What `hub-release compare` gives. A pair that lacks the board's average gets its own."""
        if a == b or not {a, b} <= {row.name for row in self.rows}:
            raise InputError("Choose two different models.")
        if (ranking := self.ranking) is None:
            return reported_comparison_table(load_reported(), a, b)
        pair, subject = [ranking.models[a], ranking.models[b]], f"A is {a}, B is {b}"
        if all(model.average for model in pair):
            return comparison_table(subject, [compare_in(ranking, a, b)])
        own = compare_models(
            a, b, [run for model in pair for score in model.tasks.values() for run in score.results]
        )
        notes = ["This average is the pair's, and not the board's."] if own.average else []
        return comparison_table(subject, [own], notes)


def boards_of(snapshot: Snapshot) -> list[Board]:
    study = snapshot.study
    rankings = summarize(snapshot.results, study.tasks if study else ())
    # Fine-tuning says more than a probe does.
    rankings.sort(
        key=lambda each: (each.protocol.name != (study and study.protocol), each.protocol.deterministic)
    )
    for shipped in snapshot.shipped.rankings:
        rankings = _with_shipped(rankings, shipped, snapshot)
    boards = [_measured(ranking, snapshot) for ranking in rankings]
    if study and (reported := load_reported()).is_about(study):
        boards.insert(1, _reported(reported))
    seen = Counter[str]()
    for place, board in enumerate(boards):
        seen[board.key] += 1
        if (count := seen[board.key]) > 1:
            boards[place] = replace(board, key=f"{board.key}-{count}", label=f"{board.label} ({count})")
    return boards


def _with_shipped(rankings: list[Ranking], shipped: Ranking, snapshot: Snapshot) -> list[Ranking]:
    """The user's rows join a shipped suite, which replaces their own ranking unless that shows more."""
    together = joined(shipped, snapshot.results)
    for place, own in enumerate(rankings):
        same_average = not snapshot.study or set(own.averaged) == set(shipped.averaged)
        if same_average and all(shipped.takes(own.result_of(task)) for task in own.data):
            return [*rankings[:place], together, *rankings[place + 1 :]]
    return [*rankings, together]


def _measured(ranking: Ranking, snapshot: Snapshot) -> Board:
    scores = {
        name: ({AVERAGE: model.average} if model.average else {}) | model.tasks
        for name, model in ranking.models.items()
    }
    columns = [
        column for column in (AVERAGE, *ranking.tasks) if any(column in row for row in scores.values())
    ]
    entries: dict[str, dict[str, BoardScore]] = {name: {} for name in scores}
    decisions = cache(partial(decisions_in, ranking))
    for column in columns:
        rivals = {name: row[column] for name, row in scores.items() if column in row}
        for name, entry in _column(ranking, column, rivals, decisions).items():
            entries[name][column] = entry
    tasks = training_tasks(ranking)
    rows = [
        BoardRow(name, measured_profile(model, snapshot, tasks), entries[name])
        for name, model in ranking.models.items()
    ]
    for row in rows:
        row.profile.cautions += cautions(ranking, [row.name])

    has_seeds = any(entry.sd is not None for row in rows for entry in row.entries.values())
    legend = (
        f"F1 in percent, above its 95% interval over test rows{' and seeds' if has_seeds else ''}. Bold is "
        "the best. A shaded score ties with it: Compare tests the gap, and finds it unclear."
    )
    if not (has_seeds or ranking.protocol.deterministic):
        legend += f" {ONE_SEED.capitalize()}."
    notes = ranking.notes + [f"Left out: {note}" for note in snapshot.damaged]
    if ranking.averaged != ranking.tasks or any(model.average is None for model in ranking.models.values()):
        notes.insert(0, f"An average needs a score on each of: {', '.join(ranking.averaged)}.")
    strict = "strict" if ranking.splits == "strict" else None
    key = "-".join(filter(None, [ranking.protocol.name, ranking.suite, strict]))
    origin = "demo" if ranking.demo else "measured"
    return Board(key, ranking.label, origin, columns, rows, legend, notes, ranking, decisions)


def _column(
    ranking: Ranking, column: str, scores: dict[str, Score], decisions: Decisions
) -> dict[str, BoardScore]:
    means = {name: score.mean for name, score in scores.items()}
    best, ranks = max(means, key=means.__getitem__), _ranks(means.values())
    floor = max((mean for name, mean in means.items() if ranking.models[name].is_baseline), default=-1)
    entries = {}
    for name, score in scores.items():
        model = ranking.models[name]
        parts = [model.tasks[task] for task in ranking.averaged] if column == AVERAGE else [score]
        gap = decisions(best, name).get(column) if name != best else None
        entries[name] = BoardScore(
            score.mean,
            score.sd,
            ranks[score.mean],
            score.interval,
            ties=gap is not None and gap.verdict == "unclear",
            weak=not model.is_baseline and score.mean <= floor + 1e-9,
            cpu_seconds=_cpu_seconds(parts),
        )
    return entries


def _cpu_seconds(scores: Sequence[Score]) -> float | None:
    """The CPU time of all the fits behind these scores. A result holds its task's share of one fit."""
    fits = {}
    for score in scores:
        shares = [result.details.get("cpu_seconds", 0) for result in score.results]
        if not all(isinstance(each, int | float) and 0 < each < 1e12 for each in shares):
            return None
        tasks = score.results[0].fitted_together or (score.results[0].task,)
        fits[tasks] = fmean(shares) * len(tasks)
    return sum(fits.values())


def _reported(reported: Reported) -> Board:
    scores = {name: {AVERAGE: model.average} | model.scores for name, model in reported.models.items()}
    columns = [AVERAGE, *reported.study.tasks]
    ranks = {column: _ranks(row[column].mean for row in scores.values()) for column in columns}
    rows = [
        BoardRow(
            name,
            reported_profile(name, reported),
            {column: BoardScore(mean, sd, ranks[column][mean]) for column, (mean, sd) in row.items()},
        )
        for name, row in sorted(scores.items(), key=lambda each: -each[1][AVERAGE].mean)
    ]
    legend = (
        f"{reported.study.release.description} F1 in percent ± standard deviation over seeds, as the paper "
        "prints them; none was measured here. Bold is the highest."
    )
    notes = [
        f'These are scores of the authors\' own checkpoints, from "{reported.source}".',
        *reported.cautions,
    ]
    return Board(
        "reported", "Reported by the paper", "reported", columns, rows, legend, notes, None, lambda a, b: {}
    )


def _ranks(means: Iterable[float]) -> dict[float, int]:
    """Scores that are shown alike share a rank."""
    ordered, first = sorted(means, reverse=True), dict[float, int]()
    return {mean: first.setdefault(round(mean, 1), place) for place, mean in enumerate(ordered, 1)}
