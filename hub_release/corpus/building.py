"""Build a corpus from local files, from a Hub dataset, or from a language model's replies."""

import errno
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from joblib import cpu_count

from hub_release.artifacts.facts import CorpusFacts
from hub_release.classify.data import held_out_passages, task_passages
from hub_release.core.errors import HubReleaseError, InputError, StepError
from hub_release.core.files import files_under
from hub_release.core.hub_errors import hub_errors, is_network_fault, retry
from hub_release.core.steps import Facts
from hub_release.corpus.curation import curate
from hub_release.corpus.datasheet import DataSheet
from hub_release.corpus.filters.chain import FilterChain
from hub_release.corpus.filters.decontamination import BenchmarkIndex
from hub_release.corpus.filters.keywords import read_terms
from hub_release.corpus.filters.language import check_language
from hub_release.corpus.hub_dataset import hub_shards, pin_commit
from hub_release.corpus.settings import CorpusSettings
from hub_release.corpus.shards import document_parts, local_shards
from hub_release.corpus.staging import STAGE
from hub_release.corpus.synthesis.generation import generate, read_usable_replies
from hub_release.corpus.synthesis.prompts import Prompts, sample_seeds
from hub_release.tasks.task import Task

_BYTES_PER_WORKER = 5_000_000  # less input does not repay the start of a process


def build_filter_chain(
    settings: CorpusSettings,
    keywords: Path | None,
    benchmarks: Sequence[Task],
    data: Path | None,
    sources: Sequence[Path],
) -> FilterChain:
    """Build a corpus's filters. `sources` are its local files and folders."""
    terms = read_terms(keywords) if keywords else []
    if settings.language:
        check_language(settings.language)
    try:
        passages = {task.name: _passages_to_remove(task, data, sources) for task in benchmarks}
    except InputError as error:
        raise InputError(
            f"Decontamination needs the benchmarks. {error} To go without it, pass --no-decontaminate, "
            "or empty a study's 'decontaminate_against'."
        ) from error
    return FilterChain(settings, terms, BenchmarkIndex(passages) if passages else None)


def is_in_corpus(task: Task, sources: Sequence[Path]) -> bool:
    """Return whether the task's own table is among the sources of a corpus."""
    table = task.train.resolve() if task.train else None
    return table is not None and any(table.is_relative_to(source.resolve()) for source in sources)


def _passages_to_remove(task: Task, data: Path | None, sources: Sequence[Path]) -> list[str]:
    # Whoever gives a task's table as a corpus wants its training texts to be learnt.
    return held_out_passages(task, data) if is_in_corpus(task, sources) else task_passages(task, data)


def build_from_files(
    sources: Mapping[str, Path], chain: FilterChain, work: Path, workers: int | None
) -> Facts:
    """Curate local files and folders into `work`. The keys of `sources` start the documents' ids."""
    size = sum(file.stat().st_size for source in sources.values() for file in files_under(source))
    workers = workers or _choose_workers(size)
    shards = local_shards(sources, chain.settings, work / STAGE / "unpacked")
    return _manifest_facts(curate(shards, chain, work, workers=workers), workers)


def build_from_hub(chain: FilterChain, work: Path, workers: int | None) -> Facts:
    """Stream a Hub dataset and curate it into `work`. After a network fault, go on where it stopped."""
    settings = chain.settings
    workers = workers or cpu_count()
    commit = pin_commit(settings, work / STAGE / "commit")
    source = f"{settings.dataset}@{commit}"

    def stream() -> DataSheet:
        shards = hub_shards(settings, commit)
        return curate(shards, chain, work, workers=workers, notes=[f"Streamed from {source}."])

    with _broken_stream_as_step_error(work), hub_errors(f"the dataset {settings.dataset}"):
        sheet = retry(stream, is_transient=is_network_fault)
    return _manifest_facts(sheet, workers) | {"source": source}


def build_from_seeds(
    seed_corpus: Path, prompts: Prompts, chain: FilterChain, work: Path, workers: int | None
) -> Facts:
    """Have a language model write from excerpts of `seed_corpus`, and curate its replies into `work`."""
    settings = chain.settings
    assert settings.server is not None
    seeds = sample_seeds(seed_corpus, settings)
    journal = generate(seeds, prompts, settings, work)
    documents, unusable = read_usable_replies(journal)
    workers = workers or _choose_workers(journal.stat().st_size)
    note = (
        f"Model-written by {settings.server.model}, from {len(seeds):,} seed excerpts in "
        f"{len(prompts.styles)} styles. {journal.name} has the seed, prompt and reply of each id."
    )
    shards = [partial(document_parts, documents)]
    sheet = curate(shards, chain, work, workers=workers, notes=[note], already_dropped=unusable)
    return _manifest_facts(sheet, workers) | {"model": settings.server.model, "seeds": len(seeds)}


@contextmanager
def _broken_stream_as_step_error(work: Path) -> Iterator[None]:
    """Report a connection that fails after the work has begun as a failed step, and not as bad input."""
    try:
        yield
    except (HubReleaseError, OSError) as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        came_from_the_hub = error.__cause__ is not None
        has_begun = any(work.glob(f"{STAGE}/*.json"))
        if isinstance(error, HubReleaseError) and not (came_from_the_hub and has_begun):
            raise
        raise StepError(
            f"Streaming stopped. {error} Finished shards are kept: run again to go on."
        ) from error


def _choose_workers(input_bytes: int) -> int:
    return max(1, min(cpu_count(), input_bytes // _BYTES_PER_WORKER))


def _manifest_facts(sheet: DataSheet, workers: int) -> Facts:
    return CorpusFacts(
        documents=sheet.documents,
        tokens=sheet.tokens,
        skipped_files=len({skipped.file for skipped in sheet.skipped}),
        workers=workers,
    ).stored()
