"""BERT, RoBERTa, XLM-R and DistilBERT without padding. They share one layer under different names."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hub_release.encoder.attention import attend_unprojected
from hub_release.encoder.kernels import dropped
from hub_release.encoder.packed import PackedBatch, PackedForward
from hub_release.encoder.tokens import Tokens


class _Layer(NamedTuple):
    """The stock modules of one post-norm layer."""

    projections: tuple[Any, Any, Any]  # query, key and value
    attention_dropout: Any
    output: Any
    output_dropout: Any | None
    output_norm: Any
    up: Any
    activation: Any
    down: Any
    down_dropout: Any
    final_norm: Any


class BertForward(PackedForward):
    def embed(self, batch: PackedBatch) -> Tensor:
        parts = self.encoder.embeddings
        summed = batch.looked_up(parts.word_embeddings)
        if hasattr(parts, "token_type_embeddings"):
            types = [np.zeros(len(doc)) if doc.types is None else doc.types for doc in batch.documents]
            summed = summed + parts.token_type_embeddings(batch.joined(types))
        return dropped(
            parts.LayerNorm(summed + parts.position_embeddings(self.positions(batch))), parts.dropout
        )

    def positions(self, batch: PackedBatch) -> Tensor:
        return batch.positions

    def layers(self) -> Sequence[_Layer]:
        return [
            _Layer(
                (layer.attention.self.query, layer.attention.self.key, layer.attention.self.value),
                layer.attention.self.dropout,
                layer.attention.output.dense,
                layer.attention.output.dropout,
                layer.attention.output.LayerNorm,
                layer.intermediate.dense,
                layer.intermediate.intermediate_act_fn,
                layer.output.dense,
                layer.output.dropout,
                layer.output.LayerNorm,
            )
            for layer in self.encoder.encoder.layer
        ]

    def run_layer(
        self, layer: _Layer, hidden: Tensor, batch: PackedBatch, wanted: Sequence[np.ndarray] | None
    ) -> Tensor:
        linear = self.linear
        attended = linear(self._attention(layer, hidden, batch, wanted).flatten(1), layer.output)
        if layer.output_dropout:
            attended = dropped(attended, layer.output_dropout)
        hidden = layer.output_norm(attended + (hidden if wanted is None else hidden[batch.rows(wanted)]))
        inner = layer.activation(linear(hidden, layer.up))
        return layer.final_norm(dropped(linear(inner, layer.down), layer.down_dropout) + hidden)

    def _attention(
        self, layer: _Layer, hidden: Tensor, batch: PackedBatch, wanted: Sequence[np.ndarray] | None
    ) -> Tensor:
        heads, device = self.encoder.config.num_attention_heads, hidden.device.type
        dropout = layer.attention_dropout.p * layer.attention_dropout.training
        if torch.is_autocast_enabled(device):  # rounded once for the three projections, and not by each
            hidden = hidden.to(torch.get_autocast_dtype(device))
        elif device == "cpu" and wanted and all(len(own) == 1 for own in wanted):
            query = layer.projections[0](hidden[batch.rows(wanted)]).unflatten(1, (heads, -1))
            return attend_unprojected(query, hidden, layer.projections[1:], batch.lengths, dropout)
        query, key, value = (
            self.linear(hidden, part).unflatten(1, (heads, -1)) for part in layer.projections
        )
        return batch.attend((query, key, value), None, dropout, wanted)

    def class_logits(self, documents: Sequence[Tokens]) -> Tensor:
        pooled = self.encoder.pooler(self.first_states(documents)[:, None])
        return self.model.classifier(self.model.dropout(pooled))

    def masked_states(self, documents: Sequence[Tokens], positions: Sequence[np.ndarray]) -> Tensor:
        return self.model.cls.predictions.transform(self.states(documents, positions))


class RobertaForward(BertForward):
    def positions(self, batch: PackedBatch) -> Tensor:
        """They count from the padding id on, and skip any padding token that a text spells out."""
        pad = self.encoder.embeddings.padding_idx
        return batch.joined([np.cumsum(doc.ids != pad) * (doc.ids != pad) + pad for doc in batch.documents])

    def class_logits(self, documents: Sequence[Tokens]) -> Tensor:
        return self.model.classifier(self.first_states(documents)[:, None])

    def masked_states(self, documents: Sequence[Tokens], positions: Sequence[np.ndarray]) -> Tensor:
        head = self.model.lm_head
        return head.layer_norm(F.gelu(head.dense(self.states(documents, positions))))


class DistilBertForward(BertForward):
    def layers(self) -> Sequence[_Layer]:
        return [
            _Layer(
                (layer.attention.q_lin, layer.attention.k_lin, layer.attention.v_lin),
                layer.attention.dropout,
                layer.attention.out_lin,
                None,
                layer.sa_layer_norm,
                layer.ffn.lin1,
                layer.ffn.activation,
                layer.ffn.lin2,
                layer.ffn.dropout,
                layer.output_layer_norm,
            )
            for layer in self.encoder.transformer.layer
        ]

    def class_logits(self, documents: Sequence[Tokens]) -> Tensor:
        pooled = self.model.pre_classifier(self.first_states(documents)).relu()
        return self.model.classifier(self.model.dropout(pooled))

    def masked_states(self, documents: Sequence[Tokens], positions: Sequence[np.ndarray]) -> Tensor:
        model = self.model
        transformed = model.activation(model.vocab_transform(self.states(documents, positions)))
        return model.vocab_layer_norm(transformed)
