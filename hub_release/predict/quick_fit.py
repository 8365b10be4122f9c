"""Heads for a bare encoder: the probe on a few rows, kept between runs."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from huggingface_hub import constants

from hub_release.core.bundled import bundled
from hub_release.core.errors import InputError
from hub_release.core.files import Stored
from hub_release.core.progress import duration, say
from hub_release.core.settings import Settings, load
from hub_release.encoder.tokens import Tokens
from hub_release.harness.inputs import token_count
from hub_release.harness.probe import Features, probe_docs, run_probe
from hub_release.harness.regression import LinearHead
from hub_release.harness.rows import task_rows
from hub_release.harness.runs import Run
from hub_release.harness.settings import Probe, load_protocol
from hub_release.harness.subject import Subject
from hub_release.predict.heads import Head
from hub_release.tasks.task import Task, load_tasks


class Defaults(Settings):
    tasks: list[str]
    protocol: str


class QuickFit(Stored):
    score: float
    weight: list[list[float]]
    bias: list[float]


def defaults() -> Defaults:
    return load(Defaults, bundled("eval/predict.yaml"))


def quick_heads(
    subject: Subject, tasks: Sequence[str | Path], protocol: str | Path | None, data: Path | None
) -> list[Head]:
    """All of them read the same embeddings, so a text goes through the encoder once."""
    settings = load_protocol(protocol or defaults().protocol)
    if not isinstance(settings, Probe):
        raise InputError(
            f"The protocol '{settings.name}' fine-tunes, which predict does not. "
            "Run `hub-release evaluate --save-model`, and give predict the classifier that it saves."
        )
    chosen = _with_conditions(load_tasks(tasks or defaults().tasks))
    try:
        runs = [Run(subject, task_rows(task, settings, data), settings) for task in chosen]
    except InputError as error:
        raise InputError(
            f"Fitting heads on {subject.name} needs labelled rows, from the Hub or from --data. {error}"
        ) from error
    features = Features.embeddings(subject, settings.max_length)
    fits = {run: fit for run in runs if (fit := _cached(run))}
    if pending := [run for run in runs if run not in fits]:
        docs = features.unseen([doc for run in pending for doc in probe_docs(features.inputs, run.rows)])
        seconds = token_count(docs) * features.engine.seconds_per_token(training=False)
        say(f"Fitting heads on {subject.name}, which takes about {duration(seconds)} the first time.")
        fits |= {run: _fit(run, settings, features) for run in pending}
    return [_as_head(run, fits[run], features) for run in runs]


def _with_conditions(tasks: list[Task]) -> list[Task]:
    """The tasks, after any other that decides which texts they apply to."""
    for task in tasks:
        if task.kind == "retrieval":
            raise InputError(
                f"The task '{task.name}' reads pairs of texts, and predict has single paragraphs."
            )
    needed = {task.only_if.task for task in tasks if task.only_if} - {task.name for task in tasks}
    return [*load_tasks(sorted(needed)), *tasks]


def _cache_file(run: Run) -> Path:
    return Path(constants.HF_ASSETS_CACHE, "hub-release", "quick-fits", f"{run.fingerprint}.json")


def _cached(run: Run) -> QuickFit | None:
    try:
        return QuickFit.read(_cache_file(run))
    except InputError:  # missing or damaged
        return None


def _fit(run: Run, protocol: Probe, features: Features) -> QuickFit:
    head, outcome = run_probe(features, run.rows, protocol)
    fit = QuickFit(score=outcome.score, weight=head.weight.tolist(), bias=head.bias.tolist())
    with suppress(OSError):  # a cache that cannot be written only costs time
        fit.write(_cache_file(run), indent=None)
    return fit


def _as_head(run: Run, fit: QuickFit, features: Features) -> Head:
    record = run.head_record(fit.score, features.inputs.max_length)
    linear = LinearHead(np.array(fit.weight), np.array(fit.bias))

    def logits(docs: Sequence[Tokens]) -> np.ndarray:
        return linear.logits(features.of(docs, "embedding paragraphs"))

    return Head(
        record.task,
        record.kind,
        record.labels,
        features.inputs,
        logits,
        record,
        record.only_if,
        quick_fit=True,
    )
