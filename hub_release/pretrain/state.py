"""Training state on disk. The step number fixes the schedule, the data position and the random state."""

import io
import shutil
from pathlib import Path
from typing import Any

import torch

from hub_release.core.errors import DamagedFile, StepError
from hub_release.core.files import hash_file
from hub_release.core.progress import say
from hub_release.core.records import Stored

_RECORD, _TENSORS, _FINAL = "state.json", "tensors.pt", "final"
_KEPT = 2  # the newest, and one to fall back on if it is damaged


class Position(Stored):
    """How far a run has come."""

    key: str  # which run: the step's fingerprint or, in a final state, the hash of the weights
    step: int = 0
    tokens_seen: int = 0
    train_seconds: float = 0
    heldout_before: dict[str, float] = {}
    tensors_sha256: str = ""


def save(folder: Path, position: Position, model: Any, optimizer: Any) -> None:
    tensors = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
    _write(folder / f"step-{position.step:09d}", position, tensors)
    ours = [state for state in _saved(folder) if _key(state) == position.key]
    for state in set(_saved(folder)) - set(ours[:_KEPT]):
        shutil.rmtree(state)


def resume(folder: Path, key: str, model: Any, optimizer: Any) -> Position | None:
    """Load the newest whole state of the run `key`."""
    for state in _saved(folder):
        if _key(state) not in (key, None):
            continue
        if not _is_whole(state):
            say(f"  {state} is damaged, so training goes back to an earlier point.")
            shutil.rmtree(state)
            continue
        tensors = _tensors(state)
        model.load_state_dict(tensors["model"])
        optimizer.load_state_dict(tensors["optimizer"])
        return Position.read(state / _RECORD)
    return None


def save_final(folder: Path, weights: str, optimizer: Any) -> None:
    """The weights are in the checkpoint, so only the optimiser is kept."""
    _write(folder / _FINAL, Position(key=weights), {"optimizer": optimizer.state_dict()})


def load_final(folder: Path, weights: str, optimizer: Any, checkpoint: Path) -> None:
    if _key(folder / _FINAL) != weights or not _is_whole(folder / _FINAL):
        raise StepError(
            f"{folder / _FINAL} is missing, damaged or of other weights, and the decay phase starts from it. "
            f"Restore it, or move {checkpoint} away so that it is trained again."
        )
    optimizer.load_state_dict(_tensors(folder / _FINAL)["optimizer"])


def _saved(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*"), reverse=True)


def _key(state: Path) -> str | None:
    try:
        return Position.read(state / _RECORD).key
    except DamagedFile:
        return None


def _is_whole(state: Path) -> bool:
    if _key(state) is None or not (state / _TENSORS).is_file():
        return False
    return hash_file(state / _TENSORS) == Position.read(state / _RECORD).tensors_sha256


def _tensors(state: Path) -> dict[str, Any]:
    return torch.load(state / _TENSORS, map_location="cpu", weights_only=True)


def _write(state: Path, position: Position, tensors: dict[str, Any]) -> None:
    partial = state.with_name(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        with (partial / _TENSORS).open("wb") as file:
            _save_tensors(tensors, file)
        position.model_copy(update={"tensors_sha256": hash_file(partial / _TENSORS)}).write(partial / _RECORD)
        shutil.rmtree(state, ignore_errors=True)
        partial.rename(state)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _save_tensors(tensors: dict[str, Any], file: io.BufferedWriter) -> None:
    """On a full disk, torch's attempt to close its archive hides the system's error."""
    try:
        torch.save(tensors, file)
    except RuntimeError as error:
        if isinstance(error.__context__, OSError):
            raise error.__context__ from None
        raise
