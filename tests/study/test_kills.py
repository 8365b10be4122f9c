"""The demo study, killed at seeded random moments, ends as an uninterrupted run does."""

import itertools
import os
import random
import signal
import subprocess
import sys
import time

import pytest

from hub_release import load_results
from hub_release.core.files import hash_file
from hub_release.core.records import Manifest
from hub_release.study.graph import Graph
from tests.support import run_cli

pytestmark = pytest.mark.long

OFFLINE = {"HF_HUB_OFFLINE": "1"}


def moments(steps, count, seed):
    """Draw when to kill: a step's index in the run, and seconds into it. The kind of step is drawn first."""
    draw = random.Random(seed)
    by_kind = {}
    for index, step in enumerate(steps):
        by_kind.setdefault(step.kind, []).append(index)
    kinds = [kind for kind in by_kind if kind != "base"] + ["pretrain"] * 3
    indices = [draw.choice(by_kind[draw.choice(kinds)]) for _ in range(count)]
    return sorted((index, draw.random() * Manifest.of(steps[index].folder).seconds) for index in indices)


def run_and_kill(arguments, names, delay):
    """Kill the run `delay` after it starts one of the steps `names`. Return that step, if it was killed."""
    command = [sys.executable, "-m", "hub_release", *map(str, arguments)]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | OFFLINE, start_new_session=True
    ) as run:
        started = (line.split()[1].rstrip(",") for line in run.stderr if line.startswith("["))
        step = next(itertools.dropwhile(lambda name: name not in names, started), None)
        if step:
            time.sleep(delay)
            os.killpg(run.pid, signal.SIGKILL)
    assert run.returncode in (0, -signal.SIGKILL)
    return step if run.returncode else None


def products(run):
    files = [*run.glob("corpora/*/*.parquet"), *run.glob("checkpoints/*/model.safetensors")]
    hashes = {str(file.relative_to(run)): hash_file(file) for file in files}
    return hashes | {(r.model, r.task, r.fingerprint): (r.predictions, r.score) for r in load_results(run)}


@pytest.mark.parametrize(
    ("kills", "until"), [(3, "evaluate:dare-0.5"), pytest.param(20, None, marks=pytest.mark.slow)]
)
def test_a_killed_demo_ends_byte_identical(demo_run, tmp_path, kills, until):
    steps = Graph("demo", demo_run).steps_until(until)
    arguments = ["run", "demo", "--out", tmp_path, *(["--until", until] if until else [])]
    killed = [
        run_and_kill(arguments, [step.name for step in steps[index:]], delay)
        for index, delay in moments(steps, kills, seed=kills)
    ]
    print(f"killed in: {killed}")
    assert sum(map(bool, killed)) >= kills - 1  # the last may come after the end
    run_cli(*arguments, env=OFFLINE)
    actual = products(tmp_path)
    expected = products(demo_run)
    assert len(actual) >= 3 + 8 + 9 and actual == {key: expected[key] for key in actual}
    assert until or actual.keys() == expected.keys()
