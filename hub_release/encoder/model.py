"""A model to run: its identity and its tokenizer. Importing this module does not import torch."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from hub_release.artifacts.models import LocalModel, defining_files, read_config, weights_hash
from hub_release.core.errors import InputError, StepError
from hub_release.core.files import hash_value
from hub_release.core.records import FileRecord
from hub_release.encoder.runtime import Runtime
from hub_release.encoder.tokens import Tokens, tokenize
from hub_release.tasks.leakage import Input

# These number their positions from the padding id on.
_TWO_RESERVED_POSITIONS = (
    "roberta", "camembert", "mpnet", "longformer", "data2vec-text", "luke", "ibert", "xmod", "esm",
)  # fmt: skip
_NO_LIMIT, _USUAL_WINDOW = 10**6, 512  # transformers gives a huge number where no limit was saved


class Model:
    """A checkpoint and how to run it. Each of its files is hashed once, or never if it is in `hashed`."""

    def __init__(
        self,
        found: LocalModel,
        runtime: Runtime | None = None,
        trust_remote_code: bool = False,
        hashed: Mapping[Path, FileRecord] | None = None,
    ) -> None:
        self.name, self.folder, self.source = found.name, found.folder, found.source
        self.runtime, self.trust_remote_code = runtime or Runtime(), trust_remote_code
        self._hashed = dict(hashed or {})
        self._tokenizers: dict[int | None, ModelTokenizer] = {}

    @cached_property
    def weights_hash(self) -> str:
        return weights_hash(self.folder, self._digest)

    @cached_property
    def definition_hash(self) -> str:
        """One hash of the configuration and the tokenizer."""
        return self._definition_now()

    def check_unchanged(self) -> None:
        """After loading: a training job may have saved over the files since they were hashed."""
        before = self.weights_hash, self.definition_hash
        if before != (weights_hash(self.folder, self._digest), self._definition_now()):
            raise StepError(f"{self.folder} changed while it was being scored. Score a copy of it.")

    def tokenizer(self, max_length: int | None) -> "ModelTokenizer":
        if max_length not in self._tokenizers:
            self._tokenizers[max_length] = ModelTokenizer(self, max_length)
        return self._tokenizers[max_length]

    def forget_tokens(self) -> None:
        self._tokenizers.clear()

    def _definition_now(self) -> str:
        return hash_value({file.name: self._digest(file) for file in defining_files(self.folder)})

    def _digest(self, file: Path) -> str:
        self._hashed[file] = FileRecord.of(file, self._hashed.get(file))
        return self._hashed[file].sha256


class ModelTokenizer:
    """A model's stock tokenizer. It reads `max_length` tokens or all, in windows beyond the model's limit."""

    def __init__(self, model: Model, max_length: int | None) -> None:
        from hub_release.encoder.checkpoints import load_tokenizer

        config = read_config(model.folder)
        self.stock = load_tokenizer(model.folder, model.trust_remote_code)
        self.max_length = max_length
        limits = (self.stock.model_max_length, max_positions(config) or 0)
        self.window = min((each for each in limits if 0 < each < _NO_LIMIT), default=_USUAL_WINDOW)
        self.known: dict[Input, Tokens] = {}
        self._folder, self._vocabulary = model.folder, config.get("vocab_size")

    def __call__(self, inputs: Sequence[Input]) -> list[Tokens]:
        unseen = [row for row in dict.fromkeys(inputs) if row not in self.known]
        singles, pairs = [row for row in unseen if not row[1]], [row for row in unseen if row[1]]
        docs = tokenize(self.stock, [text for text, _ in singles], None, self.max_length, self.window)
        firsts, seconds = [text for text, _ in pairs], [pair or "" for _, pair in pairs]
        docs += tokenize(self.stock, firsts, seconds, self.max_length, self.window)
        highest = max((doc.ids.max(initial=0) for doc in docs), default=0)
        if self._vocabulary and highest >= self._vocabulary:
            raise InputError(
                f"The tokenizer in {self._folder} gives the token {highest}, but the model has only "
                f"{self._vocabulary:,} embeddings. Save the model's own tokenizer, or resize its embeddings."
            )
        self.known.update(zip(singles + pairs, docs, strict=True))
        return [self.known[row] for row in inputs]


def max_positions(config: Mapping[str, Any]) -> int | None:
    """The most tokens that a model takes. Many tokenizers are saved without that limit."""
    positions = config.get("max_position_embeddings")
    reserves = any(family in config.get("model_type", "") for family in _TWO_RESERVED_POSITIONS)
    return positions - 2 if positions and reserves else positions
