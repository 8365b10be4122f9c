"""Attention over documents that are packed end to end, without padding.

Queries, keys and values are (tokens, heads, head_dim). A token attends only to its own document: to all of
it or, in a sliding-window layer, to the tokens at most `half_window` away.
"""

import functools
import importlib.util
import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hub_release.core.errors import first_line
from hub_release.core.progress import say
from hub_release.encoder.kernels import attend, attend_banded

# For a document of up to this many half windows, one masked product is cheaper than banded attention.
_DENSE_HALF_WINDOWS = 4
_MAX_PADDED_LENGTH = 512  # longer documents are not padded
_MAX_PADDING_RATIO = 4  # one call for all documents pays until padding multiplies their tokens by this
_MASKED_SCORE = -30_000.0  # not -inf: a row of padding may see no key, and its softmax must not be NaN


class SdpaAttention:
    """Attention for one packed batch, on any device.

    Documents of similar length are padded into a bucket and share a call, so calls are few and their shapes
    recur.
    """

    name = "sdpa"

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        self._lengths = lengths
        self._buckets: dict[int | None, _Buckets] = {}  # by half window, since such layers can share them

    def __call__(
        self, query: Tensor, key: Tensor, value: Tensor, half_window: int | None, dropout: float
    ) -> Tensor:
        """Return the attention's output, in the shape of `query`."""
        if half_window not in self._buckets:
            self._buckets[half_window] = _Buckets(
                self._lengths, half_window, value, _padding_multiple(value, dropout)
            )
        buckets = self._buckets[half_window]
        padded = (buckets.pad(query), buckets.pad(key), buckets.pad(value))
        outputs = []
        for q, k, v, mask in zip(*padded, buckets.masks, strict=True):
            if half_window and q.shape[2] > _DENSE_HALF_WINDOWS * half_window:
                outputs.append(attend_banded(q, k, v, mask, half_window, dropout))
            else:
                outputs.append(attend(q, k, v, mask, dropout))
        return buckets.unpad(outputs).view(query.shape)


def _padding_multiple(like: Tensor, dropout: float) -> int:
    """Choose the multiple to which lengths are padded. A larger one gives fewer buckets."""
    if like.device.type != "cpu":
        return 64
    # In fp32 without dropout, a CPU runs torch's fused kernel, which gains nothing from batching.
    return 16 if dropout or like.dtype == torch.bfloat16 else 1


def _round_up(length: Any, multiple: int) -> Any:
    return (length + multiple - 1) // multiple * multiple


class _Buckets:
    """Converts between a packed tensor and padded buckets of (documents, heads, length, head_dim).

    Either direction is one gather of rows, where a row is one head of one token.
    """

    def __init__(self, lengths: Sequence[int], half_window: int | None, like: Tensor, multiple: int) -> None:
        """Lay out the buckets for packed tensors with the heads, dtype and device of `like`."""
        heads = like.shape[1]
        seqlens = np.array(lengths)
        cu_seqlens = np.cumsum([0, *lengths])
        limit = _DENSE_HALF_WINDOWS * half_window if half_window else _MAX_PADDED_LENGTH
        padded_lengths = np.where(seqlens > limit, seqlens, np.minimum(_round_up(seqlens, multiple), limit))

        self.masks = []
        self._shapes = []
        rows_by_bucket = []
        is_real_by_bucket = []
        for length in np.unique(padded_lengths).tolist():
            members = np.flatnonzero(padded_lengths == length)
            is_token = np.arange(length) < seqlens[members, None]  # (documents, length)
            tokens = cu_seqlens[members, None] + np.arange(length) * is_token  # padding repeats token 0
            rows_by_bucket.append((tokens[:, None] * heads + np.arange(heads)[:, None]).ravel())
            is_real_by_bucket.append(np.repeat(is_token, heads, axis=0).ravel())
            self._shapes.append((len(members), heads, length))
            self.masks.append(_attention_mask(is_token, half_window, like))

        pad_index = np.concatenate(rows_by_bucket)  # for each padded row, the packed row that it copies
        is_real = np.concatenate(is_real_by_bucket)
        unpad_index = np.empty(cu_seqlens[-1] * heads, np.int64)  # for each packed row, its padded row
        unpad_index[pad_index[is_real]] = np.flatnonzero(is_real)
        self._pad_index = torch.from_numpy(pad_index).to(like.device)
        self._unpad_index = torch.from_numpy(unpad_index).to(like.device)
        self._padding_rows = torch.from_numpy(np.flatnonzero(~is_real)).to(like.device)

    def pad(self, packed: Tensor) -> list[Tensor]:
        """Return the buckets of a tensor of (tokens, heads, head_dim)."""
        rows = _Gather.apply(packed.flatten(0, 1), self._pad_index, self._unpad_index, self._padding_rows[:0])
        buckets = rows.split([math.prod(shape) for shape in self._shapes])
        return [bucket.view(*shape, -1) for bucket, shape in zip(buckets, self._shapes, strict=True)]

    def unpad(self, buckets: Sequence[Tensor]) -> Tensor:
        """Return the buckets' real rows in packed order, as (tokens * heads, head_dim)."""
        rows = torch.cat([bucket.flatten(0, 2) for bucket in buckets])
        return _Gather.apply(rows, self._unpad_index, self._pad_index, self._padding_rows)


class _Gather(torch.autograd.Function):
    """`rows[index]`, whose backward pass is a gather by the `inverse` index instead of a slow scatter.

    That is exact because padding has no gradient. `unused` lists the rows of `rows` that `index` leaves out.
    """

    @staticmethod
    def forward(ctx: Any, rows: Tensor, index: Tensor, inverse: Tensor, unused: Tensor) -> Tensor:
        ctx.save_for_backward(inverse, unused)
        return rows.index_select(0, index)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, None, None, None]:
        inverse, unused = ctx.saved_tensors
        return grad_output.index_select(0, inverse).index_fill_(0, unused, 0), None, None, None


def _attention_mask(is_token: np.ndarray, half_window: int | None, like: Tensor) -> Tensor | None:
    """Build a bucket's additive mask, or return None if it would hide nothing.

    `is_token` is (documents, length), and false on padding.
    """
    length = is_token.shape[1]
    if half_window and length > _DENSE_HALF_WINDOWS * half_window:
        # Such a bucket has no padding, and goes to `attend_banded`, which takes a mask for each block.
        block_starts = np.arange(0, length, half_window)[:, None, None, None]
        queries = block_starts + np.arange(half_window)[:, None]
        keys = block_starts + np.arange(-half_window, 2 * half_window)
        is_visible = (abs(queries - keys) <= half_window) & (keys >= 0) & (keys < length)
    else:
        is_visible = is_token[:, None, None]
        if half_window and length > half_window + 1:
            positions = np.arange(length)
            is_visible = is_visible & (abs(positions[:, None] - positions) <= half_window)
    return (
        None if is_visible.all() else torch.where(torch.from_numpy(is_visible), 0.0, _MASKED_SCORE).to(like)
    )


def attend_few_queries(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    query_counts: Sequence[int],
    lengths: Sequence[int],
    dropout: float,
) -> Tensor:
    """Compute global attention for `query_counts` queries of each document, over its `lengths` keys."""
    max_length = max(lengths)
    padded_tokens = len(lengths) * max_length
    padding_pays = max_length <= _MAX_PADDED_LENGTH and padded_tokens <= _MAX_PADDING_RATIO * sum(lengths)
    if padding_pays and min(query_counts) == max(query_counts) > 0:
        return _attend_in_one_bucket(query, key, value, lengths, dropout)
    outputs = []
    for q, k, v in zip(query.split(query_counts), key.split(lengths), value.split(lengths), strict=True):
        if len(q):
            q, k, v = (tensor.transpose(0, 1)[None] for tensor in (q, k, v))  # a batch of one
            outputs.append(attend(q, k, v, None, dropout)[0].transpose(0, 1))
        else:
            outputs.append(q)
    return torch.cat(outputs)


def _attend_in_one_bucket(
    query: Tensor, key: Tensor, value: Tensor, lengths: Sequence[int], dropout: float
) -> Tensor:
    """Do `attend_few_queries` in one call. Every document must have the same number of queries."""
    bucket = _Buckets(lengths, None, value, multiple=_round_up(max(lengths), 16))
    [k] = bucket.pad(key)
    [v] = [k] if value is key else bucket.pad(value)
    q = query.unflatten(0, (len(lengths), -1)).transpose(1, 2)
    return attend(q, k, v, bucket.masks[0], dropout).transpose(1, 2).flatten(0, 1)


def attend_unprojected(
    query: Tensor,
    hidden_states: Tensor,
    key_layer: Any,
    value_layer: Any,
    lengths: Sequence[int],
    dropout: float,
) -> Tensor:
    """Compute global attention for one query of each document, without projecting any keys or values.

    Since q · (W_k h) = (W_kᵀ q) · h, the key's projection can be applied to the query, and the value's to the
    weighted sum of hidden states. Both then cost a product for each document, and not for each token.

    `query` and the result are (documents, heads, head_dim). `hidden_states` is (tokens, hidden_size).
    """
    documents, heads, head_dim = query.shape
    # A column of ones makes each bias one more column of its weight matrix.
    states = F.pad(hidden_states, (0, 1), value=1)[:, None]  # (tokens, 1, width)
    key_weight, value_weight = (
        torch.column_stack([layer.weight, layer.bias]).view(heads, head_dim, -1)
        for layer in (key_layer, value_layer)
    )
    # `attend` divides by the root of the width, where the model divides by the root of head_dim.
    wide_query = torch.einsum("dhs,hsw->dhw", query, key_weight) * math.sqrt(states.shape[-1] / head_dim)
    # All heads read the same states, so they can act as the queries of a single head.
    head_queries = wide_query.flatten(0, 1)[:, None]
    weighted_states = attend_few_queries(head_queries, states, states, [heads] * documents, lengths, dropout)
    return torch.einsum("dhw,hsw->dhs", weighted_states.view(wide_query.shape), value_weight)


class VarlenAttention(SdpaAttention):
    """torch's variable-length flash kernel for CUDA. It has no dropout, so calls with dropout go to SDPA."""

    name = "varlen"

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        super().__init__(lengths, device)
        cu_seqlens = torch.tensor([0, *accumulate(lengths)], dtype=torch.int32, device=device)
        # cu_seqlens and max_seqlen, each for the queries and for the keys
        self._seqlens = (cu_seqlens, cu_seqlens, max(lengths), max(lengths))

    def __call__(
        self, query: Tensor, key: Tensor, value: Tensor, half_window: int | None, dropout: float
    ) -> Tensor:
        """Return the attention's output, in the shape of `query`."""
        from torch.nn.attention import varlen

        if dropout:
            return super().__call__(query, key, value, half_window, dropout)
        return varlen.varlen_attn(query, key, value, *self._seqlens, window_size=_window_size(half_window))


class FlashAttention(VarlenAttention):
    """The flash-attn package's variable-length kernel, which has dropout."""

    name = "flash-attn"

    def __call__(
        self, query: Tensor, key: Tensor, value: Tensor, half_window: int | None, dropout: float
    ) -> Tensor:
        """Return the attention's output, in the shape of `query`."""
        from flash_attn import flash_attn_varlen_func

        return flash_attn_varlen_func(
            query, key, value, *self._seqlens, dropout_p=dropout, window_size=_window_size(half_window)
        )


def _window_size(half_window: int | None) -> tuple[int, int]:
    """Return how far a flash kernel looks to the left and to the right. -1 means without limit."""
    return (-1, -1) if half_window is None else (half_window, half_window)


@functools.cache
def choose_attention(device: torch.device, dtype: torch.dtype, head_dim: int) -> type[SdpaAttention]:
    """Return the fastest kernel that agrees with SDPA on this device. Flash kernels need CUDA and bf16."""
    if device.type != "cuda" or dtype != torch.bfloat16:
        return SdpaAttention
    kernels = (
        [FlashAttention, VarlenAttention] if importlib.util.find_spec("flash_attn") else [VarlenAttention]
    )
    for kernel in kernels:
        if (fault := kernel_fault(kernel, device, dtype, head_dim)) is None:
            return kernel
        say(f"The {kernel.name} attention kernel is not used, because {fault}. A slower one is used instead.")
    return SdpaAttention


def kernel_fault(
    kernel: type[SdpaAttention], device: torch.device, dtype: torch.dtype, head_dim: int
) -> str | None:
    """Compare a kernel's output and gradients with SDPA's. Return what is wrong with it, or None."""
    lengths = [1, 7, 40]
    samples = torch.randn(4, sum(lengths), 2, head_dim, generator=torch.Generator().manual_seed(0))
    qkv = samples[:3].to(device, dtype).requires_grad_()
    grad_output = samples[3].to(device, dtype)

    @torch.enable_grad()
    def output_and_gradients(attention_class: type[SdpaAttention], half_window: int | None) -> Tensor:
        query, key, value = qkv
        output = attention_class(lengths, device)(query, key, value, half_window, 0.0)
        return torch.cat([output[None], *torch.autograd.grad(output, qkv, grad_output)]).float()

    try:
        for half_window in (None, 4):
            actual = output_and_gradients(kernel, half_window)
            expected = output_and_gradients(SdpaAttention, half_window)
            if not (actual - expected).norm() <= 0.03 * expected.norm():  # so that NaN fails too
                return "its results differ from SDPA's"
    except (ImportError, RuntimeError) as error:
        return f"it fails on this GPU ({first_line(error)})"
    return None
