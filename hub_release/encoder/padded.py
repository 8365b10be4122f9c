"""The stock forward pass on padded batches, for every encoder that has no padding-free one."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from hub_release.artifacts.models import T5_FAMILY
from hub_release.core.errors import InputError, first_line
from hub_release.encoder.tokens import Tokens, dummy_input, token_count

_TOLERANCE = 1e-4
_TIMED_LENGTH = 128


def pad_inputs(model: Any, documents: Sequence[Tokens]) -> dict[str, Tensor]:
    """Return the stock model's keyword arguments, each as (documents, length) on the model's device."""

    def pad(arrays: Sequence[np.ndarray], padding_value: int = 0) -> Tensor:
        rows = [torch.from_numpy(array.astype(np.int64)) for array in arrays]
        return pad_sequence(rows, batch_first=True, padding_value=padding_value).to(model.device)

    pad_token_id = getattr(model.config, "pad_token_id", None) or 0
    inputs = {
        "input_ids": pad([document.ids for document in documents], pad_token_id),
        "attention_mask": pad([np.ones(len(document)) for document in documents]),
    }
    if documents[0].type_ids is not None:
        inputs["token_type_ids"] = pad([document.type_ids_or_zeros for document in documents])
    return inputs


@contextmanager
def trial_run(model: Any) -> Iterator[None]:
    """Run a model in inference mode, and leave its mode and the random state as they were.

    Raises:
        InputError: The model does not take the inputs of a text encoder.
    """
    was_training = model.training
    model.eval()
    try:
        # Some models draw random numbers even without dropout, which must not shift a seeded run.
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            yield
    except (ValueError, TypeError, AttributeError, IndexError) as error:
        raise InputError(
            f"{model.name_or_path} cannot be run as an encoder of text: {first_line(error)}."
        ) from error
    finally:
        model.train(was_training)


def longest_dense_input(config: Any) -> float:
    """Return the length beyond which BigBird's attention is sparse. It is infinite for other models."""
    if getattr(config, "attention_type", None) != "block_sparse":
        return math.inf
    return (5 + 2 * config.num_random_blocks) * config.block_size


class PaddedForward:
    """The stock forward pass of one model, behind the same methods as `PackedForward`."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self._longest_dense_input = longest_dense_input(model.config)
        self.ignores_padding = self._check_padding_is_ignored()
        self.description = f"stock, {'sorted by length' if self.ignores_padding else 'without padding'}"

    def enable_gradient_checkpointing(self) -> None:
        """Recompute each layer's activations in the backward pass, if the model supports that."""
        if self.model.supports_gradient_checkpointing:
            self.model.gradient_checkpointing_enable({"use_reentrant": False})

    def batch_tokens(self, lengths: Sequence[int]) -> float:
        """Count a batch's tokens with its padding, or return infinity if padding would change outputs."""
        can_pad = self.ignores_padding and max(lengths) <= self._longest_dense_input
        return len(lengths) * max(lengths) if can_pad or len(set(lengths)) == 1 else math.inf

    def time_inference(self, tokens: int) -> float:
        """Time a pass over about this many tokens, and return the seconds per token."""
        batch = [dummy_input(self.model.config, _TIMED_LENGTH)] * max(1, tokens // _TIMED_LENGTH)
        seconds = []
        with trial_run(self.model):
            for _ in range(2):  # the first pass also sets up the kernels
                started = time.perf_counter()
                self.mean_pooled(batch).sum().item()
                seconds.append(time.perf_counter() - started)
        return min(seconds) / token_count(batch)

    def mean_pooled(self, documents: Sequence[Tokens]) -> Tensor:
        """Return the mean of each document's final states, as (documents, hidden_size)."""
        encoder = self.model.base_model
        if self.model.config.model_type in T5_FAMILY:  # whose decoder needs inputs of its own
            encoder = encoder.encoder
        inputs = pad_inputs(self.model, documents)
        mask = inputs["attention_mask"][..., None]
        return (self._call(encoder, inputs)[0] * mask).sum(1) / mask.sum(1)

    def class_logits(self, documents: Sequence[Tokens]) -> Tensor:
        """Return the classifier's logits, as (documents, labels)."""
        return self._call(self.model, pad_inputs(self.model, documents)).logits

    def masked_logits(self, documents: Sequence[Tokens], positions: Sequence[np.ndarray]) -> Tensor:
        """Return the MLM head's logits, as (positions, vocab_size)."""
        rows = np.repeat(np.arange(len(documents)), [len(offsets) for offsets in positions])
        columns = np.concatenate(positions).astype(np.int64)

        def keep_masked_states(encoder: Any, inputs: Any, output: Any) -> None:
            output["last_hidden_state"] = output[0][rows, columns][None]

        # Heads differ by architecture, but each works token by token on the encoder's output. So the head
        # can be given the masked tokens alone, which saves most of the projection onto the vocabulary.
        with self.model.base_model.register_forward_hook(keep_masked_states):
            return self._call(self.model, pad_inputs(self.model, documents)).logits[0]

    def _call(self, module: Any, inputs: dict[str, Tensor]) -> Any:
        """Call the model or a part of it, with the attention that a fresh copy would use on these inputs."""
        if self._longest_dense_input < math.inf:
            # Left to itself, BigBird turns to full attention at its first short input, and never turns back.
            is_short = inputs["input_ids"].shape[1] <= self._longest_dense_input
            big_bird = next(child for child in self.model.modules() if hasattr(child, "set_attention_type"))
            with torch.random.fork_rng(devices=[]):  # it draws weights that it then discards
                big_bird.set_attention_type("original_full" if is_short else "block_sparse")
        return module(**inputs)

    def _check_padding_is_ignored(self) -> bool:
        """Test whether a document's output stays the same when it is padded.

        It does not in FNet, which has no mask, in convolutions, which read past the mask, or in XLNet, which
        classifies by the last position.
        """
        is_classifier = type(self.model).__name__.endswith("ForSequenceClassification")
        forward = self.class_logits if is_classifier else self.mean_pooled
        short = dummy_input(self.model.config, 9)
        long = dummy_input(self.model.config, 24)
        with trial_run(self.model):
            alone = forward([short])[0]
            padded = forward([short, long])[0]
        return bool((alone - padded).norm() <= _TOLERANCE * alone.norm())
