"""Runs a classifier's checkpoint on texts, in ONNX Runtime or in torch. Each is imported only when needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from hub_release.artifacts.models import ONNX_TOKENIZER
from hub_release.classify.sources import ClassifierCheckpoint, OnnxExport
from hub_release.encoder.tokens import Tokens, tokenize


@dataclass(frozen=True)
class TextLogits:
    """A checkpoint's output for one text."""

    logits: np.ndarray  # of all the checkpoint's tasks, side by side
    truncated: bool  # the end of the text was not read


@dataclass(frozen=True)
class _Backend:
    encode: Callable[[list[str]], list[Tokens]]
    classify: Callable[[list[Tokens]], np.ndarray]


class Scorer:
    """A checkpoint that computes logits.

    It loads its weights at the first call, since documents that were labelled before need none.
    """

    def __init__(self, checkpoint: ClassifierCheckpoint) -> None:
        self._checkpoint = checkpoint

    def score(self, texts: Sequence[str]) -> dict[str, TextLogits]:
        """Compute the logits of each distinct text."""
        distinct_texts = list(dict.fromkeys(texts))
        if not distinct_texts:
            return {}
        encoded = self._backend.encode(distinct_texts)
        all_logits = self._backend.classify(encoded)
        return {
            text: TextLogits(logits, tokens.truncated)
            for text, logits, tokens in zip(distinct_texts, all_logits, encoded, strict=True)
        }

    @cached_property
    def _backend(self) -> _Backend:
        export = self._checkpoint.export
        return _load_onnx(self._checkpoint, export) if export else _load_torch(self._checkpoint)


def _load_onnx(checkpoint: ClassifierCheckpoint, export: OnnxExport) -> _Backend:
    from hub_release.encoder.onnx_engine import FileTokenizer, OnnxEngine

    folder = checkpoint.model.folder
    tokenizer = FileTokenizer(folder / ONNX_TOKENIZER)
    encode = partial(tokenize, tokenizer, max_length=checkpoint.max_length, window=export.record.window)
    return _Backend(encode, OnnxEngine(folder / export.file_name).classify)


def _load_torch(checkpoint: ClassifierCheckpoint) -> _Backend:
    from hub_release.encoder import checkpoints
    from hub_release.encoder.engine import Engine

    model = checkpoint.model
    network = checkpoints.load_sequence_classifier(model.folder, trust_remote_code=model.trust_remote_code)
    # An earlier release stored probes as classifiers. They were scored in fp32, and bf16 moves their labels.
    is_probe = any(record.protocol.deterministic for record in checkpoint.records)
    engine = Engine(network, model.runtime.repeatable() if is_probe else model.runtime)
    tokenizer = model.tokenizer(checkpoint.max_length)

    def encode(texts: list[str]) -> list[Tokens]:
        tokenizer.cache.clear()
        return tokenizer([(text, None) for text in texts])

    return _Backend(encode, engine.classify)
