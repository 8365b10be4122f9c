"""From shards to a corpus: filter each document, drop the duplicates, write the rest and a data sheet."""

import itertools
import os
import shutil
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import pyarrow
import pyarrow.parquet

from hub_release.core.errors import InputError
from hub_release.core.progress import Progress, say
from hub_release.corpus.datasheet import MAX_SAMPLES, TOKEN_METHOD, DataSheet, FolderTotals, Tally
from hub_release.corpus.deduplication import Deduplicator
from hub_release.corpus.documents import Document, count_tokens, group_by_size
from hub_release.corpus.filters.chain import FilterChain
from hub_release.corpus.filters.decontamination import MIN_PASSAGE_LENGTH
from hub_release.corpus.settings import CorpusSettings
from hub_release.corpus.shards import Shard
from hub_release.corpus.staging import STAGE, StagedPart, stage_parts

# What to do about a corpus that a filter has left empty.
_REMEDIES = {
    "keywords": "No document has a keyword. Choose another list, or none",
    "cleaning": "Nothing but links and boilerplate was found. Check the text column",
    "language": "Set 'language' to the documents' language",
    "length": "Lower 'min_tokens'",
    "benchmarks": "Every document holds benchmark text. Give other sources",
}
_SCHEMA = pyarrow.schema([(name, pyarrow.string()) for name in ("id", "text", "source")])
_ROW_GROUP_CHARACTERS = 8_000_000
_ROW_GROUPS_PER_FILE = 64


def curate(
    shards: Iterable[Shard],
    chain: FilterChain,
    folder: Path,
    *,
    workers: int,
    notes: Sequence[str] = (),
    already_dropped: Tally | None = None,
) -> DataSheet:
    """Write a corpus and its data sheet into `folder`, going on from what a stopped run left there.

    `already_dropped` counts the documents that were dropped before the shards were made.
    """
    stage = folder / STAGE
    stage.mkdir(exist_ok=True)
    tally = already_dropped or Tally()
    filter_names = [*tally.documents, *chain.names]
    with closing(stage_parts(shards, stage, chain, workers)) as parts:
        deduplicator = _collect_parts(parts, chain.settings, tally, stage)
    if deduplicator is None:
        raise InputError(_explain_empty_corpus(tally, filter_names))
    _announce_unread(tally.unread)

    totals = _write_corpus(deduplicator.unique_documents(tally), folder)
    sheet = DataSheet(
        kind=chain.settings.kind,
        documents=sum(total.documents for total in totals.values()),
        tokens=sum(total.tokens for total in totals.values()),
        filters=tally.filter_records([*filter_names, *deduplicator.filter_names]),
        folders=totals,
        skipped=tally.skipped,
        benchmarks=chain.benchmarks.tasks if chain.benchmarks else [],
        notes=[TOKEN_METHOD, _decontamination_note(chain), *notes, *tally.unread],
    )
    sheet.save(folder)
    _delete_stage(stage)
    return sheet


def _collect_parts(
    parts: Iterator[StagedPart], settings: CorpusSettings, tally: Tally, stage: Path
) -> Deduplicator | None:
    """Take filtered parts until they end or hold `max_documents` unique documents, and deduplicate them.

    Returns None if no document has passed the filters.
    """
    limit = settings.max_documents
    next_check = limit or 0  # the number of passed documents at which to count the unique ones
    collected = []
    passed = 0
    progress = Progress("documents read")
    for part in parts:
        part_tally = part.read_tally()
        tally.add(part_tally)
        for skipped in part_tally.skipped:
            say(f"Skipped: {skipped.cause}")
        if part.document_count:
            collected.append(part)
            passed += part.document_count
        progress.advance(part_tally.documents_read, f"{passed:,} passed the filters")
        if limit and passed >= next_check:
            deduplicator = Deduplicator(collected, settings, stage)
            if deduplicator.unique_count >= limit:
                return deduplicator
            # Aim a little beyond what the rate of duplicates suggests, so that few rounds are needed.
            next_check = int(passed * min(2, 1.1 * limit / deduplicator.unique_count)) + 1
    return Deduplicator(collected, settings, stage) if collected else None


def _write_corpus(documents: Iterable[Document], folder: Path) -> dict[str, FolderTotals]:
    """Write the documents as parquet files, and return their totals by the folder that they came from."""
    document_counts: Counter[str] = Counter()
    token_counts: Counter[str] = Counter()

    def count_row_groups() -> Iterator[list[Document]]:
        for row_group in group_by_size(documents, _ROW_GROUP_CHARACTERS):
            for document in row_group:
                source_folder = document.source.rpartition("/")[0] or document.source
                document_counts[source_folder] += 1
                token_counts[source_folder] += count_tokens(document.text)
            yield row_group

    row_groups = count_row_groups()
    for index, first_group in enumerate(row_groups):
        file_groups = itertools.chain([first_group], itertools.islice(row_groups, _ROW_GROUPS_PER_FILE - 1))
        path = folder / STAGE / f"part-{index:05}.parquet"
        if path.is_file():  # a stopped run wrote it, so its documents are only counted
            deque(file_groups, maxlen=0)
        else:
            _write_parquet_file(file_groups, path)
    for path in (folder / STAGE).glob("part-*.parquet"):
        path.replace(folder / path.name)
    return {
        name: FolderTotals(documents=count, tokens=token_counts[name])
        for name, count in document_counts.items()
    }


def _write_parquet_file(row_groups: Iterable[Sequence[Document]], path: Path) -> None:
    """Write a file that has its name only once it is whole."""
    unfinished = path.with_suffix(".partial")
    with unfinished.open("wb") as file:
        with pyarrow.parquet.ParquetWriter(
            file, _SCHEMA, compression="zstd", use_dictionary=["source"], write_statistics=False
        ) as writer:
            for documents in row_groups:
                columns = {name: [getattr(row, name) for row in documents] for name in _SCHEMA.names}
                writer.write_table(pyarrow.table(columns, _SCHEMA))
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(path)


def _announce_unread(notes: Sequence[str]) -> None:
    """Print the first few notes on partly read files. Nearly every web page has a picture."""
    for note in notes[:MAX_SAMPLES]:
        say(note)
    if len(notes) > MAX_SAMPLES:
        say(f"In all, {len(notes):,} files have parts that were not read. The data sheet's notes name them.")


def _explain_empty_corpus(tally: Tally, filter_names: Sequence[str]) -> str:
    if not tally.documents_read:
        causes = " ".join(skipped.cause for skipped in tally.skipped[:3])
        return f"The corpus is empty: no document could be read. {causes}".strip()
    last = next(record for record in tally.filter_records(filter_names) if not record.documents_out)
    counts = ", ".join(f"{name} {tally.documents[name]:,}" for name in filter_names if tally.documents[name])
    remedy = _REMEDIES.get(last.name, "Check the model, the prompts and 'max_tokens'")
    return (
        f"The corpus is empty: the filter '{last.name}' dropped the last {last.documents_in:,} of "
        f"{tally.documents_read:,} documents (dropped by each: {counts}). {remedy}."
    )


def _decontamination_note(chain: FilterChain) -> str:
    if not chain.benchmarks:
        return "The corpus was not decontaminated against any benchmark."
    return (
        f"Decontaminated against {', '.join(chain.benchmarks.tasks)}. Passages of fewer than "
        f"{MIN_PASSAGE_LENGTH} letters and digits are not looked for; there are "
        f"{chain.benchmarks.too_short:,}."
    )


def _delete_stage(stage: Path) -> None:
    # It is renamed first, because a half-deleted stage would pass for finished parts.
    discarded = stage.with_name(f"{STAGE}-discarded")
    shutil.rmtree(discarded, ignore_errors=True)
    shutil.rmtree(stage.rename(discarded))
