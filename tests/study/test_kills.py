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
    """Each is a step's place in the run, and seconds into it. Every kind of step is as likely."""
    draw, by_kind = random.Random(seed), {}
    for place, step in enumerate(steps):
        by_kind.setdefault(step.kind, []).append(place)
    kinds = [kind for kind in by_kind if kind != "base"] + ["pretrain"] * 3
    places = [draw.choice(by_kind[draw.choice(kinds)]) for _ in range(count)]
    return sorted((place, draw.random() * Manifest.of(steps[place].folder).seconds) for place in places)


def run_and_kill(arguments, names, delay):
    """Kill the run `delay` after it starts one of the steps `names`. Returns that, unless the run ended."""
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
    found = {str(file.relative_to(run)): hash_file(file) for file in files}
    return found | {(r.model, r.task, r.fingerprint): (r.predictions, r.score) for r in load_results(run)}


@pytest.mark.parametrize(
    ("kills", "until"), [(3, "evaluate:dare-0.5"), pytest.param(20, None, marks=pytest.mark.slow)]
)
def test_a_killed_demo_ends_byte_identical(demo_run, tmp_path, kills, until):
    steps = Graph("demo", demo_run).until(until)
    arguments = ["run", "demo", "--out", tmp_path, *(["--until", until] if until else [])]
    killed = [
        run_and_kill(arguments, [step.name for step in steps[place:]], delay)
        for place, delay in moments(steps, kills, seed=kills)
    ]
    print(f"killed in: {killed}")
    assert sum(map(bool, killed)) >= kills - 1  # the last may come after the end
    run_cli(*arguments, env=OFFLINE)
    found, expected = products(tmp_path), products(demo_run)
    assert len(found) >= 3 + 8 + 9 and found == {key: expected[key] for key in found}
    assert until or found.keys() == expected.keys()
