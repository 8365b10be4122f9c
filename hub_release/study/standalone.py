"""Curates, synthesizes, pretrains or merges without a study file, by running the same step as a study."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hub_release.artifacts.layout import Layout
from hub_release.artifacts.models import LocalModel, resolve_model
from hub_release.core.bundled import bundled
from hub_release.core.errors import InputError
from hub_release.core.files import file_lock
from hub_release.core.settings import parse
from hub_release.core.steps import check_folder, run_alone
from hub_release.core.yaml_files import read_yaml
from hub_release.corpus.datasheet import DataSheet
from hub_release.corpus.settings import CorpusKind, CorpusSettings
from hub_release.corpus.steps import KEYWORDS, CorpusContext, corpus_step
from hub_release.merge.recipes import BASE, MergeRecipe, load_merge_recipe
from hub_release.merge.steps import merge_step
from hub_release.pretrain.settings import Compute
from hub_release.pretrain.steps import load_recipe_for_run, pretrain_step, tokenize_step
from hub_release.study.base import base_step
from hub_release.study.execution import Execution, protect_pretraining, read_statuses
from hub_release.study.settings import Base
from hub_release.tasks.loading import load_tasks
from hub_release.tasks.sources import data_folder, is_demo
from hub_release.tasks.suites import suite_tasks
from hub_release.tasks.task import Task


def curate_corpus(
    inputs: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    kind: CorpusKind = "academic",
    data: str | Path | None = None,
    tasks: Sequence[str | Path] | None = None,
    workers: int | None = None,
    **settings: Any,
) -> DataSheet:
    """Clean, filter, deduplicate and decontaminate documents into a corpus.

    Args:
        inputs: Files and folders; none if `settings` names a Hub `dataset`.
        out: The folder for the corpus and its data sheet.
        kind: `academic`, `web`, `synthetic` or `corporate`.
        data: A folder that holds `benchmarks/`. Without it, tasks are downloaded.
        tasks: The benchmarks to decontaminate against. By default, those of the suites `paper` and `climate`.
        workers: How many processes filter the documents. By default, more for a larger input.
        settings: Keys of a study's corpus. Unlike there, `keywords` defaults to a bundled list.
    """
    sources = [str(path) for path in ([inputs] if isinstance(inputs, str | Path) else inputs)]
    out = Path(out).expanduser()
    for source in sources:
        if out.resolve().is_relative_to(Path(source).expanduser().resolve()):
            raise InputError(
                f"{out} lies in the input {source}, and would be read back. Choose another --out."
            )
    default_keywords = read_yaml(bundled(KEYWORDS) / "defaults.yaml").get(kind)
    keys = {"kind": kind, "sources": sources, "keywords": default_keywords} | settings
    return _build_corpus(parse(CorpusSettings, keys, "curate"), out, data, tasks, workers)


def synthesize_corpus(
    corpus: str | Path,
    out: str | Path,
    *,
    server: dict[str, Any],
    data: str | Path | None = None,
    tasks: Sequence[str | Path] | None = None,
    workers: int | None = None,
    **settings: Any,
) -> DataSheet:
    """Have a language model write a corpus. The other arguments are those of `curate_corpus`.

    Args:
        corpus: The curated corpus whose excerpts go into the prompts.
        server: Keys of a corpus's `server`, such as `model` and `url`.
    """
    corpus = Path(corpus).expanduser()
    out = Path(out).expanduser()
    if out.resolve() == corpus.resolve():
        raise InputError(f"{out} is the corpus of seeds, which would be lost. Choose another --out.")
    if not any(corpus.glob("*.parquet")):
        raise InputError(f"{corpus} holds no corpus. Give the --out of `hub-release curate`.")
    keys = {"kind": "synthetic", "seeds_from": str(corpus), "server": server} | settings
    return _build_corpus(parse(CorpusSettings, keys, "synthesize"), out, data, tasks, workers, seeds=corpus)


def _build_corpus(
    settings: CorpusSettings,
    out: Path,
    data: str | Path | None,
    tasks: Sequence[str | Path] | None,
    workers: int | None,
    seeds: Path | None = None,
) -> DataSheet:
    benchmarks = _default_benchmarks(data_folder(data)) if tasks is None else load_tasks(tasks)
    context = CorpusContext(benchmarks=benchmarks, data=data_folder(data))
    step = corpus_step(settings.kind, settings, out, context, seeds, workers)
    run_alone(step)
    return DataSheet.of(step.folder)


def _default_benchmarks(data: Path | None) -> list[Task]:
    """Return the tasks of the suites `paper` and `climate`. The demo's data have only the former."""
    tasks = load_tasks(suite_tasks("paper"))
    if any(is_demo(task, data) for task in tasks):
        return tasks
    names = {task.name for task in tasks}
    return tasks + [task for task in load_tasks(suite_tasks("climate")) if task.name not in names]


def pretrain_model(  # noqa: PLR0913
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
    """Continue pretraining on a mixture of corpora, and return the last checkpoint's folder.

    Args:
        model: A masked language model, by its name, Hub id or folder.
        corpora: Folders that `curate_corpus` wrote.
        out: The folder for tokens, training state and checkpoints.
        recipe: A bundled recipe's name, or a recipe file.
        decay: Follow the constant phase (CX) with learning-rate decay (LRD).
        processes: How many processes train. By default, one for each GPU.
        gradient_checkpointing: Use less memory, and more time.
        trackers: Also log to `tensorboard` or `wandb`.
        redo: Replace finished pretraining that is out of date.
    """
    layout = Layout(Path(out).expanduser().resolve())
    settings = load_recipe_for_run(recipe, layout)
    compute_keys = {
        "processes": "auto" if processes is None else processes,
        "trackers": list(trackers),
        "gradient_checkpointing": gradient_checkpointing,
    }
    compute = parse(Compute, compute_keys, "pretrain")
    folders = {folder.name: folder for folder in (Path(corpus).expanduser().resolve() for corpus in corpora)}
    if not folders or len(folders) < len(corpora):
        raise InputError("Give one or more corpora, in folders of different names.")
    for folder in folders.values():
        if not any(folder.glob("*.parquet")):
            raise InputError(f"{folder} holds no parquet file. Give the --out of `hub-release curate`.")

    base = base_step(Base(model=str(model)), Path.cwd(), layout.checkpoint(BASE))
    tokens = {name: tokenize_step(name, folder, base, settings, layout) for name, folder in folders.items()}
    steps = [base, *tokens.values(), pretrain_step(base, tokens, settings, compute, layout)]
    if decay:
        steps.append(pretrain_step(steps[-1], tokens, settings, compute, layout))
    with file_lock(layout.root / ".lock", f"Another run is using {layout.root}. Choose another --out."):
        for step in steps:
            check_folder(step)
            step.check()
        protect_pretraining(read_statuses(steps), redo)
        Execution(steps, layout.work, redo).run(steps)
    return steps[-1].folder


def merge_models(
    recipe: str | Path,
    models: Sequence[str | Path] = (),
    *,
    out: str | Path,
    base: str | Path | None = None,
) -> Path:
    """Merge checkpoints with mergekit, and return the merged checkpoint's folder.

    Args:
        recipe: A bundled recipe's name, or mergekit YAML.
        models: Names, Hub ids or folders, unless the recipe names its own.
        out: The merged checkpoint's folder.
        base: The model that they were trained from, for a recipe that works on task vectors.
    """
    name, settings = load_merge_recipe(recipe)
    _check_merge_arguments(name, settings, len(models))
    listed_models = [base if base and entry.model == BASE else entry.model for entry in settings.models]
    inputs = _resolve_with_distinct_names(models or listed_models)
    if settings.sources:
        settings = settings.with_models({model: model for model in inputs})
    else:  # the recipe's paths and Hub ids give way to the short names
        entries = zip(settings.models, inputs, strict=True)
        renamed = [entry.model_copy(update={"model": model}) for entry, model in entries]
        settings = settings.model_copy(update={"models": renamed})

    if not base and settings.base_model != BASE:
        base = settings.base_model
    if base:
        base_name = _add_base(inputs, resolve_model(base))
        if settings.base_model:
            settings = settings.model_copy(update={"base_model": base_name})
    elif settings.needs_base:
        raise InputError(f"The recipe '{name}' works on differences from a base model. Give it with --base.")

    step = merge_step(name, settings, inputs, Path(out).expanduser())
    run_alone(step)
    return step.folder


def _check_merge_arguments(name: str, recipe: MergeRecipe, model_count: int) -> None:
    if recipe.sources and recipe.sources.leave_one_out:
        raise InputError(f"The recipe '{name}' makes several merges. List it in a study, or choose another.")
    if recipe.sources and model_count < recipe.min_models:
        raise InputError(f"The recipe '{name}' merges {recipe.min_models} or more models. Give them.")
    if recipe.models and model_count:
        raise InputError(f"The recipe '{name}' names its own models. Give no others.")


def _resolve_with_distinct_names(names: Sequence[str | Path]) -> dict[str, LocalModel]:
    """Find or download the models, and return them by name. If two share a name, all are numbered."""
    models = [resolve_model(name) for name in names]
    if len({model.name for model in models}) < len(models):
        return {f"{model.name}-{number}": model for number, model in enumerate(models, 1)}
    return {model.name: model for model in models}


def _add_base(models: dict[str, LocalModel], base: LocalModel) -> str:
    """Add the base to a merge's models, unless it is one of them, and return its name there."""
    name = next((name for name, model in models.items() if model.folder == base.folder), BASE)
    if models.setdefault(name, base).folder != base.folder:
        raise InputError(f"A model to merge is named '{BASE}', and is not the base. Rename its folder.")
    return name
