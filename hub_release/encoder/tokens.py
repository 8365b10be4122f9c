"""Texts as token ids, without padding."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")

_BATCH_CHARACTERS = 200_000


@dataclass(frozen=True, eq=False)
class Tokens:
    ids: np.ndarray
    types: np.ndarray | None = None  # which half of a pair, for the models that read it

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True, eq=False)
class Masked:
    tokens: Tokens
    positions: np.ndarray
    targets: np.ndarray


def tokenize(
    tokenizer: Any, texts: Sequence[str], pairs: Sequence[str] | None = None, max_length: int = 512
) -> list[Tokens]:
    """What the stock tokenizer gives, truncated at `max_length` or at the model's own limit."""
    docs = []
    for batch in in_batches(zip_longest(texts, pairs or ()), lambda row: len(row[0]) + len(row[1] or "")):
        encoded = tokenizer(
            [text for text, _ in batch],
            [pair for _, pair in batch] if pairs else None,
            truncation=True,
            max_length=min(max_length, tokenizer.model_max_length),
            return_attention_mask=False,
        )
        for ids, types in zip_longest(encoded["input_ids"], encoded.get("token_type_ids", ())):
            docs.append(Tokens(np.array(ids, np.int32), None if types is None else np.array(types, np.int8)))
    return docs


def in_batches(items: Iterable[Item], characters: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Batches for a tokenizer, whose memory grows with all the text of one call."""
    batch, size = [], 0
    for item in items:
        batch.append(item)
        if (size := size + characters(item)) >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def token_count(docs: Iterable[Tokens]) -> int:
    return sum(map(len, docs))


def made_up(config: Any, length: int) -> Tokens:
    """A document that any model of this configuration takes, for trying it."""
    positions = getattr(config, "max_position_embeddings", None) or 0
    length = min(length, positions - 2) if positions > 2 else length
    pad, end = (getattr(config, name, None) for name in ("pad_token_id", "eos_token_id"))
    ids = np.resize([token for token in range(10) if token not in (pad, end)], length)
    if isinstance(end, int) and end < getattr(config, "vocab_size", 0):
        ids[-1] = end  # some heads read that token
    return Tokens(ids)
