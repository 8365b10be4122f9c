"""Choosing a device, distrusting it, and running out of its memory."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
import transformers as hf
from accelerate import Accelerator
from torch.nn import functional as F

from hub_release.artifacts.results import load_results
from hub_release.classify.finetune import FineTuner
from hub_release.classify.protocols import load_protocol
from hub_release.core.errors import InputError, StepError
from hub_release.encoder import engine as engine_module
from hub_release.encoder import hardware
from hub_release.encoder.checkpoints import load_encoder
from hub_release.encoder.classifier import freeze
from hub_release.encoder.engine import Engine
from hub_release.encoder.runtime import Runtime
from hub_release.encoder.tokens import Masked
from hub_release.pretrain.launch import launch_phase
from hub_release.pretrain.settings import Compute, PretrainConfig, load_recipe
from hub_release.pretrain.trainer import Trainer
from tests.encoder.test_engine import bert_like, build, documents, gradients, modernbert, stock_inputs
from tests.evaluation.made_up import unweighted, write_task
from tests.support import run_cli

DOCS = documents([40, 33, 30, 21, 12, 9, 9, 4])
WHOLE = Runtime(device="cpu", precision="fp32", micro_batch_tokens=4096)


def run_out_above(model, tokens):
    """Fail in the middle of the backward pass, when later layers already have gradients."""

    def fail(*_):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    def watch(module, inputs, output):
        if len(output) > tokens:
            if not output.requires_grad:
                fail()
            output.register_hook(fail)

    model.base_model.layers[1].mlp_norm.register_forward_hook(watch)


def test_fine_tuning_halves_its_micro_batches_and_keeps_its_gradient(capsys):
    plain = build(hf.AutoModelForSequenceClassification, modernbert())
    short_of_memory = copy.deepcopy(plain)
    labels = [0, 1] * 4
    run_out_above(short_of_memory, 45)
    losses = [
        FineTuner(Engine(model, WHOLE), load_protocol("paper"), 1, unweighted(2)).backward(DOCS, labels)
        for model in (plain, short_of_memory)
    ]
    assert losses[1] == pytest.approx(losses[0])
    torch.testing.assert_close(gradients(short_of_memory), gradients(plain), atol=1e-5, rtol=1e-4)
    assert "Out of memory" in capsys.readouterr().err


def test_pretraining_and_inference_recover_too():
    plain = build(hf.AutoModelForMaskedLM, modernbert())
    short_of_memory = copy.deepcopy(plain)
    run_out_above(short_of_memory, 45)
    np.testing.assert_allclose(
        Engine(short_of_memory, WHOLE).embed(DOCS), Engine(plain, WHOLE).embed(DOCS), atol=1e-5
    )
    batch = [Masked(doc, np.array([1, 3]), doc.ids[[1, 3]]) for doc in DOCS]
    moments = []
    for model in (plain, short_of_memory):
        trainer = Trainer(Engine(model, WHOLE), load_recipe("demo"), Accelerator(cpu=True))
        trainer.step(batch, 1e-3)
        moments.append([state["exp_avg"] for state in map(trainer.optimizer.state.get, model.parameters())])
    torch.testing.assert_close(*moments, atol=1e-5, rtol=1e-4)


def test_a_document_that_never_fits_ends_with_a_message_after_checkpointing_was_tried(capsys):
    model = build(hf.AutoModelForSequenceClassification, modernbert())
    run_out_above(model, 35)
    with pytest.raises(StepError, match="too little memory"):
        FineTuner(Engine(model, WHOLE), load_protocol("paper"), 1, unweighted(2)).backward(DOCS, [0, 1] * 4)
    assert "gradient checkpointing" in capsys.readouterr().err


def test_another_error_is_not_taken_for_a_lack_of_memory():
    def work(_):
        raise RuntimeError("shapes differ")

    with pytest.raises(RuntimeError, match="shapes differ"):
        Engine(build(hf.AutoModel, modernbert()), WHOLE).within_memory(DOCS, work)


@pytest.mark.parametrize(
    ("free", "dtype", "tokens"),
    [(14e9, torch.float32, 4096), (11e9, torch.bfloat16, 8192), (79e9, torch.bfloat16, 16384)],
)
def test_micro_batches_follow_a_cards_free_memory(monkeypatch, free, dtype, tokens):
    """ModernBERT-base saves about 1.09 MB for each token in fp32, and 0.71 MB in bf16."""
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free, free))
    for count in ("memory_reserved", "memory_allocated"):
        monkeypatch.setattr(torch.cuda, count, lambda _: 0)
    with torch.device("meta"):
        model = hf.ModernBertModel(hf.ModernBertConfig())
    assert hardware.micro_batch_tokens(model, torch.device("cuda", 0), dtype) == tokens


@pytest.mark.skipif(torch.backends.mps.is_available(), reason="needs a machine on which MPS fails")
def test_an_apple_gpu_that_fails_gives_way_to_the_cpu(monkeypatch, capsys):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    engine = Engine(build(hf.AutoModel, modernbert()), Runtime(device="mps"))
    assert engine.device.type == "cpu" and np.isfinite(engine.embed(DOCS)).all()
    assert "GPU is not used" in capsys.readouterr().err


@pytest.mark.parametrize(
    "config", [modernbert(), bert_like("roberta"), bert_like("electra")], ids=lambda c: c.model_type
)
def test_the_first_use_of_a_device_notices_other_results(config):
    model = build(hf.AutoModel, config)
    assert engine_module.device_fault(model, torch.device("cpu")) is None
    norm = next(module for module in model.modules() if isinstance(module, torch.nn.LayerNorm))
    norm.register_forward_hook(lambda module, inputs, output: output + torch.randn_like(output))
    assert "differ" in engine_module.device_fault(model, torch.device("cpu"))


def test_tf32_is_off_while_a_device_is_tried_and_on_again_afterwards(request):
    matmul = torch.backends.cuda.matmul
    request.addfinalizer(partial(setattr, matmul, "allow_tf32", matmul.allow_tf32))
    matmul.allow_tf32 = True

    def inexact_under_tf32(module, inputs, output):
        return output + torch.randn_like(output) if matmul.allow_tf32 else output

    model = build(hf.AutoModel, modernbert())
    model.embeddings.norm.register_forward_hook(inexact_under_tf32)
    assert engine_module.device_fault(model, torch.device("cpu")) is None
    assert matmul.allow_tf32 and matmul.fp32_precision == "tf32"


def test_a_driver_that_is_too_old_is_named_and_pretraining_refuses(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert hardware.choose_device().type != "cuda" and "driver is too old" in capsys.readouterr().err
    with pytest.raises(InputError, match="Update the driver"):
        launch_phase(PretrainConfig.model_construct(compute=Compute()))


def test_a_device_that_refuses_dropout_below_frozen_layers_is_found_by_the_trial_step(monkeypatch):
    """MPS does so: its attention takes dropout only if an input needs a gradient."""
    stock = F.scaled_dot_product_attention

    def like_mps(query, *others, dropout_p=0.0, **options):
        if dropout_p and not query.requires_grad:
            raise NotImplementedError("scaled_dot_product_attention for MPS does not support dropout.")
        return stock(query, *others, dropout_p=dropout_p, **options)

    config = bert_like("electra")
    cpu = torch.device("cpu")
    config.embedding_size = config.hidden_size
    model = build(hf.AutoModelForSequenceClassification, config)
    monkeypatch.setattr(F, "scaled_dot_product_attention", like_mps)
    weights = copy.deepcopy(model.state_dict())
    random_state = torch.get_rng_state()
    assert engine_module.device_fault(model, cpu) is None
    torch.testing.assert_close(model.state_dict(), weights, atol=0, rtol=0)
    assert torch.equal(torch.get_rng_state(), random_state) and not gradients(model) and not model.training
    freeze(model, True, 0.5)
    assert "does not support dropout" in engine_module.device_fault(model, cpu)
    assert engine_module.device_fault(model.requires_grad_(False), cpu) is None  # it is never trained


def with_a_card(monkeypatch, capability):
    for name, value in {
        "device_count": 1,
        "is_available": True,
        "current_device": 0,
        "get_device_capability": capability,
        "get_arch_list": ["sm_75", "sm_80", "sm_90a", "sm_120", "compute_120"],
    }.items():
        monkeypatch.setattr(torch.cuda, name, lambda value=value: value)


def test_a_card_that_torch_has_no_kernels_for_is_not_taken(monkeypatch, capsys):
    with_a_card(monkeypatch, (7, 5))
    assert hardware.choose_device().type == "cuda"
    with_a_card(monkeypatch, (7, 0))
    assert hardware.choose_device().type != "cuda" and "capability 7.0" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"capability 7\.0"):
        hardware.choose_device("cuda")


def test_a_card_whose_step_fails_gives_way_to_the_cpu_unless_it_was_asked_for(monkeypatch, capsys):
    with_a_card(monkeypatch, (8, 0))
    monkeypatch.setattr(engine_module, "device_fault", lambda *_: "no kernel image is available")
    model = build(hf.AutoModel, modernbert())
    assert Engine(model).device.type == "cpu" and "no kernel image" in capsys.readouterr().err
    with pytest.raises(InputError, match="no kernel image"):
        Engine(model, Runtime(device="cuda"))


def test_nothing_is_compiled_without_pythons_headers(monkeypatch, tmp_path):
    monkeypatch.setattr(hardware.shutil, "which", lambda name: name)
    monkeypatch.setattr(hardware.importlib.util, "find_spec", lambda name: name)
    monkeypatch.setattr(hardware.sysconfig, "get_path", lambda _: tmp_path)
    devices = torch.device("cuda"), torch.device("cpu")
    assert not any(map(hardware.has_compiler, devices))
    (tmp_path / "Python.h").touch()
    assert all(map(hardware.has_compiler, devices))


@pytest.mark.parametrize("config", [modernbert(), bert_like("bert")], ids=["modernbert", "bert"])
def test_a_causal_model_gives_stock_logits(config):
    config.is_causal = True
    model = build(hf.AutoModelForSequenceClassification, config)
    stock = torch.cat([model(**stock_inputs(model, [doc])).logits.detach() for doc in DOCS])
    np.testing.assert_allclose(Engine(model, WHOLE).classify(DOCS), stock, atol=1e-4)


def test_relative_positions_that_transformers_would_drop_are_refused(tmp_path):
    model = build(hf.AutoModel, bert_like("bert"))
    model.config.position_embedding_type = "relative_key"
    model.encoder.layer[0].attention.self.distance_embedding = torch.nn.Embedding(9, 16)
    model.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="relative position"):
        load_encoder(tmp_path)


@pytest.mark.long
def test_the_commands_take_a_device_a_precision_and_a_micro_batch(tiny_model, tmp_path):
    command = [
        "evaluate",
        tiny_model,
        "--task",
        write_task(tmp_path),
        "--protocol",
        "probe",
        "--out",
        tmp_path,
    ]
    assert "is not one of auto" in run_cli(*command, "--device", "gpu", status=2).stderr
    assert "no device 'cuda:63'" in run_cli(*command, "--device", "cuda:63", status=2).stderr
    run_cli(*command, "--device", "cpu", "--precision", "bf16", "--micro-batch-tokens", "20")
    assert load_results(tmp_path)[0].environment["precision"] == "bf16"


ON_A_GPU = [
    pytest.param(name, precision, marks=pytest.mark.skipif(not present, reason=f"needs {name}"))
    for name, precision, present in [
        ("cuda", "fp32", torch.cuda.is_available()),
        (
            "cuda",
            "bf16",
            torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False),
        ),
        ("mps", "fp32", torch.backends.mps.is_available()),
    ]
]


@pytest.mark.parametrize(("device", "precision"), ON_A_GPU)
@pytest.mark.parametrize("config", [modernbert(), bert_like("roberta")], ids=lambda c: c.model_type)
def test_a_gpu_gives_the_cpus_logits_and_gradients_and_trains(config, device, precision):
    docs = documents([1, 16, 17, 33, 300])
    outputs = []
    for runtime in (WHOLE, Runtime(device=device, precision=precision)):
        model = build(hf.AutoModelForSequenceClassification, config)
        engine = Engine(model, runtime)
        logits = engine.class_logits(docs)
        logits.logsumexp(1).mean().backward()
        outputs.append(
            [logits.cpu(), torch.cat([grad.cpu().flatten() for grad in gradients(model).values()])]
        )
    assert engine.device.type == device
    assert ("sdpa" in engine.description["engine"]) == (precision == "fp32")
    for on_cpu, on_gpu in zip(*outputs, strict=True):
        assert (on_cpu - on_gpu).norm() < (0.1 if precision == "bf16" else 1e-3) * on_cpu.norm()
    assert np.isfinite(
        FineTuner(engine, load_protocol("paper"), 1, unweighted(2)).step(docs, [0, 1, 0, 1, 0])
    )
