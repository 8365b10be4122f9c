"""Full fine-tuning, with gradient accumulation, early stopping and the best epoch on validation."""

import math
import pickle
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from hub_release.core.errors import StepError
from hub_release.core.progress import Progress, say
from hub_release.encoder.classifier import new_classifier, summed_loss
from hub_release.encoder.engine import Engine
from hub_release.encoder.hardware import memory_errors
from hub_release.encoder.tokens import Tokens, token_count
from hub_release.harness.metrics import measure
from hub_release.harness.runs import Outcome, Run
from hub_release.harness.settings import FineTuning
from hub_release.tasks.kinds import Labels

SAVE_SECONDS = 120.0  # less work than this is not worth writing four copies of the weights
_STATE_FORMAT = 1


class FineTuner:
    """AdamW on a classifier. A batch has the same gradient however it is cut into micro-batches."""

    def __init__(self, engine: Engine, protocol: FineTuning, total_steps: int) -> None:
        self.engine, self.protocol, self.total_steps = engine, protocol, total_steps
        self.steps_done = 0
        self._parameters = [parameter for parameter in engine.model.parameters() if parameter.requires_grad]
        table = engine.model.get_input_embeddings().weight
        table.grad = torch.zeros_like(table) if table.requires_grad else None
        matrices = [parameter for parameter in self._parameters if parameter.ndim > 1]
        norms_and_biases = [parameter for parameter in self._parameters if parameter.ndim <= 1]
        self.optimizer = torch.optim.AdamW(
            [{"params": matrices}, {"params": norms_and_biases, "weight_decay": 0.0}],
            lr=protocol.learning_rate,
            weight_decay=protocol.weight_decay,
            fused=True,
        )

    def step(self, docs: Sequence[Tokens], labels: Labels) -> float:
        """Learn from one whole batch, and return its mean loss."""
        loss = self.backward(docs, labels)
        norm = torch.nn.utils.clip_grad_norm_(self._parameters, self.protocol.max_gradient_norm)
        if not (math.isfinite(loss) and norm.isfinite()):
            raise StepError(
                f"The loss or its gradient is NaN or infinite at step {self.steps_done + 1}. "
                "Check the model's weights, or lower 'learning_rate' in a protocol file."
            )
        for group in self.optimizer.param_groups:
            group["lr"] = self.learning_rate()
        with memory_errors():
            self.optimizer.step()
        self.optimizer.zero_grad(set_to_none=False)  # freed and allocated each step, they fragment the heap
        self.steps_done += 1
        return loss

    def backward(self, docs: Sequence[Tokens], labels: Labels) -> float:
        """Add the gradient of the batch's mean loss. Rows of 0 and 1 make the loss multi-label."""
        self.engine.model.train()
        targets = torch.tensor(labels, device=self.engine.device)

        def accumulate(batches: list[list[int]]) -> float:
            total = torch.zeros((), device=self.engine.device)
            for indices in batches:
                logits = self.engine.class_logits([docs[index] for index in indices])
                loss = summed_loss(logits, targets[indices]) / targets.numel()
                loss.backward()
                total += loss.detach()
            return total.item()

        return self.engine.within_memory(docs, accumulate)

    def learning_rate(self) -> float:
        """Of the next step: a linear warm-up, and then a linear fall to 0."""
        warmup = math.ceil(self.protocol.warmup_share * self.total_steps)
        if self.steps_done < warmup:
            return self.protocol.learning_rate * self.steps_done / warmup
        return (
            self.protocol.learning_rate * (self.total_steps - self.steps_done) / (self.total_steps - warmup)
        )


@dataclass
class _History:
    """Training history: each finished epoch's loss and validation score, and the best weights."""

    losses: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)  # on validation, if the task has such rows
    best_epoch: int = 0
    best_weights: dict[str, torch.Tensor] = field(default_factory=dict)
    seconds: float = 0.0

    def is_over(self, protocol: FineTuning) -> bool:
        done = len(self.losses)
        return done == protocol.epochs or done - self.best_epoch == protocol.patience  # early stopping


def finetune(run: Run, protocol: FineTuning, work: Path) -> tuple[torch.nn.Module, Outcome]:
    """The classifier of the best epoch. A stopped run goes on from the state that it saved in `work`."""
    rows, task = run.rows, run.rows.task
    tokenizer = run.model.tokenizer(protocol.max_length)
    train, validation, test = (tokenizer(split.inputs) for split in rows.splits.values())
    validates = task.can_score(rows.validation.labels)
    model = new_classifier(run.model, task, run.seed)
    run.model.check_unchanged()
    engine = Engine(model, run.model.runtime, expected_tokens=protocol.epochs * token_count(train))
    trainer = FineTuner(engine, protocol, protocol.epochs * math.ceil(len(train) / protocol.batch_size))

    state = work / f"{run.fingerprint[:16]}-{run.seed}.pt"
    history = _resume(state, trainer)
    if not history.best_weights:  # taken now, so that a run which fits its first epoch fits them all
        _copy_weights(model, history.best_weights)
    progress = Progress(f"{run}, steps", trainer.total_steps, trainer.steps_done)
    saved = time.monotonic()
    started = saved - history.seconds
    while not history.is_over(protocol):
        epoch = len(history.losses) + 1
        history.losses.append(_train_epoch(trainer, train, rows.train.labels, run.seed, epoch, progress))
        if validates:
            history.scores.append(
                task.score(rows.validation.labels, task.rules.decide(engine.classify(validation)))
            )
        # The earliest of equal epochs wins. With nothing to validate on, the last one does.
        history.best_epoch = int(np.argmax(history.scores)) + 1 if validates else epoch
        if history.best_epoch == epoch:
            _copy_weights(model, history.best_weights)
        if time.monotonic() - saved >= SAVE_SECONDS:
            history.seconds = time.monotonic() - started
            _save(state, trainer, history)
            saved = time.monotonic()

    model.load_state_dict(history.best_weights)
    predictions = task.rules.decide(engine.classify(test))
    score = measure(task.kind, rows.test.labels, predictions, len(task.labels))
    state.unlink(missing_ok=True)
    details = {
        "best_epoch": history.best_epoch,
        "validation_scores": history.scores,
        "losses": history.losses,
    }
    seconds = time.monotonic() - started
    return model, Outcome(predictions, score, tokenizer.max_length, seconds, details, engine.description)


def _copy_weights(model: torch.nn.Module, copy: dict[str, torch.Tensor]) -> None:
    for key, value in model.state_dict().items():
        copy.setdefault(key, torch.empty_like(value, device="cpu")).copy_(value)


def _train_epoch(
    trainer: FineTuner, docs: list[Tokens], labels: Labels, seed: int, epoch: int, progress: Progress
) -> float:
    # Order and dropout depend only on the seed and the epoch, so resuming needs no random state.
    random = np.random.default_rng([seed, epoch])
    torch.manual_seed(int(random.integers(2**63)))
    order, targets, total = random.permutation(len(docs)), np.asarray(labels), 0.0
    for start in range(0, len(docs), trainer.protocol.batch_size):
        batch = order[start : start + trainer.protocol.batch_size]
        loss = trainer.step([docs[index] for index in batch], targets[batch].tolist())
        total += loss * len(batch)
        progress.advance(note=f"epoch {epoch}, loss {loss:.3f}")
    return total / len(docs)


def _save(path: Path, trainer: FineTuner, history: _History) -> None:
    state = {
        "format": _STATE_FORMAT,
        "model": trainer.engine.model.state_dict(),
        "optimizer": trainer.optimizer.state_dict(),
        "steps": trainer.steps_done,
        "history": vars(history),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    try:
        torch.save(state, partial)
        partial.replace(path)
    except (OSError, RuntimeError):  # torch reports a full disk as the latter
        partial.unlink(missing_ok=True)
        say(f"  {path} cannot be written; is the disk full? Training goes on without saving this epoch.")


def _resume(path: Path, trainer: FineTuner) -> _History:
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
