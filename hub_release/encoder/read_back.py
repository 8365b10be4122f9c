"""Compares what the stock libraries load from a folder with the model or tokenizer that was saved there."""

from typing import Any

import torch

from hub_release.encoder.padded import pad_inputs, trial_run
from hub_release.encoder.tokens import dummy_input

_TOLERANCE = 1e-4
_TRIAL_LENGTH = 24
_SAMPLED_TOKENS = 600
_TOKENS_PER_TEXT = 20
# Case, accents, spacing, other scripts and emoji are where a tokenizer's settings show.
_FIXED_TEXTS = (
    "The river flooded in 2019, and it's 1.5°C warmer.",
    "  Überschwemmung à São Paulo\n\tNET-ZERO ﬁnance  ",
    "洪水 наводнение فيضان 🌊 @user #tag https://example.org/a?b=1",
)


def sample_texts(tokenizer: Any) -> list[str]:
    """Return some fixed texts, and some that are spelt from tokens all over the tokenizer's vocabulary."""
    special_ids = set(tokenizer.all_special_ids)
    ordinary_ids = sorted(set(tokenizer.get_vocab().values()) - special_ids)
    sampled_ids = ordinary_ids[:: max(1, len(ordinary_ids) // _SAMPLED_TOKENS)]
    texts = list(_FIXED_TEXTS)
    for start in range(0, len(sampled_ids), _TOKENS_PER_TEXT):
        texts.append(tokenizer.decode(sampled_ids[start : start + _TOKENS_PER_TEXT]))
    texts.append(" and ".join(tokenizer.all_special_tokens))
    return texts


def tokenizer_difference(original: Any, reloaded: Any) -> str | None:
    """Describe the first way in which the reloaded tokenizer differs, or return None."""
    if reloaded.get_vocab() != original.get_vocab():
        return "its vocabulary differs"
    for setting in ("model_max_length", "padding_side", "truncation_side", "pad_token_id", "mask_token_id"):
        if getattr(reloaded, setting) != getattr(original, setting):
            return f"its {setting} differs"
    texts = sample_texts(original)
    for pairs in (texts[::-1], None):
        if reloaded(texts, pairs, verbose=False).data != original(texts, pairs, verbose=False).data:
            return "it splits texts into other tokens"
    return None


def model_difference(original: Any, reloaded: Any) -> str | None:
    """Describe the first way in which the reloaded model differs, or return None."""
    reloaded.to(original.device)
    original_weights = original.state_dict()
    for name, weight in reloaded.state_dict().items():
        if name not in original_weights or not torch.equal(weight, original_weights[name]):
            return f"its weight {name} differs"
    expected = _trial_output(original)
    actual = _trial_output(reloaded)
    if actual.shape != expected.shape or not torch.allclose(
        actual, expected, rtol=_TOLERANCE, atol=_TOLERANCE
    ):
        return "its outputs differ"
    return None


def _trial_output(model: Any) -> torch.Tensor:
    """Return the stock forward pass's logits, or its hidden states, for a short input."""
    with trial_run(model):
        return model(**pad_inputs(model, [dummy_input(model.config, _TRIAL_LENGTH)]))[0]
