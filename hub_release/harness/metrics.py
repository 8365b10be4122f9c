"""The tasks' metrics as modules of the `evaluate` library, which need no download."""

from functools import cache

import datasets
import evaluate

from hub_release.tasks.kinds import Labels, TaskKind, score


class _F1(evaluate.Metric):
    kind: TaskKind

    def __init__(self) -> None:
        super().__init__(keep_in_memory=True)

    def _info(self) -> evaluate.MetricInfo:
        # An integer feature would silently truncate a probability given in place of a label.
        value = datasets.Value("float64")
        label = datasets.List(value) if self.kind == "multilabel" else value
        return evaluate.MetricInfo(
            description=self.__doc__,
            citation="",
            inputs_description="Takes predictions, references and class_count. Returns f1, in percent.",
            features=datasets.Features({"predictions": label, "references": label}),
        )

    def _compute(self, predictions: Labels, references: Labels, class_count: int = 2) -> dict[str, float]:
        return {"f1": score(self.kind, references, predictions, class_count)}


class PositiveF1(_F1):
    """F1 of class 1."""

    kind = "binary"


class MacroF1(_F1):
    """The mean F1 of all declared classes, those that never occur included."""

    kind = "multiclass"


class MultilabelF1(_F1):
    """The mean F1 of all labels, from rows of 0 and 1."""

    kind = "multilabel"


@cache
def metric_for(kind: TaskKind) -> evaluate.Metric:
    return {"multiclass": MacroF1, "multilabel": MultilabelF1}.get(kind, PositiveF1)()


def measure(kind: TaskKind, gold: Labels, predictions: Labels, class_count: int) -> float:
    return metric_for(kind).compute(predictions=predictions, references=gold, class_count=class_count)["f1"]
