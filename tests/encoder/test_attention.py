"""Each attention kernel against the formula. CUDA's are also tried as their documentation describes them."""

import sys
import types

import numpy as np
import pytest
import torch

from hub_release.encoder.attention import FlashAttention, SdpaAttention, VarlenAttention, kernel_fault

CPU = torch.device("cpu")


def formula(q, k, v, lengths, half_window):
    positions = torch.arange(len(q))
    documents = torch.repeat_interleave(torch.as_tensor(lengths))
    allowed = documents[:, None] == documents
    if half_window is not None:
        allowed &= (positions[:, None] - positions).abs() <= half_window
    scores = torch.einsum("qhd,khd->hqk", q, k) / q.shape[-1] ** 0.5
    return torch.einsum("hqk,khd->qhd", scores.masked_fill(~allowed, -torch.inf).softmax(-1), v)


@pytest.mark.parametrize("half_window", [None, 3, 8, 64])
@pytest.mark.parametrize("seed", range(4))
def test_padded_buckets_give_the_formulas_output_and_gradients(seed, half_window):
    lengths = [*np.random.default_rng(seed).integers(1, 70, 9).tolist(), 16, 1, 520]
    torch.manual_seed(seed)
    qkv = torch.randn(3, sum(lengths), 2, 16).bfloat16().requires_grad_()
    grad_output = torch.randn(sum(lengths), 2, 16)
    exact_qkv = qkv.detach().double().requires_grad_()
    output = SdpaAttention(lengths, CPU)(*qkv, half_window, 0.0)
    exact_output = formula(*exact_qkv, lengths, half_window)
    ours = torch.cat([output[None], *torch.autograd.grad(output, qkv, grad_output.bfloat16())])
    exact = torch.cat(
        [exact_output[None], *torch.autograd.grad(exact_output, exact_qkv, grad_output.double())]
    )
    for actual, expected in zip(ours.split(lengths, 1), exact.split(lengths, 1), strict=True):  # by document
        assert (actual - expected).norm() <= 0.02 * expected.norm()


@pytest.mark.parametrize("kernel", [VarlenAttention, FlashAttention])
@pytest.mark.parametrize(("off_by", "fault"), [(0, None), (1, "differ"), (None, "fails on this GPU")])
def test_only_a_kernel_that_agrees_with_sdpa_is_trusted(monkeypatch, kernel, off_by, fault):
    def fake_kernel(q, k, v, cu_seqlens_q, cu_seqlens_k, max_q, max_k, *, window_size, dropout_p=0.0):
        if off_by is None:
            raise RuntimeError("only supports Ampere GPUs or newer")
        half_window = None if window_size == (-1, -1) else window_size[0] + off_by
        return formula(q, k, v, cu_seqlens_q.diff(), half_window)

    monkeypatch.setattr("torch.nn.attention.varlen.varlen_attn", fake_kernel)
    monkeypatch.setitem(sys.modules, "flash_attn", types.SimpleNamespace(flash_attn_varlen_func=fake_kernel))
    reason = kernel_fault(kernel, CPU, torch.float32, 64)
    assert reason is None if fault is None else fault in reason


def test_torchs_own_kernel_takes_our_arguments():
    """On the meta device, which checks shapes and computes nothing."""
    qkv = torch.empty(3, 48, 2, 64, dtype=torch.bfloat16, device="meta")
    assert VarlenAttention([8, 40], qkv.device)(*qkv, 4, 0.0).shape == (48, 2, 64)
