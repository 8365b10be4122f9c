"""Answers about texts: what `predict` and the Space's demo call."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from pathlib import Path

import numpy as np
import torch

from hub_release.artifacts.models import resolve_model
from hub_release.artifacts.study import MASK
from hub_release.core.errors import InputError
from hub_release.encoder.checkpoints import load_masked_lm
from hub_release.encoder.engine import Engine
from hub_release.harness.inputs import Inputs
from hub_release.harness.subject import Subject
from hub_release.predict.finding import find_heads
from hub_release.predict.heads import Head
from hub_release.tasks.kinds import decide, probabilities, require_finite

_FILL_MAX_LENGTH = 512
_FILL_MODELS_IN_MEMORY = 3


@dataclass(frozen=True)
class Answer:
    labels: list[str]  # one, or any number for a multi-label task
    probabilities: dict[str, float]  # of every label of the task
    truncated: bool  # the text filled the head's length, so its end may not have been read


class Analyst:
    """Labels texts with a model's task heads, or with a quick fit if it has none.

    `notes` says in plain sentences where each head comes from and how well it does.
    """

    def __init__(
        self,
        model: str | Path,
        data: Path | None = None,
        *,
        tasks: Sequence[str | Path] = (),
        protocol: str | Path | None = None,
        trust_remote_code: bool = False,
    ) -> None:
        found = find_heads(model, data, tasks, protocol, trust_remote_code)
        self.name, self.heads = found.name, found.heads
        self.notes = found.notes + [head.note for head in self.heads]

    def label(self, texts: Sequence[str]) -> list[dict[str, Answer]]:
        """For each text, the answer of each task that applies to it."""
        answers: list[dict[str, Answer]] = [{} for _ in texts]
        for head in self.heads:
            wanted = [index for index, known in enumerate(answers) if _applies(head, known)]
            for index, answer in zip(wanted, _answers(head, [texts[index] for index in wanted]), strict=True):
                answers[index][head.name] = answer
        return answers


def _applies(head: Head, known: dict[str, Answer]) -> bool:
    condition = head.only_if
    return condition is None or (condition.task in known and condition.label in known[condition.task].labels)


def _answers(head: Head, texts: Sequence[str]) -> list[Answer]:
    if not texts:
        return []
    docs = head.inputs.of_texts(texts)
    logits = head.logits(docs)
    chosen = np.array(decide(head.kind, logits))
    flags = chosen if head.kind == "multilabel" else np.eye(len(head.labels))[chosen]
    return [
        Answer(
            list(compress(head.labels, row)),
            dict(zip(head.labels, shares.tolist(), strict=True)),
            truncated=len(doc) == head.inputs.max_length,
        )
        for doc, row, shares in zip(docs, flags, probabilities(head.kind, logits), strict=True)
    ]


def fill_mask(model: str, text: str, top_k: int = 5) -> list[tuple[str, float]]:
    """The likeliest words for the one [MASK] in `text`, with their probabilities."""
    inputs, engine = _masked_lm(model)
    tokenizer = inputs.tokenizer
    text = text.replace(MASK, tokenizer.mask_token)
    if text.count(tokenizer.mask_token) != 1:
        raise InputError(f"Write {MASK} exactly once in the text, in place of the word to fill in.")
    [doc] = inputs.of_texts([text])
    positions = np.flatnonzero(doc.ids == tokenizer.mask_token_id)
    if not len(positions):
        raise InputError(f"{MASK} lies beyond the first {inputs.max_length} tokens. Shorten the text.")
    with torch.no_grad():
        logits = require_finite(engine.masked_logits([doc], [positions]).cpu().numpy(), "logits")
    shares = probabilities("multiclass", logits)[0]
    best = np.argsort(-shares, kind="stable")[:top_k].tolist()
    return [(tokenizer.decode([index]).strip(), float(shares[index])) for index in best]


@lru_cache(maxsize=_FILL_MODELS_IN_MEMORY)
def _masked_lm(model: str) -> tuple[Inputs, Engine]:
    subject = Subject(resolve_model(model))
    return Inputs(subject, _FILL_MAX_LENGTH), Engine(load_masked_lm(subject.folder).eval())
