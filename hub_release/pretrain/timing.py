"""Times pretraining briefly, so that a study can say how long it will take."""

import time

import numpy as np

from hub_release.encoder.engine import Engine, MicroBatches
from hub_release.encoder.tokens import Masked, dummy_input, token_count
from hub_release.pretrain.settings import Recipe

_MAX_TIMED_LENGTH = 256


def dummy_example(engine: Engine, length: int, mask_rate: float) -> Masked:
    """Return an example of at most `length` tokens, with evenly spaced targets."""
    document = dummy_input(engine.model.config, length)
    positions = np.arange(1, len(document), round(1 / mask_rate))
    return Masked(document, positions, document.ids[positions].astype(np.int64))


def time_training_token(engine: Engine, recipe: Recipe) -> float:
    """Return the seconds of one token's forward and backward pass. No weight is changed."""
    example = dummy_example(engine, min(recipe.tokens.max_length, _MAX_TIMED_LENGTH), recipe.mask_rate)
    documents = [example.tokens] * max(1, engine.micro_batch_tokens // 2 // len(example.tokens))

    def time_pass(micro_batches: MicroBatches) -> float:
        started = time.perf_counter()
        for indices in micro_batches:
            loss = engine.masked_loss([example] * len(indices))
            loss.backward()
            loss.item()  # waits for a GPU
        return time.perf_counter() - started

    engine.model.train()
    engine.within_memory(documents, time_pass)  # to warm up
    return engine.within_memory(documents, time_pass) / token_count(documents)
