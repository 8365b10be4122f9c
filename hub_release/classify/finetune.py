"""Fine-tuning on one or more tasks, with gradient accumulation, early stopping and resuming."""

import math
import pickle
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch

from hub_release.classify.data import TaskData
from hub_release.classify.examples import pool_examples
from hub_release.classify.logits import select_logits, task_columns
from hub_release.classify.protocols import FineTuning
from hub_release.classify.runs import Fit, FitOutput
from hub_release.core.errors import StepError
from hub_release.core.progress import Progress, say
from hub_release.encoder.classifier import freeze, lowest_modules, new_classifier
from hub_release.encoder.engine import Engine
from hub_release.encoder.hardware import memory_errors
from hub_release.encoder.loss import UNLABELLED, TaskLoss, multitask_loss
from hub_release.encoder.model import ModelTokenizer
from hub_release.encoder.tokens import Tokens, token_count
from hub_release.tasks.kinds import Labels

SAVE_SECONDS = 45.0  # less work than this is not worth writing four copies of the weights
_STATE_FORMAT = 1


@dataclass(frozen=True)
class TrainingSet:
    """The training examples of all of a classifier's tasks."""

    docs: list[Tokens]
    targets: np.ndarray  # a row for each example; a task's columns are UNLABELLED where it lacks the example
    losses: list[TaskLoss]  # one for each task


@dataclass
class _History:
    """The progress of training, as it is saved with the training state."""

    losses: list[float] = field(default_factory=list)  # of each finished epoch
    scores: list[float] = field(default_factory=list)  # on validation, if that picks the epoch
    best_epoch: int = 0  # counted from 1
    best_weights: dict[str, torch.Tensor] = field(default_factory=dict)
    seconds: float = 0.0
    cpu_seconds: float = 0.0  # summed over threads; other programs add little to it

    def is_finished(self, epochs: int, patience: int | None) -> bool:
        """Return whether all epochs have run, or `patience` epochs have passed since the best one."""
        return len(self.losses) == epochs or len(self.losses) - self.best_epoch == patience


class FineTuner:
    """An AdamW trainer of a classifier. A batch's gradient does not depend on its micro-batches."""

    def __init__(
        self, engine: Engine, protocol: FineTuning, total_steps: int, losses: Sequence[TaskLoss]
    ) -> None:
        self.engine = engine
        self.protocol = protocol
        self.total_steps = total_steps
        self.losses = losses
        self.steps_done = 0
        self._parameters = [parameter for parameter in engine.model.parameters() if parameter.requires_grad]
        self._cacheable_modules = _find_cacheable_modules(engine.model, protocol)
        embeddings = engine.model.get_input_embeddings().weight
        embeddings.grad = torch.zeros_like(embeddings) if embeddings.requires_grad else None
        self.optimizer = torch.optim.AdamW(self._parameter_groups(), fused=True)
        self._peak_rates = [group["lr"] for group in self.optimizer.param_groups]

    def cache_frozen_states(self, docs: Sequence[Tokens]) -> None:
        """Run the frozen layers on the documents now, if their states will be the same in every epoch."""
        layers = self._cacheable_modules[1:]  # the first module is the embeddings
        self.engine.cache_frozen_states(docs, len(layers))

    def step(self, docs: Sequence[Tokens], labels: Labels) -> float:
        """Learn from one whole batch, and return its mean loss."""
        loss = self.backward(docs, labels)
        gradient_norm = self.update()
        if not (math.isfinite(loss) and math.isfinite(gradient_norm)):
            raise StepError(
                f"The loss or its gradient is NaN or infinite at step {self.steps_done}. "
                "Check the model's weights, or lower 'learning_rate' in a protocol file."
            )
        return loss

    def backward(self, docs: Sequence[Tokens], labels: Labels) -> float:
        """Add the gradient of the batch's mean loss, and return that loss. `labels` covers all tasks."""
        self.engine.model.train()
        for module in self._cacheable_modules:
            module.eval()
        targets = torch.tensor(labels, device=self.engine.device).view(len(docs), -1)

        def accumulate(micro_batches: list[list[int]]) -> float:
            total_loss = torch.zeros((), device=self.engine.device)
            for indices in micro_batches:
                logits = self.engine.class_logits([docs[index] for index in indices])
                loss = multitask_loss(self.losses, logits, targets[indices]) / len(docs)
                loss.backward()
                total_loss += loss.detach()
            return total_loss.item()

        return self.engine.within_memory(docs, accumulate)

    def update(self) -> float:
        """Move the weights along the clipped gradient, and return its norm before clipping."""
        norm = torch.nn.utils.clip_grad_norm_(self._parameters, self.protocol.max_gradient_norm)
        for group, peak_rate in zip(self.optimizer.param_groups, self._peak_rates, strict=True):
            group["lr"] = self._scheduled_rate(peak_rate)
        with memory_errors():
            self.optimizer.step()
        # Gradients that were freed and allocated in each step would fragment the heap.
        self.optimizer.zero_grad(set_to_none=False)
        self.steps_done += 1
        return norm.item()

    def _scheduled_rate(self, peak_rate: float) -> float:
        """Return the next step's learning rate: a linear warm-up, and then a linear decay to 0."""
        warmup_steps = math.ceil(self.protocol.warmup_share * self.total_steps)
        if self.steps_done < warmup_steps:
            return peak_rate * self.steps_done / warmup_steps
        return peak_rate * (self.total_steps - self.steps_done) / (self.total_steps - warmup_steps)

    def _parameter_groups(self) -> list[dict[str, Any]]:
        """Group the parameters for AdamW. The head may have a rate of its own, and only matrices decay."""
        encoder_rate = self.protocol.learning_rate_for(hidden_size(self.engine.model))
        parameters_by_rate = [(encoder_rate, self._parameters)]
        if self.protocol.head_learning_rate:
            in_encoder = set(self.engine.model.base_model.parameters())
            encoder = [parameter for parameter in self._parameters if parameter in in_encoder]
            head = [parameter for parameter in self._parameters if parameter not in in_encoder]
            parameters_by_rate = [(encoder_rate, encoder), (self.protocol.head_learning_rate, head)]
        groups = []
        for rate, parameters in parameters_by_rate:
            matrices = [parameter for parameter in parameters if parameter.ndim > 1]
            norms_and_biases = [parameter for parameter in parameters if parameter.ndim <= 1]
            groups.append({"params": matrices, "lr": rate, "weight_decay": self.protocol.weight_decay})
            groups.append({"params": norms_and_biases, "lr": rate, "weight_decay": 0.0})
        return groups


def finetune(fit: Fit, protocol: FineTuning, state_file: Path) -> FitOutput:
    """Train the fit's classifier, and predict its held-out rows. A stopped fit goes on from `state_file`."""
    model = fit.run.model
    tokenizer = model.tokenizer(protocol.max_length)
    training_set = build_training_set(fit.tasks, protocol, tokenizer)
    network = build_network(fit, protocol)
    model.check_unchanged()
    epochs = protocol.epochs_for(len(training_set.docs), hidden_size(network))
    engine = Engine(network, model.runtime, expected_tokens=epochs * token_count(training_set.docs))
    history = _train(fit, protocol, engine, training_set, epochs, state_file)

    # A classifier that may be saved must answer as it will in stock transformers. A fold's is never saved.
    inference_engine = Engine(network, model.runtime.repeatable()) if fit.fold is None else engine
    started = time.monotonic()
    cpu_started = time.process_time()
    inputs = fit.inputs_to_predict
    logits = inference_engine.classify(tokenizer(inputs)) if inputs else np.empty(0)
    return FitOutput(
        logits=logits,
        seconds=history.seconds + time.monotonic() - started,
        cpu_seconds=history.cpu_seconds + time.process_time() - cpu_started,
        details={
            "best_epoch": history.best_epoch,
            "validation_scores": history.scores,
            "losses": history.losses,
            "learning_rate": protocol.learning_rate_for(hidden_size(network)),
            "parameters": network.num_parameters(),
        },
        environment=engine.description,
        network=network,
    )


def build_training_set(
    tasks: Sequence[TaskData], protocol: FineTuning, tokenizer: ModelTokenizer
) -> TrainingSet:
    """Pool and tokenize the tasks' training rows."""
    examples, indices_by_task = pool_examples([data.train for data in tasks])
    losses = [TaskLoss.weighted(data.task, data.train.labels, protocol.class_weight_power) for data in tasks]
    targets_by_task = []
    for data, loss, indices in zip(tasks, losses, indices_by_task, strict=True):
        targets = np.full((len(examples), loss.target_columns), UNLABELLED)
        targets[indices] = np.reshape(data.train.labels, (len(indices), -1))
        targets_by_task.append(targets)
    return TrainingSet(tokenizer(examples), np.hstack(targets_by_task), losses)


def build_network(fit: Fit, protocol: FineTuning) -> Any:
    """Load the fit's encoder under a new head, and freeze what the protocol does not train."""
    network = new_classifier(fit.run.model, [data.task for data in fit.tasks], fit.run.seed)
    freeze(network, protocol.freeze_embeddings, protocol.frozen_layer_share)
    return network


def hidden_size(network: Any) -> int | None:
    """Return the network's width, if its configuration gives one."""
    return getattr(network.config, "hidden_size", None)


def _find_cacheable_modules(network: Any, protocol: FineTuning) -> list[torch.nn.Module]:
    """Return the embeddings and layers that give a text the same states in every epoch, if any layer does."""
    modules = lowest_modules(network, protocol.frozen_layer_share)
    is_cacheable = protocol.freeze_embeddings and not protocol.frozen_dropout and len(modules) > 1
    return modules if is_cacheable else []


def _train(
    fit: Fit, protocol: FineTuning, engine: Engine, training_set: TrainingSet, epochs: int, state_file: Path
) -> _History:
    """Train the engine's network, and leave it with the weights of the epoch that the protocol keeps."""
    network = engine.model
    docs = training_set.docs
    total_steps = epochs * math.ceil(len(docs) / protocol.batch_size)
    trainer = FineTuner(engine, protocol, total_steps, training_set.losses)
    history = _resume(state_file, trainer)
    trainer.cache_frozen_states(docs)
    can_validate = any(data.task.can_score(data.validation.labels) for data in fit.tasks)
    keeps_best_epoch = protocol.keep_epoch == "best" and can_validate
    if keeps_best_epoch and not history.best_weights:
        # Take this memory now, so that a run which has enough for its first epoch has enough for all.
        _copy_weights(network, history.best_weights)

    progress = Progress(f"{fit}, steps", total_steps, trainer.steps_done)
    last_saved = time.monotonic()
    # The time of earlier attempts counts too.
    started = time.monotonic() - history.seconds
    cpu_started = time.process_time() - history.cpu_seconds
    while not history.is_finished(epochs, protocol.patience):
        epoch = len(history.losses) + 1
        history.losses.append(
            _train_epoch(trainer, docs, training_set.targets, fit.run.seed, epoch, progress)
        )
        history.best_epoch = epoch
        if keeps_best_epoch:
            history.scores.append(_validate(engine, fit.run.model.tokenizer(protocol.max_length), fit.tasks))
            history.best_epoch = int(np.argmax(history.scores)) + 1  # the earliest of equal epochs wins
            if history.best_epoch == epoch:
                _copy_weights(network, history.best_weights)
        history.seconds = time.monotonic() - started
        history.cpu_seconds = time.process_time() - cpu_started
        if time.monotonic() - last_saved >= SAVE_SECONDS:
            _save_state(state_file, trainer, history)
            last_saved = time.monotonic()

    if keeps_best_epoch:
        network.load_state_dict(history.best_weights)
    network.zero_grad()
    engine.clear_frozen_states()
    return history


def _train_epoch(
    trainer: FineTuner, docs: list[Tokens], targets: np.ndarray, seed: int, epoch: int, progress: Progress
) -> float:
    """Train on every example once, and return the mean loss."""
    # Order and dropout depend only on the seed and the epoch, so resuming needs no random state.
    random = np.random.default_rng([seed, epoch])
    torch.manual_seed(int(random.integers(2**63)))
    order = random.permutation(len(docs))
    total_loss = 0.0
    for start in range(0, len(docs), trainer.protocol.batch_size):
        batch = order[start : start + trainer.protocol.batch_size]
        loss = trainer.step([docs[index] for index in batch], targets[batch].tolist())
        total_loss += loss * len(batch)
        progress.advance(note=f"epoch {epoch}, loss {loss:.3f}")
    return total_loss / len(docs)


def _validate(engine: Engine, tokenizer: ModelTokenizer, tasks: Sequence[TaskData]) -> float:
    """Return the mean validation score of the tasks whose validation rows can be scored."""
    inputs = list(dict.fromkeys(row for data in tasks for row in data.validation.inputs))
    logits_by_input = dict(zip(inputs, engine.classify(tokenizer(inputs)), strict=True))
    scores = []
    for data, columns in zip(tasks, task_columns(len(data.task.labels) for data in tasks), strict=True):
        if data.task.can_score(data.validation.labels):
            logits = select_logits(logits_by_input, data.validation.inputs, columns)
            scores.append(data.task.score(data.validation.labels, data.task.kind_rules.decide(logits)))
    return fmean(scores)


def _copy_weights(network: torch.nn.Module, target: dict[str, torch.Tensor]) -> None:
    """Copy the network's weights into `target` on the CPU, reusing the tensors that it has."""
    for name, weight in network.state_dict().items():
        target.setdefault(name, torch.empty_like(weight, device="cpu")).copy_(weight)


def _save_state(path: Path, trainer: FineTuner, history: _History) -> None:
    state = {
        "format": _STATE_FORMAT,
        "model": trainer.engine.model.state_dict(),
        "optimizer": trainer.optimizer.state_dict(),
        "steps": trainer.steps_done,
        "history": vars(history),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_file = path.with_suffix(".partial")
    try:
        torch.save(state, partial_file)
        partial_file.replace(path)
    except (OSError, RuntimeError):  # torch reports a full disk as the latter
        partial_file.unlink(missing_ok=True)
        say(f"  {path} cannot be written; is the disk full? Training goes on without saving this epoch.")


def _resume(path: Path, trainer: FineTuner) -> _History:
    """Load a saved state into the trainer, and return its history. Without one, the history is empty."""
    if not path.is_file():
        return _History()
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):
        state = {}
    if state.get("format") != _STATE_FORMAT:
        say(f"  {path} cannot be read, so this run starts again.")
        return _History()
    trainer.engine.model.load_state_dict(state["model"])
    trainer.optimizer.load_state_dict(state["optimizer"])
    trainer.steps_done = state["steps"]
    history = _History(**state["history"])
    say(f"  Resuming after epoch {len(history.losses)}.")
    return history
