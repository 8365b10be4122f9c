"""The tasks' metric as a module of the `evaluate` library, which needs no download."""

from functools import cache

import datasets
import evaluate

from hub_release.tasks.kinds import TASK_KINDS, Labels, TaskKind


class F1(evaluate.Metric):
    """F1 of class 1 for binary and retrieval tasks, and otherwise macro-F1 over the classes that occur."""

    def __init__(self, kind: TaskKind) -> None:
        self.kind = TASK_KINDS[kind]
        super().__init__(keep_in_memory=True)

    def _info(self) -> evaluate.MetricInfo:
        # An integer feature would silently truncate a probability given in place of a label.
        number = datasets.Value("float64")
        label = datasets.List(number) if self.kind.is_multilabel else number
        return evaluate.MetricInfo(
            description=self.__doc__,
            citation="",
            inputs_description="Takes predictions, references and class_count. Returns f1, in percent.",
            features=datasets.Features({"predictions": label, "references": label}),
        )

    def _compute(self, predictions: Labels, references: Labels, class_count: int = 2) -> dict[str, float]:
        return {"f1": self.kind.score(references, predictions, class_count)}


@cache
def _load_metric(kind: TaskKind) -> evaluate.Metric:
    return F1(kind)


def measure(kind: TaskKind, gold: Labels, predictions: Labels, class_count: int) -> float:
    """Score a run's predictions, in percent. The formula is in `tasks.kinds`."""
    scores = _load_metric(kind).compute(predictions=predictions, references=gold, class_count=class_count)
    return scores["f1"]
