"""Works out what a study's steps will download. Sizes come from the study file and the cache, not the Hub."""

from collections.abc import Sequence
from pathlib import Path

from hub_release.artifacts.models import FP32_BYTES, full_weights, parameter_count
from hub_release.artifacts.registry import load_registry
from hub_release.core.errors import InputError
from hub_release.core.hub_errors import HUB_ID
from hub_release.core.progress import format_size
from hub_release.core.steps import Step
from hub_release.corpus.settings import Server
from hub_release.study.base import hub_repo, local_folder, locate_model
from hub_release.study.graph import Graph
from hub_release.tasks.sources import task_inputs
from hub_release.tasks.task import Task

_DEFAULT_TASK_BYTES = 1_000_000
_MEMORY_PER_WEIGHT_BYTE = 1.2  # a server also holds activations and a cache
_USABLE_GPU_SHARE = 0.9  # vLLM's default

# The bytes of each model, file or dataset, by its Hub id or address. None where the size is unknown.
Downloads = dict[str, int | None]


def downloads_by_step(graph: Graph, steps: Sequence[Step]) -> dict[Step, Downloads]:
    """Return what each step downloads. What several need is listed under the first."""
    fetched: set[str] = set()
    by_step = {}
    for step in steps:
        downloads = _step_downloads(graph, step)
        by_step[step] = {name: byte_count for name, byte_count in downloads.items() if name not in fetched}
        fetched.update(downloads)
    return by_step


def cache_needed(graph: Graph, steps: Sequence[Step]) -> int:
    """Return the bytes that the steps add to the Hub's cache. A streamed dataset adds none."""
    streamed = {corpus.dataset for corpus in graph.study.corpora.values()}
    return sum(
        byte_count or 0
        for downloads in downloads_by_step(graph, steps).values()
        for name, byte_count in downloads.items()
        if name not in streamed
    )


def task_bytes(graph: Graph, task: Task) -> int:
    """Return the size of the task's local files, or else estimate that of its download."""
    if paths := task_inputs(task, graph.data).values():
        files = [file for path in paths for file in (path.rglob("*") if path.is_dir() else [path])]
        return sum(file.stat().st_size for file in files)
    pinned_bytes = sum(download.size or 0 for download in task.pinned.values())
    return pinned_bytes or _expected_bytes(graph, task.name) or _DEFAULT_TASK_BYTES


def model_parameters(graph: Graph, model: str) -> float | None:
    """Count the parameters of a local or cached model, or else estimate them from its download's size."""
    folder = local_folder(model, graph.config_dir) or _cached_folder(model)
    weight_bytes = _weight_bytes(folder)
    if folder and weight_bytes:
        return parameter_count(folder) or weight_bytes / FP32_BYTES
    download_bytes = sum(byte_count or 0 for byte_count in _model_downloads(graph, model).values())
    return download_bytes / FP32_BYTES or None


def servers_to_start(graph: Graph, steps: Sequence[Step]) -> dict[str, Server]:
    """Return the language-model servers that these steps start, by the corpus that each one writes."""
    return {
        name: corpus.server
        for name, corpus in graph.study.corpora.items()
        if corpus.server and not corpus.server.url and graph.corpora[name] in steps
    }


def check_generators_fit(graph: Graph, steps: Sequence[Step]) -> None:
    """Refuse a model that writes a synthetic corpus, if it is too large for the GPUs that it is given."""
    resources = graph.study.slurm.resources("synthesize")
    if not (resources.gpus and resources.gpu_memory_gb):
        return
    usable_bytes = _USABLE_GPU_SHARE * resources.gpus * resources.gpu_memory_gb * 1e9
    for name, server in servers_to_start(graph, steps).items():
        cached_bytes = _weight_bytes(_cached_folder(server.model))
        weight_bytes = max(cached_bytes, _expected_bytes(graph, server.model) or 0)
        needed_bytes = _MEMORY_PER_WEIGHT_BYTE * weight_bytes
        if needed_bytes > usable_bytes:
            raise InputError(
                f"{graph.file}: {server.model}, which writes the corpus '{name}', needs about "
                f"{format_size(needed_bytes)} of GPU memory, and can use {format_size(usable_bytes)} of "
                f"{resources.gpus} GPUs of {resources.gpu_memory_gb:g} GB. Choose a smaller or quantised "
                "model, or correct 'gpus' and 'gpu_memory_gb' under 'slurm.synthesize'."
            )


def _step_downloads(graph: Graph, step: Step) -> Downloads:
    study = graph.study
    name = step.name.partition(":")[2]
    if step.kind == "base":
        return _base_downloads(graph)
    if step.kind == "checkpoint":
        return _model_downloads(graph, study.checkpoints[name])
    if step.kind in ("curate", "synthesize"):
        corpus = study.corpora[name]
        downloads = _task_downloads(graph, graph.decontamination_tasks)
        downloads |= {download.url: download.size for download in corpus.downloads}
        if corpus.dataset:
            downloads[corpus.dataset] = _expected_bytes(graph, corpus.dataset)
        if corpus.server and corpus.server.hub_model:
            downloads |= _model_downloads(graph, corpus.server.hub_model)
        return downloads
    if step.kind == "evaluate":
        baseline = _model_downloads(graph, name) if name in study.baselines else {}
        return _task_downloads(graph, graph.tasks) | baseline
    return _task_downloads(graph, graph.head_tasks[name]) if step.kind == "heads" else {}


def _base_downloads(graph: Graph) -> Downloads:
    base = graph.study.base
    composer = base.composer
    if not composer:
        return _model_downloads(graph, base.model) if base.model else {}
    downloads = _model_downloads(graph, composer.like)
    if composer.repo and not _cached_file(composer.repo, composer.file, composer.revision):
        downloads[composer.repo] = _expected_bytes(graph, composer.repo)
    return downloads


def _model_downloads(graph: Graph, model: str) -> Downloads:
    """Return the model's repository with its size, unless it is local or cached."""
    name = locate_model(model, graph.config_dir).partition("@")[0]
    repo = hub_repo(name)
    if not repo or not HUB_ID.fullmatch(repo) or _weight_bytes(_cached_folder(model)):
        return {}
    is_released = name in load_registry().models
    return {repo: FP32_BYTES * load_registry().parameters if is_released else _expected_bytes(graph, repo)}


def _task_downloads(graph: Graph, tasks: Sequence[Task]) -> Downloads:
    # Tasks that read the same files share a key, and are counted once.
    return {
        task.dataset or task.url or next(iter(task.pinned.values())).url: task_bytes(graph, task)
        for task in tasks
        if (task.dataset or task.url or task.pinned) and not task_inputs(task, graph.data)
    }


def _expected_bytes(graph: Graph, name: str) -> int | None:
    return int(graph.study.expected_gb.get(name, 0) * 1e9) or None


def _cached_file(repo: str, file: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(repo, file, revision=revision) if HUB_ID.fullmatch(repo) else None
    return Path(path) if isinstance(path, str) else None


def _cached_folder(model: str) -> Path | None:
    """Return the cache's folder of a released name or Hub id, which may end in `@revision`."""
    name, _, revision = model.partition("@")
    config = _cached_file(hub_repo(name) or name, "config.json", revision or None)
    return config.parent if config else None


def _weight_bytes(folder: Path | None) -> int:
    return sum(file.stat().st_size for file in full_weights(folder)) if folder else 0
