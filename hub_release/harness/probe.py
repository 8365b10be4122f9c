"""The probe: a linear head on a frozen encoder."""

import time
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from hub_release.core.progress import Progress
from hub_release.encoder.checkpoints import load_encoder
from hub_release.encoder.engine import Engine
from hub_release.encoder.runtime import Runtime
from hub_release.encoder.tokens import Tokens
from hub_release.harness.inputs import Inputs, token_count
from hub_release.harness.metrics import measure
from hub_release.harness.regression import LinearHead, fit_linear_head
from hub_release.harness.runs import Outcome
from hub_release.harness.settings import Probe
from hub_release.harness.subject import Subject
from hub_release.tasks.data import TaskData
from hub_release.tasks.kinds import decide, require_finite


class Features:
    """A vector for each document. Each distinct one goes through the model once, whichever task asks."""

    def __init__(self, inputs: Inputs, engine: Engine, encode: Callable[[list[Tokens]], np.ndarray]) -> None:
        self.inputs, self.engine, self._encode = inputs, engine, encode
        self._known: dict[bytes, np.ndarray] = {}

    @classmethod
    def embeddings(cls, subject: Subject, max_length: int) -> Self:
        inputs = Inputs(subject, max_length)
        encoder = load_encoder(subject.folder, trust_remote_code=subject.trust_remote_code)
        engine = Engine(encoder, repeatable(subject.runtime))
        return cls(inputs, engine, engine.embed)

    def unseen(self, docs: Sequence[Tokens]) -> list[Tokens]:
        return [doc for key, doc in {_key(doc): doc for doc in docs}.items() if key not in self._known]

    def of(self, docs: Sequence[Tokens], label: str) -> np.ndarray:
        unseen = self.unseen(docs)
        progress = Progress(f"{label}, tokens", token_count(unseen))
        for indices in self.engine.micro_batches(unseen):
            batch = [unseen[index] for index in indices]
            vectors = require_finite(self._encode(batch), "embeddings")
            self._known.update(zip(map(_key, batch), vectors, strict=True))
            progress.advance(token_count(batch))
        return np.stack([self._known[_key(doc)] for doc in docs])


def repeatable(runtime: Runtime) -> Runtime:
    """In bf16, a document's neighbours in a batch can change its vector enough to change a prediction."""
    return runtime.model_copy(update={"precision": "fp32"}) if runtime.precision == "auto" else runtime


def probe_docs(inputs: Inputs, rows: TaskData) -> list[Tokens]:
    """Training rows, then test rows. The probe chooses nothing, so it never reads validation."""
    return inputs.of_split(rows.train) + inputs.of_split(rows.test)


def run_probe(features: Features, rows: TaskData, protocol: Probe) -> tuple[LinearHead, Outcome]:
    started, task = time.monotonic(), rows.task
    vectors = features.of(probe_docs(features.inputs, rows), f"embedding {task.name}")
    train, test = np.split(vectors, [len(rows.train.texts)])
    classes = len(task.labels)
    head = fit_linear_head(task.kind, train, rows.train.labels, classes, protocol.inverse_regularization)
    predictions = decide(task.kind, head.logits(test))
    return head, Outcome(
        predictions,
        measure(task.kind, rows.test.labels, predictions, classes),
        features.inputs.max_length,
        time.monotonic() - started,
        environment=features.engine.description,
    )


def _key(doc: Tokens) -> bytes:
    return np.asarray(doc.ids, np.int32).tobytes()
