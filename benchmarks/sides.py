"""The sides that `benchmarks.engine` compares: stock transformers and this engine, on each workload.

Each side is called in a new process, so that the peak memory of the process is that of the side.
"""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import torch
import transformers
from accelerate import Accelerator

from benchmarks import workloads
from benchmarks.memory import peak_bytes
from hub_release import evaluate_models
from hub_release.classify import finetune
from hub_release.classify.finetune import FineTuner
from hub_release.classify.protocols import load_protocol
from hub_release.core.bundled import ROOT
from hub_release.encoder import hardware
from hub_release.encoder.checkpoints import (
    load_encoder,
    load_masked_lm,
    load_sequence_classifier,
    load_tokenizer,
)
from hub_release.encoder.engine import Engine
from hub_release.encoder.loss import TaskLoss
from hub_release.encoder.padded import pad_inputs
from hub_release.encoder.runtime import Runtime
from hub_release.encoder.tokens import Masked, Tokens, token_count
from hub_release.pretrain.settings import load_recipe
from hub_release.pretrain.trainer import Trainer as Pretrainer
from hub_release.tasks.loading import load_task

PROTOCOL: Any = load_protocol("paper")
DEVICE = hardware.choose_device()
BF16 = hardware.has_fast_bf16(DEVICE)
_IGNORED_LABEL = -100


@dataclass(frozen=True)
class Setup:
    """What both sides of a comparison are given."""

    model: Path
    data: Path
    steps: int
    batch_size: int = PROTOCOL.batch_size
    bf16: bool = BF16
    epochs: int = 1  # over the same steps; only the last is timed


class Timing(NamedTuple):
    """The time and memory that a side took."""

    seconds: float
    warm_up_seconds: float  # with any compiling
    peak_bytes: int


@dataclass(frozen=True)
class Measurement:
    """One side's result."""

    steps: int
    tokens: int  # without padding
    timing: Timing
    engine: str = "stock"
    remark: str = ""

    @property
    def speed(self) -> float:
        """Tokens per second."""
        return self.tokens / self.timing.seconds


def _now() -> float:
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    if DEVICE.type == "cpu" and torch.get_num_threads() == 1:
        return time.process_time()  # which leaves out what other programs take
    return time.perf_counter()


def _peak_device_bytes() -> int:
    if DEVICE.type == "cuda":
        return torch.cuda.max_memory_allocated()
    return peak_bytes()


def _time_steps(run_step: Callable[[Any], object], warm_up: Sequence[Any], steps: Sequence[Any]) -> Timing:
    started = _now()
    for batch in warm_up:
        run_step(batch)
    warmed_up = _now()
    for batch in steps:
        run_step(batch)
    return Timing(_now() - warmed_up, warmed_up - started, _peak_device_bytes())


def _runtime(setup: Setup, gradient_checkpointing: bool = False) -> Runtime:
    return Runtime(precision="bf16" if setup.bf16 else "fp32", gradient_checkpointing=gradient_checkpointing)


def _labelled_tokens(steps: Sequence[workloads.LabelledRows]) -> int:
    return token_count(document for step in steps for document, _ in step)


def _masked_tokens(steps: Sequence[Sequence[Masked]]) -> int:
    return token_count(example.tokens for step in steps for example in step)


def stock_finetuning(setup: Setup, grouped: bool) -> Measurement:
    """Fine-tune with the stock Trainer, on batches that are shuffled or `grouped` by length."""
    tokenizer = load_tokenizer(setup.model)
    rows = workloads.task_rows(tokenizer, setup.data)
    steps = workloads.task_steps(rows, setup.batch_size, setup.steps, grouped)
    # Padded, a whole step of ModernBERT takes over a minute, so that side warms up on a short one.
    warm_up = steps * (setup.epochs - 1) or [steps[0] if grouped else workloads.shorten(steps[0])]
    dataset = [
        {"input_ids": document.ids.tolist(), "labels": label}
        for step in warm_up + steps
        for document, label in step
    ]
    model = load_sequence_classifier(setup.model, load_task(workloads.TASK).labels)
    collator = transformers.DataCollatorWithPadding(tokenizer)
    timing = _time_stock_trainer(setup, model, collator, dataset, len(warm_up))
    return Measurement(len(steps), _labelled_tokens(steps), timing)


def _time_stock_trainer(
    setup: Setup, model: Any, collator: Any, dataset: list[dict[str, Any]], warm_up_steps: int
) -> Timing:
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):  # stock keeps the defaults
        os.environ.pop(cache)
    times = []  # at the start, and after each step

    class Clock(transformers.TrainerCallback):
        def on_train_begin(self, *_: Any, **__: Any) -> None:
            times.append(_now())

        on_step_end = on_train_begin

    with tempfile.TemporaryDirectory() as out:
        arguments = transformers.TrainingArguments(
            out,
            per_device_train_batch_size=min(setup.batch_size, workloads.STOCK_MICRO_BATCH),
            gradient_accumulation_steps=max(1, setup.batch_size // workloads.STOCK_MICRO_BATCH),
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
            model, arguments, data_collator=collator, train_dataset=dataset, callbacks=[Clock()]
        )
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    return Timing(times[-1] - times[warm_up_steps], times[warm_up_steps] - times[0], _peak_device_bytes())


def our_finetuning(setup: Setup) -> Measurement:
    """Fine-tune with the engine, and compare its speed with the machine's best matrix multiplication."""
    rows = workloads.task_rows(load_tokenizer(setup.model), setup.data)
    steps = workloads.task_steps(rows, setup.batch_size, setup.steps)
    model = load_sequence_classifier(setup.model, load_task(workloads.TASK).labels)
    engine = Engine(model, _runtime(setup), expected_tokens=PROTOCOL.epochs * _labelled_tokens([rows]))
    trainer = FineTuner(engine, PROTOCOL, 1000, [TaskLoss(False, torch.ones(model.config.num_labels))])
    warm_up = steps * (setup.epochs - 1) or steps[:1]

    rate_before = hardware.matmul_rate(DEVICE, engine.dtype, model.config.hidden_size, seconds=2)
    timing = _time_steps(lambda step: trainer.step(*zip(*step, strict=True)), warm_up, steps)
    rate_after = hardware.matmul_rate(DEVICE, engine.dtype, model.config.hidden_size, seconds=2)
    best_rate = max(rate_before, rate_after)

    tokens = _labelled_tokens(steps)
    share = tokens * engine.flops_per_token(training=True) / timing.seconds / best_rate
    remark = f"{share:.0%} of this machine's best matrix-multiplication rate, {best_rate / 1e9:.0f} GFLOP/s"
    return Measurement(len(steps), tokens, timing, engine.description["engine"], remark)


def memory_over_epochs(setup: Setup, epochs: int = 5) -> Measurement:
    """Run a whole `evaluate`, and record its peak memory after each epoch."""
    peaks = []
    tokens_by_epoch = []
    train_epoch = finetune._train_epoch

    def train_and_record(trainer: Any, documents: list[Tokens], *args: Any) -> float:
        loss = train_epoch(trainer, documents, *args)
        peaks.append(_peak_device_bytes())
        tokens_by_epoch.append(token_count(documents))
        return loss

    with tempfile.TemporaryDirectory() as out, mock.patch.object(finetune, "_train_epoch", train_and_record):
        protocol = Path(out, "sample.yaml")
        protocol.write_text(f"extends: paper\nepochs: {epochs}\nmax_train_rows: 256\nmax_test_rows: 24\n")
        [result] = evaluate_models(
            [setup.model],
            out,
            tasks=[workloads.TASK],
            data=setup.data,
            protocol=protocol,
            seeds=1,
            yes=True,
            baselines=False,
        )
    by_epoch = ", ".join(f"{peak / 1e9:.2f}" for peak in peaks)
    remark = f"peak GB by epoch: {by_epoch}; the last is {peaks[-1] / peaks[0]:.3f}× the first"
    steps = epochs * 256 // PROTOCOL.batch_size
    timing = Timing(result.seconds, 0, _peak_device_bytes())
    return Measurement(steps, sum(tokens_by_epoch), timing, result.environment["engine"], remark)


# This also runs at an earlier commit, so it imports only what both versions of the package have.
_SMALL_MLM_SCRIPT = """
import json, pickle, sys, time
from pathlib import Path
from accelerate import Accelerator
from hub_release import Runtime
from hub_release.encoder.checkpoints import load_masked_lm
from hub_release.encoder.engine import Engine
from hub_release.pretrain.settings import load_recipe
from hub_release.pretrain.trainer import Trainer
engine = Engine(load_masked_lm(Path(sys.argv[1])), Runtime(device="cpu"), expected_tokens=10**6)
trainer = Trainer(engine, load_recipe("paper"), Accelerator(cpu=True))
steps = pickle.load(sys.stdin.buffer)
seconds = []
for batch in (steps[0], *steps):
    started = time.process_time()
    trainer.step(batch, 1e-4)
    seconds.append(time.process_time() - started)
peak_bytes = 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
timing = [sum(seconds[1:]), seconds[0], peak_bytes]
print(json.dumps({"timing": timing, "engine": engine.description["engine"]}))
"""


def _small_mlm_steps(setup: Setup) -> list[list[Masked]]:
    recipe = load_recipe("small")
    texts = workloads.web_texts(setup.data)[: setup.steps * setup.batch_size]
    tokenizer = load_tokenizer(setup.model)
    examples = workloads.mask_texts(tokenizer, texts, recipe.tokens.max_length, recipe.mask_rate)
    return [examples[start :: setup.steps] for start in range(setup.steps)]


def our_small_mlm(setup: Setup, commit: str | None) -> Measurement:
    """Pretrain a small model on one core, with the package as it is now or as it was at a commit."""
    steps = _small_mlm_steps(setup)
    with tempfile.TemporaryDirectory() as folder:
        if commit:
            archive = subprocess.check_output(["git", "archive", commit, "hub_release", "training"], cwd=ROOT)
            subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
        stdout = subprocess.check_output(
            [sys.executable, "-c", _SMALL_MLM_SCRIPT, str(setup.model)],
            input=pickle.dumps(steps),
            cwd=folder if commit else ROOT,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
        )
    output = json.loads(stdout)
    return Measurement(len(steps), _masked_tokens(steps), Timing(*output["timing"]), output["engine"])


def stock_small_mlm(setup: Setup) -> Measurement:
    """Pretrain a small model on one core, with the stock Trainer."""
    torch.set_num_threads(1)
    steps = _small_mlm_steps(setup)
    dataset = []
    for example in chain(steps[0], *steps):  # the first step is also the warm-up
        labels = np.full(len(example.tokens), _IGNORED_LABEL)
        labels[example.positions] = example.targets
        dataset.append({"input_ids": example.tokens.ids.tolist(), "labels": labels.tolist()})
    collator = transformers.DataCollatorForTokenClassification(load_tokenizer(setup.model))  # it only pads
    model = load_masked_lm(setup.model)
    timing = _time_stock_trainer(replace(setup, bf16=False), model, collator, dataset, warm_up_steps=1)
    return Measurement(len(steps), _masked_tokens(steps), timing)


def pretraining(setup: Setup, long: bool, stock: bool, checkpointing: bool = False) -> Measurement:
    """Pretrain on documents of up to 1,024 tokens, or on `long` ones of 8,192.

    Both sides use StableAdamW, so only the forward and backward passes differ.
    """
    tokenizer = load_tokenizer(setup.model)
    model = load_masked_lm(setup.model)
    texts = workloads.web_texts(setup.data)
    steps = (workloads.long_steps if long else workloads.mixed_steps)(tokenizer, texts, setup.steps)
    engine = Engine(model, _runtime(setup, checkpointing), expected_tokens=0 if stock else 10**6)
    recipe = load_recipe("paper")
    trainer = Pretrainer(engine, recipe, Accelerator(cpu=DEVICE.type == "cpu"))

    def stock_step(batch: list[Masked]) -> None:
        inputs = pad_inputs(model.train(), [example.tokens for example in batch])
        labels = torch.full_like(inputs["input_ids"], _IGNORED_LABEL)
        for row, example in enumerate(batch):
            labels[row, example.positions] = torch.tensor(example.targets, device=DEVICE)
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=setup.bf16):
            loss = model(**inputs, labels=labels).loss
        loss.backward()
        trainer.optimizer.step()
        trainer.optimizer.zero_grad()

    run_step = stock_step if stock else lambda batch: trainer.step(batch, recipe.learning_rate)
    warm_up = workloads.mask_texts(tokenizer, [" ".join(texts[:20])] * 2, max_length=1000)
    timing = _time_steps(run_step, [warm_up], steps)
    engine_name = "stock" if stock else engine.description["engine"]
    return Measurement(len(steps), _masked_tokens(steps), timing, engine_name)


def embedding(setup: Setup, stock: bool) -> Measurement:
    """Embed a task's texts by the mean of their final states."""
    rows = workloads.task_rows(load_tokenizer(setup.model), setup.data)
    steps = workloads.task_steps(rows, workloads.STOCK_MICRO_BATCH, 2 * setup.steps)
    model = load_encoder(setup.model)
    engine = Engine(model, _runtime(setup))

    def stock_embed(documents: list[Tokens]) -> None:
        for start in range(0, len(documents), workloads.STOCK_MICRO_BATCH):
            inputs = pad_inputs(model, documents[start : start + workloads.STOCK_MICRO_BATCH])
            with torch.inference_mode(), torch.autocast(DEVICE.type, torch.bfloat16, enabled=setup.bf16):
                mask = inputs["attention_mask"][..., None]
                ((model(**inputs).last_hidden_state * mask).sum(1) / mask.sum(1)).cpu()

    warm_up = [document for document, _ in workloads.shorten(steps[0])]
    documents = [document for step in steps for document, _ in step]
    timing = _time_steps(stock_embed if stock else engine.embed, [warm_up], [documents])
    engine_name = "stock" if stock else engine.description["engine"]
    return Measurement(len(steps), token_count(documents), timing, engine_name)
