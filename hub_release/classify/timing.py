"""Estimates what fine-tuning will cost, by timing a few real steps."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from hub_release.classify.examples import pool_examples
from hub_release.classify.finetune import (
    FineTuner,
    TrainingSet,
    build_network,
    build_training_set,
    hidden_size,
)
from hub_release.classify.protocols import FineTuning
from hub_release.classify.runs import Fit, FitCost
from hub_release.encoder import hardware
from hub_release.encoder.engine import Engine
from hub_release.encoder.model import Model
from hub_release.encoder.tokens import Tokens, token_count

_TIMED_SECONDS = 1.0
_MAX_TIMED_STEPS = 10
_PROCESS_BYTES = 1_500_000_000  # the libraries, the rows, and the states of frozen layers


@dataclass(frozen=True)
class Pace:
    """The seconds that a model takes on this machine."""

    per_training_token: float
    per_inference_token: float
    per_update: float  # of the weights, once a step


def finetuning_cost(model: Model, protocol: FineTuning, fits: Sequence[Fit], side_by_side: bool) -> FitCost:
    """Estimate the time and memory of a model's fits, from a few steps of the first.

    With `side_by_side`, the steps get one worker's share of the cores. On a busy machine, threads that wait
    for each other take many times as long as workers do.
    """
    tokenizer = model.tokenizer(protocol.max_length)
    network = build_network(fits[0], protocol)
    engine = Engine(network, model.runtime, expected_tokens=1)  # at training's precision, but not compiled
    training_set = build_training_set(fits[0].tasks, protocol, tokenizer)
    trainer = FineTuner(engine, protocol, total_steps=100 * _MAX_TIMED_STEPS, losses=training_set.losses)
    cost = _required_resources(engine, model.runtime.device, len(fits))
    workers = cost.max_workers() if side_by_side else 1
    with hardware.thread_limit(cost.cores // workers):
        pace = measure_pace(trainer, training_set)

    def tokenize_split(fit: Fit, split_name: str) -> list[Tokens]:
        examples, _ = pool_examples([data.splits[split_name] for data in fit.tasks])
        return tokenizer(examples)

    seconds = 0.0
    for fit in fits:
        docs = tokenize_split(fit, "train")
        epochs = protocol.epochs_for(len(docs), hidden_size(network))
        steps_per_epoch = math.ceil(len(docs) / protocol.batch_size)
        seconds += epochs * (token_count(docs) * pace.per_training_token + steps_per_epoch * pace.per_update)
        validations = epochs if protocol.keep_epoch == "best" else 1
        seconds += validations * token_count(tokenize_split(fit, "validation")) * pace.per_inference_token
        seconds += token_count(tokenize_split(fit, "test")) * pace.per_inference_token
    return replace(cost, seconds=seconds)


def _required_resources(engine: Engine, device: str, fit_count: int) -> FitCost:
    """Return the memory that the fits need and the processors that they may use, without their time."""
    weight_bytes = engine.model.get_memory_footprint()
    training_bytes = hardware.training_bytes(engine.model, engine.dtype, engine.micro_batch_tokens)
    on_cpu = engine.device.type == "cpu"
    return FitCost(
        weight_bytes=weight_bytes,
        fit_count=fit_count,
        worker_bytes=_PROCESS_BYTES + 2 * weight_bytes + training_bytes,
        cores=hardware.usable_cores() if on_cpu else 1,
        gpus=hardware.visible_gpus(device) if engine.device.type == "cuda" else (),
    )


def measure_pace(trainer: FineTuner, training_set: TrainingSet) -> Pace:
    """Time steps on random batches, for about a second after a first step that warms the machine up."""
    random = np.random.default_rng(0)
    _time_step(trainer, training_set, random)
    backward_seconds = 0.0
    tokens = 0
    update_seconds: list[float] = []
    while backward_seconds < _TIMED_SECONDS and len(update_seconds) < _MAX_TIMED_STEPS:
        step_tokens, step_backward_seconds, step_update_seconds = _time_step(trainer, training_set, random)
        tokens += step_tokens
        backward_seconds += step_backward_seconds
        update_seconds.append(step_update_seconds)

    per_training_token = backward_seconds / tokens
    engine = trainer.engine
    forward_share = engine.flops_per_token(training=False) / engine.flops_per_token(training=True)
    return Pace(per_training_token, per_training_token * forward_share, fmean(update_seconds))


def _time_step(
    trainer: FineTuner, training_set: TrainingSet, random: np.random.Generator
) -> tuple[int, float, float]:
    """Train on a small random batch. Return its tokens, and the seconds of its gradient and of its update."""
    docs = training_set.docs
    indices = random.permutation(len(docs))[: trainer.protocol.batch_size]
    # Half a micro-batch keeps the step short, however long the texts are.
    cumulative_tokens = np.cumsum([len(docs[index]) for index in indices])
    doc_count = np.count_nonzero(cumulative_tokens <= trainer.engine.micro_batch_tokens // 2)
    indices = indices[: max(1, int(doc_count))]
    batch = [docs[index].windows[0] for index in indices]
    trainer.cache_frozen_states(batch)

    started = time.perf_counter()
    trainer.backward(batch, training_set.targets[indices].tolist())
    update_started = time.perf_counter()
    trainer.update()
    return token_count(batch), update_started - started, time.perf_counter() - update_started
