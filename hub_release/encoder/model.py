"""A checkpoint's hashes and its tokenizer. Importing this module does not import torch."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from hub_release.artifacts.models import LocalModel, defining_files, read_config, weights_hash
from hub_release.core.errors import InputError, StepError
from hub_release.core.files import hash_value
from hub_release.core.records import FileRecord
from hub_release.encoder.runtime import Runtime
from hub_release.encoder.tokens import Tokens, tokenize
from hub_release.tasks.leakage import Input

# These families number their positions from the padding id on, so two position embeddings are never used.
_TWO_RESERVED_POSITIONS = (
    "roberta", "camembert", "mpnet", "longformer", "data2vec-text", "luke", "ibert", "xmod", "esm",
)  # fmt: skip
_NO_LIMIT = 10**6  # transformers gives a huge `model_max_length` where none was saved
_DEFAULT_WINDOW = 512


class Model:
    """A local checkpoint, and the settings to run it with.

    Each of its files is hashed once, or never if `file_records` already has its record.
    """

    def __init__(
        self,
        local_model: LocalModel,
        runtime: Runtime | None = None,
        trust_remote_code: bool = False,
        file_records: Mapping[Path, FileRecord] | None = None,
    ) -> None:
        self.name = local_model.name
        self.folder = local_model.folder
        self.source = local_model.source
        self.runtime = runtime or Runtime()
        self.trust_remote_code = trust_remote_code
        self._file_records = dict(file_records or {})
        self._tokenizers: dict[int | None, ModelTokenizer] = {}

    @cached_property
    def weights_hash(self) -> str:
        """One hash of the weights, as they were when it was first asked for."""
        return weights_hash(self.folder, self._hash_file)

    @cached_property
    def definition_hash(self) -> str:
        """One hash of the config and the tokenizer, as they were when it was first asked for."""
        return self._hash_definition()

    def check_unchanged(self) -> None:
        """Raise a StepError if the files changed after they were hashed, as when training saves over them."""
        earlier_hashes = (self.weights_hash, self.definition_hash)
        if earlier_hashes != (weights_hash(self.folder, self._hash_file), self._hash_definition()):
            raise StepError(f"{self.folder} changed while it was being scored. Score a copy of it.")

    def tokenizer(self, max_length: int | None) -> "ModelTokenizer":
        """Return the tokenizer that truncates at `max_length`. Callers share it, and so its cache."""
        if max_length not in self._tokenizers:
            self._tokenizers[max_length] = ModelTokenizer(self, max_length)
        return self._tokenizers[max_length]

    def clear_tokenizers(self) -> None:
        """Free the tokenizers and their caches."""
        self._tokenizers.clear()

    def _hash_definition(self) -> str:
        return hash_value({file.name: self._hash_file(file) for file in defining_files(self.folder)})

    def _hash_file(self, file: Path) -> str:
        self._file_records[file] = FileRecord.of(file, self._file_records.get(file))
        return self._file_records[file].sha256


class ModelTokenizer:
    """A model's stock tokenizer, with a cache.

    It truncates at `max_length`, if there is one. A text beyond the model's own limit is split into windows.
    """

    def __init__(self, model: Model, max_length: int | None) -> None:
        from hub_release.encoder.checkpoints import load_tokenizer

        self._folder = model.folder
        self._config = read_config(model.folder)
        self.stock = load_tokenizer(model.folder, model.trust_remote_code)
        self.max_length = max_length
        limits = (self.stock.model_max_length, max_positions(self._config) or 0)
        self.window = min((limit for limit in limits if 0 < limit < _NO_LIMIT), default=_DEFAULT_WINDOW)
        self.cache: dict[Input, Tokens] = {}

    def __call__(self, inputs: Sequence[Input]) -> list[Tokens]:
        """Tokenise inputs, each of which is a text and the second text of its pair, if any."""
        uncached = [row for row in dict.fromkeys(inputs) if row not in self.cache]
        singles = [(text, second) for text, second in uncached if not second]
        pairs = [(text, second) for text, second in uncached if second]
        encode = partial(tokenize, self.stock, max_length=self.max_length, window=self.window)
        documents = encode([text for text, _ in singles])
        documents += encode([text for text, _ in pairs], [second for _, second in pairs])

        highest_id = max((document.ids.max(initial=0) for document in documents), default=0)
        vocab_size = self._config.get("vocab_size")
        if vocab_size and highest_id >= vocab_size:
            raise InputError(
                f"The tokenizer in {self._folder} gives the token {highest_id}, but the model has only "
                f"{vocab_size:,} embeddings. Save the model's own tokenizer, or resize its embeddings."
            )
        self.cache.update(zip([*singles, *pairs], documents, strict=True))
        return [self.cache[row] for row in inputs]


def max_positions(config: Mapping[str, Any]) -> int | None:
    """Return the most tokens that a model takes. Many tokenizers are saved without that limit."""
    positions = config.get("max_position_embeddings")
    reserves_two = any(family in config.get("model_type", "") for family in _TWO_RESERVED_POSITIONS)
    return positions - 2 if positions and reserves_two else positions
