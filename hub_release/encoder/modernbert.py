"""ModernBERT without padding."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hub_release.encoder.attention import SdpaAttention
from hub_release.encoder.packed import Linear, PackedBatch, PackedForward
from hub_release.encoder.tokens import Tokens


def _before_attention(
    layer: Any, linear: Linear, hidden: Tensor, cos: Tensor, sin: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    size = layer.attn.head_dim
    query, key, value = linear(layer.attn_norm(hidden), layer.attn.Wqkv).unflatten(1, (3, -1, size)).unbind(1)
    # Not `addcmul`: it rounds otherwise than the stock model, and a deep model magnifies that.
    query, key = ((x * cos + x.roll(size // 2, -1) * sin).to(value.dtype) for x in (query, key))
    return query, key, value.contiguous()


def _after_attention(layer: Any, linear: Linear, hidden: Tensor, attended: Tensor) -> Tensor:
    hidden = hidden + layer.attn.out_drop(linear(attended.flatten(1), layer.attn.Wo))
    inner, gate = linear(layer.mlp_norm(hidden), layer.mlp.Wi).chunk(2, dim=-1)
    return hidden + linear(layer.mlp.drop(layer.mlp.act(inner) * gate), layer.mlp.Wo)


class ModernBertForward(PackedForward):
    can_compile = True

    def __init__(self, model: Any, attention: type[SdpaAttention], linear: Linear, compiled: bool) -> None:
        super().__init__(model, attention, linear, compiled)
        self._before, self._after = _before_attention, _after_attention
        if compiled:
            # These halves see only a count of tokens, so one graph serves every layer and batch.
            self._before = torch.compile(_before_attention, dynamic=True)
            self._after = torch.compile(_after_attention, dynamic=True)

    def embed(self, batch: PackedBatch) -> Tensor:
        hidden = self.encoder.embeddings(
            inputs_embeds=batch.looked_up(self.encoder.embeddings.tok_embeddings)
        )
        for kind in set(self.encoder.config.layer_types):
            # With the sign folded into the sine, swapping a head's halves is one roll.
            cos, sin = self.encoder.rotary_emb(hidden, batch.positions[None], kind)
            first, second = sin.chunk(2, dim=-1)
            batch.rotations[kind] = cos[0, :, None], torch.cat([-first, second], dim=-1)[0, :, None]
        return hidden

    def layers(self) -> Sequence[Any]:
        return self.encoder.layers

    def run_layer(
        self, layer: Any, hidden: Tensor, batch: PackedBatch, wanted: Sequence[np.ndarray] | None
    ) -> Tensor:
        projected = self._before(layer, self.linear, hidden, *batch.rotations[layer.attention_type])
        half_window = (
            self.encoder.config.sliding_window if layer.attention_type == "sliding_attention" else None
        )
        attended = batch.attend(projected, half_window, layer.attn.attention_dropout * layer.training, wanted)
        if wanted is None:
            return self._after(layer, self.linear, hidden, attended)
        return _after_attention(layer, self.linear, hidden[batch.rows(wanted)], attended)

    def states(self, documents: Sequence[Tokens], wanted: Sequence[np.ndarray] | None = None) -> Tensor:
        return self.encoder.final_norm(super().states(documents, wanted))

    def class_logits(self, documents: Sequence[Tokens]) -> Tensor:
        pool = self.pooled if self.model.config.classifier_pooling == "mean" else self.first_states
        return self.model.classifier(self.model.drop(self.model.head(pool(documents))))

    def masked_states(self, documents: Sequence[Tokens], positions: Sequence[np.ndarray]) -> Tensor:
        return self.model.head(self.states(documents, positions))
