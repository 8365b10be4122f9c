"""Each side of the engine's benchmark. A side runs in a process of its own, so its peak memory is its own."""

import json
import os
import pickle
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
import transformers
from accelerate import Accelerator
from torch.nn.utils.rnn import pad_sequence

from benchmarks import workloads
from hub_release import evaluate_models
from hub_release.classify import finetune
from hub_release.classify.finetune import FineTuner
from hub_release.classify.protocols import load_protocol
from hub_release.core.bundled import ROOT
from hub_release.encoder import hardware
from hub_release.encoder.checkpoints import load_classifier, load_encoder, load_masked_lm, load_tokenizer
from hub_release.encoder.engine import Engine
from hub_release.encoder.loss import TaskLoss
from hub_release.encoder.runtime import Runtime
from hub_release.encoder.tokens import Masked, Tokens, token_count
from hub_release.pretrain.settings import load_recipe
from hub_release.pretrain.trainer import Trainer as Pretrainer
from hub_release.tasks.task import load_task

PROTOCOL: Any = load_protocol("paper")
DEVICE = hardware.choose_device()
BF16 = hardware.has_fast_bf16(DEVICE)


@dataclass(frozen=True)
class Setup:
    model: Path
    data: Path
    steps: int
    batch_size: int = PROTOCOL.batch_size
    bf16: bool = BF16
    epochs: int = 1  # over the same steps; only the last is timed


@dataclass(frozen=True)
class Measured:
    steps: int
    tokens: int  # real ones, without padding
    seconds: float
    warm_up_seconds: float  # with any compiling
    peak_bytes: int
    path: str = "stock"
    remark: str = ""

    @property
    def speed(self) -> float:
        return self.tokens / self.seconds


def _now() -> float:
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    # On one core, CPU time leaves out what other programs take.
    return (
        time.process_time() if DEVICE.type == "cpu" and torch.get_num_threads() == 1 else time.perf_counter()
    )


def _peak() -> int:
    if DEVICE.type == "cuda":
        return torch.cuda.max_memory_allocated()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _timed(
    step: Callable[[Any], object], warm_up: Sequence[Any], steps: Sequence[Any]
) -> tuple[float, float, int]:
    ends = [_now()]
    for batches in (warm_up, steps):
        for batch in batches:
            step(batch)
        ends.append(_now())
    return ends[2] - ends[1], ends[1] - ends[0], _peak()


def _runtime(setup: Setup, **more: Any) -> Runtime:
    return Runtime(precision="bf16" if setup.bf16 else "fp32", **more)


def _padded(docs: Sequence[Tokens], model: Any) -> dict[str, torch.Tensor]:
    ids = pad_sequence([torch.tensor(doc.ids) for doc in docs], True, model.config.pad_token_id)
    real = pad_sequence([torch.ones(len(doc), dtype=torch.long) for doc in docs], True)
    return {"input_ids": ids.to(DEVICE), "attention_mask": real.to(DEVICE)}


def _count(steps: Sequence[workloads.Labelled]) -> int:
    return sum(len(doc) for step in steps for doc, _ in step)


def stock_finetuning(setup: Setup, grouped: bool) -> Measured:
    tokenizer = load_tokenizer(setup.model)
    steps = workloads.task_steps(
        workloads.task_rows(tokenizer, setup.data), setup.batch_size, setup.steps, grouped
    )
    # Padded, a whole step of ModernBERT takes over a minute, so that side warms up on a short one.
    warm_up = steps * (setup.epochs - 1) or [steps[0] if grouped else workloads.shortened(steps[0])]
    rows = [
        {"input_ids": doc.ids.tolist(), "labels": label} for step in warm_up + steps for doc, label in step
    ]
    model = load_classifier(setup.model, load_task(workloads.TASK).labels)
    timing = _stock_trainer(setup, model, transformers.DataCollatorWithPadding(tokenizer), rows, len(warm_up))
    return Measured(len(steps), _count(steps), *timing)


def _stock_trainer(
    setup: Setup, model: Any, collator: Any, rows: list[dict[str, Any]], warm_up: int
) -> tuple[float, float, int]:
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):  # stock keeps the defaults
        os.environ.pop(cache)
    ends = []

    class Clock(transformers.TrainerCallback):
        def on_train_begin(self, *_: Any, **__: Any) -> None:
            ends.append(_now())

        on_step_end = on_train_begin

    with tempfile.TemporaryDirectory() as out:
        arguments = transformers.TrainingArguments(
            out,
            per_device_train_batch_size=min(setup.batch_size, workloads.STOCK_BATCH),
            gradient_accumulation_steps=max(1, setup.batch_size // workloads.STOCK_BATCH),
            learning_rate=PROTOCOL.learning_rate,
            weight_decay=PROTOCOL.weight_decay,
            num_train_epochs=1,
            train_sampling_strategy="sequential",  # the steps are already in the order to be timed
            bf16=setup.bf16,
            use_cpu=DEVICE.type == "cpu",
            save_strategy="no",
            disable_tqdm=True,
        )
        trainer = transformers.Trainer(
            model, arguments, data_collator=collator, train_dataset=rows, callbacks=[Clock()]
        )
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    return ends[-1] - ends[warm_up], ends[warm_up] - ends[0], _peak()


def our_finetuning(setup: Setup, **runtime: Any) -> Measured:
    rows = workloads.task_rows(load_tokenizer(setup.model), setup.data)
    steps = workloads.task_steps(rows, setup.batch_size, setup.steps)
    model = load_classifier(setup.model, load_task(workloads.TASK).labels)
    engine = Engine(model, _runtime(setup, **runtime), expected_tokens=PROTOCOL.epochs * _count([rows]))
    trainer = FineTuner(engine, PROTOCOL, 1000, [TaskLoss(False, torch.ones(model.config.num_labels))])
    before = hardware.matmul_rate(DEVICE, engine.dtype, model.config.hidden_size, seconds=2)
    warm_up = steps * (setup.epochs - 1) or steps[:1]
    timing = _timed(lambda step: trainer.step(*zip(*step, strict=True)), warm_up, steps)
    rate = max(before, hardware.matmul_rate(DEVICE, engine.dtype, model.config.hidden_size, seconds=2))
    share = _count(steps) * engine.flops_per_token(training=True) / timing[0] / rate
    remark = f"{share:.0%} of this machine's best matrix-multiplication rate, {rate / 1e9:.0f} GFLOP/s"
    return Measured(len(steps), _count(steps), *timing, engine.description["engine"], remark)


def memory_over_epochs(setup: Setup, epochs: int = 5) -> Measured:
    """A whole `evaluate`, whose peak memory is noted after each epoch."""
    peaks, tokens, train_epoch = [], [], finetune._train_epoch

    def noting(trainer: Any, docs: list[Tokens], *rest: Any) -> float:
        loss = train_epoch(trainer, docs, *rest)
        peaks.append(_peak())
        tokens.append(token_count(docs))
        return loss

    with tempfile.TemporaryDirectory() as folder, mock.patch.object(finetune, "_train_epoch", noting):
        protocol = Path(folder, "sample.yaml")
        protocol.write_text(f"extends: paper\nepochs: {epochs}\nmax_train_rows: 256\nmax_test_rows: 24\n")
        options = {
            "tasks": [workloads.TASK],
            "data": setup.data,
            "protocol": protocol,
            "seeds": 1,
            "yes": True,
        }
        [result] = evaluate_models([setup.model], folder, **options)
    by_epoch = ", ".join(f"{peak / 1e9:.2f}" for peak in peaks)
    remark = f"peak GB by epoch: {by_epoch}; the last is {peaks[-1] / peaks[0]:.3f}× the first"
    steps = epochs * 256 // PROTOCOL.batch_size
    return Measured(steps, sum(tokens), result.seconds, 0, _peak(), result.environment["engine"], remark)


# It names only modules that both versions of the package have.
_SMALL_MLM = """
import json, pickle, resource, sys, time
from pathlib import Path
from accelerate import Accelerator
from hub_release import Runtime
from hub_release.encoder.checkpoints import load_masked_lm
from hub_release.encoder.engine import Engine
from hub_release.pretrain.settings import load_recipe
from hub_release.pretrain.trainer import Trainer
engine = Engine(load_masked_lm(Path(sys.argv[1])), Runtime(device="cpu"), expected_tokens=10**6)
trainer, times = Trainer(engine, load_recipe("paper"), Accelerator(cpu=True)), []
steps = pickle.load(sys.stdin.buffer)
for batch in (steps[0], *steps):
    started = time.process_time()
    trainer.step(batch, 1e-4)
    times.append(time.process_time() - started)
tokens = sum(len(each.tokens) for batch in steps for each in batch)
peak = resource.getrusage(0).ru_maxrss * 1024
print(json.dumps([len(steps), tokens, sum(times[1:]), times[0], peak, engine.description["engine"]]))
"""


def _small_steps(setup: Setup) -> list[list[Masked]]:
    recipe, texts = load_recipe("small"), workloads.documents(setup.data / "corpus/web")
    examples = workloads.masked(
        load_tokenizer(setup.model),
        texts[: setup.steps * setup.batch_size],
        recipe.tokens.max_length,
        recipe.mask_rate,
    )
    return [examples[start :: setup.steps] for start in range(setup.steps)]


def small_mlm(setup: Setup, commit: str | None) -> Measured:
    """The package as it is now, or as it was at a commit of this clone."""
    with tempfile.TemporaryDirectory() as folder:
        if commit:
            archive = subprocess.check_output(["git", "archive", commit, "hub_release", "training"], cwd=ROOT)
            subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
        printed = subprocess.check_output(
            [sys.executable, "-c", _SMALL_MLM, str(setup.model)],
            input=pickle.dumps(_small_steps(setup)),
            cwd=folder if commit else ROOT,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
        )
    return Measured(*json.loads(printed))


def stock_small_mlm(setup: Setup) -> Measured:
    torch.set_num_threads(1)
    steps, rows = _small_steps(setup), []
    for example in (example for batch in (steps[0], *steps) for example in batch):
        labels = np.full(len(example.tokens), -100)
        labels[example.positions] = example.targets
        rows.append({"input_ids": example.tokens.ids.tolist(), "labels": labels.tolist()})
    collator = transformers.DataCollatorForTokenClassification(load_tokenizer(setup.model))  # it only pads
    timing = _stock_trainer(replace(setup, bf16=False), load_masked_lm(setup.model), collator, rows, 1)
    return Measured(len(steps), sum(len(each.tokens) for batch in steps for each in batch), *timing)


def pretraining(setup: Setup, long: bool, stock: bool, checkpointing: bool = False) -> Measured:
    """Both sides use StableAdamW, so the forward and backward passes are all that differs."""
    tokenizer, model = load_tokenizer(setup.model), load_masked_lm(setup.model)
    texts = workloads.documents(setup.data / "corpus/web")
    steps = (workloads.long_steps if long else workloads.mixed_steps)(tokenizer, texts, setup.steps)
    engine = Engine(
        model, _runtime(setup, gradient_checkpointing=checkpointing), expected_tokens=0 if stock else 10**6
    )
    recipe = load_recipe("paper")
    trainer = Pretrainer(engine, recipe, Accelerator(cpu=DEVICE.type == "cpu"))

    def stock_step(batch: list[Masked]) -> None:
        inputs = _padded([example.tokens for example in batch], model.train())
        labels = torch.full_like(inputs["input_ids"], -100)
        for row, example in enumerate(batch):
            labels[row, example.positions] = torch.tensor(example.targets, device=DEVICE)
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=setup.bf16):
            loss = model(**inputs, labels=labels).loss
        loss.backward()
        trainer.optimizer.step()
        trainer.optimizer.zero_grad()

    step = stock_step if stock else lambda batch: trainer.step(batch, recipe.learning_rate)
    timing = _timed(step, [workloads.masked(tokenizer, [" ".join(texts[:20])] * 2, 1000)], steps)
    tokens = sum(len(example.tokens) for batch in steps for example in batch)
    return Measured(len(steps), tokens, *timing, "stock" if stock else engine.description["engine"])


def embedding(setup: Setup, stock: bool) -> Measured:
    rows = workloads.task_rows(load_tokenizer(setup.model), setup.data)
    steps = workloads.task_steps(rows, workloads.STOCK_BATCH, 2 * setup.steps)
    model = load_encoder(setup.model)
    engine = Engine(model, _runtime(setup))

    def stock_embed(docs: list[Tokens]) -> None:
        for start in range(0, len(docs), workloads.STOCK_BATCH):
            inputs = _padded(docs[start : start + workloads.STOCK_BATCH], model)
            with torch.inference_mode(), torch.autocast(DEVICE.type, torch.bfloat16, enabled=setup.bf16):
                real = inputs["attention_mask"][..., None]
                ((model(**inputs).last_hidden_state * real).sum(1) / real.sum(1)).cpu()

    warm_up, docs = (
        [doc for doc, _ in workloads.shortened(steps[0])],
        [doc for step in steps for doc, _ in step],
    )
    timing = _timed(stock_embed if stock else engine.embed, [warm_up], [docs])
    return Measured(len(steps), _count(steps), *timing, "stock" if stock else engine.description["engine"])
