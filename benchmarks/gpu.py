"""Compares pretraining's speed with the stock `Trainer`, on a random ModernBERT and random texts.

python -m benchmarks.gpu

On an NVIDIA GPU the model has ModernBERT-base's size. Without one, a small model shows that the script runs.
"""

import tempfile
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from accelerate import Accelerator
from torch.nn.utils.rnn import pad_sequence

from hub_release.encoder.engine import Engine
from hub_release.encoder.hardware import device_name
from hub_release.encoder.runtime import Runtime
from hub_release.encoder.tokens import Masked, Tokens
from hub_release.pretrain.settings import load_recipe
from hub_release.pretrain.trainer import Trainer

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_ON_GPU = DEVICE.type == "cuda"
_TOY_SHAPE = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 1, "num_hidden_layers": 3}
_SPECIAL_IDS = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "cls", "sep")}
_VOCAB_SIZE = 50_368 if _ON_GPU else 200
_WARM_UP_STEPS = 3 if _ON_GPU else 1
_TIMED_STEPS = 10 if _ON_GPU else 1
_BATCH_SIZE = 64 if _ON_GPU else 4
_STOCK_MICRO_BATCH = 8 if _ON_GPU else 2
_MAX_LENGTH = 1024 if _ON_GPU else 64
_PADDING_VALUES = {"input_ids": 0, "attention_mask": 0, "labels": -100}

Row = dict[str, torch.Tensor]


def random_model() -> Any:
    """Return a masked language model with the same random weights at every call."""
    torch.manual_seed(0)
    shape = {} if _ON_GPU else _TOY_SHAPE
    config = transformers.ModernBertConfig(vocab_size=_VOCAB_SIZE, **_SPECIAL_IDS, **shape)
    return transformers.ModernBertForMaskedLM(config)


def random_examples(lengths: Sequence[int]) -> list[Masked]:
    """Return examples in which every third token is to be predicted."""
    rng = np.random.default_rng(0)
    examples = []
    for length in lengths:
        positions = np.arange(0, length, 3)
        ids = rng.integers(1, _VOCAB_SIZE, length)
        targets = rng.integers(1, _VOCAB_SIZE, len(positions))
        examples.append(Masked(Tokens(ids), positions, targets))
    return examples


def stock_row(example: Masked) -> Row:
    """Convert an example to the inputs of a stock model."""
    ids = torch.tensor(example.tokens.ids).long()
    labels = torch.full_like(ids, _PADDING_VALUES["labels"])
    labels[example.positions] = torch.tensor(example.targets)
    return {"input_ids": ids, "attention_mask": torch.ones_like(ids), "labels": labels}


def pad(rows: Sequence[Row]) -> Row:
    """Pad the rows into one batch."""
    return {
        name: pad_sequence([row[name] for row in rows], batch_first=True, padding_value=value)
        for name, value in _PADDING_VALUES.items()
    }


def main() -> None:
    """Time both sides, and print a Markdown table."""
    count = (_WARM_UP_STEPS + _TIMED_STEPS) * _BATCH_SIZE
    lengths = np.random.default_rng(0).integers(_MAX_LENGTH // 8, _MAX_LENGTH + 1, count).tolist()
    examples = random_examples(lengths)
    timed_tokens = sum(lengths[_WARM_UP_STEPS * _BATCH_SIZE :])
    our_seconds, description = _time_ours(examples)
    stock_seconds = _time_stock(examples, bf16=description["precision"] == "bf16")
    model = "ModernBERT-base" if _ON_GPU else "A toy ModernBERT"
    print(
        f"{model} with random weights, in {description['precision']}, on {device_name(DEVICE)}, with torch "
        f"{torch.__version__} and transformers {transformers.__version__}. A step has {_BATCH_SIZE} texts of "
        f"{_MAX_LENGTH // 8} to {_MAX_LENGTH} tokens, which stock pads in passes of {_STOCK_MICRO_BATCH}.\n"
    )
    print("| pretraining | tokens a second | ratio |\n| --- | ---: | ---: |")
    for side, seconds in (
        ("stock `Trainer`", stock_seconds),
        (f"ours: {description['engine']}", our_seconds),
    ):
        print(f"| {side} | {timed_tokens / seconds:,.0f} | {stock_seconds / seconds:.2f}× |")


def _now() -> float:
    if _ON_GPU:
        torch.cuda.synchronize()
    return time.perf_counter()


def _time_ours(examples: Sequence[Masked]) -> tuple[float, dict[str, str]]:
    """Return the seconds of the steps after the warm-up, and the engine's description."""
    recipe = load_recipe("paper")
    engine = Engine(random_model(), Runtime(device=DEVICE.type, compile=False))
    trainer = Trainer(engine, recipe, Accelerator(cpu=not _ON_GPU))
    step_ends = []
    for start in range(0, len(examples), _BATCH_SIZE):
        trainer.step(examples[start : start + _BATCH_SIZE], recipe.learning_rate)
        step_ends.append(_now())
    return step_ends[-1] - step_ends[_WARM_UP_STEPS - 1], engine.description


def _time_stock(examples: Sequence[Masked], bf16: bool) -> float:
    """Return the seconds of the steps after the warm-up."""
    step_ends = []

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *_: Any, **__: Any) -> None:
            step_ends.append(_now())

    with tempfile.TemporaryDirectory() as out:
        arguments = transformers.TrainingArguments(
            out,
            per_device_train_batch_size=_STOCK_MICRO_BATCH,
            gradient_accumulation_steps=_BATCH_SIZE // _STOCK_MICRO_BATCH,
            num_train_epochs=1,
            train_sampling_strategy="sequential",
            bf16=bf16,
            use_cpu=not _ON_GPU,
            save_strategy="no",
            disable_tqdm=True,
        )
        rows = list(map(stock_row, examples))
        trainer = transformers.Trainer(random_model(), arguments, pad, rows, callbacks=[Clock()])
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    return step_ends[-1] - step_ends[_WARM_UP_STEPS - 1]


if __name__ == "__main__":
    main()
