"""Runs steps one after another on this machine."""

from collections.abc import Sequence
from pathlib import Path

from hub_release.core.errors import HubReleaseError, StepError
from hub_release.core.progress import duration, say
from hub_release.core.steps import Step, execute
from hub_release.study.status import own_status, protect_training


def run_steps(steps: Sequence[Step], work: Path, redo: bool) -> list[str]:
    """Run those that are not done, and return their names."""
    ran: list[str] = []
    for number, step in enumerate(steps, 1):
        status = own_status(step)
        if status.state == "done":
            continue
        protect_training({step: status}, redo)
        if step.kind == "pretrain" and not any(name.startswith("pretrain:") for name in ran):
            _check_mixtures(steps)
        say(f"[{number}/{len(steps)}] {step.name}" + (f", again: {status.reason}" if status.reason else ""))
        try:
            manifest = execute(step, work)
        except HubReleaseError:
            raise
        except (OSError, MemoryError, RuntimeError) as error:  # of the machine, mostly; others are our bugs
            raise StepError(f"{step.name} failed: {error!r}. Finished work is kept.") from error
        if manifest.seconds >= 10:
            say(f"  {step.name} took {duration(manifest.seconds)}")
        ran.append(step.name)
    return ran


def _check_mixtures(steps: Sequence[Step]) -> None:
    """Only now are the corpora's sizes known. One that is too small must not wait for its turn."""
    for step in steps:
        if step.kind == "pretrain" and step.check:
            step.check()
