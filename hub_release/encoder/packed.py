"""ModernBERT's forward pass with unpadding, on the stock modules' own weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from hub_release.encoder.attention import Attention, SdpaAttention, attend_from
from hub_release.encoder.tokens import Tokens

Rotation = tuple[Tensor, Tensor]


def _before_attention(layer: Any, hidden: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    size = layer.attn.head_dim
    query, key, value = layer.attn.Wqkv(layer.attn_norm(hidden)).unflatten(1, (3, -1, size)).unbind(1)
    # Not `addcmul`: it rounds otherwise than the stock model, and a deep model magnifies that.
    query, key = ((x * cos + x.roll(size // 2, -1) * sin).to(value.dtype) for x in (query, key))
    return query, key, value


def _after_attention(layer: Any, hidden: Tensor, attended: Tensor) -> Tensor:
    hidden = hidden + layer.attn.out_drop(layer.attn.Wo(attended.flatten(1)))
    return hidden + layer.mlp(layer.mlp_norm(hidden))


class PackedForward:
    def __init__(self, model: Any, attention: type[Attention], compiled: bool, checkpointing: bool) -> None:
        self.model, self.encoder = model, model.base_model
        self.attention, self.checkpointing = attention, checkpointing
        self._before, self._after = _before_attention, _after_attention
        if compiled:
            # These halves see only a count of tokens, so one graph serves every layer and batch.
            self._before = torch.compile(_before_attention, dynamic=True)
            self._after = torch.compile(_after_attention, dynamic=True)

    @staticmethod
    def cost(lengths: Sequence[int]) -> int:
        return sum(lengths)

    def pooled(self, documents: Sequence[Tokens]) -> Tensor:
        states = self._states(documents).split([len(document) for document in documents])
        return torch.stack([document.mean(0) for document in states])

    def class_logits(self, documents: Sequence[Tokens]) -> Tensor:
        if self.model.config.classifier_pooling == "mean":
            pooled = self.pooled(documents)
        else:
            pooled = self._states(documents, [np.array([0])] * len(documents))
        return self.model.classifier(self.model.drop(self.model.head(pooled)))

    def masked_logits(self, documents: Sequence[Tokens], positions: Sequence[np.ndarray]) -> Tensor:
        return self.model.decoder(self.model.head(self._states(documents, positions)))

    def _states(self, documents: Sequence[Tokens], wanted: Sequence[np.ndarray] | None = None) -> Tensor:
        """The final state of every token, or of each document's `wanted` positions."""
        lengths = [len(document) for document in documents]
        hidden = self.encoder.embeddings(self._joined([document.ids for document in documents]))
        positions = self._joined([np.arange(length) for length in lengths])
        rotations = {
            kind: self._rotation(hidden, positions, kind) for kind in set(self.encoder.config.layer_types)
        }
        attention = self.attention(lengths, hidden.device)
        for layer in self.encoder.layers:
            last = layer is self.encoder.layers[-1]
            arguments = (
                layer,
                hidden,
                rotations[layer.attention_type],
                attention,
                lengths,
                wanted if last else None,
            )
            if self.checkpointing and torch.is_grad_enabled():
                hidden = checkpoint(self._layer, *arguments, use_reentrant=False)
            else:
                hidden = self._layer(*arguments)
        return self.encoder.final_norm(hidden)

    def _layer(
        self,
        layer: Any,
        hidden: Tensor,
        rotation: Rotation,
        attention: Attention,
        lengths: Sequence[int],
        wanted: Sequence[np.ndarray] | None,
    ) -> Tensor:
        query, key, value = self._before(layer, hidden, *rotation)
        half_window = (
            self.encoder.config.sliding_window if layer.attention_type == "sliding_attention" else None
        )
        dropout = layer.attn.attention_dropout if layer.training else 0.0
        if wanted is None:
            return self._after(layer, hidden, attention(query, key, value, half_window, dropout))

        # Nobody reads the last layer's other rows.
        starts = np.cumsum([0, *lengths[:-1]])
        rows = self._joined([start + np.asarray(own) for start, own in zip(starts, wanted, strict=True)])
        if half_window is None and not dropout and isinstance(attention, SdpaAttention):
            attended = attend_from(query[rows], [len(own) for own in wanted], key, value, lengths)
        else:
            attended = attention(query, key, value, half_window, dropout)[rows]
        return _after_attention(layer, hidden[rows], attended)

    def _rotation(self, hidden: Tensor, positions: Tensor, kind: str) -> Rotation:
        """With the sign folded into the sine, swapping a head's halves is one roll."""
        cos, sin = self.encoder.rotary_emb(hidden, positions[None], kind)
        first, second = sin.chunk(2, dim=-1)
        return cos[0, :, None], torch.cat([-first, second], dim=-1)[0, :, None]

    def _joined(self, arrays: Sequence[np.ndarray]) -> Tensor:
        return torch.from_numpy(np.concatenate(arrays).astype(np.int64)).to(self.model.device)
