"""One stage without a study file: curation, synthesis, pretraining or a merge. Each runs a study's step."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hub_release.artifacts.layout import Layout
from hub_release.artifacts.lineage import hub_ancestors
from hub_release.artifacts.models import resolve_model
from hub_release.core.bundled import bundled
from hub_release.core.errors import InputError
from hub_release.core.files import exclusive
from hub_release.core.settings import parse
from hub_release.core.steps import check_folder, run_alone
from hub_release.core.yaml_files import read_yaml
from hub_release.corpus.datasheet import DataSheet
from hub_release.corpus.settings import CorpusKind, CorpusSettings
from hub_release.corpus.steps import KEYWORDS, CorpusContext, corpus_step
from hub_release.merge.recipes import BASE, load_merge_recipe
from hub_release.merge.steps import merge_step
from hub_release.pretrain.settings import Compute
from hub_release.pretrain.steps import pretrain_step, recipe_of_run, tokenize_step
from hub_release.study.base import base_step
from hub_release.study.execution import Execution, protect_training, statuses
from hub_release.study.settings import Base
from hub_release.tasks.sources import data_folder, is_demo
from hub_release.tasks.task import Task, load_tasks, suite_tasks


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
        workers: Processes that filter. By default, as many as the input repays.
        settings: Keys of a study's corpus. Unlike there, `keywords` defaults to a bundled list.
    """
    sources = [str(path) for path in ([inputs] if isinstance(inputs, str | Path) else inputs)]
    out = Path(out).expanduser()
    for source in sources:
        if out.resolve().is_relative_to(Path(source).expanduser().resolve()):
            raise InputError(
                f"{out} lies in the input {source}, and would be read back. Choose another --out."
            )
    keywords = read_yaml(bundled(KEYWORDS) / "defaults.yaml").get(kind)
    content = {"kind": kind, "sources": sources, "keywords": keywords} | settings
    return _run_corpus_step(parse(CorpusSettings, content, "curate"), out, None, data, tasks, workers)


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
    corpus, out = Path(corpus).expanduser(), Path(out).expanduser()
    if out.resolve() == corpus.resolve():
        raise InputError(f"{out} is the corpus of seeds, which would be lost. Choose another --out.")
    if not any(corpus.glob("*.parquet")):
        raise InputError(f"{corpus} holds no corpus. Give the --out of `hub-release curate`.")
    content = {"kind": "synthetic", "seeds_from": str(corpus), "server": server} | settings
    return _run_corpus_step(parse(CorpusSettings, content, "synthesize"), out, corpus, data, tasks, workers)


def _run_corpus_step(
    settings: CorpusSettings,
    out: Path,
    seeds: Path | None,
    data: str | Path | None,
    tasks: Sequence[str | Path] | None,
    workers: int | None,
) -> DataSheet:
    benchmarks = _default_benchmarks(data_folder(data)) if tasks is None else load_tasks(tasks)
    context = CorpusContext(benchmarks=benchmarks, data=data_folder(data))
    step = corpus_step(settings.kind, settings, out, context, seeds, workers)
    run_alone(step)
    return DataSheet.of(step.folder)


def _default_benchmarks(data: Path | None) -> list[Task]:
    """Return the paper's tasks and the others that `evaluate` scores, which the demo's data lack."""
    tasks = load_tasks(suite_tasks("paper"))
    if any(is_demo(task, data) for task in tasks):
        return tasks
    names = {task.name for task in tasks}
    return tasks + [task for task in load_tasks(suite_tasks("climate")) if task.name not in names]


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
    """Continue pretraining on a mixture of corpora. Returns the last checkpoint's folder.

    Args:
        model: A masked language model, by its name, Hub id or folder.
        corpora: Folders that `curate_corpus` wrote.
        out: The folder for tokens, training state and checkpoints.
        recipe: A bundled recipe's name, or a recipe file.
        decay: Follow the constant phase (CX) with learning-rate decay (LRD).
        processes: By default, one for each GPU.
        gradient_checkpointing: Use less memory, and more time.
        trackers: `tensorboard` or `wandb`.
        redo: Replace finished pretraining that is out of date.
    """
    layout = Layout(Path(out).expanduser().resolve())
    settings = recipe_of_run(recipe, layout)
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
    steps = [base, *tokens.values(), pretrain_step(base, tokens, settings, compute, layout)]
    if decay:
        steps.append(pretrain_step(steps[-1], tokens, settings, compute, layout))
    with exclusive(layout.root / ".lock", f"Another run is using {layout.root}. Choose another --out."):
        for step in steps:
            check_folder(step)
            step.check()
        protect_training(statuses(steps), redo)
        Execution(steps, layout.work, redo).run(steps)
    return steps[-1].folder


def merge_models(
    recipe: str | Path,
    models: Sequence[str | Path] = (),
    *,
    out: str | Path,
    base: str | Path | None = None,
    tasks: Sequence[str | Path] = (),
    data: str | Path | None = None,
) -> Path:
    """Merge checkpoints with mergekit. Returns the merged checkpoint's folder.

    Args:
        recipe: A bundled recipe's name, or mergekit YAML.
        models: Names, Hub ids or folders, unless the recipe names its own.
        out: The merged checkpoint's folder.
        base: The model that they were trained from, for a recipe that works on task vectors.
        tasks: For the recipe `search`: the tasks that the weights should suit.
        data: A folder that holds `benchmarks/`. Without it, tasks are downloaded.
    """
    name, settings = load_merge_recipe(recipe)
    if settings.sources and settings.sources.leave_one_out:
        raise InputError(f"The recipe '{name}' makes several merges. List it in a study, or choose another.")
    if settings.sources and len(models) < settings.fewest_models:
        raise InputError(f"The recipe '{name}' merges {settings.fewest_models} or more models. Give them.")
    if tasks and not settings.searches:
        raise InputError(f"The recipe '{name}' has no use for --task. Leave it out, or use `merge search`.")
    if settings.searches and not tasks:
        raise InputError(f"The recipe '{name}' searches for weights that suit some tasks. Give --task.")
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
    step = merge_step(
        name,
        settings,
        paths,
        Path(out).expanduser(),
        load_tasks(tasks) if tasks else (),
        data_folder(data),
    )
    # A folder may be named like a released checkpoint, so a name alone does not say where a model is from.
    origins = {name: model.source for name, model in zip(names, found, strict=True) if model.source}
    ancestors = [name for model in found if not model.source for name in hub_ancestors(model.folder)]
    merge = step.run
    step.run = lambda into: merge(into) | {"origins": origins, "ancestors": ancestors}
    run_alone(step)
    return step.folder
