"""Fits one model's runs under their protocol: their cost, their outcomes, and their classifiers as heads."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hub_release.artifacts.heads import HEAD
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.results import model_folder
from hub_release.encoder.classifier import (
    Features,
    last_layer,
    new_classifier,
    remove_last_layer,
    save_classifier,
)
from hub_release.encoder.engine import Engine
from hub_release.encoder.tokens import token_count
from hub_release.harness import probe
from hub_release.harness.finetune import classifier_for, finetune
from hub_release.harness.runs import Outcome, Run
from hub_release.harness.settings import FineTuning, Probe


def estimate_seconds(runs: Sequence[Run]) -> float:
    """From the tokens and a moment's timing. It also shows, before any work, that the model loads."""
    model, protocol = runs[0].model, runs[0].protocol
    if not isinstance(protocol, FineTuning):
        inputs = [row for run in runs for row in probe.probe_inputs(run.rows)]
        return Features.embeddings(model, protocol.max_length).seconds_for(inputs)
    tokenizer = model.tokenizer(protocol.max_length)
    engine = Engine(classifier_for(model, [runs[0].rows.task], protocol, seed=0), model.runtime)
    training, inference = (engine.seconds_per_token(training) for training in (True, False))
    seconds = 0.0
    for run in runs:
        train, validation, test = (token_count(tokenizer(split.inputs)) for split in run.rows.splits.values())
        seconds += (
            protocol.epochs_for(len(run.rows.train)) * (train * training + validation * inference)
            + test * inference
        )
    return seconds


def outcomes(runs: Sequence[Run], results: Path, save_model: bool) -> Iterator[Outcome]:
    model, protocol = runs[0].model, runs[0].protocol
    if isinstance(protocol, Probe):
        features = Features.embeddings(model, protocol.max_length)
        model.check_unchanged()
        for run in runs:
            yield probe.run_probe(features, run.rows, protocol)[1]
    elif isinstance(protocol, FineTuning):
        work = model_folder(Layout(results.parent).work / "finetune", model.name)
        for run in runs:
            yield _finetuned(run, protocol, work, run.classifier_folder(results) if save_model else None)


def make_heads(runs: Sequence[Run], folder: Path) -> None:
    """Write each run's classifier into `folder/<task>/`."""
    protocol = runs[0].protocol
    if isinstance(protocol, Probe):
        _fit_last_layers(runs, protocol, folder)
    elif isinstance(protocol, FineTuning):
        for run in runs:
            _finetuned(run, protocol, folder / ".state", folder / run.rows.task.name)
        shutil.rmtree(folder / ".state", ignore_errors=True)


def _finetuned(run: Run, protocol: FineTuning, work: Path, head: Path | None) -> Outcome:
    classifier, outcome = finetune(run, protocol, work)
    if head:
        _save_head(classifier, run, outcome, head)
    return outcome


def _fit_last_layers(runs: Sequence[Run], protocol: Probe, folder: Path) -> None:
    """The probe's regression as a stock classifier's last layer, fitted on what that layer receives.

    Stock classifiers put layers of their own after the pooling, so a regression on the pooled embeddings
    themselves would not fit into one. The head's score is therefore its own, and not the probe's.
    """
    model = runs[0].model
    classifier = new_classifier(model, [runs[0].rows.task], seed=0).eval()
    name, _ = remove_last_layer(classifier)
    engine = Engine(classifier, model.runtime.repeatable())
    features = Features(model.tokenizer(protocol.max_length), engine, engine.classify)
    for run in runs:
        head, outcome = probe.run_probe(features, run.rows, protocol)
        with last_layer(classifier, name, head, run.rows.task):
            _save_head(classifier, run, outcome, folder / run.rows.task.name)


def _save_head(classifier: Any, run: Run, outcome: Outcome, folder: Path) -> None:
    """The record is written last, so a folder that has one is complete."""
    shutil.rmtree(folder, ignore_errors=True)
    tokenizer = run.model.tokenizer(run.protocol.max_length)
    save_classifier(classifier, tokenizer, folder)
    run.head_record(outcome.score, tokenizer.max_length).write(folder / HEAD)
