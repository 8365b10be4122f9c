import sys
import types

import numpy as np
import pytest
import torch

from hub_release.encoder.checkpoints import load_masked_lm
from hub_release.encoder.engine import Engine
from hub_release.encoder.runtime import Runtime
from hub_release.encoder.tokens import Tokens

CPU = torch.device("cpu")


def documented_kernel(off_by):
    """What flash-attn's documentation says of its variable-length kernel, in plain torch."""

    def kernel(q, k, v, bounds_q, bounds_k, longest_q, longest_k, dropout_p, window_size):
        places = torch.arange(len(q))
        documents = torch.bucketize(places, bounds_q.long(), right=True)
        allowed = documents[:, None] == documents
        if window_size != (-1, -1):
            allowed &= (places[:, None] - places).abs() <= window_size[0] + off_by
        scores = torch.einsum("qhd,khd->hqk", q, k) / q.shape[-1] ** 0.5
        return torch.einsum("hqk,khd->qhd", scores.masked_fill(~allowed, -torch.inf).softmax(-1), v)

    return types.SimpleNamespace(flash_attn_varlen_func=kernel)


@pytest.mark.parametrize(
    ("module", "fault"),
    [(documented_kernel(0), None), (documented_kernel(1), "differs"), (None, "`flash` extra")],
)
def test_the_check_trusts_only_a_kernel_that_agrees_with_sdpa(monkeypatch, module, fault):
    monkeypatch.setitem(sys.modules, "flash_attn", module)
    found = flash_fault(CPU, torch.float32)
    assert found is None if fault is None else fault in found


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_on_a_gpu_bf16_stays_near_fp32_with_or_without_flash_attn(tiny_model):
    import importlib.util

    model, random = load_masked_lm(tiny_model), np.random.default_rng(0)
    docs = [Tokens(random.integers(5, 500, length)) for length in (1, 16, 17, 18, 33, 300)]
    positions = [np.arange(len(doc)) for doc in docs]
    found = {}
    for precision in ("fp32", "bf16"):
        engine = Engine(model, Runtime(precision=precision))
        logits = engine.masked_logits(docs, positions)
        logits.logsumexp(1).mean().backward()
        found[precision] = logits, model.model.layers[1].attn.Wqkv.weight.grad
        model.zero_grad()
    assert ("flash-attn" in engine.description["engine"]) == bool(importlib.util.find_spec("flash_attn"))
    for exact, rounded in zip(found["fp32"], found["bf16"], strict=True):
        assert (exact - rounded).norm() < 0.05 * exact.norm()
