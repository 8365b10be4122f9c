"""Attention over packed (unpadded, varlen) sequences. Tensors are (tokens, heads, head size)."""

import functools
from collections.abc import Sequence
from itertools import accumulate, groupby

import torch
from torch import Tensor
from torch.nn import functional as F

from hub_release.core.progress import say
from hub_release.encoder.kernels import attend

# Up to this many half windows long, one masked product is cheaper than blocks of three each.
_DENSE_HALF_WINDOWS = 4


class SdpaAttention:
    """Each run of equally long documents is one call, on a view: nothing is padded or copied."""

    name = "sdpa"

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        self.lengths = lengths
        self._runs = [(length, len(list(run))) for length, run in groupby(lengths)]
        self._masks: dict[int, Tensor] = {}

    def __call__(
        self, query: Tensor, key: Tensor, value: Tensor, half_window: int | None, dropout: float
    ) -> Tensor:
        """A token sees those at most `half_window` away, or its whole document."""
        sizes = [length * count for length, count in self._runs]
        outputs = []
        for (length, count), *run in zip(
            self._runs, query.split(sizes), key.split(sizes), value.split(sizes), strict=True
        ):
            q, k, v = (part.unflatten(0, (count, length)) for part in run)
            if half_window is None or length <= half_window + 1:
                output = attend(q, k, v, None, dropout)
            elif length <= _DENSE_HALF_WINDOWS * half_window:
                output = attend(q, k, v, self._mask(length, half_window, q), dropout)
            else:
                output = _banded(q, k, v, self._mask(length, half_window, q), half_window, dropout)
            outputs.append(output.flatten(0, 1))
        return torch.cat(outputs) if len(outputs) > 1 else outputs[0]

    def _mask(self, length: int, half_window: int, like: Tensor) -> Tensor:
        """Every local layer shares it."""
        if length not in self._masks:
            if length <= _DENSE_HALF_WINDOWS * half_window:
                queries = torch.arange(length)[:, None]
                allowed = (queries - queries.T).abs() <= half_window
            else:
                starts = torch.arange(0, length, half_window)[:, None, None, None]
                queries = starts + torch.arange(half_window)[:, None]
                keys = starts + torch.arange(-half_window, 2 * half_window)
                allowed = ((queries - keys).abs() <= half_window) & (keys >= 0) & (keys < length)
            self._masks[length] = torch.where(allowed, 0.0, -torch.inf).to(like)
        return self._masks[length]


def _banded(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor, half_window: int, dropout: float
) -> Tensor:
    """A block of `half_window` queries attends to its own block of keys and the two beside it."""
    length = query.shape[1]
    spare = -length % half_window
    outputs = []
    for q, k, v in zip(query, key, value, strict=True):
        blocks = F.pad(q, (0, 0, 0, 0, 0, spare)).unflatten(0, (-1, half_window))
        keys, values = (
            _Windows.apply(F.pad(part, (0, 0, 0, 0, half_window, half_window + spare)), half_window)
            for part in (k, v)
        )
        outputs.append(attend(blocks, keys, values, mask, dropout).flatten(0, 1)[:length])
    return torch.stack(outputs) if len(outputs) > 1 else outputs[0][None]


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


def attend_from(
    query: Tensor, counts: Sequence[int], key: Tensor, value: Tensor, lengths: Sequence[int]
) -> Tensor:
    """Global attention for a few tokens of each document: `counts` of its `lengths`."""
    documents = zip(query.split(counts), key.split(lengths), value.split(lengths), strict=True)
    return torch.cat(
        [attend(q[None], k[None], v[None], None, 0.0)[0] if len(q) else q for q, k, v in documents]
    )


class FlashAttention:
    """flash-attn's variable-length kernel, with its own sliding window."""

    name = "flash-attn"

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        self._bounds = torch.tensor([0, *accumulate(lengths)], dtype=torch.int32, device=device)
        self._longest = max(lengths)

    def __call__(
        self, query: Tensor, key: Tensor, value: Tensor, half_window: int | None, dropout: float
    ) -> Tensor:
        from flash_attn import flash_attn_varlen_func

        window = (-1, -1) if half_window is None else (half_window, half_window)
        extent = (self._bounds, self._bounds, self._longest, self._longest)
        return flash_attn_varlen_func(query, key, value, *extent, dropout_p=dropout, window_size=window)


Attention = SdpaAttention | FlashAttention


@functools.cache
def best_attention(device: torch.device, dtype: torch.dtype) -> type[Attention]:
    if device.type != "cuda":
        return SdpaAttention
    fault = "it needs bf16" if dtype != torch.bfloat16 else flash_fault(device, dtype)
    if fault:
        say(f"Attention falls back from flash-attn to SDPA, which is slower on a GPU: {fault}.")
    return SdpaAttention if fault else FlashAttention


def flash_fault(device: torch.device, dtype: torch.dtype) -> str | None:
    """Why flash-attn cannot be trusted here, after a comparison with SDPA."""
    lengths = [1, 7, 40]
    inputs = torch.randn(3, sum(lengths), 2, 64, generator=torch.Generator().manual_seed(0)).to(device, dtype)
    query, key, value = inputs
    try:
        for half_window in (None, 4):
            flash = FlashAttention(lengths, device)(query, key, value, half_window, 0.0)
            expected = SdpaAttention(lengths, device)(query, key, value, half_window, 0.0)
            if not torch.allclose(flash, expected, atol=0.05):
                return "its output differs from SDPA's"
    except ImportError:
        return "it is not installed (install the `flash` extra: pip install --no-build-isolation '.[flash]')"
    except RuntimeError as error:
        return f"it fails on this GPU ({error})"
    return None
