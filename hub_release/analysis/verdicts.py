"""Compares a model with its base and with TF-IDF, and says in one sentence what that shows."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hub_release.analysis.gaps import ONE_SEED_REASON, Pair, without_verdict
from hub_release.analysis.render import EMPTY_CELL, Cell, ReportTable, gap_interval_text
from hub_release.analysis.scores import Ranking
from hub_release.artifacts.classifiers import TaskRecord
from hub_release.artifacts.intervals import Estimate, fold_dispersion, interval_of, jackknife, verdict_of
from hub_release.artifacts.scores import Score
from hub_release.artifacts.verdicts import AVERAGE, Difference, Gap, Verdict

_FEWEST_EXAMPLES = 10  # for an interval of the loss
_ALL_CORPORA = "all"
_SCORE_CLAUSES = {
    "better": "scores better than the base on the tasks",
    "worse": "scores worse than the base on the tasks",
    "equivalent": "is equivalent to the base on the tasks, within one point",
    "unclear": "has an unclear gap to the base on the tasks",
    "untested": f"has no verdict on the tasks, since {ONE_SEED_REASON}",
    None: "has no verdict on the tasks, since its comparison with the base is exploratory",
}


class Losses(NamedTuple):
    """For each held-out example: the base's summed loss, the model's, and the number of masked tokens."""

    base: np.ndarray
    adapted: np.ndarray
    counts: np.ndarray


def compare_with_base(
    model: str,
    weights: str,
    base: str,
    losses: Mapping[str, Losses],
    ranking: Ranking | None,
    verdicts_on: Collection[str] = (AVERAGE,),
) -> Verdict:
    """Compare a model with its base, on held-out text and on the tasks.

    Args:
        model: The model's name in the ranking.
        weights: The hash of its weights.
        base: The base's name in the ranking.
        losses: The losses of both, by corpus.
        ranking: The scores of both, and perhaps those of TF-IDF. None if no task was scored.
        verdicts_on: The gaps that get a verdict: the average, or kinds of text. The rest are exploratory.
    """
    loss_gaps = [_loss_gap(corpus, corpus_losses) for corpus, corpus_losses in losses.items()]
    if len(losses) > 1:
        pooled = Losses(*(np.concatenate(arrays) for arrays in zip(*losses.values(), strict=True)))
        loss_gaps.append(_loss_gap(_ALL_CORPORA, pooled))
    score_gaps = _score_gaps(ranking, base, model, verdicts_on) if ranking else []
    # The last gap of each list is the overall one.
    clauses = []
    if loss_gaps:
        clauses.append(_describe_loss(loss_gaps[-1]))
    if score_gaps:
        clauses.append(_describe_score(score_gaps[-1]))
    findings = "; it ".join(clauses) or "was not compared with the base"
    if not score_gaps:
        findings += ", and has no average score to compare" if ranking else ", and was scored on no task"
    deciding_gaps = score_gaps or loss_gaps
    return Verdict(
        model=model,
        weights=weights,
        losses=loss_gaps,
        scores=score_gaps,
        is_better=bool(deciding_gaps) and deciding_gaps[-1].verdict == "better",
        sentence=f"{model} {findings}.",
    )


def _loss_gap(corpus: str, losses: Losses) -> Gap:
    """Return the gap in loss per token, paired by example. It is "better" where the loss is lower."""
    tokens = losses.counts.sum()
    base_loss = float(losses.base.sum() / tokens)
    adapted_loss = float(losses.adapted.sum() / tokens)
    interval = None  # of the decrease in loss, so that higher is better, as for a score
    if len(losses.counts) >= _FEWEST_EXAMPLES:
        decreases = losses.base.astype(float) - losses.adapted
        leave_one_out = (decreases.sum() - decreases) / (tokens - losses.counts)
        example_ids = np.arange(len(decreases))
        decrease = Estimate(base_loss - adapted_loss, example_ids, jackknife(leave_one_out))
        interval = interval_of(decrease, fold_dispersion([decrease]))  # no folds, so the rows alone count
    return Gap(
        on=corpus,
        adapted=adapted_loss,
        base=base_loss,
        interval=(-interval.high, -interval.low) if interval else None,
        verdict=verdict_of(interval, margin=0),  # the margin is in points of F1, so no loss is "equivalent"
    )


def _score_gaps(ranking: Ranking, base: str, model: str, verdicts_on: Collection[str]) -> list[Gap]:
    """Return the gaps by task, by kind of text and last on average, or none if there is no average."""
    pair = Pair.of(ranking, base, model)
    average = pair.on_average()
    if average is None:
        return []
    tfidf = ranking.models.get("tfidf")
    tfidf_tasks = tfidf.tasks if tfidf else {}
    tfidf_means = {**tfidf.text_kinds, AVERAGE: tfidf.average} if tfidf else {}
    task_gaps = [_to_gap(difference, tfidf_tasks.get(difference.task)) for difference in pair.by_task()]
    mean_gaps = []
    for difference in (*pair.by_text_kind(), average):
        column = difference.task  # here a kind of text, or the average
        shown = difference if column in verdicts_on else without_verdict(difference)
        mean_gaps.append(_to_gap(shown, tfidf_means.get(column)))
    if len(task_gaps) == 1:  # one task is its own average
        return [mean_gaps[-1].model_copy(update={"on": task_gaps[0].on})]
    return task_gaps + mean_gaps


def _to_gap(difference: Difference, tfidf: Score | None) -> Gap:
    return Gap(
        on=difference.task,
        adapted=difference.b,
        base=difference.a,
        interval=difference.interval,
        tfidf=tfidf.mean if tfidf else None,
        verdict=difference.verdict,
    )


def _describe_loss(gap: Gap) -> str:
    finding = (
        f"fits held-out text {gap.verdict}" if gap.is_clear else "is not shown to fit held-out text better"
    )
    too_few = "" if gap.interval else f"; an interval needs {_FEWEST_EXAMPLES} held-out examples"
    return f"{finding} than the base (loss {gap.adapted:.3f} against {gap.base:.3f}{too_few})"


def _describe_score(gap: Gap) -> str:
    figures = f"{gap.adapted - gap.base:+z.1f} points, 95% interval {gap_interval_text(gap.interval)}"
    caution = ", and is no better than TF-IDF" if gap.tfidf is not None and gap.adapted <= gap.tfidf else ""
    return f"{_SCORE_CLAUSES[gap.verdict]} ({figures}){caution}"


def verdict_table(verdict: Verdict) -> ReportTable:
    """Tabulate one model's losses and scores beside its base's, under the verdict's sentence."""
    rows = [
        [Cell(f"held-out loss: {gap.on}"), *_gap_cells(gap, 3), Cell(EMPTY_CELL)] for gap in verdict.losses
    ]
    for gap in verdict.scores:
        tfidf = EMPTY_CELL if gap.tfidf is None else f"{gap.tfidf:.1f}"
        rows.append([Cell(f"score: {gap.on}"), *_gap_cells(gap, 1), Cell(tfidf)])
    return ReportTable(
        caption=verdict.sentence,
        columns=["", "base", verdict.model, "gap", "95% interval", "TF-IDF"],
        sections={"": rows},
    )


def losses_table(verdicts: Sequence[Verdict], demo: bool) -> ReportTable:
    """Tabulate each model's held-out loss on all its corpora. The table of claims has the tasks' scores."""
    rows = [
        [Cell(verdict.model), *_gap_cells(verdict.losses[-1], 3)] for verdict in verdicts if verdict.losses
    ]
    return ReportTable(
        caption=f"Loss on held-out text. {'Demo figures' if demo else 'Measured'}; lower is better.",
        columns=["model", "base's loss", "model's loss", "gap", "95% interval"],
        sections={"": rows},
        records=[_loss_record(verdict.model, gap, demo) for verdict in verdicts for gap in verdict.losses],
        notes=[verdict.sentence for verdict in verdicts if not verdict.scores],
    )


def _loss_record(model: str, gap: Gap, demo: bool) -> dict[str, object]:
    low, high = gap.interval or (None, None)
    return {
        "model": model,
        "measure": "loss",
        "on": gap.on,
        "own": gap.adapted,  # the documented name of this column
        "base": gap.base,
        "low": low,
        "high": high,
        "tfidf": gap.tfidf,
        "origin": "demo" if demo else "measured",
    }


def _gap_cells(gap: Gap, digits: int) -> list[Cell]:
    """Make the cells of the base's figure, the model's, their gap and its interval."""
    return [
        Cell(f"{gap.base:.{digits}f}"),
        Cell(f"{gap.adapted:.{digits}f}"),
        Cell(f"{gap.adapted - gap.base:+z.{digits}f}"),
        Cell(gap_interval_text(gap.interval, digits)),
    ]


def describe_wins_over_tfidf(tasks: Sequence[TaskRecord]) -> str:
    """Say on which tasks a trained classifier beats TF-IDF. A record without that test counts as no win."""
    clauses = []
    if tasks_won := [task.task for task in tasks if task.beats_baseline]:
        clauses.append(f"scores clearly above TF-IDF on {', '.join(tasks_won)}")
    if other_tasks := [task.task for task in tasks if not task.beats_baseline]:
        clauses.append(f"is not shown to beat TF-IDF on {', '.join(other_tasks)}")
    return f"It {', but '.join(clauses)}."
