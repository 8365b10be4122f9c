"""Fills a mask with a masked language model's likeliest words."""

from functools import lru_cache

import numpy as np
import torch

from hub_release.artifacts.models import resolve_model
from hub_release.artifacts.study import MASK
from hub_release.encoder.checkpoints import load_masked_lm
from hub_release.encoder.engine import Engine, require_finite
from hub_release.encoder.model import Model, ModelTokenizer
from hub_release.space.worker import RefusedInput

_MAX_LENGTH = 512
_MODELS_IN_MEMORY = 3


def fill_mask(model: str, text: str, top_k: int = 5) -> list[tuple[str, float]]:
    """Return the likeliest words for the one [MASK] in `text`, with their probabilities."""
    tokenizer, engine = _load_masked_lm(model)
    stock = tokenizer.stock
    text = text.replace(MASK, stock.mask_token)
    if text.count(stock.mask_token) != 1:
        raise RefusedInput(f"Write {MASK} exactly once in the text, in place of the word to fill in.")
    [tokens] = tokenizer([(text, None)])
    tokenizer.cache.clear()
    window = max(tokens.windows, key=lambda window: stock.mask_token_id in window.ids)
    positions = np.flatnonzero(window.ids == stock.mask_token_id)
    if not len(positions):
        raise RefusedInput(f"{MASK} lies beyond the first {tokenizer.max_length} tokens. Shorten the text.")
    with torch.no_grad():
        [logits] = require_finite(engine.masked_logits([window], [positions]), "logits")
    probabilities, token_ids = logits.softmax(0).topk(top_k)
    return [
        (stock.decode([token_id]).strip(), probability)
        for token_id, probability in zip(token_ids.tolist(), probabilities.tolist(), strict=True)
    ]


@lru_cache(maxsize=_MODELS_IN_MEMORY)
def _load_masked_lm(name: str) -> tuple[ModelTokenizer, Engine]:
    model = Model(resolve_model(name))
    return model.tokenizer(_MAX_LENGTH), Engine(load_masked_lm(model.folder).eval())
