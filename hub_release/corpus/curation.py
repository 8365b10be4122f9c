"""From shards to a corpus: filter each document, drop the duplicates, write the rest and a data sheet."""

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet

from hub_release.core.errors import InputError
from hub_release.core.progress import Progress, say
from hub_release.corpus.datasheet import SAMPLES, TOKEN_METHOD, DataSheet, FolderTotals, Tally
from hub_release.corpus.documents import Document, count_tokens
from hub_release.corpus.filters.chain import FilterChain
from hub_release.corpus.filters.decontamination import SHORTEST
from hub_release.corpus.minhash import find_duplicates, on_disk
from hub_release.corpus.settings import CorpusSettings
from hub_release.corpus.shards import Shard
from hub_release.corpus.staging import read_index, read_staged, read_tally, staged_parts

STAGE = ".stage"
_REMEDIES = {
    "keywords": "No document has a keyword. Choose another list, or none",
    "cleaning": "Nothing but links and boilerplate was found. Check the text column",
    "language": "Set 'language' to the documents' language",
    "length": "Lower 'min_tokens'",
    "benchmarks": "Every document holds benchmark text. Give other sources",
}
EXACT, NEAR, LIMIT = "exact duplicates", "near duplicates", "max_documents"
_VERDICTS = (None, EXACT, NEAR, LIMIT)
_SCHEMA = pyarrow.schema([(name, pyarrow.string()) for name in ("id", "text", "source")])
_ROW_GROUP_CHARACTERS = 8_000_000
_ROW_GROUPS_A_FILE = 64


def curate(
    shards: Iterable[Shard],
    chain: FilterChain,
    folder: Path,
    *,
    workers: int,
    notes: Sequence[str] = (),
    earlier: Tally | None = None,
) -> DataSheet:
    """Write a corpus into `folder`. `earlier` counts what was dropped before the shards were made."""
    settings, stage = chain.settings, folder / STAGE
    stage.mkdir(exist_ok=True)
    tally = earlier or Tally()
    names = [*tally.documents, *chain.names]
    with closing(staged_parts(shards, stage, chain, workers)) as stems:
        deduplicator = _gather(stems, settings, tally, stage)
    if deduplicator is None:
        raise InputError(_why_empty(tally, names))
    _announce_unread(tally.unread)

    documents: Counter[str] = Counter()
    tokens: Counter[str] = Counter()

    def counted(kept: Iterator[Document]) -> Iterator[Document]:
        for document in kept:
            place = document.source.rpartition("/")[0] or document.source
            documents[place] += 1
            tokens[place] += count_tokens(document.text)
            yield document

    write_parquet(counted(deduplicator.kept(tally)), folder)
    sheet = DataSheet(
        kind=settings.kind,
        documents=documents.total(),
        tokens=tokens.total(),
        filters=tally.through([*names, EXACT, NEAR, *([LIMIT] if settings.max_documents else [])]),
        folders={
            place: FolderTotals(documents=documents[place], tokens=tokens[place]) for place in documents
        },
        skipped=tally.skipped,
        benchmarks=chain.benchmarks.tasks if chain.benchmarks else [],
        notes=[TOKEN_METHOD, _decontamination_note(chain), *notes, *tally.unread],
    )
    sheet.save(folder)
    _discard(stage)
    return sheet


def _gather(
    stems: Iterator[Path], settings: CorpusSettings, tally: Tally, stage: Path
) -> "Deduplicator | None":
    """Take parts until they end, or hold `max_documents` distinct documents."""
    parts: list[tuple[Path, int]] = []
    passed, enough = 0, settings.max_documents
    progress = Progress("documents read")
    for stem in stems:
        part = read_tally(stem)
        tally.add(part)
        for skipped in part.skipped:
            say(f"Skipped: {skipped.cause}")
        if count := part.documents_read - part.documents.total():
            parts.append((stem, count))
            passed += count
        progress.advance(part.documents_read, f"{passed:,} passed the filters")
        if enough and settings.max_documents and passed >= enough:
            deduplicator = Deduplicator(parts, settings, stage)
            if deduplicator.distinct >= settings.max_documents:
                return deduplicator
            # Aim a little beyond what the rate of duplicates suggests, so that few rounds are needed.
            enough = int(passed * min(2, 1.1 * settings.max_documents / deduplicator.distinct)) + 1
    return Deduplicator(parts, settings, stage) if parts else None


def _announce_unread(notes: Sequence[str]) -> None:
    """Only the first few, since nearly every web page has a picture."""
    for note in notes[:SAMPLES]:
        say(note)
    if len(notes) > SAMPLES:
        say(f"In all, {len(notes):,} files have parts that were not read. The data sheet's notes name them.")


def _why_empty(tally: Tally, names: Sequence[str]) -> str:
    causes = " ".join(skipped.cause for skipped in tally.skipped[:3])
    if not tally.documents_read:
        return f"The corpus is empty: no document could be read. {causes}".strip()
    records = tally.through(names)
    last = next(record for record in records if not record.documents_out)
    counts = ", ".join(f"{r.name} {tally.documents[r.name]:,}" for r in records if tally.documents[r.name])
    remedy = _REMEDIES.get(last.name, "Check the model, the prompts and 'max_tokens'")
    return (
        f"The corpus is empty: the filter '{last.name}' dropped the last {last.documents_in:,} of "
        f"{tally.documents_read:,} documents (dropped by each: {counts}). {remedy}."
    )


def _decontamination_note(chain: FilterChain) -> str:
    if not chain.benchmarks:
        return "The corpus was not decontaminated against any benchmark."
    return (
        f"Decontaminated against {', '.join(chain.benchmarks.tasks)}. Passages of fewer than {SHORTEST} "
        f"letters and digits are not looked for; there are {chain.benchmarks.too_short:,}."
    )


def _discard(stage: Path) -> None:
    """Rename it first: a half-deleted stage would pass for finished parts."""
    discarded = stage.with_name(f"{STAGE}-discarded")
    shutil.rmtree(discarded, ignore_errors=True)
    shutil.rmtree(stage.rename(discarded))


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
        """The documents that stay, in the input's order. The others are counted in `tally`."""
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
