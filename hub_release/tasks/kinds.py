"""The kinds of task. Each knows how logits become labels, and how labels become a score."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

TaskKind = Literal["binary", "multiclass", "multilabel", "retrieval"]
Metric = Literal["f1", "macro-f1"]
# A class id for each row, or a 0/1 list for each row of a multi-label task.
Labels = list[int] | list[list[int]]
_EPSILON = 1e-12  # keeps the logarithm of a probability finite


class Multiclass:
    """One class for each text, scored by macro-F1 over the classes that have a test row."""

    metric: Metric = "macro-f1"
    problem_type = "single_label_classification"  # as transformers calls it
    is_multilabel = False
    reads_pairs = False
    scored_classes = slice(None)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Apply the softmax to each row of logits."""
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def logits(self, probabilities: np.ndarray) -> np.ndarray:
        """Return logits that give these probabilities."""
        return np.log(probabilities + _EPSILON)

    def decide(self, logits: np.ndarray) -> Labels:
        """Predict the class with the highest logit in each row."""
        return logits.argmax(axis=1).tolist()

    def confidence(self, logits: np.ndarray) -> np.ndarray:
        """Return the probability of each row's prediction."""
        return self.probabilities(logits).max(axis=1)

    def indicators(self, labels: ArrayLike, class_count: int) -> np.ndarray:
        """Encode labels as a boolean array of shape (rows, classes). Raise ValueError for invalid ones."""
        ids = np.asarray(labels)
        one_hot = ids[..., None] == np.arange(class_count)
        if ids.ndim != 1 or not one_hot.any(axis=1).all():
            raise ValueError(f"each label must be a class id from 0 to {class_count - 1}")
        return one_hot

    def statistics(self, gold: ArrayLike, predictions: ArrayLike, class_count: int) -> np.ndarray:
        """Return what each row adds to F1, in an array of shape (rows, scored classes, 3).

        The last axis says whether the class is a true positive, a gold label, and a predicted label.
        """
        is_gold = self.indicators(gold, class_count)[:, self.scored_classes]
        is_predicted = self.indicators(predictions, class_count)[:, self.scored_classes]
        if len(is_gold) != len(is_predicted):
            raise ValueError(f"there are {len(is_gold)} gold labels and {len(is_predicted)} predictions")
        return np.stack([is_gold & is_predicted, is_gold, is_predicted], axis=-1).astype(np.float32)

    def score_of_sums(self, sums: np.ndarray) -> np.ndarray:
        """Return F1 in percent, from sums of `statistics` over rows. A class with no gold row is left out."""
        true_positives, gold, predicted = np.moveaxis(sums.astype(float), -1, 0)
        f1 = 200 * true_positives / np.maximum(gold + predicted, 1)
        return f1.sum(axis=-1) / np.maximum((gold > 0).sum(axis=-1), 1)

    def score(self, gold: ArrayLike, predictions: ArrayLike, class_count: int) -> float:
        """Return the F1 of the predictions in percent, averaged over the scored classes."""
        return float(self.score_of_sums(self.statistics(gold, predictions, class_count).sum(axis=0)))


class Binary(Multiclass):
    """Two classes, scored by the F1 of the second."""

    metric = "f1"
    scored_classes = slice(1, 2)


class Retrieval(Binary):
    """Binary classification of a query and a passage."""

    reads_pairs = True


class Multilabel(Multiclass):
    """Any number of labels for each text, scored by macro-F1."""

    problem_type = "multi_label_classification"
    is_multilabel = True

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Apply the sigmoid to each logit, in a form that cannot overflow."""
        return np.exp(-np.logaddexp(0, -logits))

    def logits(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the log-odds of these probabilities."""
        return np.log((probabilities + _EPSILON) / (1 - probabilities + _EPSILON))

    def decide(self, logits: np.ndarray) -> Labels:
        """Predict every label whose probability is above 0.5."""
        return (logits > 0).astype(int).tolist()

    def confidence(self, logits: np.ndarray) -> np.ndarray:
        """Return the probability that all of a row's decisions are right, if they are independent."""
        return self.probabilities(np.abs(logits)).prod(axis=1)

    def indicators(self, labels: ArrayLike, class_count: int) -> np.ndarray:
        """Encode labels as a boolean array of shape (rows, classes). Raise ValueError for invalid ones."""
        flags = np.asarray(labels)
        if flags.shape[1:] != (class_count,) or not ((flags == 0) | (flags == 1)).all():
            raise ValueError(f"each row must hold {class_count} values, each 0 or 1")
        return flags == 1


Kind = Multiclass  # for annotations: every kind derives from it
TASK_KINDS: dict[TaskKind, Kind] = {
    "binary": Binary(),
    "multiclass": Multiclass(),
    "multilabel": Multilabel(),
    "retrieval": Retrieval(),
}
