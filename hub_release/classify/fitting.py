"""Makes a run's fits, for any model under any protocol. torch is imported only once an encoder has to run."""

import json
import time
from collections.abc import Sequence
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import is_zipfile

import numpy as np

from hub_release.classify.baselines import Baseline, fit_baseline
from hub_release.classify.outcomes import Outcome, score_run
from hub_release.classify.protocols import FineTuning, Probe, Protocol
from hub_release.classify.runs import Fit, FitCost, FitOutput, Run
from hub_release.core.files import write_atomically
from hub_release.core.progress import say
from hub_release.encoder.model import Model

if TYPE_CHECKING:
    from hub_release.encoder.classifier import Features


class Fitter:
    """The fitter of one model's runs under one protocol.

    The folder `work` holds what a stopped run needs to go on: the training state of the fits in flight, and
    the logits of the finished ones. With `keep_network`, a run's last fit learns all its training rows, and
    its outcome has that classifier.
    """

    def __init__(self, model: Model, protocol: Protocol, work: Path, keep_network: bool = False) -> None:
        self.model = model
        self.protocol = protocol
        self.work = work
        self.keep_network = keep_network

    def estimate(self, runs: Sequence[Run], side_by_side: bool = False) -> FitCost:
        """Estimate what the runs' unfinished fits will take. This also shows that the model loads."""
        fits = self.unfinished_fits(runs)
        if not fits:
            return FitCost()
        if isinstance(self.protocol, FineTuning):
            from hub_release.classify.timing import finetuning_cost

            return finetuning_cost(self.model, self.protocol, fits, side_by_side)
        tasks = [data for fit in fits for data in fit.tasks]
        inputs = [row for data in tasks for row in data.train.inputs + data.test.inputs]
        return FitCost(seconds=self._features.estimate_seconds(inputs))

    def fit(self, run: Run) -> Outcome:
        """Make those of the run's fits that are not stored, and score the run."""
        fits = self._plan_fits(run)
        outputs = []
        for fit in fits:
            if self._can_store(fit):
                self.store_fit(fit)
                outputs.append(_read_output(self._output_file(fit)))
            else:
                outputs.append(self._make_fit(fit))
        return score_run(run, fits, outputs)

    def unfinished_fits(self, runs: Sequence[Run]) -> list[Fit]:
        """List the fits that the runs need, and whose output is not stored."""
        return [fit for run in runs for fit in self._plan_fits(run) if not self._is_stored(fit)]

    def store_fit(self, fit: Fit) -> None:
        """Fine-tune, and store the classifier's logits in place of its weights, unless they are stored."""
        if not self._is_stored(fit):
            _write_output(self._output_file(fit), self._make_fit(fit))
            self._state_file(fit).unlink(missing_ok=True)

    def clean_up(self, run: Run) -> None:
        """Delete the run's training state and stored fits. Call this once its results are stored."""
        for path in self.work.glob(f"{_file_prefix(run)}[.-]*"):
            path.unlink()

    def forget_features(self) -> None:
        """Free the probe's encoder and embeddings. They are loaded again when needed."""
        vars(self).pop("_features", None)

    @cached_property
    def _features(self) -> "Features":
        """The probe's embeddings, which all runs share."""
        from hub_release.encoder.classifier import Features

        features = Features.load(self.model, self.protocol.max_length)
        self.model.check_unchanged()
        return features

    def _plan_fits(self, run: Run) -> list[Fit]:
        """List the fits that a run needs: one for each fold, and then a fit on all training rows."""
        is_cross_validated = [data.cross_validated for data in run.tasks]
        fits = []
        if self.keep_network or any(is_cross_validated):  # a kept classifier is calibrated on the folds
            folds = {fold for data in run.tasks for fold in data.train.folds or ()}
            fits += [Fit(run, fold) for fold in sorted(folds)]
        if self.keep_network or not all(is_cross_validated):
            fits.append(Fit(run, fold=None))
        return fits

    def _make_fit(self, fit: Fit) -> FitOutput:
        if isinstance(self.protocol, FineTuning) and fit.run.finetunes:
            from hub_release.classify.finetune import finetune

            if fit.fold is not None:
                say(f"  {fit}")
            return finetune(fit, self.protocol, self._state_file(fit))

        started = time.monotonic()
        cpu_started = time.process_time()
        if isinstance(self.protocol, Probe) and not isinstance(self.model, Baseline):
            from hub_release.classify.probe import fit_probe

            logits = fit_probe(self._features, self.protocol, fit.tasks, fit.inputs_to_predict)
            environment = self._features.engine.description
        else:
            logits = fit_baseline(self.model.name, fit.tasks, fit.inputs_to_predict)
            environment = {}
        return FitOutput(
            logits=logits,
            seconds=time.monotonic() - started,
            cpu_seconds=time.process_time() - cpu_started,
            environment=environment,
        )

    def _can_store(self, fit: Fit) -> bool:
        """Return whether the fit is slow enough to store, and only its logits are needed."""
        needs_weights = self.keep_network and fit.fold is None
        return fit.run.finetunes and not needs_weights

    def _is_stored(self, fit: Fit) -> bool:
        # A file that was cut short is no zip file, so its fit is made again.
        return self._can_store(fit) and is_zipfile(self._output_file(fit))

    def _state_file(self, fit: Fit) -> Path:
        fold = "" if fit.fold is None else f"-{fit.run.fingerprint[:8]}-fold-{fit.fold + 1}"
        return self.work / f"{_file_prefix(fit.run)}{fold}.pt"

    def _output_file(self, fit: Fit) -> Path:
        return self._state_file(fit).with_suffix(".npz")


def _file_prefix(run: Run) -> str:
    return f"{run.result_fingerprints[0][:16]}-{run.seed}"


def _write_output(path: Path, output: FitOutput) -> None:
    facts = json.dumps({"details": output.details, "environment": output.environment})
    buffer = BytesIO()
    np.savez(buffer, logits=output.logits, seconds=[output.seconds, output.cpu_seconds], facts=facts)
    write_atomically(path, buffer.getvalue())


def _read_output(path: Path) -> FitOutput:
    with np.load(path) as arrays:
        seconds, cpu_seconds = arrays["seconds"]
        facts = json.loads(str(arrays.get("facts", "{}")))  # an earlier release stored none
        return FitOutput(arrays["logits"], seconds, cpu_seconds, **facts)
