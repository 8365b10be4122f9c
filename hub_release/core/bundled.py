"""Finds the files that ship with the package, in a checkout or in an install."""

from pathlib import Path

from hub_release.core.errors import InputError, suggest

PACKAGE = Path(__file__).resolve().parents[1]
ROOT = PACKAGE / "_bundled" if (PACKAGE / "_bundled").is_dir() else PACKAGE.parent


def bundled(relative: str) -> Path:
    """Return the shipped file or folder at a path such as `eval/tasks`."""
    return ROOT / relative


def is_bundled(path: Path) -> bool:
    """Return whether `path` is a shipped file under `eval/` or `training/`."""
    return any(path.is_relative_to(bundled(folder)) for folder in ("eval", "training")) and path.is_file()


def bundled_names(folder: str, suffix: str = ".yaml") -> list[str]:
    """List the shipped files of a folder, without their suffix."""
    return sorted(path.stem for path in bundled(folder).glob(f"*{suffix}"))


def find_file(
    what: str, name: str | Path, folder: str, config_dir: Path = Path(), suffix: str = ".yaml"
) -> Path:
    """Find a shipped file by its name, such as `tcfd` or `disclosure/tcfd`, or a user's file by its path.

    Args:
        what: The kind of file, for the message, such as "task".
        folder: The shipped folder to look in.
        config_dir: The folder from which a relative path starts.
    """
    names = bundled_names(folder, suffix)
    names += [f"{path.parent.name}/{path.stem}" for path in bundled(folder).glob(f"*/*{suffix}")]
    if str(name) in names:
        return bundled(folder) / f"{name}{suffix}"
    path = config_dir / Path(name).expanduser()
    if path.is_file():
        return path.resolve()
    raise InputError(f"There is no bundled {what} '{name}' and no file {path}. {suggest(str(name), names)}")
