"""A corpus as token ids on disk: one file of ids, and where each example lies in it.

An example is a document, or a part of one that is too long. The corpus is tokenised one parquet row group
at a time, so a stopped run loses only the row group that it was working on.
"""

import hashlib
import os
import re
import shutil
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
import pyarrow.parquet as pq

from hub_release.artifacts.facts import TokenFacts
from hub_release.core.errors import InputError
from hub_release.core.progress import Progress
from hub_release.core.records import Stored
from hub_release.core.steps import Facts
from hub_release.encoder.checkpoints import load_tokenizer
from hub_release.encoder.tokens import in_batches
from hub_release.pretrain.settings import TokenSettings
from hub_release.readers.tables.table import MAX_TEXT_CHARACTERS

_IDS_FILE = "ids.bin"
_HEADER_FILE = "tokens.json"
_STAGE = ".stage"  # until the work ends, it holds a record of each finished row group
_DOCUMENTS_PER_READ = 64
_PARAGRAPH_END = re.compile(r"\n\s*\n")
_SENTENCE_END = re.compile(r"[.!?](?=\s+[A-Z])")


class NothingToTrainOnError(InputError):
    """All of a corpus would be held out."""


class TokenHeader(Stored):
    """What is needed, besides the ids, to read and mask a tokenised corpus."""

    dtype: Literal["<u2", "<u4"]
    vocabulary: int
    mask_id: int
    prefix: list[int]  # the special tokens around an example; they are not stored
    suffix: list[int]

    @property
    def special_tokens(self) -> int:
        """The number of special tokens that each example gets."""
        return len(self.prefix) + len(self.suffix)


class _TokenizedRowGroup(Stored):
    documents: int
    lengths: list[int]  # of each example, in tokens
    draws: list[float]  # for each example, its document's `_heldout_draw`


class Examples:
    """One split of a tokenised corpus. `<split>.npy` holds a start and a length for each example."""

    def __init__(self, folder: Path, split: Literal["train", "heldout"]) -> None:
        self.header = TokenHeader.read(folder / _HEADER_FILE)
        self._spans = np.load(folder / f"{split}.npy", mmap_mode="r")
        self._ids_file = folder / _IDS_FILE
        self._dtype = np.dtype(self.header.dtype)

    def __len__(self) -> int:
        return len(self._spans)

    def open(self) -> BinaryIO:
        """Open the file of ids for `read`. Each thread needs its own."""
        return self._ids_file.open("rb")

    def read(self, file: BinaryIO, row: int) -> np.ndarray:
        """Return an example's ids, without special tokens."""
        # The file is not memory-mapped, since mapped pages would count against a job's memory.
        start, length = map(int, self._spans[row])
        file.seek(start * self._dtype.itemsize)
        return np.frombuffer(file.read(length * self._dtype.itemsize), self._dtype, length)

    def length(self, row: int) -> int:
        """Return an example's number of tokens, without special tokens."""
        return int(self._spans[row, 1])

    @property
    def tokens(self) -> int:
        """The number of tokens in the split, with the special ones."""
        return int(self._spans[:, 1].sum()) + self.header.special_tokens * len(self)


def tokenize_corpus(corpus: Path, model: Path, settings: TokenSettings, out: Path) -> Facts:
    """Tokenise a corpus with the model's tokenizer, and split it into training and held-out examples.

    It goes on from what a stopped run with the same arguments left in `out`.
    """
    tokenizer = _ExampleTokenizer(model, settings.max_length)
    documents = 0
    # Lists would take four times the memory.
    all_lengths = array("q")
    all_draws = array("d")
    for row_group in _write_ids(corpus, tokenizer, out):
        documents += row_group.documents
        all_lengths.extend(row_group.lengths)
        all_draws.extend(row_group.draws)

    lengths = np.array(all_lengths)
    spans = np.column_stack([np.cumsum(lengths) - lengths, lengths])
    is_heldout = _choose_heldout(np.array(all_draws), settings)
    if is_heldout.all():
        raise NothingToTrainOnError(
            f"{corpus} has too few documents to train on and to hold one out. Add some."
        )
    header = tokenizer.header
    header.write(out / _HEADER_FILE)
    np.save(out / "train.npy", _sample_spans(spans[~is_heldout], header, settings.max_tokens))
    np.save(out / "heldout.npy", _sample_spans(spans[is_heldout], header, settings.max_heldout_tokens))
    shutil.rmtree(out / _STAGE)
    train = Examples(out, "train")
    heldout = Examples(out, "heldout")
    return TokenFacts(
        documents=documents,
        corpus_tokens=int(lengths.sum()),
        examples=len(train),
        tokens=train.tokens,
        heldout_examples=len(heldout),
        heldout_tokens=heldout.tokens,
    ).stored()


def example_lengths(text: str, offsets: Sequence[tuple[int, int]], limit: int) -> list[int]:
    """Cut a text's tokens into examples of at most `limit`, and return their lengths. No token is lost.

    An example ends after a paragraph, or else after a sentence, or else at the limit. `offsets` are the
    tokens' spans in the text.
    """
    if len(offsets) <= limit:
        return [len(offsets)] if offsets else []
    token_ends = [end for _, end in offsets]
    paragraph_cuts = [bisect_right(token_ends, match.end()) for match in _PARAGRAPH_END.finditer(text)]
    sentence_cuts = [bisect_right(token_ends, match.end()) for match in _SENTENCE_END.finditer(text)]
    cuts = [0]
    while len(offsets) - cuts[-1] > limit:
        start = cuts[-1]
        end = start + limit
        cuts.append(_last_cut(paragraph_cuts, start, end) or _last_cut(sentence_cuts, start, end) or end)
    return [end - start for start, end in pairwise([*cuts, len(offsets)])]


def _last_cut(cuts: Sequence[int], start: int, end: int) -> int | None:
    """Return the last of the sorted cuts that is after `start` and not after `end`."""
    count = bisect_right(cuts, end)
    return cuts[count - 1] if count and cuts[count - 1] > start else None


class _ExampleTokenizer:
    """A model's tokenizer, set up to turn documents into examples of at most `max_length` tokens."""

    def __init__(self, model: Path, max_length: int) -> None:
        tokenizer = load_tokenizer(model)
        self.header = _build_header(tokenizer, model)
        self._limit = max_length - self.header.special_tokens
        self._backend = tokenizer.backend_tokenizer
        self._backend.no_truncation()
        self._backend.no_padding()
        self._backend.encode_special_tokens = True  # "[MASK]" in a document is text

    def write(self, text_batches: Iterable[list[str]], ids_file: BinaryIO) -> _TokenizedRowGroup:
        """Append the documents' ids to the file, and describe the examples that they give."""
        documents = 0
        lengths = []
        draws = []
        for texts in text_batches:
            documents += len(texts)
            chunks: list[tuple[str, float]] = []
            for text in texts:
                draw = _heldout_draw(text)
                chunks += [(chunk, draw) for chunk in _split_huge_text(text)]
            for batch in in_batches(chunks, lambda chunk: len(chunk[0])):
                encodings = self._backend.encode_batch([text for text, _ in batch], add_special_tokens=False)
                for (text, draw), encoding in zip(batch, encodings, strict=True):
                    ids_file.write(np.array(encoding.ids, dtype=self.header.dtype).tobytes())
                    new_lengths = example_lengths(text, encoding.offsets, self._limit)
                    lengths += new_lengths
                    draws += [draw] * len(new_lengths)
        return _TokenizedRowGroup(documents=documents, lengths=lengths, draws=draws)


def _write_ids(corpus: Path, tokenizer: _ExampleTokenizer, out: Path) -> Iterator[_TokenizedRowGroup]:
    """Write the ids of each row group that a stopped run has not written, and yield the record of each."""
    id_bytes = np.dtype(tokenizer.header.dtype).itemsize
    progress = Progress("documents")
    offset = 0  # where the next row group's ids start
    with (out / _IDS_FILE).open("ab") as ids_file:
        for index, text_batches in enumerate(_read_row_groups(corpus)):
            record_file = out / _STAGE / f"{index}.json"
            record = _TokenizedRowGroup.read(record_file) if record_file.is_file() else None
            bytes_written = os.fstat(ids_file.fileno()).st_size - offset
            if record is None or bytes_written < id_bytes * sum(record.lengths):
                ids_file.truncate(offset)
                record = tokenizer.write(text_batches, ids_file)
                ids_file.flush()
                os.fsync(ids_file.fileno())
                record.write(record_file, indent=None)
            offset += id_bytes * sum(record.lengths)
            progress.advance(record.documents)
            yield record


def _read_row_groups(corpus: Path) -> Iterator[Iterator[list[str]]]:
    """Yield, for each row group, an iterator that reads its texts in small batches."""

    def read_texts(file: pq.ParquetFile, row_group: int) -> Iterator[list[str]]:
        for batch in file.iter_batches(_DOCUMENTS_PER_READ, [row_group], ["text"]):
            yield [text for text in batch.column("text").to_pylist() if text]

    for path in sorted(corpus.glob("*.parquet")):
        with pq.ParquetFile(path) as file:
            for row_group in range(file.num_row_groups):
                yield read_texts(file, row_group)


def _build_header(tokenizer: Any, model: Path) -> TokenHeader:
    if tokenizer.mask_token_id is None or not tokenizer.is_fast:
        raise InputError(f"{model} needs a fast tokenizer with a mask token. Choose a masked language model.")
    # Tokenising a single mask token shows which special tokens stand before and after a text.
    ids = tokenizer(tokenizer.mask_token)["input_ids"]
    mask_position = ids.index(tokenizer.mask_token_id)
    return TokenHeader(
        dtype="<u2" if len(tokenizer) <= 2**16 else "<u4",
        vocabulary=len(tokenizer),
        mask_id=tokenizer.mask_token_id,
        prefix=[token for token in ids[:mask_position] if token in tokenizer.all_special_ids],
        suffix=ids[mask_position + 1 :],
    )


def _split_huge_text(text: str) -> Iterator[str]:
    """Cut a document that would exhaust the tokenizer's memory: before a paragraph, or else a word."""
    while len(text) > MAX_TEXT_CHARACTERS:
        gaps = (text.rfind(separator, 0, MAX_TEXT_CHARACTERS) for separator in ("\n\n", " "))
        cut = next((gap for gap in gaps if gap > 0), MAX_TEXT_CHARACTERS)
        yield text[:cut]
        text = text[cut:]
    yield text


def _heldout_draw(text: str) -> float:
    """Return a number in [0, 1) from the text alone, so that a text is held out of every corpus or none."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:6]) / 2**48


def _choose_heldout(draws: np.ndarray, settings: TokenSettings) -> np.ndarray:
    """Return which examples are held out. However small the corpus, one document is."""
    if settings.hold_out == "examples":
        draws = np.random.default_rng(0).random(len(draws))
    return draws <= max(settings.heldout_share, draws.min(initial=1))


def _sample_spans(spans: np.ndarray, header: TokenHeader, max_tokens: int | None) -> np.ndarray:
    """Draw examples from all over the corpus, up to `max_tokens`."""
    if max_tokens is None:
        return spans
    order = np.random.default_rng(0).permutation(len(spans))
    running_tokens = np.cumsum(spans[order, 1] + header.special_tokens)
    count = np.searchsorted(running_tokens, max_tokens, side="right")
    return spans[np.sort(order[: max(count, 1)])]
