"""Whether a run's folder holds one finished, consistent study."""

from pathlib import Path

from hub_release.artifacts.layout import Layout
from hub_release.artifacts.results import model_folder
from hub_release.artifacts.study import StudyRecord
from hub_release.core.errors import InputError
from hub_release.core.manifest import MANIFEST, Manifest


def finished_variants(layout: Layout, study: StudyRecord) -> list[str]:
    """The variants to release: all of them, but for extras that were never made."""
    variants = [
        name
        for name, variant in study.variants.items()
        if not variant.extra or layout.checkpoint(name).is_dir()
    ]
    checkpoints = {name: _finished(layout.checkpoint(name)) for name in variants}
    _refuse_twins(checkpoints)
    contents = {manifest.step: manifest.content for manifest in checkpoints.values()}
    for name in variants:
        folders = [layout.checkpoint(name), model_folder(layout.results, name)]
        if study.heads.get(name):
            folders.append(layout.heads(name))
        for folder in folders:
            _refuse_stale(folder, contents)
        for task in study.heads.get(name, ()):
            if not (layout.heads(name) / task).is_dir():
                raise _unfinished(f"{layout.heads(name) / task} is missing")
    for baseline in study.baselines:
        _finished(model_folder(layout.results, baseline))
    return variants


def _finished(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise _unfinished(f"{folder} has not been made")
    return Manifest.of(folder)


def _refuse_stale(folder: Path, contents: dict[str, str]) -> None:
    """A rerun that stopped half way leaves merges, scores and heads of weights that are gone."""
    for step, then in _finished(folder).upstream.items():
        if contents.get(step, then.content) != then.content:
            raise _unfinished(f"{folder} comes from an earlier result of {step}")


def _unfinished(cause: str) -> InputError:
    return InputError(f"The study is not finished: {cause}. Finish it with `hub-release run`.")


def _refuse_twins(checkpoints: dict[str, Manifest]) -> None:
    first_with: dict[str, str] = {}
    for name, manifest in checkpoints.items():
        twin = first_with.setdefault(manifest.facts["weights"], name)
        if twin != name:
            raise InputError(
                f"'{twin}' and '{name}' have the same weights, and one model is not released under two "
                "names. Take one of them out of the study, or correct its recipe, and run the study again."
            )
