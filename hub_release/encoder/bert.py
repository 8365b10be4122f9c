"""The padding-free forward pass of BERT, RoBERTa, XLM-R and DistilBERT, which have the same layer."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hub_release.encoder.attention import attend_unprojected
from hub_release.encoder.kernels import apply_dropout
from hub_release.encoder.packed import PackedBatch, PackedForward, Positions
from hub_release.encoder.tokens import Tokens


class _Layer(NamedTuple):
    """The stock modules of one post-norm layer, which each family names differently."""

    qkv: tuple[Any, Any, Any]
    attention_dropout: Any
    out_proj: Any
    out_dropout: Any | None
    attention_norm: Any
    up_proj: Any
    activation: Any
    down_proj: Any
    mlp_dropout: Any
    mlp_norm: Any


class BertForward(PackedForward):
    """BERT: post-norm layers with absolute positions and global attention."""

    def embed_tokens(self, batch: PackedBatch) -> Tensor:
        """Return the normalised sum of the token, token type and position embeddings."""
        embeddings = self.encoder.embeddings
        hidden_states = batch.token_embeddings(embeddings.word_embeddings)
        if hasattr(embeddings, "token_type_embeddings"):
            type_ids = batch.pack([document.type_ids_or_zeros for document in batch.documents])
            hidden_states = hidden_states + embeddings.token_type_embeddings(type_ids)
        hidden_states = hidden_states + embeddings.position_embeddings(self._position_ids(batch))
        return apply_dropout(embeddings.LayerNorm(hidden_states), embeddings.dropout)

    def _position_ids(self, batch: PackedBatch) -> Tensor:
        return batch.position_ids

    def layers(self) -> Sequence[_Layer]:
        """List each layer's modules under the names that `run_layer` uses."""
        return [
            _Layer(
                qkv=(layer.attention.self.query, layer.attention.self.key, layer.attention.self.value),
                attention_dropout=layer.attention.self.dropout,
                out_proj=layer.attention.output.dense,
                out_dropout=layer.attention.output.dropout,
                attention_norm=layer.attention.output.LayerNorm,
                up_proj=layer.intermediate.dense,
                activation=layer.intermediate.intermediate_act_fn,
                down_proj=layer.output.dense,
                mlp_dropout=layer.output.dropout,
                mlp_norm=layer.output.LayerNorm,
            )
            for layer in self.encoder.encoder.layer
        ]

    def run_layer(
        self, layer: _Layer, hidden_states: Tensor, batch: PackedBatch, positions: Positions | None
    ) -> Tensor:
        """Return one layer's output, for all tokens or only for `positions`."""
        attention_output = self._self_attention(layer, hidden_states, batch, positions)
        attention_output = self.linear(attention_output.flatten(1), layer.out_proj)
        if layer.out_dropout:
            attention_output = apply_dropout(attention_output, layer.out_dropout)
        if positions is not None:
            hidden_states = hidden_states[batch.rows(positions)]
        hidden_states = layer.attention_norm(attention_output + hidden_states)

        intermediate = layer.activation(self.linear(hidden_states, layer.up_proj))
        mlp_output = apply_dropout(self.linear(intermediate, layer.down_proj), layer.mlp_dropout)
        return layer.mlp_norm(mlp_output + hidden_states)

    def _self_attention(
        self, layer: _Layer, hidden_states: Tensor, batch: PackedBatch, positions: Positions | None
    ) -> Tensor:
        """Return (tokens, heads, head_dim), before the output projection."""
        head_shape = (self.encoder.config.num_attention_heads, -1)
        device_type = hidden_states.device.type
        dropout = layer.attention_dropout.p if layer.attention_dropout.training else 0.0
        if torch.is_autocast_enabled(device_type):
            # Cast once here, or autocast would do so for each of the three projections.
            hidden_states = hidden_states.to(torch.get_autocast_dtype(device_type))
        elif device_type == "cpu" and positions and all(len(offsets) == 1 for offsets in positions):
            # A classifier's last layer has one query a document, and can skip the keys and values.
            query_layer, key_layer, value_layer = layer.qkv
            query = query_layer(hidden_states[batch.rows(positions)]).unflatten(1, head_shape)
            return attend_unprojected(query, hidden_states, key_layer, value_layer, batch.lengths, dropout)
        query, key, value = (
            self.linear(hidden_states, projection).unflatten(1, head_shape) for projection in layer.qkv
        )
        return batch.attend((query, key, value), None, dropout, positions)

    def class_logits(self, documents: Sequence[Tokens]) -> Tensor:
        """Classify the first token, through the pooler."""
        pooled = self.encoder.pooler(self.cls_states(documents)[:, None])
        return self.model.classifier(self.model.dropout(pooled))

    def mlm_head_states(self, documents: Sequence[Tokens], positions: Positions) -> Tensor:
        """Apply the MLM head, up to its decoder."""
        return self.model.cls.predictions.transform(self.final_states(documents, positions))


class RobertaForward(BertForward):
    """RoBERTa, XLM-R and CamemBERT: BERT with other position ids and other heads."""

    def _position_ids(self, batch: PackedBatch) -> Tensor:
        """Count from the padding id on, and skip any padding token that a text spells out, as stock does."""
        pad_id = self.encoder.embeddings.padding_idx
        masks = [document.ids != pad_id for document in batch.documents]
        return batch.pack([pad_id + np.where(mask, np.cumsum(mask), 0) for mask in masks])

    def class_logits(self, documents: Sequence[Tokens]) -> Tensor:
        """Classify the first token."""
        return self.model.classifier(self.cls_states(documents)[:, None])

    def mlm_head_states(self, documents: Sequence[Tokens], positions: Positions) -> Tensor:
        """Apply the MLM head, up to its decoder."""
        head = self.model.lm_head
        return head.layer_norm(F.gelu(head.dense(self.final_states(documents, positions))))


class DistilBertForward(BertForward):
    """DistilBERT: BERT without token types, a pooler, or dropout after the attention's output."""

    def layers(self) -> Sequence[_Layer]:
        """List each layer's modules under the names that `run_layer` uses."""
        return [
            _Layer(
                qkv=(layer.attention.q_lin, layer.attention.k_lin, layer.attention.v_lin),
                attention_dropout=layer.attention.dropout,
                out_proj=layer.attention.out_lin,
                out_dropout=None,
                attention_norm=layer.sa_layer_norm,
                up_proj=layer.ffn.lin1,
                activation=layer.ffn.activation,
                down_proj=layer.ffn.lin2,
                mlp_dropout=layer.ffn.dropout,
                mlp_norm=layer.output_layer_norm,
            )
            for layer in self.encoder.transformer.layer
        ]

    def class_logits(self, documents: Sequence[Tokens]) -> Tensor:
        """Classify the first token."""
        pooled = self.model.pre_classifier(self.cls_states(documents)).relu()
        return self.model.classifier(self.model.dropout(pooled))

    def mlm_head_states(self, documents: Sequence[Tokens], positions: Positions) -> Tensor:
        """Apply the MLM head, up to its decoder."""
        hidden_states = self.model.vocab_transform(self.final_states(documents, positions))
        return self.model.vocab_layer_norm(self.model.activation(hidden_states))
