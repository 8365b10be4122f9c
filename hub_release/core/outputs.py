"""Which files of a folder are ours to replace: only those that the product recorded as its own."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from hub_release.core.errors import InputError
from hub_release.core.files import files_under, write_atomically

_MOVING = ".hub-release-moving.json"  # stands in for the record while files move, in case of a kill


def own_files(folder: Path, recorded: Iterable[str]) -> set[str]:
    """The recorded names that are files of `folder`, with those that a stopped run had moved in."""
    moving = json.loads((folder / _MOVING).read_bytes()) if (folder / _MOVING).is_file() else []
    inside = (name for name in (*recorded, *moving) if not Path(name).anchor and ".." not in Path(name).parts)
    return {name for name in inside if (folder / name).is_file()}


def refuse_foreign(folder: Path, recorded: Iterable[str], names: Iterable[str]) -> None:
    """Refuse if writing `names` into `folder` would replace anything that is not recorded."""
    ours = own_files(folder, recorded)
    for name in names:
        if name not in ours and ((folder / name).exists() or (folder / name).is_symlink()):
            raise InputError(
                f"{folder / name} is not this command's output and would be lost. "
                "Move it away, or choose another --out."
            )


def names_under(folder: Path) -> list[str]:
    return [file.relative_to(folder).as_posix() for file in files_under(folder)]


def replace_outputs(new: Path, folder: Path, recorded: Iterable[str], record: str) -> None:
    """Put the files of `new` in place of the recorded ones of `folder`, all or none. Other files stay.

    `record` is the file that lists the others. It leaves first and arrives last. The caller deletes `new`.
    """
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        new.rename(folder)
        return
    leaving = sorted(own_files(folder, recorded), key=lambda name: name != record)
    arriving = sorted(names_under(new), key=lambda name: name == record)
    refuse_foreign(folder, leaving, arriving)
    write_atomically(folder / _MOVING, json.dumps([*leaving, *arriving]))
    moves = [(folder / name, new / ".replaced" / name) for name in leaving]
    _move_all([*moves, *((new / name, folder / name) for name in arriving)])
    (folder / _MOVING).unlink()
    for inner in sorted({parent for name in leaving for parent in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):  # it is not empty
            (folder / inner).rmdir()


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    begun = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                target.replace(source)
        raise
