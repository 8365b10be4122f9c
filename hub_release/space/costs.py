"""What a scored model costs: its size, and the time of its fine-tuning."""

from collections.abc import Iterable
from statistics import fmean

from hub_release.analysis.scores import ModelScores
from hub_release.artifacts.scores import Score

_MAX_SECONDS = 1e12  # a submitted result may hold anything


def parameters_of(model: ModelScores) -> int | None:
    """Return the model's number of parameters, with the smallest of its heads."""
    counts = [result.details.get("parameters") for result in model.results]
    return min((count for count in counts if isinstance(count, int) and count > 0), default=None)


def fitting_seconds(scores: Iterable[Score]) -> float | None:
    """Return one seed's CPU time for the fits behind these tasks' scores, or None if any is unknown."""
    seconds_by_fit = {}
    for score in scores:
        # A result holds its task's share of the fit's time.
        shares = [result.details.get("cpu_seconds", 0) for result in score.results]
        if not all(isinstance(share, int | float) and 0 < share < _MAX_SECONDS for share in shares):
            return None
        tasks = score.results[0].fitted_together or (score.results[0].task,)
        seconds_by_fit[tasks] = fmean(shares) * len(tasks)
    return sum(seconds_by_fit.values())
