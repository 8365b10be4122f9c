"""One phase of pretraining, from its last saved state to its checkpoint."""

import math
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing

import numpy as np
import torch
from accelerate import Accelerator

from hub_release.artifacts.facts import CheckpointFacts, CorpusSize, HeldoutLoss
from hub_release.artifacts.models import weights_hash
from hub_release.core.errors import StepError
from hub_release.core.files import file_lock
from hub_release.core.progress import Progress, say
from hub_release.core.signals import Stopped, on_stop
from hub_release.core.steps import Facts
from hub_release.encoder.checkpoints import load_masked_lm, load_tokenizer, save_checkpoint
from hub_release.encoder.engine import Engine
from hub_release.pretrain import state
from hub_release.pretrain.batches import LocalBatch, Mixture, heldout_batches
from hub_release.pretrain.settings import PretrainConfig
from hub_release.pretrain.tracking import Tracking
from hub_release.pretrain.trainer import Trainer, learning_rate

_MAX_EPOCHS_WITHOUT_WARNING = 4


def train_phase(config: PretrainConfig) -> Facts:
    """Train one phase. Every process calls this; the main one writes the checkpoint and returns its facts."""
    accelerator = Accelerator(
        cpu=not (torch.cuda.is_available() and config.compute.device in ("auto", "cuda")),
        mixed_precision="no",  # the engine chooses
        log_with=list(config.compute.trackers) or None,
        project_dir=config.state,
    )
    with ExitStack() as stack:
        if accelerator.is_main_process:  # workers can outlive a killed launcher
            refusal = f"Another process is still training {config.variant} in {config.state}. Stop it first."
            stack.enter_context(file_lock(config.state / ".lock", refusal))
        loop = _TrainingLoop(config, accelerator)
        with closing(loop.tracking):
            loop.run()
            losses = loop.evaluate_heldout()
        return loop.write_checkpoint(losses) if accelerator.is_main_process else {}


class _TrainingLoop:
    """One process's model, optimiser and data, resumed from the newest saved state if there is one."""

    def __init__(self, config: PretrainConfig, accelerator: Accelerator) -> None:
        self.config = config
        self.accelerator = accelerator
        self.settings = config.recipe.phase(config.phase)
        self.mixture = Mixture(config.tokens, self.settings)
        self.model = load_masked_lm(config.start)
        engine = Engine(
            self.model, config.compute.runtime, self.mixture.token_budget // accelerator.num_processes
        )
        self.trainer = Trainer(engine, self.settings, accelerator)
        self.stop_signals: list[int] = []

        if self.settings.tokens and self.mixture.epochs > _MAX_EPOCHS_WITHOUT_WARNING:
            self._say(
                f"  That is {self.mixture.epochs:.0f} epochs, which may overfit. More documents would help."
            )

        with accelerator.main_process_first():  # which clears damaged states
            resumed = state.resume(config.state, config.out.name, self.model, self.trainer.optimizer)
        self.position = resumed or state.TrainingPosition(key=config.out.name)
        self.tracking = Tracking(config, accelerator, resumed.step if resumed else None)
        if resumed:
            self._say(f"  resumed at step {resumed.step:,} of {self.mixture.steps:,}")
        else:
            self._update_position(heldout_before=self._begin_phase())

    def run(self) -> None:
        """Train to the last step. On a stop signal, save the state and raise `Stopped`."""
        accelerator = self.accelerator
        steps = self.mixture.steps
        progress = Progress(f"{self.config.variant} step", steps, self.position.step)
        saved_at = time.monotonic()
        first_step = self.position.step
        batches = self.mixture.batches(first_step, accelerator.process_index, accelerator.num_processes)
        with on_stop(self._request_stop), closing(batches):
            for step in range(first_step + 1, steps + 1):
                loss = self._train_step(batches)
                if accelerator.is_main_process:
                    progress.advance(note=f"loss {loss:.3f}")
                if step % self.config.recipe.heldout_every_steps == 0 and step < steps:
                    self.evaluate_heldout()
                stop_signal = self._max_over_processes(max(self.stop_signals, default=0))
                if self._is_save_due(time.monotonic() - saved_at) or stop_signal:
                    self._save_state()
                    saved_at = time.monotonic()
                if stop_signal:
                    self._say(f"  saved at step {step:,} of {steps:,}")
                    raise Stopped(stop_signal)
        if self.stop_signals and accelerator.num_processes == 1:  # it came after the last check
            signal.raise_signal(self.stop_signals[0])

    def evaluate_heldout(self) -> dict[str, float]:
        """Compute and log the held-out loss of each corpus."""
        losses = {}
        for name, folder in self.config.tokens.items():
            losses[name] = self.trainer.loss(heldout_batches(folder, self.settings))
            self._check_finite(losses[name], "held-out loss")
        self._log_heldout(losses)
        return losses

    def write_checkpoint(self, losses: dict[str, float]) -> Facts:
        """Write the model and its log, and return the manifest's facts. `losses` are the held-out ones."""
        config = self.config
        losses_before = self.position.heldout_before
        save_checkpoint(self.model, load_tokenizer(config.start), config.out)
        weights = weights_hash(config.out)
        if config.phase == "cx":
            state.save_final(config.state, weights, self.trainer.optimizer)
        self.tracking.export(config.out)
        changes = [f"{name} {losses_before[name]:.3f} → {loss:.3f}" for name, loss in losses.items()]
        say(f"  {config.variant}, held-out loss: {', '.join(changes)}")
        engine = self.trainer.engine.description
        return CheckpointFacts(
            weights=weights,
            parameters=self.model.num_parameters(),
            phase=config.phase,
            corpora={
                name: CorpusSize(examples=len(corpus), tokens=corpus.tokens)
                for name, corpus in self.mixture.corpora.items()
            },
            steps=self.position.step,
            tokens_seen=self.position.tokens_seen,
            heldout_loss={
                name: HeldoutLoss(before=losses_before[name], after=loss) for name, loss in losses.items()
            },
            processes=self.accelerator.num_processes,
            train_seconds=round(self.position.train_seconds, 2),
            device=engine["device"],
            precision=engine["precision"],
            engine=engine["engine"],
        ).stored()

    def _begin_phase(self) -> dict[str, float]:
        """Load the optimiser of the phase before, if there is one, and return the first held-out losses."""
        config = self.config
        if not config.start_state:
            return self.evaluate_heldout()
        facts = CheckpointFacts.of(config.start)
        state.load_final(config.start_state, facts.weights, self.trainer.optimizer, config.start)
        losses = {name: loss.after for name, loss in facts.heldout_loss.items()}
        self._log_heldout(losses)
        return losses

    def _train_step(self, batches: Iterator[LocalBatch]) -> float:
        """Train on the next batch, log the step, and return its loss."""
        step = self.position.step
        started = time.monotonic()
        # Dropout follows from the step, so there is no random state to lose.
        entropy = [self.settings.seed, step, self.accelerator.process_index, self.config.phase == "lrd"]
        torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))
        batch = next(batches)
        rate = learning_rate(self.settings, step, self.mixture.steps)
        loss = self.trainer.step(batch.examples, rate, batch.global_targets)
        self._check_finite(loss, "loss")
        seconds = time.monotonic() - started
        self._update_position(
            step=step + 1,
            tokens_seen=self.position.tokens_seen + batch.global_tokens,
            train_seconds=self.position.train_seconds + seconds,
        )
        metrics = {"loss": loss, "learning_rate": rate, "tokens_per_second": batch.global_tokens / seconds}
        self.tracking.record(step + 1, metrics)
        return loss

    def _is_save_due(self, seconds_since_save: float) -> bool:
        """Return whether to save the state now. Every process must ask, and all get the same answer."""
        recipe = self.config.recipe
        step = self.position.step
        # The held-out pass and the export that follow the last step can be stopped too.
        minutes = recipe.save_every_minutes if step < self.mixture.steps else 1
        is_overdue = self._max_over_processes(int(seconds_since_save > 60 * minutes))
        return bool(is_overdue) or step % getattr(recipe, self.config.phase).save_every_steps == 0

    def _save_state(self) -> None:
        if self.accelerator.is_main_process:
            state.save(self.config.state, self.position, self.model, self.trainer.optimizer)
        self.accelerator.wait_for_everyone()

    def _log_heldout(self, losses: dict[str, float]) -> None:
        metrics = {f"heldout_loss/{name}": loss for name, loss in losses.items()}
        self.tracking.record(self.position.step, metrics)

    def _check_finite(self, loss: float, name: str) -> None:
        if not math.isfinite(loss):
            raise StepError(
                f"The {name} of {self.config.variant} is {loss} after {self.position.step:,} steps. "
                "Lower the recipe's learning_rate, or add a warm-up."
            )

    def _request_stop(self, signal_number: int) -> None:
        """Note a signal for the end of this step. A second Ctrl-C stops at once."""
        is_alone = self.accelerator.num_processes == 1  # a launcher repeats the signal that it gets
        if is_alone and signal_number == signal.SIGINT and signal_number in self.stop_signals:
            raise Stopped(signal_number)
        self.stop_signals.append(signal_number)

    def _max_over_processes(self, number: int) -> int:
        """Return the largest of the processes' numbers, so that all of them act alike."""
        numbers = self.accelerator.gather(torch.tensor([int(number)], device=self.accelerator.device))
        return int(numbers.max())

    def _update_position(self, **changes: object) -> None:
        self.position = self.position.model_copy(update=changes)

    def _say(self, message: str) -> None:
        """Print a message once, and not in every process."""
        if self.accelerator.is_main_process:
            say(message)
