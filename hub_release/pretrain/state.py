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

_POSITION_FILE = "state.json"
_TENSORS_FILE = "tensors.pt"
_FINAL_FOLDER = "final"
_STATES_KEPT = 2  # the newest, and one to fall back on if it is damaged


class TrainingPosition(Stored):
    """How far a run has come."""

    key: str  # which run: the step's fingerprint or, in a final state, the hash of the weights
    step: int = 0
    tokens_seen: int = 0
    train_seconds: float = 0
    heldout_before: dict[str, float] = {}
    tensors_sha256: str = ""


def save(folder: Path, position: TrainingPosition, model: Any, optimizer: Any) -> None:
    """Save the model and the optimiser. Delete old states, and those of other runs."""
    tensors = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
    _write_state(folder / f"step-{position.step:09d}", position, tensors)
    states = _list_newest_first(folder)
    of_this_run = [state for state in states if _read_key(state) == position.key]
    for state in set(states) - set(of_this_run[:_STATES_KEPT]):
        shutil.rmtree(state)


def resume(folder: Path, key: str, model: Any, optimizer: Any) -> TrainingPosition | None:
    """Load the newest intact state of the run `key`, and return its position. Return None if it has none."""
    for state in _list_newest_first(folder):
        if _read_key(state) not in (key, None):
            continue
        if not _is_intact(state):
            say(f"  {state} is damaged, so training goes back to an earlier point.")
            shutil.rmtree(state)
            continue
        tensors = _load_tensors(state)
        model.load_state_dict(tensors["model"])
        optimizer.load_state_dict(tensors["optimizer"])
        return TrainingPosition.read(state / _POSITION_FILE)
    return None


def save_final(folder: Path, weights_hash: str, optimizer: Any) -> None:
    """Save the optimiser at the end of a phase, for the next phase. The weights are in the checkpoint."""
    _write_state(
        folder / _FINAL_FOLDER, TrainingPosition(key=weights_hash), {"optimizer": optimizer.state_dict()}
    )


def load_final(folder: Path, weights_hash: str, optimizer: Any, checkpoint: Path) -> None:
    """Load the optimiser with which the training of `checkpoint` ended."""
    state = folder / _FINAL_FOLDER
    if _read_key(state) != weights_hash or not _is_intact(state):
        raise StepError(
            f"{state} is missing, damaged or of other weights, and the decay phase starts from it. "
            f"Restore it, or move {checkpoint} away so that it is trained again."
        )
    optimizer.load_state_dict(_load_tensors(state)["optimizer"])


def _list_newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*"), reverse=True)


def _read_key(state: Path) -> str | None:
    """Return the key of the run that saved this state, or None if its record is damaged."""
    try:
        return TrainingPosition.read(state / _POSITION_FILE).key
    except DamagedFile:
        return None


def _is_intact(state: Path) -> bool:
    if _read_key(state) is None or not (state / _TENSORS_FILE).is_file():
        return False
    return hash_file(state / _TENSORS_FILE) == TrainingPosition.read(state / _POSITION_FILE).tensors_sha256


def _load_tensors(state: Path) -> dict[str, Any]:
    return torch.load(state / _TENSORS_FILE, map_location="cpu", weights_only=True)


def _write_state(state: Path, position: TrainingPosition, tensors: dict[str, Any]) -> None:
    """Write a state's folder, which has its name only once it is whole."""
    unfinished = state.with_name(".partial")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    try:
        with (unfinished / _TENSORS_FILE).open("wb") as file:
            _save_tensors(tensors, file)
        checksum = hash_file(unfinished / _TENSORS_FILE)
        position.model_copy(update={"tensors_sha256": checksum}).write(unfinished / _POSITION_FILE)
        shutil.rmtree(state, ignore_errors=True)
        unfinished.rename(state)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def _save_tensors(tensors: dict[str, Any], file: io.BufferedWriter) -> None:
    try:
        torch.save(tensors, file)
    except RuntimeError as error:
        # On a full disk, torch's attempt to close its archive hides the system's error.
        if isinstance(error.__context__, OSError):
            raise error.__context__ from None
        raise
