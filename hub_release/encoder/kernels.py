"""Attention, dropout and linear layers by the quickest route on each device.

Attention's tensors are (batch, heads, tokens, head size). On a CPU, torch's fused kernel gains nothing
from bf16 instructions and has no dropout, so plain products take its place.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

# Above this many keys, scores are made a block of queries at a time, and are not kept.
_MANY_KEYS = 1_024
_QUERY_BLOCK = 512
_LOGIT_ROWS = 256


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, dropout: float) -> Tensor:
    """`mask` is added to the scores."""
    if query.device.type != "cpu" or not (dropout or query.dtype == torch.bfloat16):
        return F.scaled_dot_product_attention(query, key, value, attn_mask=mask, dropout_p=dropout)
    if mask is None and not dropout and key.shape[2] > _MANY_KEYS:
        flat = (part.flatten(0, 1) for part in (_scaled(query), key, value))
        return _Blockwise.apply(*flat).view(query.shape)
    scores = _scaled(query) @ key.mT
    weights = (scores if mask is None else scores.add_(mask)).softmax(-1)
    return (weights * _noise(weights, dropout) if dropout else weights) @ value


def attend_banded(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, block: int, dropout: float
) -> Tensor:
    """Local attention: a block of queries attends to its own block of keys and the two beside it."""
    length = query.shape[2]
    spare = -length % block
    outputs = []
    for q, k, v in zip(*(part.transpose(1, 2) for part in (query, key, value)), strict=True):
        blocks = F.pad(q, (0, 0, 0, 0, 0, spare)).unflatten(0, (-1, block))
        keys, values = (
            _Windows.apply(F.pad(part, (0, 0, 0, 0, block, block + spare)), block) for part in (k, v)
        )
        attended = attend(blocks.transpose(1, 2), keys.transpose(1, 2), values.transpose(1, 2), mask, dropout)
        outputs.append(attended.transpose(0, 1).flatten(1, 2)[:, :length])
    return torch.stack(outputs)


def dropped(values: Tensor, module: Any) -> Tensor:
    """What a `Dropout` module makes of `values`."""
    if values.device.type != "cpu" or not (module.training and 0 < module.p < 1):
        return module(values)
    return values * _noise(values, module.p)


def _noise(like: Tensor, dropout: float) -> Tensor:
    """Dropout's factors, which follow from torch's seed. torch's own draws take a quarter of a CPU's step."""
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(-(-like.numel() // 4))
    kept = bits.view(np.uint16)[: like.numel()] >= round(dropout * 2**16)
    return torch.from_numpy(kept.view(np.uint8)).view(like.shape).to(like.dtype).mul_(1 / (1 - dropout))


def chunked_cross_entropy(states: Tensor, decoder: Any, targets: Tensor) -> Tensor:
    """The summed loss of the vocabulary's logits, for training in fp32 on a CPU."""
    return _ChunkedCrossEntropy.apply(states, decoder.weight, decoder.bias, targets)


class _ChunkedCrossEntropy(torch.autograd.Function):
    """Each chunk's logits give their gradients at once. torch's `linear_cross_entropy` is a third slower."""

    @staticmethod
    def forward(context: Any, states: Tensor, weight: Tensor, bias: Tensor | None, targets: Tensor) -> Tensor:
        # MKL is slow to write so wide a product.
        project = _onednn if torch.backends.cpu.get_cpu_capability().startswith("AVX") else F.linear
        loss, to_states = states.new_zeros(()), torch.empty_like(states)
        to_weight, to_bias = torch.zeros_like(weight), weight.new_zeros(len(weight))
        for rows, own, to_rows in zip(
            *(each.split(_LOGIT_ROWS) for each in (states, targets, to_states)), strict=True
        ):
            logits, right = project(rows, weight, bias), (torch.arange(len(own)), own)
            errors = torch.softmax(logits, -1, out=logits)
            loss -= errors[right].clamp(min=torch.finfo().tiny).log().sum()
            errors[right] -= 1
            torch.mm(errors, weight, out=to_rows)
            to_weight.addmm_(errors.T, rows)
            to_bias += errors.sum(0)
        context.save_for_backward(to_states, to_weight, None if bias is None else to_bias)
        return loss

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return *(None if part is None else part * gradient for part in context.saved_tensors), None


def plain_linear(inputs: Tensor, layer: Any) -> Tensor:
    return layer(inputs)


def onednn_linear(inputs: Tensor, layer: Any) -> Tensor:
    """For fp32 where `hardware.prefers_onednn`."""
    return _OneDnnLinear.apply(inputs, layer.weight, layer.bias)


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs, weight)
        return _onednn(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        inputs, weight = context.saved_tensors
        to_bias = gradient.sum(0) if context.needs_input_grad[2] else None
        return _onednn(gradient, weight.T), _onednn(gradient.T, inputs.T), to_bias


def _onednn(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if not inputs.numel():
        return F.linear(inputs, weight, bias)
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def _scaled(query: Tensor) -> Tensor:
    return query * query.shape[-1] ** -0.5


class _Blockwise(torch.autograd.Function):
    """softmax(q kᵀ) v on (heads, tokens, head size). The backward pass makes each block's scores again."""

    @staticmethod
    def forward(context: Any, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        query, key, value = (part.contiguous() for part in (query, key, value))
        context.save_for_backward(query, key, value)
        blocks = [
            (block @ k.T).softmax(-1) @ v
            for q, k, v in zip(query, key, value, strict=True)
            for block in q.split(_QUERY_BLOCK)
        ]
        return torch.cat(blocks).view(query.shape)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        query, key, value = context.saved_tensors
        to_query = torch.empty_like(query)
        # Sums over blocks, so they are kept in fp32.
        to_key, to_value = (torch.zeros_like(part, dtype=torch.float32) for part in (key, value))
        for head, (q, k, v, g) in enumerate(zip(query, key, value, gradient.contiguous(), strict=True)):
            for start in range(0, len(q), _QUERY_BLOCK):
                rows = slice(start, start + _QUERY_BLOCK)
                weights = (q[rows] @ k.T).softmax(-1)
                to_scores = torch.ops.aten._softmax_backward_data(g[rows] @ v.T, weights, -1, weights.dtype)
                to_query[head, rows] = to_scores @ k
                to_key[head] += to_scores.T @ q[rows]
                to_value[head] += weights.T @ g[rows]
        return to_query, to_key.to(key.dtype), to_value.to(value.dtype)


class _Windows(torch.autograd.Function):
    """Overlapping views of three blocks. `unfold`'s own gradient goes element by element."""

    @staticmethod
    def forward(context: torch.autograd.function.FunctionCtx, tokens: Tensor, block: int) -> Tensor:
        return tokens.unfold(0, 3 * block, block).movedim(-1, 1)

    @staticmethod
    def backward(context: torch.autograd.function.FunctionCtx, gradient: Tensor) -> tuple[Tensor, None]:
        thirds = gradient.chunk(3, dim=1)
        windows = len(gradient)
        total = gradient.new_zeros(windows + 2, *thirds[0].shape[1:])
        for shift, third in enumerate(thirds):
            total[shift : shift + windows] += third
        return total.flatten(0, 1), None
