"""Compares the engine's speed and memory with stock transformers, at one precision and in one run.

python -m benchmarks.engine --data DIR [--steps N] [--precision fp32|bf16] [--only WORKLOAD...]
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
from benchmarks.sides import Measurement, Setup
from hub_release.artifacts.models import resolve_model
from hub_release.encoder.hardware import device_name

MODERNBERT = "answerdotai/ModernBERT-base"
EARLIER_COMMIT = "16bcba3"
Side = Callable[[Setup], Measurement]


class Workload(NamedTuple):
    """One comparison: its sides by name, and the model and batches that they run."""

    baselines: dict[str, Side]
    ours: dict[str, Side]
    model: str = MODERNBERT
    batch_size: int = sides.PROTOCOL.batch_size
    steps: int = 3
    epochs: int = 1


def _one_step(side: Side, setup: Setup) -> Measurement:
    """Run a side for only one step on a CPU, where each of its steps takes minutes."""
    return side(replace(setup, steps=1) if sides.DEVICE.type == "cpu" else setup)


# Stock is slower on shapes that it meets for the first time, so these workloads time a second epoch.
_SECOND_EPOCH = {"batch_size": 16, "steps": 8, "epochs": 2}
_GROUPED = {"stock Trainer, grouped by length": partial(sides.stock_finetuning, grouped=True)}
_FINETUNING = {"ours": sides.our_finetuning}
_LONG_PRETRAINING = partial(sides.pretraining, long=True)
WORKLOADS = {
    "mlm-small": Workload(
        {
            "stock Trainer": sides.stock_small_mlm,
            f"commit {EARLIER_COMMIT}": partial(sides.our_small_mlm, commit=EARLIER_COMMIT),
        },
        {"ours": partial(sides.our_small_mlm, commit=None)},
        "google/bert_uncased_L-2_H-128_A-2",
        batch_size=32,
        steps=20,
    ),
    "distilbert": Workload(_GROUPED, _FINETUNING, "distilbert/distilbert-base-uncased", **_SECOND_EPOCH),
    "distilroberta": Workload(_GROUPED, _FINETUNING, "distilbert/distilroberta-base", **_SECOND_EPOCH),
    "minilm": Workload(_GROUPED, _FINETUNING, "sentence-transformers/all-MiniLM-L6-v2", **_SECOND_EPOCH),
    "modernbert": Workload(
        _GROUPED
        | {"stock Trainer, padded": partial(_one_step, partial(sides.stock_finetuning, grouped=False))},
        _FINETUNING,
    ),
    "memory": Workload({}, {"ours": sides.memory_over_epochs}),
    "embedding": Workload(
        {"stock, batch 32": partial(sides.embedding, stock=True)},
        {"ours": partial(sides.embedding, stock=False)},
    ),
    "mlm-1024": Workload(
        {"stock, padded": partial(sides.pretraining, long=False, stock=True)},
        {"ours": partial(sides.pretraining, long=False, stock=False)},
    ),
    "mlm-8192": Workload(
        {"stock": partial(_one_step, partial(_LONG_PRETRAINING, stock=True))},
        {
            "ours": partial(_one_step, partial(_LONG_PRETRAINING, stock=False)),
            "ours, with checkpointing": partial(
                _one_step, partial(_LONG_PRETRAINING, stock=False, checkpointing=True)
            ),
        },
    ),
}


def main() -> None:
    """Run the chosen workloads, and print each side's speed and memory."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds benchmarks/ and corpus/web/*.parquet")
    parser.add_argument("--model", help="overrides each workload's")
    parser.add_argument("--steps", type=int, help="timed steps; overrides each workload's")
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="bf16" if sides.BF16 else "fp32")
    options = parser.parse_args()
    print(f"{device_name(sides.DEVICE)}, {options.precision}")
    for name in options.only:
        workload = WORKLOADS[name]
        model = options.model or workload.model
        default_steps = workload.steps if sides.DEVICE.type == "cpu" else max(workload.steps, 10)
        setup = Setup(
            model=resolve_model(model).folder,
            data=options.data.resolve(),
            steps=options.steps or default_steps,
            batch_size=workload.batch_size,
            bf16=options.precision == "bf16",
            epochs=workload.epochs,
        )
        print(f"\n{name}: {model}")
        _compare_sides(workload, setup)


def _compare_sides(workload: Workload, setup: Setup) -> None:
    """Run each side in a new process, and print ours beside the baselines."""
    baselines = {}
    for name, side in (workload.baselines | workload.ours).items():
        try:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                measurement = process.submit(side, setup).result()
        except BrokenProcessPool:
            print(f"  {name}: the process died, most likely for lack of memory", flush=True)
            continue
        if name in workload.baselines:
            baselines[name] = measurement
        _print_measurement(name, measurement, baselines if name in workload.ours else {})


def _print_measurement(name: str, measurement: Measurement, baselines: dict[str, Measurement]) -> None:
    timing = measurement.timing
    print(
        f"  {name}: {measurement.speed:.1f} tokens/s "
        f"({measurement.tokens:,} in {measurement.steps} steps, {timing.seconds:.1f} s), "
        f"peak {timing.peak_bytes / 1e9:.1f} GB, "
        f"warm-up and compiling {timing.warm_up_seconds:.1f} s [{measurement.engine}]"
    )
    for baseline_name, baseline in baselines.items():
        speed_ratio = measurement.speed / baseline.speed
        memory_ratio = timing.peak_bytes / baseline.timing.peak_bytes
        print(f"      {speed_ratio:.2f}× the speed and {memory_ratio:.2f}× the memory of {baseline_name}")
    if measurement.remark:
        print(f"      {measurement.remark}")
    print(end="", flush=True)


if __name__ == "__main__":
    main()
