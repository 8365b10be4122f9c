"""The padding-free forward pass that the model families share. It runs on the stock modules' own weights.

The documents of a micro-batch are packed end to end, so hidden states are (tokens, hidden_size).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from hub_release.encoder.attention import SdpaAttention, attend_few_queries
from hub_release.encoder.tokens import Tokens

Linear = Callable[[Tensor, Any], Tensor]  # applies a stock linear layer to (tokens, features)
Positions = Sequence[np.ndarray]  # for each document, some positions within it


class PackedBatch:
    """Documents packed end to end, and what every layer needs to know about them."""

    def __init__(
        self, documents: Sequence[Tokens], attention_class: type[SdpaAttention], device: torch.device
    ) -> None:
        self.documents = documents
        self.device = device
        self.lengths = [len(document) for document in documents]
        self.input_ids = self.pack([document.ids for document in documents])
        self.position_ids = self.pack([np.arange(length) for length in self.lengths])
        self.attention = attention_class(self.lengths, device)
        self.rotary_embeddings: dict[str, tuple[Tensor, Tensor]] = {}  # cos and sin, by layer type

    def pack(self, arrays: Sequence[np.ndarray]) -> Tensor:
        """Concatenate an array for each document into one tensor of integers on the device."""
        return torch.from_numpy(np.concatenate(arrays).astype(np.int64)).to(self.device)

    def token_embeddings(self, embedding: Any) -> Tensor:
        """Look the tokens up in a stock `Embedding`."""
        # A sparse gradient is added to an existing one without allocating a whole table of zeros first.
        sparse = self.device.type == "cpu" and embedding.weight.grad is not None
        return F.embedding(self.input_ids, embedding.weight, embedding.padding_idx, sparse=sparse)

    def rows(self, positions: Positions) -> Tensor:
        """Convert positions within each document to rows of the packed tensors."""
        starts = np.cumsum([0, *self.lengths[:-1]])
        return self.pack([start + offsets for start, offsets in zip(starts, positions, strict=True)])

    def attend(
        self,
        qkv: tuple[Tensor, Tensor, Tensor],
        half_window: int | None,
        dropout: float,
        positions: Positions | None,
    ) -> Tensor:
        """Return the attention's output as (tokens, heads, head_dim), for all tokens or for `positions`."""
        query, key, value = qkv
        if positions is None:
            return self.attention(query, key, value, half_window, dropout)
        if half_window or self.device.type != "cpu":  # a GPU gains more from one call than from fewer rows
            return self.attention(query, key, value, half_window, dropout)[self.rows(positions)]
        query = query[self.rows(positions)]
        query_counts = [len(offsets) for offsets in positions]
        return attend_few_queries(query, key, value, query_counts, self.lengths, dropout)


class PackedForward(ABC):
    """The forward pass of one model. A subclass supplies its family's embeddings, layers and heads."""

    can_compile = False

    def __init__(
        self, model: Any, attention_class: type[SdpaAttention], linear: Linear, compiled: bool
    ) -> None:
        self.model = model
        self.encoder = model.base_model
        self.attention_class = attention_class
        self.linear = linear
        self.gradient_checkpointing = False
        self.frozen_layer_count = 0  # these lowest layers give a document the same states in every epoch
        self.frozen_states: dict[Tokens, Tensor] = {}  # their cached output, by document
        self.description = f"padding-free, {attention_class.name}{', compiled' if compiled else ''}"

    @staticmethod
    def batch_tokens(lengths: Sequence[int]) -> int:
        """Count the tokens that are computed for a batch of documents of these lengths."""
        return sum(lengths)

    def enable_gradient_checkpointing(self) -> None:
        """Recompute each layer's activations in the backward pass, instead of keeping them."""
        self.gradient_checkpointing = True

    def mean_pooled(self, documents: Sequence[Tokens]) -> Tensor:
        """Return the mean of each document's final states, as (documents, hidden_size)."""
        states_by_document = self.final_states(documents).split([len(document) for document in documents])
        return torch.stack([states.mean(0) for states in states_by_document])

    def cls_states(self, documents: Sequence[Tokens]) -> Tensor:
        """Return the final state of each document's first token, as (documents, hidden_size)."""
        return self.final_states(documents, [np.array([0])] * len(documents))

    def masked_logits(self, documents: Sequence[Tokens], positions: Positions) -> Tensor:
        """Return the MLM head's logits, as (positions, vocab_size)."""
        return self.linear(self.mlm_head_states(documents, positions), self.model.get_output_embeddings())

    def final_states(self, documents: Sequence[Tokens], positions: Positions | None = None) -> Tensor:
        """Return the last hidden state of every token, or only of `positions`.

        Nothing reads the last layer's other rows, so they are not computed.
        """
        batch = PackedBatch(documents, self.attention_class, self.model.device)
        hidden_states = self.embed_tokens(batch)
        layers = self.layers()
        if all(document in self.frozen_states for document in documents):
            hidden_states = torch.cat([self.frozen_states[document] for document in documents])
            layers = layers[self.frozen_layer_count :]
        for layer in layers:
            arguments = (layer, hidden_states, batch, positions if layer is layers[-1] else None)
            if self.gradient_checkpointing and torch.is_grad_enabled():
                hidden_states = checkpoint(self.run_layer, *arguments, use_reentrant=False)
            else:
                hidden_states = self.run_layer(*arguments)
        return hidden_states

    @torch.no_grad()
    def cache_frozen_states(self, documents: Sequence[Tokens]) -> None:
        """Run the frozen layers on the documents, so that `final_states` can start above those layers."""
        batch = PackedBatch(documents, self.attention_class, self.model.device)
        hidden_states = self.embed_tokens(batch)
        for layer in self.layers()[: self.frozen_layer_count]:
            hidden_states = self.run_layer(layer, hidden_states, batch, None)
        self.frozen_states.update(zip(documents, hidden_states.split(batch.lengths), strict=True))

    @abstractmethod
    def embed_tokens(self, batch: PackedBatch) -> Tensor:
        """Return the first layer's input, as (tokens, hidden_size)."""

    @abstractmethod
    def layers(self) -> Sequence[Any]:
        """List the layers from the bottom up, in the form that `run_layer` takes."""

    @abstractmethod
    def run_layer(
        self, layer: Any, hidden_states: Tensor, batch: PackedBatch, positions: Positions | None
    ) -> Tensor:
        """Return one layer's output, for all tokens or only for `positions`."""

    @abstractmethod
    def class_logits(self, documents: Sequence[Tokens]) -> Tensor:
        """Return the classifier's logits, as (documents, labels)."""

    @abstractmethod
    def mlm_head_states(self, documents: Sequence[Tokens], positions: Positions) -> Tensor:
        """Return the states that the MLM head projects onto the vocabulary, as (positions, hidden_size)."""
