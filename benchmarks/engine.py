"""The engine against stock transformers, at one precision and in one run.

python -m benchmarks.engine --data DIR [--steps N] [--only WORK...]
"""

import argparse
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from pathlib import Path

from benchmarks import sides
from benchmarks.sides import Measured, Setup
from hub_release.artifacts.models import resolve_model
from hub_release.encoder.hardware import device_name

# In each group, the sides whose names start with "stock" are the baselines of the others.
WORK: dict[str, dict[str, Callable[[Setup], Measured]]] = {
    "fine-tuning": {
        "stock Trainer, padded": partial(sides.stock_finetuning, grouped=False),
        "stock Trainer, grouped by length": partial(sides.stock_finetuning, grouped=True),
        "ours": sides.our_finetuning,
        "ours, not compiled": partial(sides.our_finetuning, compile=False),
        "ours, a whole `evaluate`": sides.whole_evaluation,
    },
    "embedding": {
        "stock, batch 32": partial(sides.embedding, stock=True),
        "ours": partial(sides.embedding, stock=False),
    },
    "mlm-1024": {
        "stock, padded": partial(sides.pretraining, long=False, stock=True),
        "ours": partial(sides.pretraining, long=False, stock=False),
    },
    "mlm-8192": {
        "stock": partial(sides.pretraining, long=True, stock=True),
        "ours": partial(sides.pretraining, long=True, stock=False),
        "ours, with checkpointing": partial(sides.pretraining, long=True, stock=False, checkpointing=True),
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds benchmarks/ and corpus/web/*.parquet")
    parser.add_argument("--model", default="answerdotai/ModernBERT-base")
    parser.add_argument("--steps", type=int, default=10 if sides.DEVICE.type == "cuda" else 1)
    parser.add_argument("--only", nargs="+", choices=WORK, default=list(WORK))
    options = parser.parse_args()
    setup = Setup(resolve_model(options.model).folder, options.data.resolve(), options.steps)
    precision = "bf16" if sides.BF16 else "fp32"
    print(f"{options.model} on {device_name(sides.DEVICE)}, {precision}; timed steps: {options.steps}")
    for work in options.only:
        print(f"\n{work}")
        baselines: dict[str, Measured] = {}
        for name, side in WORK[work].items():
            try:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    measured = process.submit(side, setup).result()
            except BrokenProcessPool:
                print(f"  {name}: the process died, most likely for lack of memory", flush=True)
                continue
            if name.startswith("stock"):
                baselines[name] = measured
            _show(name, measured, {} if name in baselines else baselines)


def _show(name: str, side: Measured, baselines: dict[str, Measured]) -> None:
    print(
        f"  {name}: {side.speed:.1f} tokens/s ({side.tokens:,} in {side.seconds:.1f} s), "
        f"peak {side.peak_bytes / 1e9:.1f} GB, "
        f"warm-up and compiling {side.warm_up_seconds:.1f} s [{side.path}]"
    )
    for baseline, other in baselines.items():
        speed, memory = side.speed / other.speed, side.peak_bytes / other.peak_bytes
        print(f"      {speed:.2f}× the speed and {memory:.2f}× the memory of {baseline}")
    if side.share_of_matmul_rate:
        print(f"      {side.share_of_matmul_rate:.0%} of this machine's matrix-multiplication rate")
    print(end="", flush=True)


if __name__ == "__main__":
    main()
