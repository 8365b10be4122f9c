"""Deduplicates the documents that passed the filters, caps their number and writes them as parquet."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet

from hub_release.core.progress import Progress
from hub_release.corpus.datasheet import SAMPLES, Tally
from hub_release.corpus.documents import Document
from hub_release.corpus.minhash import find_duplicates, on_disk
from hub_release.corpus.settings import CorpusSettings
from hub_release.corpus.staging import read_index, read_staged

EXACT, NEAR, LIMIT = "exact duplicates", "near duplicates", "max_documents"
_VERDICTS = (None, EXACT, NEAR, LIMIT)
_SCHEMA = pyarrow.schema([(name, pyarrow.string()) for name in ("id", "text", "source")])
_ROW_GROUP_CHARACTERS = 8_000_000
_ROW_GROUPS_A_FILE = 64


class Deduplicator:
    def __init__(self, parts: Sequence[tuple[Path, int]], settings: CorpusSettings, scratch: Path) -> None:
        """`parts` holds each staged part's stem and its number of documents."""
        self._stems = [stem for stem, _ in parts]
        self._starts = np.cumsum([0, *(count for _, count in parts)])
        minhash, total = settings.minhash, int(self._starts[-1])
        self._entries = on_disk(scratch, (total,), read_index(self._stems[0], minhash).dtype)
        for stem, start, end in self._spans():
            self._entries[start:end] = read_index(stem, minhash)

        self._verdicts = np.zeros(total, np.int8)
        self._originals = np.zeros(total, np.int64)
        self._similarities = np.zeros(total, np.float32)
        progress = Progress("duplicates found")
        signatures = self._entries["signature"]
        for duplicate in find_duplicates(signatures, lambda n: self._document(n).text, minhash, scratch):
            self._verdicts[duplicate.number] = _VERDICTS.index(NEAR if duplicate.similarity else EXACT)
            self._originals[duplicate.number] = duplicate.original
            self._similarities[duplicate.number] = duplicate.similarity or 0
            progress.advance()
        distinct = np.flatnonzero(self._verdicts == 0)
        self.distinct = len(distinct)
        if settings.max_documents:
            self._verdicts[distinct[settings.max_documents :]] = _VERDICTS.index(LIMIT)

    def _spans(self) -> Iterator[tuple[Path, int, int]]:
        return zip(self._stems, self._starts.tolist(), self._starts[1:].tolist(), strict=False)

    def _document(self, number: int) -> Document:
        stem = self._stems[self._starts.searchsorted(number, "right") - 1]
        (document,) = read_staged(stem, self._entries[number : number + 1])
        return document

    def kept(self, tally: Tally) -> Iterator[Document]:
        """In the input's order. The others are counted in `tally`."""
        for stem, start, end in self._spans():
            dropped = Tally()
            for number, document in enumerate(read_staged(stem, self._entries[start:end]), start):
                if verdict := _VERDICTS[self._verdicts[number]]:
                    sampled = verdict != LIMIT and dropped.documents[verdict] < SAMPLES
                    dropped.drop(verdict, document.id, document.text, self._reason(number) if sampled else "")
                else:
                    yield document
            tally.add(dropped)

    def _reason(self, number: int) -> str:
        original = self._document(int(self._originals[number]))
        if _VERDICTS[self._verdicts[number]] == EXACT:
            return f"the same as {original.id}"
        return f"Jaccard {self._similarities[number]:.2f} with {original.id}"


def write_parquet(documents: Iterator[Document], folder: Path) -> None:
    groups = _row_groups(documents)
    for number, first in enumerate(groups):
        path = folder / f"part-{number:05}.parquet"
        with pyarrow.parquet.ParquetWriter(
            path, _SCHEMA, compression="zstd", use_dictionary=["source"], write_statistics=False
        ) as writer:
            writer.write_table(first)
            for _, group in zip(range(_ROW_GROUPS_A_FILE - 1), groups, strict=False):
                writer.write_table(group)


def _row_groups(documents: Iterator[Document]) -> Iterator[pyarrow.Table]:
    while True:
        group, size = [], 0
        for document in documents:
            group.append(document)
            size += len(document.text)
            if size >= _ROW_GROUP_CHARACTERS:
                break
        if not group:
            return
        yield pyarrow.table({name: [getattr(row, name) for row in group] for name in _SCHEMA.names}, _SCHEMA)
