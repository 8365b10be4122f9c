"""A corpus as a step of a study."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from hub_release.classify.data import task_identity
from hub_release.core.bundled import find_file
from hub_release.core.errors import InputError
from hub_release.core.files import files_under
from hub_release.core.settings import load_settings
from hub_release.core.steps import Facts, Step, finished_settings
from hub_release.corpus.documents import CHARACTERS_PER_TOKEN
from hub_release.corpus.settings import CorpusSettings
from hub_release.corpus.synthesis.prompts import Prompts
from hub_release.tasks.downloads import fetch_pinned
from hub_release.tasks.sources import task_inputs
from hub_release.tasks.task import Download, Task

VERSION = 1
KEYWORDS = "training/keywords"
PROMPTS = "training/prompts"

# Rough figures, for `plan` only.
_CHARACTERS_PER_BYTE = {".pdf": 0.03, ".xml": 0.4, ".nxml": 0.4, ".parquet": 1.7, ".gz": 2.7, ".xlsx": 2.5}
_TOKENS_PER_WEB_PAGE = 1000


@dataclass(frozen=True)
class CorpusContext:
    """What the corpora of one study share."""

    root: Path = Path()  # `sources` are relative to it
    config_dir: Path = Path()  # keyword and prompt files are relative to it
    benchmarks: Sequence[Task] = ()  # their texts are removed
    data: Path | None = None  # may hold copies of the benchmarks and of pinned downloads


def corpus_step(
    name: str,
    settings: CorpusSettings,
    folder: Path,
    context: CorpusContext,
    seeds: Step | Path | None = None,
    workers: int | None = None,
) -> Step:
    """Make the step that builds a corpus in `folder`.

    `seeds` is the corpus that `seeds_from` names: its step, or its folder. `workers` defaults to all cores.
    """
    finished = finished_settings(folder)
    settings = settings.as_finished(finished)
    sources = _label_sources(settings, context.root)
    inputs = {f"sources/{label}": path for label, path in sources.items() if isinstance(path, Path)}
    if settings.keywords:
        inputs["keywords"] = find_file(
            "keyword list", settings.keywords, KEYWORDS, context.config_dir, ".tsv"
        )
    for task in context.benchmarks:
        for key, path in task_inputs(task, context.data).items():
            inputs[f"benchmarks/{task.name}/{key}"] = path
    if isinstance(seeds, Path):
        inputs |= {f"seeds/{path.name}": path for path in sorted(seeds.glob("*.parquet"))}
    prompts = _load_prompts(settings.prompts, context.config_dir) if settings.server else None

    def run(work: Path) -> Facts:
        from hub_release.corpus import building

        local_sources = _local_sources(settings, context.root)
        keywords = inputs.get("keywords")
        chain = building.build_filter_chain(
            settings, keywords, context.benchmarks, context.data, local_sources
        )
        if prompts:
            assert seeds is not None, "seeds_from needs its corpus"
            seed_folder = seeds if isinstance(seeds, Path) else seeds.folder
            return building.build_from_seeds(seed_folder, prompts, chain, work, workers)
        if settings.dataset:
            return building.build_from_hub(chain, work, workers)
        paths = {
            label: source if isinstance(source, Path) else fetch_pinned(source, context.data)
            for label, source in sources.items()
        }
        return building.build_from_files(paths, chain, work, workers)

    return Step(
        name=f"{'synthesize' if settings.seeds_from else 'curate'}:{name}",
        version=VERSION,
        folder=folder,
        run=run,
        settings=_corpus_identity(settings, prompts, context, finished),
        needs=[seeds] if isinstance(seeds, Step) else [],
        inputs=inputs,
        resumable=True,
        ignore_content_changes=bool(settings.sources),
        check=partial(check_corpus, name, settings, context.root),
    )


def check_corpus(name: str, settings: CorpusSettings, root: Path) -> None:
    """Refuse a corpus whose files or server are missing, before any step runs."""
    for path in _local_sources(settings, root):
        if not path.exists():
            raise InputError(f"The corpus '{name}' needs {path}, which does not exist. Check the path.")
        if not files_under(path):
            raise InputError(f"The corpus '{name}' needs documents in {path}, which holds no files.")
    server = settings.server
    if not server or server.url:
        return
    if os.name != "posix":
        raise InputError(
            f"The corpus '{name}' needs a server, and none can be started on Windows. Give a 'url'."
        )
    if not shutil.which(server.command[0]):
        raise InputError(
            f"The corpus '{name}' needs a server for {server.model}, but '{server.command[0]}' is not "
            "installed. Install vLLM (the `vllm` extra, best in an environment of its own), or give the "
            "'url' of a server that is running, or the 'command' that starts one."
        )


def estimate_tokens(settings: CorpusSettings, root: Path) -> int | None:
    """Estimate the most tokens that the corpus can hold, from sizes alone. Return None if nothing says."""
    if settings.seeds_from:
        seeds = settings.seeds if isinstance(settings.seeds, int) else sum(settings.seeds.values())
        # A prompt file of the user's own is taken to have as many styles as the default.
        styles = _load_prompts(CorpusSettings.model_fields["prompts"].default, Path()).styles
        return seeds * len(styles) * settings.sampling.max_tokens
    files = [file for path in _local_sources(settings, root) for file in files_under(path)]
    characters = sum(file.stat().st_size * _CHARACTERS_PER_BYTE.get(file.suffix.lower(), 1) for file in files)
    bounds = (characters / CHARACTERS_PER_TOKEN, (settings.max_documents or 0) * _TOKENS_PER_WEB_PAGE)
    return min((int(bound) for bound in bounds if bound), default=None)


def _corpus_identity(
    settings: CorpusSettings, prompts: Prompts | None, context: CorpusContext, finished: dict[str, Any] | None
) -> dict[str, Any]:
    """Return the settings that decide the corpus. Files count by their content, among the step's inputs."""
    identity = settings.identity(
        exclude={"description", "sources", "keywords", "prompts", "server", "seeds_from"}
    )
    identity["sources"] = list(_label_sources(settings, context.root))
    identity["min_tokens"] = settings.effective_min_tokens
    if settings.downloads:
        identity["downloads"] = [[source.sha256.lower(), source.format] for source in settings.downloads]
    if settings.server and prompts:
        # Where the server is, and how hard it is driven, does not change what it writes.
        identity["server"] = settings.server.identity(include={"model", "extra_body"})
        identity["prompts"] = prompts.identity()
    else:
        for key in ("seeds", "excerpt_characters", "sampling"):
            del identity[key]
    identity["benchmarks"] = {
        task.name: _benchmark_identity(task, context.data, finished) for task in context.benchmarks
    }
    return identity


def _benchmark_identity(task: Task, data: Path | None, finished: dict[str, Any] | None) -> dict[str, Any]:
    """Return the task's identity. A table without a task file keeps the identity in the finished corpus.

    Its content is among the inputs, so inferring its labels better must not cost the pretraining.
    """
    earlier = (finished or {}).get("benchmarks", {}).get(task.name)
    if task.from_table and earlier and earlier.get("text", "text") == task.text:
        return earlier
    return task_identity(task, data)


def _load_prompts(name: str, config_dir: Path) -> Prompts:
    return load_settings(Prompts, find_file("prompt file", name, PROMPTS, config_dir))


def _label_sources(settings: CorpusSettings, root: Path) -> dict[str, Path | Download]:
    """Return each source under a label that does not change when the data is moved."""
    labelled: dict[str, Path | Download] = {}
    for source in settings.sources:
        if isinstance(source, Download):
            path = Path(urlsplit(source.url).path)
        else:
            path = root / Path(source).expanduser()
        label = path.name if path.name not in ("", "..") else path.resolve().name
        if label in labelled:
            label = f"{label}~{len(labelled) + 1}"
        labelled[label] = source if isinstance(source, Download) else path
    return labelled


def _local_sources(settings: CorpusSettings, root: Path) -> list[Path]:
    return [root / Path(source).expanduser() for source in settings.sources if isinstance(source, str)]
