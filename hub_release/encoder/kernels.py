"""One call of attention, by the quickest route. Tensors are (batch, tokens, heads, head size).

On a CPU, torch's fused kernel gains nothing from bf16 instructions, while plain products do.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

# Below this many scores a head, bf16 products cost more to start than they save.
_FEW_SCORES = 160 * 160
# Above this many keys, scores are made a block of queries at a time, and are not kept.
_MANY_KEYS = 1_024
_QUERY_BLOCK = 512


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, dropout: float) -> Tensor:
    """`mask` is added to the scores."""
    q, k, v = (part.transpose(1, 2) for part in (query, key, value))
    if query.device.type != "cpu" or query.dtype != torch.bfloat16 or dropout:
        output = F.scaled_dot_product_attention(q, k, v, attn_mask=mask, dropout_p=dropout)
    elif len(query) * query.shape[1] * key.shape[1] < _FEW_SCORES:
        output = _in_fp32(q, k, v, mask)
    elif mask is None and key.shape[1] > _MANY_KEYS:
        output = _Blockwise.apply(_scaled(q).flatten(0, 1), k.flatten(0, 1), v.flatten(0, 1)).view(q.shape)
    else:
        scores = _scaled(q) @ k.mT
        output = (scores if mask is None else scores + mask).softmax(-1) @ v
    return output.transpose(1, 2)


def _scaled(query: Tensor) -> Tensor:
    return query * query.shape[-1] ** -0.5


@torch.autocast("cpu", enabled=False)
def _in_fp32(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
    wide_mask = None if mask is None else mask.float()
    return F.scaled_dot_product_attention(query.float(), key.float(), value.float(), wide_mask).to(
        query.dtype
    )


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
