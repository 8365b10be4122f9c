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
        # Only now may a model's length or a corpus's size be known. A misfit must not wait for its turn.
        for later in steps[number:]:
            if step in later.needs:
                later.check()
    return ran
