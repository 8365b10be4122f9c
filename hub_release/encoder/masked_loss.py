"""The masked language modelling loss of a model that is not being trained."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional as F

from hub_release.encoder.engine import Engine, MicroBatches
from hub_release.encoder.tokens import Masked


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
