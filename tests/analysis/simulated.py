"""Pairs of simulated models whose true gap is known."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import ndtri

from hub_release.analysis.claims import answers
from hub_release.analysis.compare import decisions_in
from hub_release.analysis.scores import summarize
from hub_release.artifacts.layout import Layout
from hub_release.tasks.kinds import TASK_KINDS
from tests.analysis.made_up import result, study


@dataclass(frozen=True)
class Setting:
    """A run gets a row right unless the row's difficulty, the model's quirk and the seed's are too high."""

    seeds: tuple[int, int] = (3, 3)
    tasks: int = 1  # they share their rows, and most of what makes a row hard for a model
    rows: int = 400
    shares: tuple[float, ...] = (0.5, 0.3, 0.2)  # of the classes; two are scored by the F1 of the second
    luck: float = 0.005  # the deviation of a seed's true accuracy, on all tasks at once
    guesses: bool = False  # its other rows get a guess by the shares, and not a wrong class
    gain: float = 0  # B's true accuracy above A's 75%

    def results(self, random, models="ab"):
        kind, classes = "binary" if len(self.shares) == 2 else "multiclass", len(self.shares)
        shape, tasks = (self.tasks, self.rows), [f"task-{number}" for number in range(self.tasks)]
        details = {"examples": list(range(self.rows)), "fitted_together": tasks}

        def noise(variance):
            return (random.normal(size=self.rows) + random.normal(size=shape)) * np.sqrt(variance / 2)

        gold, difficulty = random.choice(classes, shape, p=self.shares), noise(0.7)
        results, forms = [], [result("form", task, kind=kind, rows=self.rows) for task in tasks]
        for place, model in enumerate(models):  # all but the first are like B
            seeds, accuracy = (self.seeds[1], 0.75 + self.gain) if place else (self.seeds[0], 0.75)
            quirks = noise(0.2)
            for seed in range(seeds):
                is_right = difficulty + quirks + noise(0.1) < ndtri(random.normal(accuracy, self.luck))
                wrong = (gold + random.integers(1, classes, shape)) % classes
                wrong = random.choice(classes, shape, p=self.shares) if self.guesses else wrong
                answers = np.where(is_right, gold, wrong)
                for form, truth, own in zip(forms, gold, answers, strict=True):
                    fields = {"model": model, "seed": seed, "gold": truth.tolist(), "details": details}
                    fields |= {"labels": list("abcd"[:classes])}
                    fields |= {
                        "predictions": own.tolist(),
                        "score": TASK_KINDS[kind].score(truth, own, classes),
                    }
                    results.append(form.model_copy(update=fields))
        return results

    def trials(self, count):
        """The share of trials with each verdict on the average, and with a clear one on any task."""
        random, found = np.random.default_rng(0), Counter()
        for _ in range(count):
            decisions = decisions_in(summarize(self.results(random))[0], "a", "b")
            found[decisions.pop("average").verdict] += 1
            found["any task"] += any(each.verdict != "unclear" for each in decisions.values())
        return Counter({name: times / count for name, times in found.items()})

    def false_claims(self, count):
        """The share of studies of three corpora in which any claim is clear."""
        record = study({"a": "academic", "s": "synthetic", "f": "web"}, [])
        random, nowhere, wrong = np.random.default_rng(0), Layout(Path("nowhere")), 0
        for _ in range(count):
            ranking = summarize(self.results(random, record.variants))[0]
            wrong += any(each.decision.verdict != "unclear" for each in answers(record, ranking, nowhere))
        return wrong / count
