"""Full fine-tuning: train for some epochs, keep the best on validation, and score it."""

import math
import pickle
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from hub_release.core.progress import Progress, say
from hub_release.encoder.checkpoints import load_classifier
from hub_release.encoder.engine import Engine
from hub_release.encoder.tokens import Tokens
from hub_release.harness.inputs import Inputs, token_count
from hub_release.harness.metrics import measure
from hub_release.harness.runs import Outcome, Run
from hub_release.harness.settings import FineTuning
from hub_release.harness.subject import Subject
from hub_release.harness.trainer import Trainer
from hub_release.tasks.kinds import Labels, decide
from hub_release.tasks.task import Task

SAVE_SECONDS = 120.0  # less work than this is not worth writing four copies of the weights
_STATE_FORMAT = 1


@dataclass
class _History:
    """What the finished epochs have left."""

    losses: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)  # on validation, if the task has such rows
    best_epoch: int = 0
    best_weights: dict[str, torch.Tensor] = field(default_factory=dict)
    seconds: float = 0.0

    def is_over(self, protocol: FineTuning) -> bool:
        done = len(self.losses)
        return done == protocol.epochs or done - self.best_epoch == protocol.patience


def fresh_classifier(subject: Subject, task: Task, seed: int) -> torch.nn.Module:
    torch.manual_seed(seed)
    multilabel = task.kind == "multilabel"
    return load_classifier(
        subject.folder, task.labels, multilabel, trust_remote_code=subject.trust_remote_code
    )


def finetune(run: Run, protocol: FineTuning, inputs: Inputs, work: Path) -> tuple[torch.nn.Module, Outcome]:
    """The classifier of the best epoch. A stopped run goes on from the state that it saved in `work`."""
    rows, task = run.rows, run.rows.task
    train, validation, test = map(inputs.of_split, (rows.train, rows.validation, rows.test))
    validates = task.can_score(rows.validation.labels)
    model = fresh_classifier(run.subject, task, run.seed)
    run.subject.check_unchanged()
    engine = Engine(model, run.subject.runtime, expected_tokens=protocol.epochs * token_count(train))
    trainer = Trainer(engine, protocol, protocol.epochs * math.ceil(len(train) / protocol.batch_size))

    def scored(docs: list[Tokens], gold: Labels) -> tuple[Labels, float]:
        model.eval()
        predictions = decide(task.kind, engine.classify(docs))
        return predictions, measure(task.kind, gold, predictions, len(task.labels))

    state = work / f"{run.fingerprint[:16]}-{run.seed}.pt"
    history = _resume(state, trainer)
    progress = Progress(f"{run}, steps", trainer.total_steps, trainer.steps_done)
    saved = time.monotonic()
    started = saved - history.seconds
    while not history.is_over(protocol):
        epoch = len(history.losses) + 1
        history.losses.append(_train_epoch(trainer, train, rows.train.labels, run.seed, epoch, progress))
        if validates:
            history.scores.append(scored(validation, rows.validation.labels)[1])
        # The earliest of equal epochs wins. With nothing to validate on, the last one does.
        history.best_epoch = int(np.argmax(history.scores)) + 1 if validates else epoch
        if history.best_epoch == epoch:
            history.best_weights = {
                key: value.to("cpu", copy=True) for key, value in model.state_dict().items()
            }
        if time.monotonic() - saved >= SAVE_SECONDS:
            history.seconds = time.monotonic() - started
            _save(state, trainer, history)
            saved = time.monotonic()

    model.load_state_dict(history.best_weights)
    predictions, score = scored(test, rows.test.labels)
    state.unlink(missing_ok=True)
    details = {
        "best_epoch": history.best_epoch,
        "validation_scores": history.scores,
        "losses": history.losses,
    }
    seconds = time.monotonic() - started
    return model, Outcome(predictions, score, inputs.max_length, seconds, details, engine.description)


def _train_epoch(
    trainer: Trainer, docs: list[Tokens], labels: Labels, seed: int, epoch: int, progress: Progress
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


def _save(path: Path, trainer: Trainer, history: _History) -> None:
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


def _resume(path: Path, trainer: Trainer) -> _History:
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
