"""Linear probes for an encoder that has no classifier. Each is fitted once, and kept in the Hub's cache."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from huggingface_hub import constants

from hub_release.artifacts.classifiers import ClassifierRecord, TaskRecord
from hub_release.classify.fitting import Fitter, tfidf_results
from hub_release.classify.runs import Run
from hub_release.classify.saving import described_anew, task_record
from hub_release.core.errors import InputError
from hub_release.core.progress import duration, say
from hub_release.core.records import Stored
from hub_release.encoder.classifier import LinearHead


class CachedProbe(Stored):
    record: ClassifierRecord
    weight: list[list[float]]
    bias: list[float]


def probe_scorer(
    runs: Sequence[Run],
) -> tuple[Callable[[Sequence[str]], tuple[np.ndarray, list[bool]]], list[TaskRecord]]:
    """One scorer for all the runs' tasks, and their records in the order of its logits."""
    home = Path(constants.HF_ASSETS_CACHE, "hub-release", "probes")
    fitter, probes = Fitter(runs[0].model, runs[0].protocol, home), dict[Run, CachedProbe]()
    for run in runs:
        with suppress(InputError):  # missing or damaged
            probes[run] = CachedProbe.read(home / f"{run.fingerprint}.json")
    if pending := [run for run in runs if run not in probes]:
        seconds = duration(fitter.estimate(pending)[0])
        say(f"Fitting heads on {runs[0].model.name}, which takes about {seconds} the first time.")
    for run in pending:
        outcome = fitter.fit(run)
        records = [
            task_record(run, *own) for own in zip(run.tasks, outcome.tasks, tfidf_results(run), strict=True)
        ]
        weight, bias = outcome.network.weight.tolist(), outcome.network.bias.tolist()
        probes[run] = CachedProbe(record=ClassifierRecord(tasks=records), weight=weight, bias=bias)
        with suppress(OSError):  # a cache that cannot be written only costs time
            probes[run].write(home / f"{run.fingerprint}.json", indent=None)
    features = fitter.features
    layer = LinearHead(
        np.vstack([probes[run].weight for run in runs]), np.hstack([probes[run].bias for run in runs])
    )

    def score(texts: Sequence[str]) -> tuple[np.ndarray, list[bool]]:
        features.forget()
        inputs = [(text, None) for text in texts]
        return layer.logits(features.of(inputs)), [doc.truncated for doc in features.tokenizer(inputs)]

    return score, [task for run in runs for task in described_anew(probes[run].record, run).tasks]
