"""Masked language modelling loss of a study's checkpoints on a task's test text, beside the base's.

    python -m benchmarks.adaptation RUN --data DIR

All models get the same masks. Neither pretraining nor the search for merge weights has seen this text.
"""

import argparse
import math
from pathlib import Path

from hub_release.artifacts.layout import Layout
from hub_release.classify.data import load_task_data
from hub_release.encoder.checkpoints import load_masked_lm, load_tokenizer
from hub_release.encoder.engine import Engine
from hub_release.encoder.masked_loss import MAX_LENGTH, fixed_masks, summed_losses, target_counts
from hub_release.report.verdicts import Losses, loss_gap
from hub_release.tasks.task import load_task


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--task", default="detection", help="Its paragraphs are those of four more tasks.")
    arguments = parser.parse_args()
    layout = Layout(arguments.run)
    texts = load_task_data(load_task(arguments.task), arguments.data).test.texts
    examples = fixed_masks(load_tokenizer(layout.checkpoint("base")), texts, math.inf, MAX_LENGTH)
    counts = target_counts(examples)
    losses = {
        name: summed_losses(Engine(load_masked_lm(layout.checkpoint(name))), examples)
        for name, variant in layout.study().variants.items()
        if variant.kind != "cx"
    }
    print(f"{len(examples)} paragraphs, {counts.sum():,} masked tokens; paired 95% intervals")
    pairs = [(name, "base") for name in losses if name != "base"]
    for name, other in pairs + [("search", "soup")] * ({"search", "soup"} <= set(losses)):
        gap = loss_gap(arguments.task, Losses(losses[other], losses[name], counts))
        low, high = gap.interval
        change = f"{gap.own - gap.base:+.3f} ({low:+.3f} to {high:+.3f})"
        print(f"{name} {gap.own:.3f}, {other} {gap.base:.3f}: {change}")


if __name__ == "__main__":
    main()
