"""The data sheet: what went into and out of each filter, and a sample of what each dropped."""

import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from hub_release.artifacts.markdown import pipe_table
from hub_release.core.records import Stored
from hub_release.core.settings import Record
from hub_release.corpus.documents import CHARACTERS_PER_TOKEN, count_tokens
from hub_release.readers.repair import replace_surrogates

MAX_SAMPLES = 8  # for each filter
_SAMPLE_CHARACTERS = 300
TOKEN_METHOD = f"Tokens are estimated as characters / {CHARACTERS_PER_TOKEN}, rounded up for each document."


class Dropped(Record):
    """The start of a text that a filter removed."""

    id: str
    reason: str
    text: str


class Skipped(Record):
    """A file, or a part of one, that could not be read."""

    file: str
    cause: str


class FilterRecord(Record):
    """What went into and came out of one filter."""

    name: str
    documents_in: int
    documents_out: int
    tokens_in: int
    tokens_out: int
    sample: list[Dropped]


class FolderTotals(Record):
    """How much of the corpus came from one folder."""

    documents: int
    tokens: int


@dataclass
class Tally:
    """Running counts of what was read from some of the input, and of what each filter removed."""

    documents_read: int = 0
    tokens_read: int = 0
    documents: Counter[str] = field(default_factory=Counter)  # dropped, by filter
    tokens: Counter[str] = field(default_factory=Counter)  # dropped or trimmed away, by filter
    samples: dict[str, list[Dropped]] = field(default_factory=dict)  # by filter
    skipped: list[Skipped] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)  # a note on each file that was read only in part

    def count_read(self, text: str) -> None:
        """Count a document that enters the filters."""
        self.documents_read += 1
        self.tokens_read += count_tokens(text)

    def count_trimmed(self, filter_name: str, before: str, after: str) -> None:
        """Count the tokens that a filter removed from a document that stays."""
        self.tokens[filter_name] += count_tokens(before) - count_tokens(after)

    def count_dropped(self, filter_name: str, text: str) -> None:
        """Count a document that a filter dropped."""
        self.documents[filter_name] += 1
        self.tokens[filter_name] += count_tokens(text)

    def add_sample(self, filter_name: str, document_id: str, text: str, reason: str) -> None:
        """Keep the start of a removed text, unless the filter has enough samples."""
        samples = self.samples.setdefault(filter_name, [])
        if len(samples) < MAX_SAMPLES:
            samples.append(
                Dropped(id=document_id, reason=reason, text=replace_surrogates(text[:_SAMPLE_CHARACTERS]))
            )

    def drop(self, filter_name: str, document_id: str, text: str, reason: str = "") -> None:
        """Count a dropped document, and offer it as a sample."""
        self.count_dropped(filter_name, text)
        self.add_sample(filter_name, document_id, text, reason)

    def skip(self, file: str, cause: str) -> None:
        """Record something that could not be read."""
        self.skipped.append(Skipped(file=file, cause=replace_surrogates(cause)))

    def add(self, other: "Tally") -> None:
        """Add the counts of another part of the input."""
        self.documents_read += other.documents_read
        self.tokens_read += other.tokens_read
        self.documents.update(other.documents)
        self.tokens.update(other.tokens)
        self.skipped += other.skipped
        self.unread += other.unread
        for filter_name, new_samples in other.samples.items():
            # Choosing by hash spreads the sample over the whole input.
            samples = self.samples.get(filter_name, []) + new_samples
            samples.sort(key=lambda sample: zlib.crc32(sample.id.encode()))
            self.samples[filter_name] = samples[:MAX_SAMPLES]

    def filter_records(self, filter_names: Iterable[str]) -> list[FilterRecord]:
        """Return what went into and out of each filter, given the order in which they ran."""
        records = []
        documents = self.documents_read
        tokens = self.tokens_read
        for name in filter_names:
            record = FilterRecord(
                name=name,
                documents_in=documents,
                documents_out=documents - self.documents[name],
                tokens_in=tokens,
                tokens_out=tokens - self.tokens[name],
                sample=self.samples.get(name, []),
            )
            records.append(record)
            documents = record.documents_out
            tokens = record.tokens_out
        return records


class DataSheet(Stored):
    """How a corpus was made. It lies beside the corpus, as JSON and as Markdown."""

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
        """Read the data sheet of the corpus in `folder`."""
        return cls.read(folder / "datasheet.json")

    def save(self, folder: Path) -> None:
        """Write `datasheet.json` and `datasheet.md`."""
        self.write(folder / "datasheet.json")
        (folder / "datasheet.md").write_text(self._markdown(), encoding="utf-8")

    def filter_table(self) -> tuple[list[str], list[list[str]]]:
        """Return the column names and the rows of a table with one row for each filter."""
        rows = []
        for record in self.filters:
            counts = (record.documents_in, record.documents_out, record.tokens_in, record.tokens_out)
            rows.append([record.name, *(f"{count:,}" for count in counts)])
        return ["filter", "documents in", "documents out", "tokens in", "tokens out"], rows

    def _markdown(self) -> str:
        blocks = [
            "# Data sheet",
            f"This {self.kind} corpus has {self.documents:,} documents and {self.tokens:,} tokens.",
            pipe_table(*self.filter_table()),
            "## Notes",
            _code_block(self.notes),
            "## Kept, by folder",
            _code_block(
                f"{name}: {totals.documents:,} documents, {totals.tokens:,} tokens"
                for name, totals in self.folders.items()
            ),
        ]
        if self.skipped:
            blocks.append(f"## Skipped files: {len(self.skipped):,}")
            blocks.append(_code_block(f"{skipped.file}: {skipped.cause}" for skipped in self.skipped))
        for record in self.filters:
            if record.sample:
                blocks.append(f"## Dropped by {record.name}: a sample")
            for sample in record.sample:
                heading = f"{sample.id}: {sample.reason}" if sample.reason else sample.id
                blocks.append(_code_block([heading, sample.text]))
        return "\n\n".join(blocks) + "\n"


def _code_block(lines: Iterable[str]) -> str:
    """Indent the lines as code, so that no document's text can become markup."""
    return "\n".join("    " + " ".join(line.split()) for line in lines)
