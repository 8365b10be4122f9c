"""Which steps are done or stale, and running the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hub_release.core.errors import HubReleaseError, InputError, StepError
from hub_release.core.progress import duration, say
from hub_release.core.steps import Step, execute, why_stale


@dataclass(frozen=True)
class Status:
    state: Literal["done", "stale", "to do", "waiting"]
    reason: str | None = None


def own_status(step: Step) -> Status:
    manifest = step.manifest()
    if manifest is None:
        return Status("to do")
    reason = why_stale(step, manifest)
    return Status("stale", reason) if reason else Status("done")


def statuses(steps: Sequence[Step]) -> dict[Step, Status]:
    """A finished step waits if one before it is made again: it stays only if that gives the same output."""
    found: dict[Step, Status] = {}
    for step in steps:
        found[step] = own_status(step)
        remade = [need.name for need in step.needs if found[need].state != "done"]
        if found[step].state == "done" and remade:
            found[step] = Status("waiting", f"kept if {remade[0]} comes out the same")
    return found


def protect_training(found: dict[Step, Status], redo: bool) -> None:
    endangered = [step for step, status in found.items() if step.protected and status.state == "stale"]
    if endangered and not redo:
        first = endangered[0]
        others = f" (and {len(endangered) - 1} more)" if len(endangered) > 1 else ""
        raise InputError(
            f"{first.folder}{others} is finished pretraining that is out of date: "
            f"{_root_cause(first, found)}. Pass --redo to replace it, or choose another --out."
        )


def _root_cause(step: Step, found: dict[Step, Status]) -> str:
    for need in step.needs:
        if need in found and found[need].state == "stale":
            return _root_cause(need, found)
    return f"for {step.name}, {found[step].reason}"


class Execution:
    """Makes those of `steps` that are not done."""

    def __init__(self, steps: Sequence[Step], work: Path, redo: bool) -> None:
        self.steps, self._work, self._redo = steps, work, redo
        self.ran: list[Step] = []
        self._begun = 0

    def run(self, steps: Sequence[Step]) -> None:
        for step in steps:
            if self.begin(step):
                self.finish(step, self.make(step))

    def begin(self, step: Step) -> bool:
        """Whether it has to be made."""
        status, self._begun = own_status(step), self._begun + 1
        if status.state != "done":
            protect_training({step: status}, self._redo)
            again = f", again: {status.reason}" if status.reason else ""
            say(f"[{self._begun}/{len(self.steps)}] {step.name}{again}")
        return status.state != "done"

    def make(self, step: Step) -> float:
        """Returns the seconds that it took."""
        try:
            return execute(step, self._work).seconds
        except HubReleaseError:
            raise
        except (OSError, MemoryError, RuntimeError) as error:  # of the machine, mostly; others are our bugs
            raise StepError(f"{step.name} failed: {error!r}. Finished work is kept.") from error

    def finish(self, step: Step, seconds: float) -> None:
        if seconds >= 10:
            say(f"  {step.name} took {duration(seconds)}")
        self.ran.append(step)
        # Only now may a model's length or a corpus's size be known. A misfit must not wait for its turn.
        for later in self.steps:
            if step in later.needs:
                later.check()
