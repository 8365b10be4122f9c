"""What a scored model costs: its size, and the time of its fine-tuning."""

from collections.abc import Iterable
from statistics import fmean

from hub_release.analysis.scores import ModelScores
from hub_release.artifacts.scores import Score


def parameters_of(model: ModelScores) -> int | None:
    """Return the model's number of parameters, with the smallest of its heads."""
    counts = [result.details.get("parameters") for result in model.results]
    return min(filter(None, counts), default=None)


def fitting_seconds(scores: Iterable[Score]) -> float | None:
    """Return one seed's CPU time for the fits behind these tasks' scores, or None if any is unknown."""
    seconds_by_fit = {}
    for score in scores:
        # A result holds its task's share of the fit's time.
        shares = [result.details.get("cpu_seconds", 0) for result in score.results]
        if not all(shares):
            return None
        tasks = score.results[0].fitted_together or (score.results[0].task,)
        seconds_by_fit[tasks] = fmean(shares) * len(tasks)
    return sum(seconds_by_fit.values())
