"""Independent steps run at the same time, give the same bytes, and stop together."""

import os
import signal
import subprocess
import sys
import time

import pytest

from hub_release import StepError, load_results, run_study
from hub_release.core.steps import Step, is_done
from hub_release.study.execution import Execution
from tests.corpus.samples import wait_until
from tests.study.legal import legal_study
from tests.study.test_kills import products

pytestmark = [pytest.mark.long, pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")]


def run(folder, *steps):
    from hub_release.study.side_by_side import run_side_by_side

    run_side_by_side(Execution(steps, folder / ".work", redo=False), steps, workers=2)


def step(folder, name, work, needs=()):
    return Step(name, 1, folder / name, lambda _: {"gave": work()}, needs=needs)


def meeting(folder, name, other):
    """Work that can end only while the other is running."""
    return lambda: (folder / name).touch() or wait_until((folder / other).exists)


def test_independent_steps_overlap_and_a_dependent_one_waits(tmp_path):
    a, b = (
        step(tmp_path, name, meeting(tmp_path, f"{name}.on", f"{other}.on")) for name, other in ("ab", "ba")
    )
    last = step(tmp_path, "last", lambda: is_done(a) and is_done(b), [a, b])
    run(tmp_path, last, a, b)
    assert last.manifest().facts == {"gave": True}


def test_a_step_has_one_core_although_the_parent_had_set_its_threads_aside(tmp_path, monkeypatch):
    from hub_release.encoder import hardware

    monkeypatch.setattr(hardware, "_saved_thread_count", 2)  # as after timing a narrow model
    counting = step(tmp_path, "counting", hardware.usable_cores)
    run(tmp_path, counting)
    assert counting.manifest().facts == {"gave": 1}


@pytest.mark.parametrize(
    ("fail", "message"),
    [(lambda: os.close(-1), "failing failed"), (lambda: os._exit(1), "worker process died")],
)
def test_a_failure_stops_the_others_and_keeps_what_is_finished(tmp_path, fail, message):
    def endless():
        try:
            (tmp_path / "started").touch()
            time.sleep(300)
        finally:
            (tmp_path / "saved").touch()

    first = step(tmp_path, "first", lambda: None)
    failing = step(tmp_path, "failing", lambda: (wait_until((tmp_path / "started").exists), fail()), [first])
    with pytest.raises(StepError, match=message):
        run(tmp_path, first, failing, step(tmp_path, "endless", endless))
    assert is_done(first) and (tmp_path / "saved").exists() and not (tmp_path / "endless").exists()


def test_results_depend_neither_on_workers_nor_on_a_stop_or_a_kill_of_the_main_process(tmp_path):
    study = legal_study(tmp_path, compute={"workers": 1})
    run_study(study, out=tmp_path / "one", until="evaluate")
    study = legal_study(tmp_path, compute={"workers": 3})
    command = [sys.executable, "-m", "hub_release", "run", study, "--out", tmp_path / "three"]
    for number, status, name in ((signal.SIGTERM, 143, "contracts-cx"), (signal.SIGKILL, -9, "merge:soup")):
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            next(line for line in process.stderr if name in line)
            process.send_signal(number)
            assert "Traceback" not in process.stderr.read()  # it ends once every worker has
        assert process.returncode == status
    run_study(study, out=tmp_path / "three", until="evaluate")
    assert len(load_results(tmp_path / "one")) == 9
    assert products(tmp_path / "three") == products(tmp_path / "one")
