"""Filter parts on every core, and keep each finished part on disk, from where a stopped run resumes."""

import os
import struct
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from hub_release.core.errors import StepError
from hub_release.core.files import write_atomically
from hub_release.core.workers import worker_pool
from hub_release.corpus.datasheet import Tally
from hub_release.corpus.documents import Document
from hub_release.corpus.filters.chain import FilterChain
from hub_release.corpus.minhash import Duplicate, compute_signature, signature_type
from hub_release.corpus.settings import MinHash
from hub_release.corpus.shards import Part, Shard

STAGE = ".stage"  # the folder of an unfinished corpus that holds its work so far

_TALLY_JSON = TypeAdapter(Tally)
_DUPLICATES_JSON = TypeAdapter(list[Duplicate])
_SEPARATOR = "\0"  # cleaning leaves none in a text
_QUEUED_PARTS_PER_WORKER = 3

_worker_chain: FilterChain  # set in each worker process


class StagedPart:
    """The files that hold the documents of one part that passed the filters.

    - `.texts` has the id, source and text of each document.
    - `.index` has a row of fixed size for each: where it lies in `.texts`, and its signature.
    - `.json` has the tally. It is written after those two, and so marks the part as filtered.
    - `.duplicates.json` is added by deduplication.
    """

    def __init__(self, stem: Path, minhash: MinHash) -> None:
        self._texts_file = stem.with_suffix(".texts")
        self._index_file = stem.with_suffix(".index")
        self._tally_file = stem.with_suffix(".json")
        self._duplicates_file = stem.with_suffix(".duplicates.json")
        self.index_type = np.dtype(
            [("start", "<u8"), ("size", "<u8"), ("signature", signature_type(minhash))]
        )

    @property
    def is_filtered(self) -> bool:
        """Whether all its documents have been through the filters."""
        return self._tally_file.is_file()

    @property
    def is_deduplicated(self) -> bool:
        """Whether all its documents have been compared with those before them."""
        return self._duplicates_file.is_file()

    @property
    def document_count(self) -> int:
        """The number of documents that passed the filters."""
        return self._index_file.stat().st_size // self.index_type.itemsize

    def write(self, part: Part, chain: FilterChain) -> None:
        """Read and filter the documents of `part`, and store those that pass."""
        tally = Tally()
        with self._texts_file.open("wb") as texts, self._index_file.open("wb") as index:
            for document in part(tally):
                if text := chain.apply(document, tally):
                    start = texts.tell()
                    size = texts.write(_SEPARATOR.join((document.id, document.source, text)).encode())
                    index.write(struct.pack("<QQ", start, size))
                    index.write(compute_signature(text, chain.settings.minhash))
            for file in (texts, index):
                file.flush()
                os.fsync(file.fileno())
        write_atomically(self._tally_file, _TALLY_JSON.dump_json(tally))

    def read_tally(self) -> Tally:
        """Return the counts of what the filters dropped from this part."""
        return _TALLY_JSON.validate_json(self._tally_file.read_bytes())

    def read_index(self) -> np.ndarray:
        """Return a row of `index_type` for each document."""
        return np.fromfile(self._index_file, self.index_type)

    def read_documents(self, index_rows: np.ndarray) -> Iterator[Document]:
        """Yield the documents that some rows of the index point to."""
        with self._texts_file.open("rb") as file:
            for start, size in index_rows[["start", "size"]].tolist():
                file.seek(start)
                document_id, source, text = file.read(size).decode().split(_SEPARATOR)
                yield Document(document_id, text, source)

    def write_duplicates(self, duplicates: list[Duplicate]) -> None:
        """Store which of its documents repeat an earlier one."""
        write_atomically(self._duplicates_file, _DUPLICATES_JSON.dump_json(duplicates))

    def read_duplicates(self) -> list[Duplicate]:
        """Return those of its documents that repeat an earlier one."""
        return _DUPLICATES_JSON.validate_json(self._duplicates_file.read_bytes())


def stage_parts(
    shards: Iterable[Shard], folder: Path, chain: FilterChain, workers: int
) -> Generator[StagedPart, None, None]:
    """Yield each part once it is filtered, in the input's order. Close the generator to stop the workers."""
    parts = _list_parts(shards, folder, chain.settings.minhash)
    if workers == 1:
        for staged, unfiltered in parts:
            if unfiltered:
                staged.write(unfiltered, chain)
            yield staged
        return
    queue: deque[tuple[StagedPart, Future[None] | None]] = deque()
    try:
        with worker_pool(workers, prepare=partial(_set_worker_chain, chain)) as pool:
            for staged, unfiltered in parts:
                future = pool.submit(_write_in_worker, staged, unfiltered) if unfiltered else None
                queue.append((staged, future))
                if len(queue) > _QUEUED_PARTS_PER_WORKER * workers:
                    yield _wait_for(*queue.popleft())
            while queue:
                yield _wait_for(*queue.popleft())
    except BrokenExecutor as error:
        raise StepError(
            "A worker process died, perhaps for lack of memory. Run again, on fewer cores if it recurs: "
            "finished shards are kept."
        ) from error


def _list_parts(
    shards: Iterable[Shard], folder: Path, minhash: MinHash
) -> Iterator[tuple[StagedPart, Part | None]]:
    """Yield each part's files with the part to filter into them, or with None if that is done.

    A shard whose parts are all filtered is not even opened.
    """
    for shard_index, shard in enumerate(shards):
        count_file = folder / f"{shard_index}.parts"
        if count_file.is_file():
            stems = [folder / f"{shard_index}-{index}" for index in range(int(count_file.read_text()))]
            stored = [StagedPart(stem, minhash) for stem in stems]
            if all(staged.is_filtered for staged in stored):
                yield from ((staged, None) for staged in stored)
                continue
        count = 0
        for part in shard():
            staged = StagedPart(folder / f"{shard_index}-{count}", minhash)
            yield staged, None if staged.is_filtered else part
            count += 1
        write_atomically(count_file, str(count))


def _wait_for(staged: StagedPart, future: Future[None] | None) -> StagedPart:
    if future:
        future.result()
    return staged


def _set_worker_chain(chain: FilterChain) -> None:
    global _worker_chain
    _worker_chain = chain


def _write_in_worker(staged: StagedPart, part: Part) -> None:
    staged.write(part, _worker_chain)
