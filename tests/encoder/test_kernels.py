"""Every bf16 route of attention against the formula in fp64."""

import pytest
import torch

from hub_release.encoder.kernels import attend


def formula(query, key, value, mask):
    scores = torch.einsum("bhqd,bhkd->bhqk", query, key) / query.shape[-1] ** 0.5
    return torch.einsum("bhqk,bhkd->bhqd", (scores + mask).softmax(-1), value)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(
    ("batch", "queries", "keys"), [(1, 1, 1), (2, 30, 30), (2, 200, 200), (2, 1025, 1025), (1, 600, 1100)]
)
def test_output_and_gradients_follow_the_formula(batch, queries, keys, masked):
    torch.manual_seed(0)
    inputs = [torch.randn(batch, 2, n, 16).bfloat16().requires_grad_() for n in (queries, keys, keys)]
    exact = [tensor.detach().double().requires_grad_() for tensor in inputs]
    grad_output = torch.randn(batch, 2, queries, 16).bfloat16()
    far = (torch.arange(queries)[:, None] - torch.arange(keys)).abs() > 8
    mask = torch.zeros(queries, keys).masked_fill(far & masked, -torch.inf)

    with torch.autocast("cpu", torch.bfloat16):
        ours = attend(*inputs, mask.bfloat16() if masked else None, 0.0)
    expected = formula(*exact, mask)

    assert ours.dtype == torch.bfloat16
    actual_tensors = [ours, *torch.autograd.grad(ours, inputs, grad_output)]
    expected_tensors = [expected, *torch.autograd.grad(expected, exact, grad_output.double())]
    for actual, reference in zip(actual_tensors, expected_tensors, strict=True):
        assert (actual - reference).norm() <= 0.015 * reference.norm() + 1e-6
