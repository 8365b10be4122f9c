"""The engine against stock transformers, at one precision and in one run.

python -m benchmarks.engine --data DIR [--steps N] [--precision fp32|bf16] [--only WORK...]
"""

import argparse
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import sides
from benchmarks.sides import Measured, Setup
from hub_release.artifacts.models import resolve_model
from hub_release.encoder.hardware import device_name

MODERNBERT = "answerdotai/ModernBERT-base"
RELEASED = "16bcba3"
Side = Callable[[Setup], Measured]


class Work(NamedTuple):
    baselines: dict[str, Side]
    ours: dict[str, Side]
    model: str = MODERNBERT
    batch_size: int = sides.PROTOCOL.batch_size
    steps: int = 3
    epochs: int = 1


def _one_step(side: Side, setup: Setup) -> Measured:
    """For sides whose every step takes minutes on a CPU."""
    return side(replace(setup, steps=1) if sides.DEVICE.type == "cpu" else setup)


# Stock is slower on shapes that it meets for the first time, so these works time a second epoch.
_STEADY = {"batch_size": 16, "steps": 8, "epochs": 2}
_GROUPED = {"stock Trainer, grouped by length": partial(sides.stock_finetuning, grouped=True)}
_FINETUNING = {"ours": sides.our_finetuning}
_LONG = partial(sides.pretraining, long=True)
WORK = {
    "mlm-small": Work(
        {
            "stock Trainer": sides.stock_small_mlm,
            f"commit {RELEASED}": partial(sides.small_mlm, commit=RELEASED),
        },
        {"ours": partial(sides.small_mlm, commit=None)},
        "google/bert_uncased_L-2_H-128_A-2",
        batch_size=32,
        steps=20,
    ),
    "distilbert": Work(_GROUPED, _FINETUNING, "distilbert/distilbert-base-uncased", **_STEADY),
    "distilroberta": Work(_GROUPED, _FINETUNING, "distilbert/distilroberta-base", **_STEADY),
    "minilm": Work(_GROUPED, _FINETUNING, "sentence-transformers/all-MiniLM-L6-v2", **_STEADY),
    "modernbert": Work(
        _GROUPED
        | {"stock Trainer, padded": partial(_one_step, partial(sides.stock_finetuning, grouped=False))},
        _FINETUNING,
    ),
    "memory": Work({}, {"ours": sides.memory_over_epochs}),
    "embedding": Work(
        {"stock, batch 32": partial(sides.embedding, stock=True)},
        {"ours": partial(sides.embedding, stock=False)},
    ),
    "mlm-1024": Work(
        {"stock, padded": partial(sides.pretraining, long=False, stock=True)},
        {"ours": partial(sides.pretraining, long=False, stock=False)},
    ),
    "mlm-8192": Work(
        {"stock": partial(_one_step, partial(_LONG, stock=True))},
        {
            "ours": partial(_one_step, partial(_LONG, stock=False)),
            "ours, with checkpointing": partial(_one_step, partial(_LONG, stock=False, checkpointing=True)),
        },
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds benchmarks/ and corpus/web/*.parquet")
    parser.add_argument("--model", help="in place of each work's own")
    parser.add_argument("--steps", type=int, help="timed steps; in place of each work's own")
    parser.add_argument("--only", nargs="+", choices=WORK, default=list(WORK))
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="bf16" if sides.BF16 else "fp32")
    options = parser.parse_args()
    print(f"{device_name(sides.DEVICE)}, {options.precision}")
    for title in options.only:
        work, baselines = WORK[title], {}
        steps = options.steps or max(work.steps, 10 * (sides.DEVICE.type != "cpu"))
        model = options.model or work.model
        setup = Setup(
            resolve_model(model).folder,
            options.data.resolve(),
            steps,
            work.batch_size,
            options.precision == "bf16",
            work.epochs,
        )
        print(f"\n{title}: {model}")
        for name, side in (work.baselines | work.ours).items():
            try:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    measured = process.submit(side, setup).result()
            except BrokenProcessPool:
                print(f"  {name}: the process died, most likely for lack of memory", flush=True)
                continue
            if name in work.baselines:
                baselines[name] = measured
            _show(name, measured, baselines if name in work.ours else {})


def _show(name: str, side: Measured, baselines: dict[str, Measured]) -> None:
    print(
        f"  {name}: {side.speed:.1f} tokens/s ({side.tokens:,} in {side.steps} steps, {side.seconds:.1f} s), "
        f"peak {side.peak_bytes / 1e9:.1f} GB, "
        f"warm-up and compiling {side.warm_up_seconds:.1f} s [{side.path}]"
    )
    for baseline, other in baselines.items():
        speed, memory = side.speed / other.speed, side.peak_bytes / other.peak_bytes
        print(f"      {speed:.2f}× the speed and {memory:.2f}× the memory of {baseline}")
    if side.remark:
        print(f"      {side.remark}")
    print(end="", flush=True)


if __name__ == "__main__":
    main()
