"""How long runs will take, from their tokens and a moment's timing of the model on this machine."""

from collections.abc import Sequence

from hub_release.encoder.engine import Engine
from hub_release.harness.finetune import fresh_classifier
from hub_release.harness.inputs import Inputs, token_count
from hub_release.harness.probe import Features, probe_docs
from hub_release.harness.runs import Run
from hub_release.harness.settings import FineTuning


def estimate_seconds(runs: Sequence[Run]) -> float:
    """For runs of one model under one protocol. It also shows, before any work, that the model loads."""
    subject, protocol = runs[0].subject, runs[0].protocol
    if not isinstance(protocol, FineTuning):
        features = Features.embeddings(subject, protocol.max_length)
        docs = features.unseen([doc for run in runs for doc in probe_docs(features.inputs, run.rows)])
        return token_count(docs) * features.engine.seconds_per_token(training=False)

    inputs = Inputs(subject, protocol.max_length)
    engine = Engine(fresh_classifier(subject, runs[0].rows.task, seed=0), subject.runtime)
    training, reading = engine.seconds_per_token(training=True), engine.seconds_per_token(training=False)
    seconds = {}
    for name, rows in {run.rows.task.name: run.rows for run in runs}.items():
        splits = (rows.train, rows.validation, rows.test)
        train, validation, test = (token_count(inputs.of_split(split)) for split in splits)
        seconds[name] = protocol.epochs * (train * training + validation * reading) + test * reading
    return sum(seconds[run.rows.task.name] for run in runs)
