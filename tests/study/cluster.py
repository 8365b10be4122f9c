"""Helpers for the tests that need the Slurm of `local-slurm.sh`."""

import os
import subprocess
import time

import pytest

needs_slurm = pytest.mark.skipif(not os.environ.get("HUB_RELEASE_TEST_SLURM"), reason="run `make test-slurm`")


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def wait_for(condition, poll_seconds=0.5, timeout_seconds=900):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout_seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(poll_seconds)
    return outcome


def wait_for_job(name):
    """Return the id of the job of that name, once it is in the queue."""
    return wait_for(lambda: slurm("squeue", "--noheader", "--format=%i", f"--name={name}"))


def wait_for_training(run, variant):
    log = run / "state" / variant / "log.jsonl"
    wait_for(lambda: log.is_file() and '"loss"' in log.read_text(), poll_seconds=0.1)


def restart_once_requeued(job_id):
    """Skip the two minutes that Slurm makes a requeued job wait."""
    wait_for(lambda: slurm("squeue", "--noheader", "--format=%T", "--job", job_id) == "PENDING")
    slurm("scontrol", "update", f"JobId={job_id}", "StartTime=now")


def log_of(run, job_id):
    return (run / f"slurm/{job_id}_0_log.out").read_text()
