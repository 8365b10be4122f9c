"""Which steps are done, which are stale and why, and which are still to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from hub_release.core.errors import InputError
from hub_release.core.steps import Step, why_stale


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
    endangered = [
        step
        for step, status in found.items()
        if step.precious and status.state in ("stale", "to do") and step.folder.exists()
    ]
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
    return f"for {step.name}, {found[step].reason or 'its manifest is gone'}"
