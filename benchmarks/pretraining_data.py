"""How tokenising scales, and how long pretraining waits for a slow disk.

python -m benchmarks.pretraining_data [--data DIR]
"""

import argparse
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

os.environ["TOKENIZERS_PARALLELISM"] = "false"

import yaml

from benchmarks.curation import PageGenerator, format_scaling, measure, write_pages
from hub_release import pretrain_model
from hub_release.core.bundled import bundled
from hub_release.encoder.tiny import TinyModel, make_tiny_model
from hub_release.pretrain import batches
from hub_release.pretrain.settings import TokenSettings, load_recipe
from hub_release.pretrain.tokenizing import Examples, tokenize_corpus

READ_DELAY_SECONDS = 0.005
EXAMPLE_TOKENS = 128
STEPS = 5


def report_tokenising(pages: PageGenerator, model: Path, work: Path, megabytes: float) -> None:
    """Print how time and memory grow with ten times the corpus."""

    def tokenize(corpus: Path) -> int:
        out = Path(tempfile.mkdtemp(dir=work))
        return tokenize_corpus(corpus, model, TokenSettings(max_length=1024), out)["documents"]

    print(f"\nTokenising {megabytes:g} MB and then {10 * megabytes:g} MB in one process, in CPU seconds.")
    sizes = (0.1, megabytes, 10 * megabytes)  # the first only warms the libraries up
    corpora = [write_pages(pages.draw(size), work / f"corpus-{size}") for size in sizes]
    _, small, large = [measure(tokenize, corpus) for corpus in corpora]
    print(f"   {format_scaling(small, large)}")


def read_in_the_loop(mixture: batches.Mixture, first_step: int, *process: int) -> Iterator[Any]:
    """Stand in for `Mixture.batches` as a baseline, which reads a batch only when its step begins."""
    for step in range(first_step, mixture.steps):
        yield mixture.read_batch(step, *process)


def measure_waiting(model: Path, corpus: Path, recipe: Path, read_batches: Any) -> tuple[float, float]:
    """Pretrain from a slow disk, and return the mean seconds that a step waits, and that it takes.

    The first step is left out, since nothing can be read ahead of it.
    """
    waits = []
    step_seconds = []

    def timed_batches(*arguments: Any) -> Iterator[Any]:
        asked = time.monotonic()
        for batch in read_batches(*arguments):
            waits.append(time.monotonic() - asked)
            try:
                yield batch
            finally:  # the loop closes the generator after its last step
                step_seconds.append(time.monotonic() - asked)
            asked = time.monotonic()

    def delayed(function: Any) -> Any:
        def call(*arguments: Any) -> Any:
            time.sleep(READ_DELAY_SECONDS)
            return function(*arguments)

        return call

    with (
        mock.patch.object(Examples, "open", delayed(Examples.open)),
        mock.patch.object(Examples, "read", delayed(Examples.read)),
        mock.patch.object(batches.Mixture, "batches", timed_batches),
    ):
        pretrain_model(model, [corpus], out=tempfile.mkdtemp(dir=corpus.parent), recipe=recipe, decay=False)
    return sum(waits[1:]) / len(waits[1:]), sum(step_seconds[1:]) / len(step_seconds[1:])


def report_waiting(pages: PageGenerator, model: Path, work: Path) -> None:
    """Print the share of a step that the training loop waits for data, beside a plain loader's."""
    recipe = load_recipe("paper").model_dump(mode="json")
    batch_size = recipe["batch_size"]
    recipe["tokens"] |= {"max_length": EXAMPLE_TOKENS, "max_heldout_tokens": 1000}
    recipe["cx"] = {"tokens": STEPS * batch_size * EXAMPLE_TOKENS}
    (work / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    corpus = write_pages(pages.draw(0.5), work / "pages")

    ours = measure_waiting(model, corpus, work / "recipe.yaml", batches.Mixture.batches)
    with mock.patch.object(batches, "_READER_THREADS", 1):
        baseline = measure_waiting(model, corpus, work / "recipe.yaml", read_in_the_loop)
    print(f"\nPretraining a tiny model in one process, on {batch_size} examples a step, by the clock.")
    print(f"   Each open and each read of a file is delayed by {1000 * READ_DELAY_SECONDS:g} ms.")
    for name, (wait, step) in {"read one by one, in the loop": baseline, "ours": ours}.items():
        print(f"   {name:29} waits {wait:6.3f} s of a step of {step:4.1f} s: {wait / step:6.2%}")


def main() -> None:
    """Run both benchmarks."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder that holds corpus/web; default: the demo's")
    parser.add_argument("--megabytes", type=float, default=2, help="the smaller corpus to tokenise")
    options = parser.parse_args()
    pages = PageGenerator((options.data or bundled("training/demo")) / "corpus" / "web")
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        make_tiny_model(TinyModel(layers=1), work / "model")
        report_tokenising(pages, work / "model", work, options.megabytes)
        report_waiting(pages, work / "model", work)


if __name__ == "__main__":
    main()
