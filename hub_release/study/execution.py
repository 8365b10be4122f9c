"""Finds out which steps are done or stale, and runs those that are not done."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hub_release.core.errors import HubReleaseError, InputError, StepError
from hub_release.core.progress import format_duration, say
from hub_release.core.steps import Step, execute, why_stale

_MIN_REPORTED_SECONDS = 10


@dataclass(frozen=True)
class Status:
    """Whether a step is done, and if a finished one is not, why.

    A `waiting` step is finished, but one before it will run again. It is kept if that gives the same output.
    """

    state: Literal["done", "stale", "to do", "waiting"]
    reason: str | None = None


def read_statuses(steps: Sequence[Step]) -> dict[Step, Status]:
    """Return the status of each step. `steps` must list the steps that one needs before it."""
    statuses: dict[Step, Status] = {}
    for step in steps:
        statuses[step] = _read_status(step)
        pending_needs = [need.name for need in step.needs if statuses[need].state != "done"]
        if statuses[step].state == "done" and pending_needs:
            statuses[step] = Status("waiting", f"kept if {pending_needs[0]} comes out the same")
    return statuses


def _read_status(step: Step) -> Status:
    """Return a step's status by its folder as it is now, whatever will happen to the steps before it."""
    manifest = step.manifest()
    if manifest is None:
        return Status("to do")
    reason = why_stale(step, manifest)
    return Status("stale", reason) if reason else Status("done")


def protect_pretraining(statuses: Mapping[Step, Status], redo: bool) -> None:
    """Refuse to replace finished pretraining that is stale, unless `redo` allows it."""
    stale = [step for step, status in statuses.items() if step.protected and status.state == "stale"]
    if stale and not redo:
        others = f" (and {len(stale) - 1} more)" if len(stale) > 1 else ""
        raise InputError(
            f"{stale[0].folder}{others} is finished pretraining that is out of date: "
            f"{_describe_root_cause(stale[0], statuses)}. Pass --redo to replace it, or choose another --out."
        )


def _describe_root_cause(step: Step, statuses: Mapping[Step, Status]) -> str:
    """Give the reason of the earliest stale step that this one depends on."""
    for need in step.needs:
        if need in statuses and statuses[need].state == "stale":
            return _describe_root_cause(need, statuses)
    return f"for {step.name}, {statuses[step].reason}"


class Execution:
    """One pass over some steps, which runs those that are not done and reports its progress.

    A step goes through `begin`, `make` and `finish`. Only `make` may be called in a worker process.

    Args:
        steps: All the steps of the pass, which may be given to `run` in several parts.
        work: The folder for unfinished output.
        redo: Replace finished pretraining that is out of date.
    """

    def __init__(self, steps: Sequence[Step], work: Path, redo: bool) -> None:
        self.steps = steps
        self.ran: list[Step] = []
        self._work = work
        self._redo = redo
        self._begun_count = 0

    def run(self, steps: Sequence[Step]) -> None:
        """Run these steps in order, and skip those that are done."""
        for step in steps:
            if self.begin(step):
                self.finish(step, self.make(step))

    def begin(self, step: Step) -> bool:
        """Return whether the step has to run, and announce it if so."""
        self._begun_count += 1
        status = _read_status(step)
        if status.state != "done":
            protect_pretraining({step: status}, self._redo)
            again = f", again: {status.reason}" if status.reason else ""
            say(f"[{self._begun_count}/{len(self.steps)}] {step.name}{again}")
        return status.state != "done"

    def make(self, step: Step) -> float:
        """Make the step's output, and return the seconds that it took."""
        try:
            return execute(step, self._work).seconds
        except HubReleaseError:
            raise
        # These mostly come from the machine. Any other error is a bug, and keeps its traceback.
        except (OSError, MemoryError, RuntimeError) as error:
            raise StepError(f"{step.name} failed: {error!r}. Finished work is kept.") from error

    def finish(self, step: Step, seconds: float) -> None:
        """Record that the step ran, and check the steps that depend on it."""
        if seconds >= _MIN_REPORTED_SECONDS:
            say(f"  {step.name} took {format_duration(seconds)}")
        self.ran.append(step)
        # A model's length or a corpus's size may be known only now. Refuse a bad one before other work.
        for dependent in self.steps:
            if step in dependent.needs:
                dependent.check()
