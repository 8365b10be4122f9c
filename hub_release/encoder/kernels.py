"""Attention, dropout, linear layers and cross-entropy, each by the fastest route on its device.

On a GPU these are torch's own kernels. On a CPU, torch's fused attention gains nothing from bf16
instructions and has no dropout, so plain matrix products replace it in those two cases.

Attention's tensors are (batch, heads, length, head_dim).
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

_MAX_DENSE_KEYS = 1_024  # with more keys, the whole matrix of scores is never held in memory
_QUERY_BLOCK_SIZE = 512
_LOGIT_CHUNK_SIZE = 256
_BF16_ROW_MULTIPLE = 128


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, dropout: float) -> Tensor:
    """Compute scaled dot-product attention. `mask` is added to the scores."""
    if query.device.type != "cpu" or not (dropout or query.dtype == torch.bfloat16):
        return F.scaled_dot_product_attention(query, key, value, attn_mask=mask, dropout_p=dropout)
    query = query * query.shape[-1] ** -0.5
    if mask is None and not dropout and key.shape[2] > _MAX_DENSE_KEYS:
        output = _BlockwiseAttention.apply(query.flatten(0, 1), key.flatten(0, 1), value.flatten(0, 1))
        return output.view(query.shape)
    scores = query @ key.mT
    if mask is not None:
        scores.add_(mask)
    probabilities = scores.softmax(-1)
    if dropout:
        probabilities = probabilities * _dropout_mask(probabilities, dropout)
    return probabilities @ value


def attend_banded(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, block_size: int, dropout: float
) -> Tensor:
    """Compute sliding-window attention in time that is linear in the length.

    Each block of queries attends to three blocks of keys: its own and the two beside it. `mask` has the
    shape (blocks, 1, block_size, 3 * block_size), and hides the keys that lie outside the window.
    """
    length = query.shape[2]
    tail = -length % block_size  # pads the last block
    key_padding = (0, 0, 0, 0, block_size, block_size + tail)
    outputs = []
    # One document at a time, as (length, heads, head_dim). Its blocks then act as the batch.
    for q, k, v in zip(query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2), strict=True):
        q = F.pad(q, (0, 0, 0, 0, 0, tail)).unflatten(0, (-1, block_size))
        k = _OverlappingBlocks.apply(F.pad(k, key_padding), block_size)
        v = _OverlappingBlocks.apply(F.pad(v, key_padding), block_size)
        output = attend(q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), mask, dropout)
        outputs.append(output.transpose(0, 1).flatten(1, 2)[:, :length])
    return torch.stack(outputs)


def apply_dropout(hidden_states: Tensor, module: Any) -> Tensor:
    """Apply a stock `Dropout` module, with a faster source of random bits on a CPU."""
    if hidden_states.device.type != "cpu" or not (module.training and 0 < module.p < 1):
        return module(hidden_states)
    return hidden_states * _dropout_mask(hidden_states, module.p)


def _dropout_mask(like: Tensor, dropout: float) -> Tensor:
    """Draw a factor for each element of `like`: 0 where it is dropped, and 1 / (1 - dropout) elsewhere."""
    # torch's own draws take a quarter of a CPU's step. NumPy's raw bits are far cheaper, and each 64-bit
    # word serves four elements. They are seeded from torch, so checkpointing draws the same mask again.
    generator = np.random.SFC64(int(torch.randint(2**62, ())))
    draws = generator.random_raw(math.ceil(like.numel() / 4)).view(np.uint16)[: like.numel()]
    is_kept = draws >= round(dropout * 2**16)
    return torch.from_numpy(is_kept.view(np.uint8)).view(like.shape).to(like.dtype).mul_(1 / (1 - dropout))


def stock_linear(inputs: Tensor, layer: Any) -> Tensor:
    """Apply a linear layer to (tokens, features) by calling it."""
    return layer(inputs)


def bf16_linear(inputs: Tensor, layer: Any) -> Tensor:
    """Apply a linear layer to (tokens, features) in bf16, and return fp32.

    See `hardware.prefers_bf16_linears`.
    """
    if len(inputs) < _BF16_ROW_MULTIPLE:
        return layer(inputs)
    # Padding makes shapes recur. A CPU compiles a kernel for each new one, which costs more than the product.
    padded = F.pad(inputs.bfloat16(), (0, 0, 0, -len(inputs) % _BF16_ROW_MULTIPLE))
    outputs = F.linear(padded, *linear_weights(layer, torch.bfloat16))
    return outputs[: len(inputs)].float()


def linear_weights(layer: Any, dtype: torch.dtype) -> tuple[Tensor, Tensor | None]:
    """Return a linear layer's weight and bias, cast to `dtype`."""
    return layer.weight.to(dtype), None if layer.bias is None else layer.bias.to(dtype)


def onednn_linear(inputs: Tensor, layer: Any) -> Tensor:
    """Apply a linear layer to (tokens, features) with oneDNN. See `hardware.prefers_onednn`."""
    return _OneDnnLinear.apply(inputs, layer.weight, layer.bias)


def _onednn_product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute `F.linear` with oneDNN, outside autograd."""
    if not inputs.numel():
        return F.linear(inputs, weight, bias)
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


class _OneDnnLinear(torch.autograd.Function):
    """A linear layer whose forward and backward products all run in oneDNN."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return _onednn_product(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        inputs, weight = ctx.saved_tensors
        grad_bias = grad_output.sum(0) if ctx.needs_input_grad[2] else None
        return _onednn_product(grad_output, weight.T), _onednn_product(grad_output.T, inputs.T), grad_bias


class ChunkedCrossEntropy(torch.autograd.Function):
    """The projection onto the vocabulary and its summed cross-entropy, for training on a CPU.

    The logits of all tokens are never held at once: each chunk's are turned into gradients straight away.
    torch's `linear_cross_entropy` is a third slower.
    """

    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor, bias: Tensor | None, targets: Tensor) -> Tensor:
        """Return the summed loss of `states` (tokens, hidden_size) under `weight` (vocab, hidden_size)."""
        # MKL is slow to write so wide a product.
        linear = _onednn_product if torch.backends.cpu.get_cpu_capability().startswith("AVX") else F.linear
        loss = torch.zeros(())
        grad_states = torch.empty_like(states)
        grad_weight = torch.zeros_like(weight)
        grad_bias = weight.new_zeros(len(weight))
        chunks = [tensor.split(_LOGIT_CHUNK_SIZE) for tensor in (states, targets, grad_states)]
        for chunk, chunk_targets, grad_chunk in zip(*chunks, strict=True):
            logits = linear(chunk, weight, bias)
            at_targets = (torch.arange(len(chunk)), chunk_targets)
            # One buffer holds the logits, then the probabilities, and then probabilities - one_hot(targets).
            grad_logits = torch.softmax(logits, -1, out=logits)
            loss -= grad_logits[at_targets].float().clamp(min=torch.finfo().tiny).log().sum()
            grad_logits[at_targets] -= 1
            torch.mm(grad_logits, weight, out=grad_chunk)
            grad_weight.addmm_(grad_logits.T, chunk)
            grad_bias += grad_logits.sum(0)
        ctx.save_for_backward(grad_states, grad_weight, None if bias is None else grad_bias)
        return loss

    @staticmethod
    def backward(ctx: Any, grad_loss: Tensor) -> tuple[Tensor | None, ...]:
        """Scale the gradients that the forward pass computed."""
        return *(None if gradient is None else gradient * grad_loss for gradient in ctx.saved_tensors), None


class _BlockwiseAttention(torch.autograd.Function):
    """softmax(q kᵀ) v on (batch * heads, length, head_dim), for one block of queries at a time.

    The backward pass computes each block's scores again, so memory is linear in the length.
    """

    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        query, key, value = (tensor.contiguous() for tensor in (query, key, value))
        ctx.save_for_backward(query, key, value)
        outputs = [
            (block @ k.T).softmax(-1) @ v
            for q, k, v in zip(query, key, value, strict=True)
            for block in q.split(_QUERY_BLOCK_SIZE)
        ]
        return torch.cat(outputs).view(query.shape)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        query, key, value = ctx.saved_tensors
        grad_query = torch.empty_like(query)
        # These two are sums over all blocks, so they are kept in fp32.
        grad_key = torch.zeros_like(key, dtype=torch.float32)
        grad_value = torch.zeros_like(value, dtype=torch.float32)
        for head, (q, k, v, grad) in enumerate(zip(query, key, value, grad_output.contiguous(), strict=True)):
            for start in range(0, len(q), _QUERY_BLOCK_SIZE):
                block = slice(start, start + _QUERY_BLOCK_SIZE)
                probabilities = (q[block] @ k.T).softmax(-1)
                grad_scores = torch.ops.aten._softmax_backward_data(
                    grad[block] @ v.T, probabilities, -1, probabilities.dtype
                )
                grad_query[head, block] = grad_scores @ k
                grad_key[head] += grad_scores.T @ q[block]
                grad_value[head] += probabilities.T @ grad[block]
        return grad_query, grad_key.to(key.dtype), grad_value.to(value.dtype)


class _OverlappingBlocks(torch.autograd.Function):
    """A view of (length, heads, head_dim) as (blocks - 2, 3 * block_size, heads, head_dim).

    It is `unfold` with a faster backward pass: `unfold`'s own goes element by element.
    """

    @staticmethod
    def forward(ctx: Any, states: Tensor, block_size: int) -> Tensor:
        return states.unfold(0, 3 * block_size, block_size).movedim(-1, 1)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, None]:
        thirds = grad_output.chunk(3, dim=1)  # of the previous, the middle and the next block
        window_count = len(grad_output)
        grad_blocks = grad_output.new_zeros(window_count + 2, *thirds[0].shape[1:])
        for shift, third in enumerate(thirds):
            grad_blocks[shift : shift + window_count] += third
        return grad_blocks.flatten(0, 1), None
