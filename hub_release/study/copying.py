"""The work of `init`: copies a bundled study into a folder of the user's, to edit."""

import json
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from hub_release.artifacts.models import resolve_model
from hub_release.core.bundled import bundled, bundled_names
from hub_release.core.errors import InputError, suggest
from hub_release.core.settings import load_settings
from hub_release.pretrain.settings import load_recipe
from hub_release.study.base import read_hidden_size
from hub_release.study.graph import STUDIES
from hub_release.study.settings import Study

# Paths in the new study's folder.
RECIPE = "recipes/pretrain.yaml"
_STUDY_FILE = "study.yaml"


def copy_study(name: str, folder: Path, base: str | None = None) -> Path:
    """Copy a bundled study with its recipe and data, and return the new study file.

    `base` is a released name, a Hub id or a folder, to start from in place of the study's own base.
    """
    if name not in bundled_names(STUDIES):
        raise InputError(
            f"There is no bundled study '{name}'. {suggest(name, ['adapt', *bundled_names(STUDIES)])}"
        )
    study_file = bundled(STUDIES) / f"{name}.yaml"
    study = load_settings(Study, study_file)
    recipe_file = bundled(f"training/pretrain/{study.pretrain}.yaml")
    files: dict[str, Path | str] = {RECIPE: recipe_file}
    changes = {"name": json.dumps(study_name(folder)), "pretrain": RECIPE}
    if study.data:
        files["data"] = study_file.parent / study.data
        changes["data"] = "data"
    if base:
        if not study.base.model:
            raise InputError(f"--base cannot replace the base of '{name}'. Use `init small` or `init adapt`.")
        old_base = resolve_model(study.base.model)
        new_base = resolve_model(base)
        base_name = base if new_base.source else new_base.folder.resolve().as_posix()
        changes["base"] = json.dumps(base_name, ensure_ascii=False)
        # The learning rate that suits a narrow model would wreck a wide one.
        rate = (
            load_recipe(recipe_file).learning_rate
            * read_hidden_size(old_base.folder)
            / read_hidden_size(new_base.folder)
        )
        files[RECIPE] = edit_yaml(recipe_file, {"learning_rate": f"{rate:.1e}"})
    return write_study(folder, edit_yaml(study_file, changes), files)


def study_name(folder: Path) -> str:
    """Name a study after its folder, so that it does not share a bundled study's run and repositories."""
    return "-".join(re.findall("[A-Za-z0-9]+", folder.resolve().name))[:50].strip("-") or "study"


def edit_yaml(file: Path, changes: Mapping[str, str]) -> str:
    """Return a YAML file's text, with its comments, and with new values for the first keys of these names."""
    text = file.read_text(encoding="utf-8")
    for key, new_value in changes.items():
        if match := re.search(rf"^ *{key}: (\S+)", text, flags=re.MULTILINE):
            text = text[: match.start(1)] + new_value + text[match.end(1) :]
    return text


def refuse_existing(folder: Path, names: Iterable[str]) -> None:
    """Refuse a folder that already has a study file, or any of these files."""
    for name in (_STUDY_FILE, *names):
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists and would be overwritten. Choose another folder.")


def write_study(folder: Path, text: str, files: Mapping[str, Path | str]) -> Path:
    """Write a study file, and return its path. Each of `files` is a text, or a file or folder to copy."""
    refuse_existing(folder, files)
    try:
        for name, content in {**files, _STUDY_FILE: text}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                (folder / name).write_text(content, encoding="utf-8")
            elif content.is_dir():
                shutil.copytree(content, folder / name)
            else:
                shutil.copyfile(content, folder / name)
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}. Choose another folder.") from error
    return folder / _STUDY_FILE
