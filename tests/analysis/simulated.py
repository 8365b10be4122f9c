"""Pairs of simulated models whose true gap is known."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from hub_release.analysis.gaps import Pair
from hub_release.analysis.scores import build_rankings
from hub_release.tasks.kinds import TASK_KINDS
from tests.analysis.made_up import result


@dataclass(frozen=True)
class Setting:
    """The design of a simulated comparison.

    A run gets a row right if the row's difficulty, plus noise of the model and of the seed, is low enough.
    """

    seeds: tuple[int, int] = (3, 3)
    folds: int = 1  # 1 is a fixed split
    tasks: int = 1  # each has its own rows and its own fit
    rows: int = 400
    shares: tuple[float, ...] = (0.5, 0.3, 0.2)  # of the classes; two are scored by the F1 of the second
    training_sd: float = 0.005  # the standard deviation of one fit's true accuracy
    gain: float = 0  # B's true accuracy above A's 75%

    def results(self, random):
        """Draw the results of the models a and b on every task."""
        return [run for number in range(self.tasks) for run in self._task_results(f"task-{number}", random)]

    def _task_results(self, task, random):
        classes = len(self.shares)
        kind = "binary" if classes == 2 else "multiclass"
        fold_of_row = np.arange(self.rows) % self.folds
        details = {"fold_of_row": fold_of_row.tolist()} if self.folds > 1 else {}
        template = result("template", task, kind=kind, rows=self.rows, details=details)
        gold = random.choice(classes, self.rows, p=self.shares)
        difficulty = random.normal(0, 0.7**0.5, self.rows)
        for model, seeds, accuracy in zip("ab", self.seeds, (0.75, 0.75 + self.gain), strict=True):
            model_noise = random.normal(0, 0.2**0.5, self.rows)
            for seed in range(seeds):
                threshold = ndtri(random.normal(accuracy, self.training_sd, self.folds))[fold_of_row]
                is_right = difficulty + model_noise + random.normal(0, 0.1**0.5, self.rows) < threshold
                answers = np.where(is_right, gold, (gold + random.integers(1, classes, self.rows)) % classes)
                fields = {"model": model, "seed": seed, "labels": list("abcd"[:classes])}
                fields |= {"gold": gold.tolist(), "predictions": answers.tolist()}
                yield template.model_copy(
                    update=fields | {"score": TASK_KINDS[kind].score(gold, answers, classes)}
                )

    def verdicts(self, trials):
        """Return the share of trials with each verdict on the average."""
        random = np.random.default_rng(0)
        rankings = (build_rankings(self.results(random))[0] for _ in range(trials))
        counts = Counter(Pair.of(ranking, "a", "b").on_average().verdict for ranking in rankings)
        return Counter({verdict: count / trials for verdict, count in counts.items()})
