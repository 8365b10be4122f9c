"""The stock forward pass, for every encoder that is not a ModernBERT."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from hub_release.encoder.tokens import Tokens


class PaddedForward:
    def __init__(self, model: Any, checkpointing: bool) -> None:
        self.model = model
        if checkpointing and model.supports_gradient_checkpointing:
            model.gradient_checkpointing_enable({"use_reentrant": False})

    @staticmethod
    def cost(lengths: Sequence[int]) -> int:
        return len(lengths) * max(lengths)

    def pooled(self, documents: Sequence[Tokens]) -> Tensor:
        inputs = self._inputs(documents)
        real = inputs["attention_mask"][..., None]
        return (self.model.base_model(**inputs)[0] * real).sum(1) / real.sum(1)

    def class_logits(self, documents: Sequence[Tokens]) -> Tensor:
        return self.model(**self._inputs(documents)).logits

    def masked_logits(self, documents: Sequence[Tokens], positions: Sequence[np.ndarray]) -> Tensor:
        rows = np.repeat(np.arange(len(documents)), [len(own) for own in positions])
        columns = np.concatenate(positions).astype(np.int64)

        def keep_masked(encoder: Any, inputs: Any, output: Any) -> None:
            output["last_hidden_state"] = output[0][rows, columns][None]

        # Heads differ by architecture, but each works token by token on the encoder's output.
        with self.model.base_model.register_forward_hook(keep_masked):
            return self.model(**self._inputs(documents)).logits[0]

    def _inputs(self, documents: Sequence[Tokens]) -> dict[str, Tensor]:
        def padded(arrays: Sequence[Any], value: int = 0) -> Tensor:
            rows = [torch.from_numpy(array.astype(np.int64)) for array in arrays]
            return pad_sequence(rows, batch_first=True, padding_value=value).to(self.model.device)

        inputs = {
            "input_ids": padded(
                [document.ids for document in documents], self.model.config.pad_token_id or 0
            ),
            "attention_mask": padded([np.ones(len(document)) for document in documents]),
        }
        if documents[0].types is not None:
            inputs["token_type_ids"] = padded([document.types for document in documents])
        return inputs
