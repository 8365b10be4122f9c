"""The data sheet: what went into and out of each filter, and a sample of what each dropped."""

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hub_release.artifacts.markdown import pipe_table
from hub_release.core.records import Stored
from hub_release.core.settings import Record
from hub_release.corpus.documents import CHARACTERS_PER_TOKEN, count_tokens
from hub_release.readers.repair import printable

SAMPLES = 8
_SAMPLE_CHARACTERS = 300
TOKEN_METHOD = f"Tokens are estimated as characters / {CHARACTERS_PER_TOKEN}, rounded up for each document."


class Dropped(Record):
    id: str
    reason: str
    text: str


class Skipped(Record):
    file: str
    cause: str


@dataclass
class Tally:
    """Running counts for some of the input. `documents` and `tokens` hold what each filter took away."""

    documents_read: int = 0
    tokens_read: int = 0
    documents: Counter[str] = field(default_factory=Counter)
    tokens: Counter[str] = field(default_factory=Counter)
    samples: dict[str, list[Dropped]] = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)  # a note on each file that was read only in part

    def read(self, text: str) -> None:
        self.documents_read += 1
        self.tokens_read += count_tokens(text)

    def trim(self, name: str, before: str, after: str) -> None:
        self.tokens[name] += count_tokens(before) - count_tokens(after)

    def drop(self, name: str, id: str, text: str, reason: str = "") -> None:
        self.count(name, text)
        self.sample(name, id, text, reason)

    def count(self, name: str, text: str) -> None:
        self.documents[name] += 1
        self.tokens[name] += count_tokens(text)

    def sample(self, name: str, id: str, text: str, reason: str) -> None:
        samples = self.samples.setdefault(name, [])
        if len(samples) < SAMPLES:
            samples.append(Dropped(id=id, reason=reason, text=printable(text[:_SAMPLE_CHARACTERS])))

    def skip(self, file: str, cause: str) -> None:
        self.skipped.append(Skipped(file=file, cause=printable(cause)))

    def add(self, other: "Tally") -> None:
        self.documents_read += other.documents_read
        self.tokens_read += other.tokens_read
        self.documents.update(other.documents)
        self.tokens.update(other.tokens)
        self.skipped += other.skipped
        self.unread += other.unread
        for name, samples in other.samples.items():
            # Choosing by hash spreads the sample over the whole input.
            both = self.samples.get(name, []) + samples
            self.samples[name] = sorted(both, key=lambda sample: zlib.crc32(sample.id.encode()))[:SAMPLES]

    def through(self, names: Iterable[str]) -> list["FilterRecord"]:
        records = []
        documents, tokens = self.documents_read, self.tokens_read
        for name in names:
            record = FilterRecord(
                name=name,
                documents_in=documents,
                documents_out=documents - self.documents[name],
                tokens_in=tokens,
                tokens_out=tokens - self.tokens[name],
                sample=self.samples.get(name, []),
            )
            records.append(record)
            documents, tokens = record.documents_out, record.tokens_out
        return records


class FilterRecord(Record):
    name: str
    documents_in: int
    documents_out: int
    tokens_in: int
    tokens_out: int
    sample: list[Dropped]


class FolderTotals(Record):
    documents: int
    tokens: int


class DataSheet(Stored):
    kind: str
    documents: int
    tokens: int
    filters: list[FilterRecord]
    folders: dict[str, FolderTotals]  # what was kept, by the folder that it came from
    skipped: list[Skipped]
    benchmarks: list[str]
    notes: list[str]

    @classmethod
    def of(cls, folder: Path) -> "DataSheet":
        return cls.read(folder / "datasheet.json")

    def save(self, folder: Path) -> None:
        self.write(folder / "datasheet.json")
        (folder / "datasheet.md").write_text(self._markdown(), encoding="utf-8")

    def filter_table(self) -> tuple[list[str], list[list[str]]]:
        columns = ["filter", "documents in", "documents out", "tokens in", "tokens out"]
        rows = [
            [f.name, *(f"{n:,}" for n in (f.documents_in, f.documents_out, f.tokens_in, f.tokens_out))]
            for f in self.filters
        ]
        return columns, rows

    def _markdown(self) -> str:
        blocks = [
            "# Data sheet",
            f"This {self.kind} corpus has {self.documents:,} documents and {self.tokens:,} tokens.",
            pipe_table(*self.filter_table()),
            "## Notes",
            _verbatim(self.notes),
            "## Kept, by folder",
            _verbatim(
                [f"{n}: {s.documents:,} documents, {s.tokens:,} tokens" for n, s in self.folders.items()]
            ),
        ]
        if self.skipped:
            blocks.append(f"## Skipped files: {len(self.skipped):,}")
            blocks.append(_verbatim([f"{skipped.file}: {skipped.cause}" for skipped in self.skipped]))
        for record in self.filters:
            if record.sample:
                blocks.append(f"## Dropped by {record.name}: a sample")
            for sample in record.sample:
                blocks.append(_verbatim([f"{sample.id}: {sample.reason}".removesuffix(": "), sample.text]))
        return "\n\n".join(blocks) + "\n"


def _verbatim(lines: Sequence[str]) -> str:
    """An indented block, in which no document's text can become markup."""
    return "\n".join("    " + " ".join(line.split()) for line in lines)
