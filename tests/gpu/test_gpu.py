"""`make test-gpu`: pretraining against plain torch, on a random ModernBERT. It needs no download.

On an NVIDIA GPU the model has ModernBERT-base's size. Without one, a small model runs on the CPU.
"""

import copy
import importlib.util
import signal
import subprocess
import sys
import time

import pytest
import torch
from accelerate import Accelerator
from safetensors.torch import load_file

from benchmarks import gpu
from hub_release import pretrain_model
from hub_release.encoder.attention import FlashAttention, SdpaAttention, VarlenAttention
from hub_release.encoder.engine import Engine
from hub_release.encoder.hardware import has_fast_bf16, without_tf32
from hub_release.encoder.runtime import Runtime
from hub_release.encoder.tiny import TinyModel, make_tiny_model
from hub_release.pretrain.settings import load_recipe
from hub_release.pretrain.trainer import Trainer
from tests.corpora import sentences, write_corpus, write_recipe
from tests.encoder.test_attention import formula

DEVICE = gpu.DEVICE
ON_GPU = DEVICE.type == "cuda"
HAS_FLASH_KERNELS = ON_GPU and has_fast_bf16(DEVICE)
LENGTHS = [1, 63, 64, 65, 129, 300, 2100 if ON_GPU else 9]
PRETRAIN = """
import sys, hub_release
model, corpus, out, recipe = sys.argv[1:]
hub_release.pretrain_model(model, [corpus], out=out, recipe=recipe, decay=False, processes=1)
"""


@pytest.fixture(autouse=True)
def exact_fp32():
    with without_tf32():
        yield


def relative_error(actual, expected):
    return ((actual.double() - expected.double()).norm() / expected.double().norm()).item()


def flat_gradients(model):
    return torch.cat([parameter.grad.flatten() for parameter in model.parameters()])


def stock_loss(model, batch):
    padded = gpu.pad([gpu.stock_row(example) for example in batch])
    return model(**{name: tensor.to(DEVICE) for name, tensor in padded.items()}).loss


@pytest.mark.parametrize("half_window", [None, 64])
@pytest.mark.parametrize("kernel", [SdpaAttention, VarlenAttention, FlashAttention])
def test_an_attention_kernel_gives_the_formulas_output_and_gradients(kernel, half_window):
    if kernel is not SdpaAttention and not HAS_FLASH_KERNELS:
        pytest.skip("needs an NVIDIA GPU with bf16")
    if kernel is FlashAttention and not importlib.util.find_spec("flash_attn"):
        pytest.skip("needs flash-attn")
    torch.manual_seed(0)
    samples = torch.randn(4, sum(LENGTHS), 12 if ON_GPU else 1, 64).bfloat16()
    inputs = samples[:3].to(DEVICE).requires_grad_()
    exact = samples[:3].float().requires_grad_()
    actual = kernel(LENGTHS, DEVICE)(*inputs, half_window, 0.0)
    expected = formula(*exact, LENGTHS, half_window)
    actual.backward(samples[3].to(DEVICE))
    expected.backward(samples[3].float())
    assert relative_error(actual.cpu(), expected) < 0.02
    assert relative_error(inputs.grad.cpu(), exact.grad) < 0.02


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("bf16", 0.1)])
def test_a_precision_gives_the_stock_loss_and_gradients(precision, tolerance):
    if precision == "bf16" and ON_GPU and not has_fast_bf16(DEVICE):
        pytest.skip("needs a GPU with bf16")
    ours = gpu.random_model()
    batch = gpu.random_examples([9, 63, 64, 65, 129, 300])
    stock = copy.deepcopy(ours).to(DEVICE)
    expected = stock_loss(stock, batch)
    expected.backward()
    engine = Engine(ours, Runtime(device=DEVICE.type, precision=precision, compile=False))
    actual = engine.masked_loss(batch) / sum(len(example.targets) for example in batch)
    actual.backward()
    assert relative_error(actual, expected) < tolerance / 10
    assert relative_error(flat_gradients(ours), flat_gradients(stock)) < tolerance


def test_the_optimiser_s_first_step_is_that_of_plain_adam():
    """StableAdamW clips no update at first. On a GPU it runs its Triton kernels."""
    ours = gpu.random_model()
    batch = gpu.random_examples([9, 65, 129])
    stock = copy.deepcopy(ours).to(DEVICE)
    start = torch.nn.utils.parameters_to_vector(stock.parameters()).detach()
    recipe = load_recipe("paper")
    engine = Engine(ours, Runtime(device=DEVICE.type, precision="fp32", compile=False))
    Trainer(engine, recipe, Accelerator(cpu=not ON_GPU)).step(batch, recipe.learning_rate)
    stock_loss(stock, batch).backward()
    torch.optim.Adam(stock.parameters(), recipe.learning_rate, recipe.betas, recipe.epsilon).step()
    actual, expected = (torch.nn.utils.parameters_to_vector(model.parameters()) for model in (ours, stock))
    assert relative_error(actual - start, expected - start) < 0.02


@pytest.mark.long
def test_killed_pretraining_resumes_to_the_weights_of_an_unbroken_run(tmp_path, capsys):
    model = tmp_path / "model"
    killed = tmp_path / "killed"
    make_tiny_model(TinyModel(layers=22, heads=12, head_size=64) if ON_GPU else TinyModel(), model)
    corpus = write_corpus(tmp_path / "c", sentences(0, 150))
    recipe = write_recipe(
        tmp_path / "recipe.yaml", learning_rate=1e-4, cx={"epochs": 1, "save_every_steps": 6}
    )
    with subprocess.Popen([sys.executable, "-c", PRETRAIN, model, corpus, killed, recipe]) as process:
        while process.poll() is None and not any(killed.glob("state/*/step-*")):
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL

    def trained_weights(out):
        checkpoint = pretrain_model(model, [corpus], out=out, recipe=recipe, decay=False, processes=1)
        return flat_weights(checkpoint)

    def flat_weights(folder):
        return torch.cat([tensor.flatten() for tensor in load_file(folder / "model.safetensors").values()])

    resumed = trained_weights(killed)
    assert "resumed at step" in capsys.readouterr().err
    start = flat_weights(model)
    unbroken = trained_weights(tmp_path / "unbroken")
    # A GPU's sums have no fixed order.
    assert relative_error(resumed - start, unbroken - start) <= (0.05 if ON_GPU else 0)


@pytest.mark.skipif(ON_GPU, reason="`make test-gpu` runs the benchmark itself")
def test_the_benchmark_prints_a_row_for_each_side(capsys):
    gpu.main()
    rows = [line for line in capsys.readouterr().out.splitlines() if line.endswith("× |")]
    assert len(rows) == 2 and rows[0].startswith("| stock `Trainer`") and rows[0].endswith("| 1.00× |")
