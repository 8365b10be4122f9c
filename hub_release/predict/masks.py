"""Mask filling, for the Space's demo."""

from functools import lru_cache

import numpy as np
import torch

from hub_release.artifacts.models import resolve_model
from hub_release.artifacts.study import MASK
from hub_release.encoder.checkpoints import load_masked_lm
from hub_release.encoder.engine import Engine, require_finite
from hub_release.encoder.model import Model, ModelTokenizer
from hub_release.predict.inputs import UnusableInput

_MAX_LENGTH, _MODELS_IN_MEMORY = 512, 3


def fill_mask(model: str, text: str, top_k: int = 5) -> list[tuple[str, float]]:
    """The likeliest words for the one [MASK] in `text`, with their probabilities."""
    tokenizer, engine = _masked_lm(model)
    stock = tokenizer.stock
    text = text.replace(MASK, stock.mask_token)
    if text.count(stock.mask_token) != 1:
        raise UnusableInput(f"Write {MASK} exactly once in the text, in place of the word to fill in.")
    [doc] = tokenizer([(text, None)])
    tokenizer.known.clear()
    doc = max(doc.windows, key=lambda window: stock.mask_token_id in window.ids)
    positions = np.flatnonzero(doc.ids == stock.mask_token_id)
    if not len(positions):
        raise UnusableInput(f"{MASK} lies beyond the first {tokenizer.max_length} tokens. Shorten the text.")
    with torch.no_grad():
        shares, ids = (
            require_finite(engine.masked_logits([doc], [positions]), "logits")[0].softmax(0).topk(top_k)
        )
    return [
        (stock.decode([index]).strip(), share)
        for index, share in zip(ids.tolist(), shares.tolist(), strict=True)
    ]


@lru_cache(maxsize=_MODELS_IN_MEMORY)
def _masked_lm(name: str) -> tuple[ModelTokenizer, Engine]:
    model = Model(resolve_model(name))
    return model.tokenizer(_MAX_LENGTH), Engine(load_masked_lm(model.folder).eval())
