"""A bundled study, copied with its comments into a folder of the user's own."""

import re
import shutil
from pathlib import Path

from hub_release.core.bundled import bundled, bundled_names
from hub_release.core.errors import InputError, suggest
from hub_release.core.settings import load
from hub_release.study.graph import STUDIES
from hub_release.study.settings import Study

_RECIPE, _DATA = "recipes/pretrain.yaml", "data"


def copy_study(name: str, folder: Path) -> Path:
    """Returns the new study file."""
    if name not in bundled_names(STUDIES):
        raise InputError(f"There is no bundled study '{name}'. {suggest(name, bundled_names(STUDIES))}")
    source = bundled(STUDIES) / f"{name}.yaml"
    study, text = load(Study, source), source.read_text(encoding="utf-8")
    copies = {_RECIPE: bundled(f"training/pretrain/{study.pretrain}.yaml")}
    text = _with_value(text, "pretrain", _RECIPE)
    if study.data:
        copies[_DATA] = source.parent / study.data
        text = _with_value(text, "data", _DATA)
    if source.with_suffix("").is_dir():  # the study's own tasks and protocols
        copies[name] = source.with_suffix("")

    file = folder / "study.yaml"
    for target in (file, *(folder / relative for relative in copies)):
        if target.exists():
            raise InputError(f"{target} exists and would be overwritten. Choose another folder.")
    try:
        for relative, original in copies.items():
            (folder / relative).parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if original.is_dir() else shutil.copyfile)(original, folder / relative)
        file.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}. Choose another folder.") from error
    return file


def _with_value(text: str, key: str, value: str) -> str:
    return re.sub(rf"^{key}: \S+", f"{key}: {value}", text, flags=re.MULTILINE)
