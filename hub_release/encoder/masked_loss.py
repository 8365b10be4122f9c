"""The masked language modelling loss of a model that is not being trained."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from hub_release.encoder.engine import Engine
from hub_release.encoder.tokens import Masked, Tokens, tokenize

MASK_RATE, MAX_LENGTH = 0.15, 256


def fixed_masks(tokenizer: Any, texts: Sequence[str], max_tokens: float, max_length: int) -> list[Masked]:
    """A sample of the texts, with masks that depend on nothing else, so that models' losses compare."""
    random, examples, size = np.random.default_rng(0), [], 0
    distinct = sorted(set(texts))
    for place in random.permutation(len(distinct)):
        [doc] = tokenize(tokenizer, [distinct[place]], None, min(MAX_LENGTH, max_length))
        words = np.flatnonzero(~np.isin(doc.ids, tokenizer.all_special_ids))
        if len(words):
            positions = np.sort(random.choice(words, max(1, round(MASK_RATE * len(words))), replace=False))
            ids = doc.ids.astype(np.int64)
            targets, ids[positions] = ids[positions], tokenizer.mask_token_id
            examples.append(Masked(Tokens(ids), positions, targets))
        if (size := size + len(doc)) >= max_tokens:
            break
    return examples


@torch.no_grad()
def summed_losses(engine: Engine, examples: Sequence[Masked]) -> np.ndarray:
    """The cross-entropy of each example, summed over its masked tokens."""
    engine.model.eval()

    def run(batches: list[list[int]]) -> np.ndarray:
        sums = np.zeros(len(examples))
        for indices in batches:
            own = [examples[index] for index in indices]
            logits = engine.masked_logits([each.tokens for each in own], [each.positions for each in own])
            targets = torch.from_numpy(np.concatenate([each.targets for each in own])).to(engine.device)
            losses = F.cross_entropy(logits, targets, reduction="none").split(
                [len(each.targets) for each in own]
            )
            sums[indices] = [part.sum().item() for part in losses]
        return sums

    return engine.within_memory([each.tokens for each in examples], run)


def target_counts(examples: Sequence[Masked]) -> np.ndarray:
    return np.array([len(each.targets) for each in examples])
