"""Texts as token ids, without padding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Tokens:
    ids: np.ndarray
    types: np.ndarray | None = None  # which half of a pair, for the models that read it

    def __len__(self) -> int:
        return len(self.ids)


def tokenize(
    tokenizer: Any, texts: Sequence[str], pairs: Sequence[str] | None = None, max_length: int = 512
) -> list[Tokens]:
    """What the stock tokenizer gives, cut at `max_length` or at the model's own limit."""
    if not texts:
        return []
    encoded = tokenizer(
        list(texts),
        None if pairs is None else list(pairs),
        truncation=True,
        max_length=min(max_length, tokenizer.model_max_length),
        return_attention_mask=False,
    )
    types = encoded.get("token_type_ids") or [None] * len(texts)
    return [
        Tokens(np.array(ids), None if kinds is None else np.array(kinds))
        for ids, kinds in zip(encoded["input_ids"], types, strict=True)
    ]
