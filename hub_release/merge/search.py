"""Searches for the weights of a linear merge. Candidates are merged in memory, and see no test row."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hub_release.artifacts.classifiers import LogitLayout, record_file, row_hash, training_hashes
from hub_release.artifacts.facts import WeightSearch
from hub_release.artifacts.models import class_labels, model_kind, read_config
from hub_release.classify.data import Split, TaskData
from hub_release.classify.splits import find_duplicates
from hub_release.core.errors import InputError, StepError
from hub_release.core.progress import Progress
from hub_release.encoder.checkpoints import load_as_saved, load_tokenizer
from hub_release.encoder.engine import Engine
from hub_release.encoder.masked_loss import MAX_LENGTH, sample_masked_examples, summed_losses, target_counts
from hub_release.encoder.model import max_positions
from hub_release.encoder.tokens import tokenize
from hub_release.merge.sources import LoadedModel

Weights = tuple[float, ...]
Cost = tuple[float, ...]  # lower is better; a later entry breaks a tie
_SAMPLE_TOKENS = 12_000
_STEPS = (0.3, 0.15)
_MAX_CANDIDATES_PER_SOURCE = 8
_MIN_ROWS = 10
_NO_SEARCH = "Train the classifiers again on the same rows, with --test and no folds, or merge with `soup`."


def search_weights(
    sources: Sequence[LoadedModel], base: LoadedModel | None, folder: Path, tasks: Sequence[TaskData]
) -> WeightSearch:
    """Find the best weights, and measure each source alone and the winner without it.

    `folder` is that of any one source. Its model is loaded once more, to hold each candidate.
    """
    kind = model_kind(folder)
    if kind not in ("masked-lm", "classifier"):
        raise InputError("Bare encoders have no loss or score to search by. Merge them with `soup`.")
    engine = Engine(load_as_saved(folder).requires_grad_(False))
    tokenizer = load_tokenizer(folder)
    limit = max_positions(read_config(folder)) or MAX_LENGTH
    measure_cost = (
        _validation_score(engine, tokenizer, limit, tasks, folder)
        if kind == "classifier"
        else _training_loss(engine, tokenizer, limit, tasks)
    )
    states = [source.weights for source in sources]
    costs: dict[Weights, Cost] = {}
    progress = Progress("candidates")

    def cost(weights: Weights) -> Cost:
        if weights not in costs:
            _mix(engine.model, states, weights)
            costs[weights] = measure_cost()
            progress.advance()
        return costs[weights]

    def loss_or_score(cost: Cost) -> float | None:
        return abs(cost[0]) if math.isfinite(cost[0]) else None

    count = len(sources)
    best = best_weights(cost, count)
    base_figure = None
    if base:
        _mix(engine.model, [base.weights], (1.0,))
        base_figure = loss_or_score(measure_cost())
    return WeightSearch(
        weights=list(best),
        measure="validation score" if kind == "classifier" else "loss on training text",
        tasks=[rows.task.name for rows in tasks],
        best=loss_or_score(cost(best)),
        soup=loss_or_score(cost(_uniform(count))),
        alone=[loss_or_score(cost(_alone(best, index))) for index in range(count)],
        without=[loss_or_score(cost(_without(best, index))) for index in range(count)],
        candidates=len(costs),
        base=base_figure,
    )


def keep_rows_unseen_by(rows: TaskData, sources: Sequence[Path]) -> TaskData:
    """Return the task with validation rows that none of these classifiers was trained on."""
    hashes = {folder: training_hashes(folder) for folder in sources}
    if unknown := [folder for folder in sources if hashes[folder] is None and record_file(folder)]:
        raise InputError(f"{unknown[0]} does not say which rows it was trained on. {_NO_SEARCH}")
    seen = {row for folder_hashes in hashes.values() for row in folder_hashes or ()}
    if not seen:
        return rows
    # A classifier from elsewhere is trusted to have left out the validation split, and nothing else.
    offered = Split.joined([rows.train, rows.validation] if all(hashes.values()) else [rows.validation])
    learnt = [row for row in (*rows.train.inputs, *rows.validation.inputs) if row_hash(row) in seen]
    near = find_duplicates(learnt, offered.inputs)
    held_out = offered.where(index not in near for index in range(len(offered)))
    if len(held_out) < min(_MIN_ROWS, len(rows.validation)) or not rows.task.can_score(held_out.labels):
        raise InputError(
            f"Only {len(held_out)} rows of the task {rows.task.name}, besides its test rows, were held out "
            f"by every classifier, which is too few to search by. {_NO_SEARCH}"
        )
    return replace(rows, validation=held_out)


def best_weights(cost: Callable[[Weights], Cost], count: int) -> Weights:
    """Search the simplex, from the best of the soup, each source and each leave-one-out soup."""
    soup = _uniform(count)
    starts = [soup, *(move(soup, index) for move in (_without, _alone) for index in range(count))]
    best = min(starts, key=cost)
    tried = set(starts)
    for step in _STEPS:
        start = None
        while start != best:
            start = best
            for candidate in [_moved(start, index, step) for index in range(count)]:
                if len(tried) < _MAX_CANDIDATES_PER_SOURCE * count:
                    tried.add(candidate)
                    best = min(best, candidate, key=cost)
    # A source that adds nothing is dropped.
    while (better := min(best, *(_without(best, index) for index in range(count)), key=cost)) != best:
        best = better
    return best


def _uniform(count: int) -> Weights:
    return _normalised(np.ones(count))


def _alone(weights: Weights, index: int) -> Weights:
    return _moved(weights, index, 1)


def _moved(weights: Weights, index: int, share: float) -> Weights:
    """Move the weights by `share` of the way towards one source alone."""
    return _normalised((1 - share) * np.array(weights) + share * np.eye(len(weights))[index])


def _without(weights: Weights, index: int) -> Weights:
    others = 1 - np.eye(len(weights))[index]
    return _normalised(others * weights if (others * weights).any() else others)


def _normalised(values: np.ndarray) -> Weights:
    return tuple((values / values.sum()).round(4).tolist())


@torch.no_grad()
def _mix(model: Any, states: Sequence[Mapping[str, torch.Tensor]], weights: Weights) -> None:
    """Set the model's parameters to a weighted mean of the states."""
    for name, parameter in model.named_parameters():
        if name not in states[0]:  # a masked language model's pooler, which is not merged
            continue
        parameter.zero_()
        for state, weight in zip(states, weights, strict=True):
            parameter.add_(state[name].to(parameter.device), alpha=weight / sum(weights))


def _training_loss(
    engine: Engine, tokenizer: Any, limit: int, tasks: Sequence[TaskData]
) -> Callable[[], Cost]:
    """Return a function that measures the masked-LM loss on training text, sampled equally by task."""
    examples = []
    for rows in tasks:
        texts = [text for row in rows.train.inputs for text in row if text]
        examples += sample_masked_examples(tokenizer, texts, _SAMPLE_TOKENS / len(tasks), limit)

    def loss() -> Cost:
        mean = summed_losses(engine, examples).sum() / target_counts(examples).sum()
        return (float(mean) if np.isfinite(mean) else math.inf,)

    return loss


def _validation_score(
    engine: Engine, tokenizer: Any, limit: int, tasks: Sequence[TaskData], classifier: Path
) -> Callable[[], Cost]:
    """Return a function that measures the mean score. The squared error of the probabilities breaks ties."""
    labels = class_labels(read_config(classifier))
    max_length = LogitLayout.of(classifier).max_length
    prepared = []
    for rows in tasks:
        split = rows.validation
        if not rows.task.can_score(split.labels):
            raise InputError(
                f"The task {rows.task.name} has no validation rows that can be scored. Add some."
            )
        docs = tokenize(tokenizer, split.texts, split.pairs, max_length, limit)
        prepared.append((rows.task, docs, split.labels, _logit_columns(rows, labels)))

    def score() -> Cost:
        scores = []
        errors = []
        for task, docs, gold, columns in prepared:
            try:
                logits = engine.classify(docs)[:, columns]
            except StepError:  # they are not finite
                return (math.inf,)
            scores.append(task.score(gold, task.kind_rules.decide(logits)))
            errors.append(
                np.square(
                    task.kind_rules.probabilities(logits) - task.kind_rules.indicators(gold, len(columns))
                ).mean()
            )
        return -float(np.mean(scores)), float(np.mean(errors))

    return score


def _logit_columns(rows: TaskData, labels: list[str]) -> list[int]:
    task = rows.task
    unnamed = [f"LABEL_{index}" for index in range(len(labels))] if len(labels) == len(task.labels) else []
    for names in ([f"{task.name}:{label}" for label in task.labels], task.labels, unnamed):
        if names and set(names) <= set(labels):
            return list(map(labels.index, names))
    raise InputError(
        f"The classifiers' labels, {labels}, lack those of the task {task.name}, {task.labels}. "
        "Give a --task that they were trained on."
    )
