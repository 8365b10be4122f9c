"""A Hub dataset as shards that are streamed. Nothing is downloaded whole."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from hub_release.core.errors import InputError, StepError, suggest
from hub_release.core.files import write_atomically
from hub_release.core.hub_errors import hub_errors, is_network_fault
from hub_release.corpus.settings import CorpusSettings
from hub_release.corpus.shards import MAX_PARTS_PER_PARQUET, Part, Shard, parquet_parts, table_parts
from hub_release.readers.tables.table import Table


def pin_commit(settings: CorpusSettings, commit_file: Path) -> str:
    """Return the commit that the dataset had when the work began, so that resuming reads the same rows."""
    from huggingface_hub import HfApi

    if not commit_file.is_file():
        with hub_errors(f"the dataset {settings.dataset}"):
            commit = HfApi().dataset_info(str(settings.dataset), revision=settings.revision).sha
        write_atomically(commit_file, str(commit))
    return commit_file.read_text()


def hub_shards(settings: CorpusSettings, commit: str) -> list[Shard]:
    """Return the dataset's shards, in its own order or, under `sample_seed`, in a random one."""
    shards = list(_shards_in_order(settings, commit))
    if settings.sample_seed is None:
        return shards
    return [shards[index] for index in np.random.default_rng(settings.sample_seed).permutation(len(shards))]


def _shards_in_order(settings: CorpusSettings, commit: str) -> Iterator[Shard]:
    builder = _load_builder(settings, commit)
    files_by_split = builder.config.data_files
    if settings.split not in files_by_split:
        hint = suggest(settings.split, map(str, files_by_split))
        raise InputError(f"The dataset {settings.dataset} has no split '{settings.split}'. {hint}")
    urls = [str(url) for url in files_by_split[settings.split]]
    labels = [f"{settings.dataset}/{url.partition(f'@{commit}/')[2]}" for url in urls]
    if builder.name == "parquet":
        for label, url in zip(labels, urls, strict=True):
            whole_file = partial(parquet_parts, label, url, settings.text_columns)
            if settings.sample_seed is None:
                yield whole_file
            else:  # a few whole files of a crawl would fill a sample, and leave most crawls out
                for index in range(MAX_PARTS_PER_PARQUET):
                    yield partial(_select_part, whole_file, index)
        return
    stream = builder.as_streaming_dataset(settings.split)
    if stream.num_shards != len(labels):  # an archive may hold several
        labels = [f"{settings.dataset}/shard-{index}" for index in range(stream.num_shards)]
    for index, label in enumerate(labels):
        open_shard = partial(_stream_as_table, label, stream.shard(len(labels), index))
        yield partial(table_parts, label, label, open_shard, settings.text_columns)


def _select_part(shard: Shard, index: int) -> Iterator[Part]:
    """Yield a parquet file's part at `index`, if it exists. The highest index also yields all later parts."""
    is_last = index == MAX_PARTS_PER_PARQUET - 1
    return islice(shard(), index, None if is_last else index + 1)


def _load_builder(settings: CorpusSettings, commit: str) -> Any:
    import datasets

    datasets.disable_progress_bars()
    # Only the Hub itself is asked: not its download counter, nor its viewer's service.
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    datasets.config.USE_PARQUET_EXPORT = False
    try:
        with hub_errors(f"the dataset {settings.dataset}"):
            return datasets.load_dataset_builder(settings.dataset, settings.config, revision=commit)
    except (ValueError, RuntimeError, FileNotFoundError) as error:
        # `datasets` reports some outages as a missing file, and leaves the real error only in its context.
        context = error.__context__
        while context and not is_network_fault(context):
            context = context.__context__
        if context:
            raise StepError(f"The Hub cannot serve the dataset {settings.dataset} now.") from context
        raise InputError(
            f"The dataset {settings.dataset} cannot be streamed. Check 'dataset' and 'config'. {error!s:.600}"
        ) from error


def _stream_as_table(label: str, stream: Any) -> Table:
    def rows() -> Iterator[tuple[int, dict[str, Any]]]:
        try:
            yield from enumerate(stream, 1)
        except ValueError as error:  # as Arrow's and pandas' parsers raise
            raise InputError(f"{label} is broken ({error!s:.200}).") from error

    for _, first_row in rows():
        return Table(label, list(first_row), rows)
    raise InputError(f"{label} is empty.")
