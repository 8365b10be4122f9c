"""Texts as one model's tokens."""

from collections.abc import Sequence
from pathlib import Path

from hub_release.core.errors import InputError
from hub_release.encoder.checkpoints import load_tokenizer
from hub_release.encoder.tokens import Tokens, tokenize
from hub_release.harness.subject import Subject, read_config
from hub_release.tasks.data import Split

# These number their positions from the padding id on.
_TWO_RESERVED_POSITIONS = (
    "roberta", "camembert", "mpnet", "longformer", "data2vec-text", "luke", "ibert", "xmod", "esm",
)  # fmt: skip


class Inputs:
    def __init__(self, subject: Subject, max_length: int) -> None:
        self.tokenizer = load_tokenizer(subject.folder, subject.trust_remote_code)
        self.max_length = min(
            max_length, self.tokenizer.model_max_length, _positions(subject.folder) or max_length
        )
        self._folder, self._vocabulary = subject.folder, read_config(subject.folder).get("vocab_size")

    def of_texts(self, texts: Sequence[str], pairs: Sequence[str] | None = None) -> list[Tokens]:
        docs = tokenize(self.tokenizer, texts, pairs, self.max_length)
        highest = max((doc.ids.max(initial=0) for doc in docs), default=0)
        if self._vocabulary and highest >= self._vocabulary:
            raise InputError(
                f"The tokenizer in {self._folder} gives the token {highest}, but the model has only "
                f"{self._vocabulary:,} embeddings. Save the model's own tokenizer, or resize its embeddings."
            )
        return docs

    def of_split(self, split: Split) -> list[Tokens]:
        return self.of_texts(split.texts, split.pairs)


def token_count(docs: Sequence[Tokens]) -> int:
    return sum(map(len, docs))


def _positions(folder: Path) -> int | None:
    """The most tokens that the model takes. Many tokenizers are saved without that limit."""
    config = read_config(folder)
    positions = config.get("max_position_embeddings")
    reserves = any(family in config.get("model_type", "") for family in _TWO_RESERVED_POSITIONS)
    return positions - 2 if positions and reserves else positions
