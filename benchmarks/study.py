"""Times a reduced copy of the study `small` on one core and on two, and compares the outputs. Linux only.

python -m benchmarks.study --data DIR [--tokens N]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import yaml

from hub_release import load_results
from hub_release.core.files import hash_file
from hub_release.study.copying import RECIPE, copy_study

PROTOCOL = "extends: fast\nepochs: 1\nmin_steps: 0\nmax_train_rows: 64\nmax_test_rows: 64\n"


def write_reduced_study(folder: Path, tokens: int) -> Path:
    """Write a study with every step of the real one, on few tokens and rows, and with two seeds."""
    file = copy_study("small", folder)
    study = yaml.safe_load(file.read_text())
    recipe = yaml.safe_load((folder / RECIPE).read_text())
    recipe["tokens"] |= {"max_tokens": tokens, "max_heldout_tokens": 3000}
    study["evaluate"] |= {"protocol": "capped.yaml", "seeds": 2}
    study["evaluate"]["seeds_for"] = dict.fromkeys(study["evaluate"]["seeds_for"], 2)
    (folder / "capped.yaml").write_text(PROTOCOL)
    (folder / RECIPE).write_text(yaml.safe_dump(recipe))
    file.write_text(yaml.safe_dump(study, sort_keys=False))
    return file


def timed_run(study: Path, out: Path, data: Path, cores: int, *options: str) -> float:
    """Run the study on this many cores, and return the seconds that it took."""
    command = [sys.executable, "-m", "hub_release", "run", study, "--out", out, "--data", data, *options]
    pin_to_cores = partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:cores])
    started = time.monotonic()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, preexec_fn=pin_to_cores)
    return time.monotonic() - started


def read_outputs(run: Path) -> tuple[dict, dict]:
    """Return the hash of each checkpoint's weights, and each result's predictions."""
    weights = {file.parent.name: hash_file(file) for file in run.rglob("model.safetensors")}
    predictions = {
        (result.model, result.task, result.seed): result.predictions for result in load_results(run)
    }
    return weights, predictions


def main() -> None:
    """Run the benchmark, and print its figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with the study's pinned files")
    parser.add_argument("--tokens", type=int, default=40_000, help="tokens to train on from each corpus")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        study = write_reduced_study(Path(scratch), options.tokens)
        serial_run = Path(scratch, "one-core")
        parallel_run = Path(scratch, "two-cores")
        # Building the full-sized corpora would outweigh the reduced training, so both runs start with them.
        timed_run(study, serial_run, options.data, 2, "--until", "tokenize")
        shutil.copytree(serial_run, parallel_run)
        serial = timed_run(study, serial_run, options.data, cores=1)
        parallel = timed_run(study, parallel_run, options.data, cores=2)
        print(f"one core: {serial:.0f} s, two cores: {parallel:.0f} s, {serial / parallel:.2f}× the speed")
        are_identical = read_outputs(serial_run) == read_outputs(parallel_run)
        print(f"weights and predictions are {'identical' if are_identical else 'DIFFERENT'}")


if __name__ == "__main__":
    main()
