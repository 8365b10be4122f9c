"""The masked language modelling loss of a model that is not being trained."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from hub_release.encoder.engine import Engine, MicroBatches
from hub_release.encoder.tokens import Masked, Tokens, tokenize

MASK_RATE = 0.15
MAX_LENGTH = 256


def sample_masked_examples(
    tokenizer: Any, texts: Sequence[str], max_tokens: float, max_length: int
) -> list[Masked]:
    """Mask a sample of about `max_tokens` of the texts, the same each time, so that losses are comparable."""
    rng = np.random.default_rng(0)
    distinct_texts = sorted(set(texts))
    examples = []
    sampled_tokens = 0
    for index in rng.permutation(len(distinct_texts)):
        [document] = tokenize(tokenizer, [distinct_texts[index]], max_length=min(MAX_LENGTH, max_length))
        maskable = np.flatnonzero(~np.isin(document.ids, tokenizer.all_special_ids))
        if len(maskable):
            mask_count = max(1, round(MASK_RATE * len(maskable)))
            positions = np.sort(rng.choice(maskable, mask_count, replace=False))
            input_ids = document.ids.astype(np.int64)
            targets = input_ids[positions]
            input_ids[positions] = tokenizer.mask_token_id
            examples.append(Masked(Tokens(input_ids), positions, targets))
        sampled_tokens += len(document)
        if sampled_tokens >= max_tokens:
            break
    return examples


@torch.no_grad()
def summed_losses(engine: Engine, examples: Sequence[Masked]) -> np.ndarray:
    """Return each example's cross-entropy, summed over its masked tokens."""
    engine.model.eval()

    def run(micro_batches: MicroBatches) -> np.ndarray:
        sums = np.zeros(len(examples))
        for indices in micro_batches:
            batch = [examples[index] for index in indices]
            logits = engine.masked_logits(
                [example.tokens for example in batch], [example.positions for example in batch]
            )
            targets = torch.from_numpy(np.concatenate([example.targets for example in batch]))
            token_losses = F.cross_entropy(logits, targets.to(engine.device), reduction="none")
            losses_by_example = token_losses.split(target_counts(batch).tolist())
            sums[indices] = [losses.sum().item() for losses in losses_by_example]
        return sums

    return engine.within_memory([example.tokens for example in examples], run)


def target_counts(examples: Sequence[Masked]) -> np.ndarray:
    """Count each example's masked tokens."""
    return np.array([len(example.targets) for example in examples])
