"""Drop the duplicates among staged parts. Each part's duplicates are stored, so a stopped run resumes."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from pathlib import Path

from hub_release.core.progress import Progress
from hub_release.corpus.datasheet import MAX_SAMPLES, Tally
from hub_release.corpus.documents import Document
from hub_release.corpus.minhash import Duplicate, DuplicateFinder, zeros_on_disk
from hub_release.corpus.settings import CorpusSettings
from hub_release.corpus.staging import StagedPart

# The filters' names in the data sheet.
_EXACT = "exact duplicates"
_NEAR = "near duplicates"
_LIMIT = "max_documents"


class Deduplicator:
    """The documents of some staged parts, numbered in the input's order, and which of them are duplicates."""

    def __init__(self, parts: Sequence[StagedPart], settings: CorpusSettings, scratch: Path) -> None:
        self._limit = settings.max_documents
        self.filter_names = [_EXACT, _NEAR, _LIMIT] if self._limit else [_EXACT, _NEAR]
        self._parts = parts
        self._starts = [0, *accumulate(part.document_count for part in parts)]
        total = self._starts[-1]
        self._index = zeros_on_disk(scratch, (total,), parts[0].index_type)
        for part, span in self._spans():
            self._index[span.start : span.stop] = part.read_index()

        finder = DuplicateFinder(
            self._index["signature"],
            lambda number: self._read_document(number).text,
            settings.minhash,
            scratch,
        )
        self.unique_count = total
        progress = Progress("documents compared", total)
        for part, span in self._spans():
            # No verdict depends on a later document, so stored ones hold however many parts follow.
            if part.is_deduplicated:
                duplicates = part.read_duplicates()
                finder.restore(span, duplicates)
            else:
                duplicates = finder.find(span)
                part.write_duplicates(duplicates)
            self.unique_count -= len(duplicates)
            progress.advance(len(span))

    def unique_documents(self, tally: Tally) -> Iterator[Document]:
        """Yield the unique documents in order, up to `max_documents`. Count the others in `tally`."""
        yielded = 0
        for part, span in self._spans():
            duplicates = {duplicate.number: duplicate for duplicate in part.read_duplicates()}
            documents = part.read_documents(self._index[span.start : span.stop])
            dropped = Tally()
            for number, document in zip(span, documents, strict=True):
                if number in duplicates:
                    self._drop_duplicate(document, duplicates[number], dropped)
                elif yielded == self._limit:
                    dropped.drop(_LIMIT, document.id, document.text)
                else:
                    yielded += 1
                    yield document
            tally.add(dropped)

    def _drop_duplicate(self, document: Document, duplicate: Duplicate, tally: Tally) -> None:
        filter_name = _EXACT if duplicate.similarity is None else _NEAR
        if tally.documents[filter_name] < MAX_SAMPLES:  # naming the original costs a read
            relation = "the same as" if filter_name == _EXACT else f"Jaccard {duplicate.similarity:.2f} with"
            reason = f"{relation} {self._read_document(duplicate.original).id}"
            tally.add_sample(filter_name, document.id, document.text, reason)
        tally.count_dropped(filter_name, document.text)

    def _spans(self) -> list[tuple[StagedPart, range]]:
        """Return each part with the numbers of its documents."""
        spans = [range(start, end) for start, end in pairwise(self._starts)]
        return list(zip(self._parts, spans, strict=True))

    def _read_document(self, number: int) -> Document:
        part = self._parts[bisect_right(self._starts, number) - 1]
        (document,) = part.read_documents(self._index[number : number + 1])
        return document
