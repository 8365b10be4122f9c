"""Copies a bundled study into a folder of the user's, to edit."""

import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from hub_release.core.bundled import bundled, bundled_names
from hub_release.core.errors import InputError, suggest
from hub_release.core.settings import load
from hub_release.study.graph import STUDIES
from hub_release.study.settings import Study

RECIPE, _DATA, _STUDY = "recipes/pretrain.yaml", "data", "study.yaml"


def copy_study(name: str, folder: Path) -> Path:
    """Returns the new study file."""
    if name not in bundled_names(STUDIES):
        raise InputError(
            f"There is no bundled study '{name}'. {suggest(name, ['adapt', *bundled_names(STUDIES)])}"
        )
    source = bundled(STUDIES) / f"{name}.yaml"
    study, text = load(Study, source), source.read_text(encoding="utf-8")
    copies = {RECIPE: bundled(f"training/pretrain/{study.pretrain}.yaml")}
    text = with_value(with_value(text, "name", f'"{study_name(folder)}"'), "pretrain", RECIPE)
    if study.data:
        copies[_DATA] = source.parent / study.data
        text = with_value(text, "data", _DATA)
    if source.with_suffix("").is_dir():  # the study's own tasks and protocols
        copies[name] = source.with_suffix("")
    return write_study(folder, text, copies)


def study_name(folder: Path) -> str:
    """A copy needs its own name, or it would run into the bundled study's folder and repositories."""
    return "-".join(re.findall("[A-Za-z0-9]+", folder.resolve().name))[:50].strip("-") or "study"


def with_value(text: str, key: str, value: str) -> str:
    """YAML with the first such key's value replaced, and its comments kept."""
    return re.sub(rf"^( *{key}: )\S+", lambda found: found[1] + value, text, count=1, flags=re.MULTILINE)


def refuse_existing(folder: Path, names: Iterable[str]) -> None:
    for name in (_STUDY, *names):
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists and would be overwritten. Choose another folder.")


def write_study(folder: Path, text: str, files: Mapping[str, Path | str]) -> Path:
    """Each of `files` is a text to write, or a file or folder to copy."""
    refuse_existing(folder, files)
    try:
        for name, content in {**files, _STUDY: text}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                (folder / name).write_text(content, encoding="utf-8")
            else:
                (shutil.copytree if content.is_dir() else shutil.copyfile)(content, folder / name)
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}. Choose another folder.") from error
    return folder / _STUDY
