"""The padding-free forward pass of ModernBERT."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from hub_release.encoder.attention import SdpaAttention
from hub_release.encoder.packed import Linear, PackedBatch, PackedForward, Positions
from hub_release.encoder.tokens import Tokens


def _before_attention(
    layer: Any, linear: Linear, hidden_states: Tensor, cos: Tensor, sin: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the rotated queries and keys, and the values, each as (tokens, heads, head_dim)."""
    head_dim = layer.attn.head_dim
    qkv = linear(layer.attn_norm(hidden_states), layer.attn.Wqkv)
    query, key, value = qkv.unflatten(1, (3, -1, head_dim)).unbind(1)
    # Not `addcmul`: it rounds differently from the stock model, and a deep model magnifies that.
    query = (query * cos + query.roll(head_dim // 2, -1) * sin).to(value.dtype)
    key = (key * cos + key.roll(head_dim // 2, -1) * sin).to(value.dtype)
    return query, key, value.contiguous()


def _after_attention(layer: Any, linear: Linear, residual: Tensor, attention_output: Tensor) -> Tensor:
    """Apply the attention's output projection and the gated MLP, each with its residual connection."""
    hidden_states = residual + layer.attn.out_drop(linear(attention_output.flatten(1), layer.attn.Wo))
    intermediate, gate = linear(layer.mlp_norm(hidden_states), layer.mlp.Wi).chunk(2, dim=-1)
    return hidden_states + linear(layer.mlp.drop(layer.mlp.act(intermediate) * gate), layer.mlp.Wo)


class ModernBertForward(PackedForward):
    """ModernBERT: pre-norm layers with rotary positions, and global or sliding-window attention."""

    can_compile = True

    def __init__(
        self, model: Any, attention_class: type[SdpaAttention], linear: Linear, compiled: bool
    ) -> None:
        super().__init__(model, attention_class, linear, compiled)
        # These halves of a layer see only a number of tokens, so one graph serves every layer and batch.
        self._before = torch.compile(_before_attention, dynamic=True) if compiled else _before_attention
        self._after = torch.compile(_after_attention, dynamic=True) if compiled else _after_attention

    def embed_tokens(self, batch: PackedBatch) -> Tensor:
        """Return the first layer's input, and store the rotary embeddings in the batch."""
        embeddings = self.encoder.embeddings
        hidden_states = embeddings(inputs_embeds=batch.token_embeddings(embeddings.tok_embeddings))
        for layer_type in set(self.encoder.config.layer_types):
            cos, sin = self.encoder.rotary_emb(hidden_states, batch.position_ids[None], layer_type)
            # With the sign of `rotate_half` folded into the sine, swapping a head's halves is one roll.
            first_half, second_half = sin.chunk(2, dim=-1)
            signed_sin = torch.cat([-first_half, second_half], dim=-1)
            batch.rotary_embeddings[layer_type] = (cos[0, :, None], signed_sin[0, :, None])
        return hidden_states

    def layers(self) -> Sequence[Any]:
        """Return the stock layers."""
        return self.encoder.layers

    def run_layer(
        self, layer: Any, hidden_states: Tensor, batch: PackedBatch, positions: Positions | None
    ) -> Tensor:
        """Return one layer's output, for all tokens or only for `positions`."""
        cos, sin = batch.rotary_embeddings[layer.attention_type]
        qkv = self._before(layer, self.linear, hidden_states, cos, sin)
        is_sliding = layer.attention_type == "sliding_attention"
        half_window = self.encoder.config.sliding_window if is_sliding else None
        dropout = layer.attn.attention_dropout if layer.training else 0.0
        attention_output = batch.attend(qkv, half_window, dropout, positions)
        if positions is None:
            return self._after(layer, self.linear, hidden_states, attention_output)
        # So few rows are not worth a compiled graph.
        return _after_attention(layer, self.linear, hidden_states[batch.rows(positions)], attention_output)

    def final_states(self, documents: Sequence[Tokens], positions: Positions | None = None) -> Tensor:
        """Return the last hidden states, after the final norm."""
        return self.encoder.final_norm(super().final_states(documents, positions))

    def class_logits(self, documents: Sequence[Tokens]) -> Tensor:
        """Classify the mean of the final states or the first token's, as the config says."""
        pool = self.mean_pooled if self.model.config.classifier_pooling == "mean" else self.cls_states
        return self.model.classifier(self.model.drop(self.model.head(pool(documents))))

    def mlm_head_states(self, documents: Sequence[Tokens], positions: Positions) -> Tensor:
        """Apply the MLM head, up to its decoder."""
        return self.model.head(self.final_states(documents, positions))
