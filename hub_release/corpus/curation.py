"""From shards to a corpus: filter each document, drop the duplicates, write the rest and a data sheet."""

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from hub_release.core.errors import InputError
from hub_release.core.progress import Progress, say
from hub_release.corpus.datasheet import TOKEN_METHOD, DataSheet, FolderTotals, Tally
from hub_release.corpus.deduplication import EXACT, LIMIT, NEAR, Deduplicator, write_parquet
from hub_release.corpus.documents import Document, count_tokens
from hub_release.corpus.filters.chain import FilterChain
from hub_release.corpus.filters.decontamination import SHORTEST
from hub_release.corpus.settings import CorpusSettings
from hub_release.corpus.shards import Shard
from hub_release.corpus.staging import read_tally, staged_parts

STAGE = ".stage"
_REMEDIES = {
    "keywords": "No document has a keyword. Choose another list, or none",
    "cleaning": "Nothing but links and boilerplate was found. Check the text column",
    "language": "Set 'language' to the documents' language",
    "length": "Lower 'min_tokens'",
    "benchmarks": "Every document holds benchmark text. Give other sources",
}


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
        notes=[TOKEN_METHOD, _decontamination_note(chain), *notes],
    )
    sheet.save(folder)
    _discard(stage)
    return sheet


def _gather(
    stems: Iterator[Path], settings: CorpusSettings, tally: Tally, stage: Path
) -> Deduplicator | None:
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
