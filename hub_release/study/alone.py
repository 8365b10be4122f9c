"""Pretraining and merging without a study file."""

from collections.abc import Sequence
from pathlib import Path

from hub_release.core.errors import InputError
from hub_release.core.layout import Layout
from hub_release.core.models import resolve_model
from hub_release.core.settings import parse
from hub_release.core.steps import exclusive, run_alone
from hub_release.merge.recipes import BASE, load_merge_recipe
from hub_release.merge.steps import merge_step
from hub_release.pretrain.settings import Compute, load_recipe
from hub_release.pretrain.steps import pretrain_step, tokenize_step
from hub_release.study.base import base_step
from hub_release.study.local import run_steps
from hub_release.study.preflight import refuse_foreign_folders
from hub_release.study.settings import Base
from hub_release.study.status import protect_training, statuses


def pretrain_model(
    model: str | Path,
    corpora: Sequence[str | Path],
    *,
    out: str | Path,
    recipe: str | Path = "paper",
    decay: bool = True,
    processes: int | None = None,
    gradient_checkpointing: bool = False,
    trackers: Sequence[str] = (),
    redo: bool = False,
) -> Path:
    """Pretrain on the mixture of curated corpora: CX, then LRD. Returns the last checkpoint's folder."""
    layout, settings = Layout(Path(out).expanduser().resolve()), load_recipe(recipe)
    options = {"processes": "auto" if processes is None else processes, "trackers": list(trackers)}
    compute = parse(Compute, options | {"gradient_checkpointing": gradient_checkpointing}, "pretrain")
    folders = {folder.name: folder for folder in (Path(corpus).expanduser().resolve() for corpus in corpora)}
    if not folders or len(folders) < len(corpora):
        raise InputError("Give one or more corpora, in folders of different names.")
    for folder in folders.values():
        if not any(folder.glob("*.parquet")):
            raise InputError(f"{folder} holds no parquet file. Give the --out of `hub-release curate`.")
    base = base_step(Base(model=str(model)), Path.cwd(), layout.checkpoint(BASE))
    tokens = {name: tokenize_step(name, folder, base, settings, layout) for name, folder in folders.items()}
    steps = [base, *tokens.values(), pretrain_step("cx", base, tokens, settings, compute, layout)]
    if decay:
        steps.append(pretrain_step("lrd", steps[-1], tokens, settings, compute, layout))
    with exclusive(layout.root / ".lock", f"Another run is using {layout.root}. Choose another --out."):
        refuse_foreign_folders(layout, steps)
        protect_training(statuses(steps), redo)
        for step in steps:
            step.check()
        run_steps(steps, layout.work, redo)
    return steps[-1].folder


def merge_models(
    recipe: str | Path, models: Sequence[str | Path] = (), *, out: str | Path, base: str | Path | None = None
) -> Path:
    """Merge `models` by a bundled recipe or a file. A file may instead name its models, as mergekit's do."""
    name, settings = load_merge_recipe(recipe)
    if settings.sources and (len(models) < 2 or settings.sources.leave_one_out):
        raise InputError(
            f"Give two models or more to merge, and a recipe that makes one merge (not '{name}')."
        )
    if settings.models and models:
        raise InputError(f"The recipe '{name}' names its own models. Give no others.")
    listed = [base if base and entry.model == BASE else entry.model for entry in settings.models]
    found = [resolve_model(model) for model in models or listed]
    if len({model.name for model in found}) < len(found):
        names = [f"{model.name}-{number}" for number, model in enumerate(found, 1)]
    else:
        names = [model.name for model in found]
    paths = {name: model.folder for name, model in zip(names, found, strict=True)}

    base = base or (settings.base_model if settings.base_model != BASE else None)
    if base is None and settings.needs_base:
        raise InputError(f"The recipe '{name}' works on differences from a base model. Give it with --base.")
    base_name = BASE
    if base is not None:
        folder = resolve_model(base).folder
        base_name = next((name for name, path in paths.items() if path == folder), BASE)
        if paths.setdefault(base_name, folder) != folder:
            raise InputError(f"A model to merge is named '{BASE}', and is not the base. Rename its folder.")
    if settings.sources:
        settings = settings.with_models({name: name for name in names})
    entries = [
        entry.model_copy(update={"model": name}) for entry, name in zip(settings.models, names, strict=True)
    ]
    settings = settings.model_copy(
        update={"models": entries, "base_model": settings.base_model and base_name}
    )
    step = merge_step(name, settings, paths, Path(out).expanduser())
    run_alone(step)
    return step.folder
