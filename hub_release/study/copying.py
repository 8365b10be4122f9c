"""Copies a bundled study into a folder of the user's, to edit."""

import json
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from hub_release.artifacts.models import resolve_model
from hub_release.core.bundled import bundled, bundled_names
from hub_release.core.errors import InputError, suggest
from hub_release.core.settings import load
from hub_release.pretrain.settings import load_recipe
from hub_release.study.base import hidden_width
from hub_release.study.graph import STUDIES
from hub_release.study.settings import Study

RECIPE, _DATA, _STUDY = "recipes/pretrain.yaml", "data", "study.yaml"


def copy_study(name: str, folder: Path, base: str | None = None) -> Path:
    """Returns the new study file. `base` is a MODEL in place of the study's own."""
    if name not in bundled_names(STUDIES):
        raise InputError(
            f"There is no bundled study '{name}'. {suggest(name, ['adapt', *bundled_names(STUDIES)])}"
        )
    source = bundled(STUDIES) / f"{name}.yaml"
    study, text = load(Study, source), source.read_text(encoding="utf-8")
    recipe = bundled(f"training/pretrain/{study.pretrain}.yaml")
    copies: dict[str, Path | str] = {RECIPE: recipe}
    text = with_value(with_value(text, "name", f'"{study_name(folder)}"'), "pretrain", RECIPE)
    if study.data:
        copies[_DATA] = source.parent / study.data
        text = with_value(text, "data", _DATA)
    if base:
        if not study.base.model:
            raise InputError(f"--base cannot replace the base of '{name}'. Use `init small` or `init adapt`.")
        own, model = resolve_model(study.base.model), resolve_model(base)
        written = base if model.source else model.folder.resolve().as_posix()
        text = with_value(text, "base", json.dumps(written, ensure_ascii=False))
        # The rate that suits a narrow model would wreck a wide one.
        rate = load_recipe(recipe).learning_rate * hidden_width(own.folder) / hidden_width(model.folder)
        copies[RECIPE] = with_value(recipe.read_text(encoding="utf-8"), "learning_rate", f"{rate:.1e}")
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
