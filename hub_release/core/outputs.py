"""Replaces a command's earlier output in a folder, and never a file that the command did not record."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from hub_release.core.errors import InputError
from hub_release.core.files import files_under, write_atomically

# Lists the files that are being moved, so that the run after a kill still knows them to be outputs.
_JOURNAL = ".hub-release-moving.json"


def replaceable_files(folder: Path, recorded: Iterable[str]) -> set[str]:
    """Return the recorded names that are files inside `folder`, and those that a killed run was moving."""
    journal = folder / _JOURNAL
    names = [*recorded, *(json.loads(journal.read_bytes()) if journal.is_file() else [])]
    inside = [name for name in names if not Path(name).anchor and ".." not in Path(name).parts]
    return {name for name in inside if (folder / name).is_file()}


def refuse_foreign(folder: Path, recorded: Iterable[str], names: Iterable[str]) -> None:
    """Raise InputError if writing `names` into `folder` would replace anything that is not recorded."""
    replaceable = replaceable_files(folder, recorded)
    for name in names:
        path = folder / name
        if name not in replaceable and (path.exists() or path.is_symlink()):
            raise InputError(
                f"{path} is not this command's output and would be lost. "
                "Move it away, or choose another --out."
            )


def names_under(folder: Path) -> list[str]:
    """List the files in a folder and below it, as POSIX paths relative to it."""
    return [file.relative_to(folder).as_posix() for file in files_under(folder)]


def replace_outputs(new: Path, folder: Path, recorded: Iterable[str], record: str) -> None:
    """Put the files of `new` in place of the recorded ones of `folder`, all or none. Other files stay.

    Args:
        new: A folder with the new output, which the caller deletes afterwards.
        record: The name of the file that lists the others. It is moved out first, and moved in last.
    """
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        new.rename(folder)
        return
    old_names = sorted(replaceable_files(folder, recorded), key=lambda name: name != record)
    new_names = sorted(names_under(new), key=lambda name: name == record)
    refuse_foreign(folder, old_names, new_names)

    write_atomically(folder / _JOURNAL, json.dumps(old_names + new_names))
    moves_out = [(folder / name, new / ".replaced" / name) for name in old_names]
    moves_in = [(new / name, folder / name) for name in new_names]
    _move_all(moves_out + moves_in)
    (folder / _JOURNAL).unlink()

    old_subfolders = {parent for name in old_names for parent in Path(name).parents[:-1]}
    for subfolder in sorted(old_subfolders, reverse=True):
        with suppress(OSError):  # it is not empty
            (folder / subfolder).rmdir()


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Move each source to its target, and move all back if one fails."""
    started = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            started.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(started):
            if not source.exists():
                target.replace(source)
        raise
