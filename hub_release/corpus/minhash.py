"""Find exact and near duplicates.

A shingle is a run of `ngram` bytes of a text. MinHash proposes pairs whose shingles may overlap widely,
and a document is a near duplicate only if the exact Jaccard index of such a pair reaches the threshold.
"""

import hashlib
import math
import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from rensa import RMinHash

from hub_release.corpus.settings import MinHash

_WORD_BYTES = 8
# Two large odd constants that mix the bits of a hash.
_WORD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_WINDOW_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_HALF_WORD_BITS = np.uint64(32)
_MINHASH_SEED = 17
# Two limits keep the time linear when thousands of pages share a template. A true near duplicate
# shares several bands with its original, so it is among the first candidates.
_MAX_LOOKUPS_PER_BUCKET = 8
_MAX_CANDIDATES = 8
_END_OF_LIST = -1


class Duplicate(NamedTuple):
    """A document that repeats an earlier one. Documents are numbered in the input's order."""

    number: int
    original: int
    similarity: float | None  # the Jaccard index, or None for the same text


def window_hashes(data: bytes, width: int) -> np.ndarray:
    """Return a 64-bit hash of each run of `width` bytes, 8 or more. Shorter data is a single window."""
    data = data.ljust(width)
    count = len(data) - width + 1
    # The eight bytes that start at each position, as one number.
    words = np.ndarray((len(data) - _WORD_BYTES + 1,), "<u8", data, strides=(1,)).copy()
    words *= _WORD_MULTIPLIER
    words ^= words >> _HALF_WORD_BITS
    hashes = words[width - _WORD_BYTES :] * _WINDOW_MULTIPLIER
    for offset in range(0, width - _WORD_BYTES, _WORD_BYTES):
        hashes += words[offset : offset + count]
        hashes *= _WINDOW_MULTIPLIER
    return hashes


def zeros_on_disk(folder: Path, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Return zeros that are mapped to an unnamed file, so that the system can page them out."""
    if 0 in shape:
        return np.zeros(shape, dtype)
    with tempfile.TemporaryFile(dir=folder) as file:
        if hasattr(os, "posix_fallocate"):  # a full disk is then an error, and not a crash
            os.posix_fallocate(file.fileno(), 0, math.prod(shape) * np.dtype(dtype).itemsize)
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))


def signature_type(minhash: MinHash) -> np.dtype:
    """Return the layout of a signature: a hash of the whole text, and one of each band of its MinHash."""
    return np.dtype([("digest", "S16"), ("bands", "<u4", (minhash.bands,))])


def compute_signature(text: str, minhash: MinHash) -> bytes:
    """Return a text's signature, in the layout of `signature_type`."""
    data = _normalise(text)
    hashes = window_hashes(data, minhash.ngram)
    document_bounds = np.array([0, len(hashes)], np.uint64)
    sketch = RMinHash.digest_matrix_from_flat_token_hashes(
        hashes, document_bounds, minhash.bands * minhash.rows, _MINHASH_SEED
    )
    minima = np.array(sketch.to_rows()[0], np.uint64).reshape(minhash.bands, minhash.rows)
    band_hashes = (minima @ _row_weights(minhash.rows)) >> _HALF_WORD_BITS
    return hashlib.sha256(data).digest()[:16] + band_hashes.astype("<u4").tobytes()


class DuplicateFinder:
    """A comparison of documents with those before them. Give it consecutive spans, from document 0 on.

    A suspect is a document that shares a band with some other. Only suspects' texts are ever read.
    """

    def __init__(
        self, signatures: np.ndarray, read_text: Callable[[int], str], minhash: MinHash, scratch: Path
    ) -> None:
        self._threshold = minhash.threshold
        self._first_copies = _first_occurrences(signatures["digest"])
        distinct = np.flatnonzero(self._first_copies == np.arange(len(signatures)))
        shares_a_band = np.zeros(len(distinct), bool)
        for band in range(minhash.bands):
            buckets = _first_occurrences(signatures["bands"][distinct, band])
            shares_a_band |= np.bincount(buckets)[buckets] > 1
        self._suspects = suspects = distinct[shares_a_band]  # the number of each suspect's document
        self._buckets = _Buckets(signatures["bands"], suspects, scratch)

        @lru_cache(maxsize=2 * _MAX_CANDIDATES)
        def read_shingles(suspect: int) -> np.ndarray:
            return _unique_shingles(read_text(int(suspects[suspect])), minhash.ngram)

        self._read_shingles = read_shingles

    def find(self, span: range) -> list[Duplicate]:
        """Return the exact duplicates among the documents of `span`, and then the near ones."""
        first_copies = self._first_copies[span.start : span.stop].tolist()
        duplicates = [
            Duplicate(number, first_copy, None)
            for number, first_copy in zip(span, first_copies, strict=True)
            if first_copy != number
        ]
        for suspect in self._suspects_in(span):
            if duplicate := self._compare_with_candidates(suspect):
                duplicates.append(duplicate)
            else:
                self._buckets.add(suspect)
        return duplicates

    def restore(self, span: range, duplicates: Iterable[Duplicate]) -> None:
        """Take the result of an earlier `find` for this span, without reading or comparing any text."""
        dropped = {duplicate.number for duplicate in duplicates}
        for suspect in self._suspects_in(span):
            if self._suspects[suspect] not in dropped:
                self._buckets.add(suspect)

    def _suspects_in(self, span: range) -> range:
        return range(*self._suspects.searchsorted([span.start, span.stop]))

    def _compare_with_candidates(self, suspect: int) -> Duplicate | None:
        for candidate in self._buckets.candidates(suspect):
            similarity = _jaccard(self._read_shingles(suspect), self._read_shingles(candidate))
            if similarity >= self._threshold:
                return Duplicate(int(self._suspects[suspect]), int(self._suspects[candidate]), similarity)
        return None


class _Buckets:
    """For each band, a linked list of the kept suspects that have the same hash in it, newest first.

    Dropped documents never enter, so a million near-copies of one text take a million comparisons.
    """

    def __init__(self, band_hashes: np.ndarray, suspects: np.ndarray, scratch: Path) -> None:
        shape = (len(suspects), band_hashes.shape[1])
        self._bands = np.arange(shape[1])
        self._bucket_of = zeros_on_disk(scratch, shape, np.int32)  # by suspect and band
        self._newest = zeros_on_disk(scratch, shape, np.int32)  # the head of a list, by bucket and band
        self._older = zeros_on_disk(scratch, shape, np.int32)  # the next in its list, by suspect and band
        self._newest[:] = _END_OF_LIST
        for band in self._bands:
            self._bucket_of[:, band] = _first_occurrences(band_hashes[suspects, band])

    def candidates(self, suspect: int) -> list[int]:
        """Return kept suspects that share a band with this one. Those that share most come first."""
        shared_bands: Counter[int] = Counter()
        bands = self._bands
        members = self._newest[self._bucket_of[suspect], bands]
        for _ in range(_MAX_LOOKUPS_PER_BUCKET):
            bands = bands[members != _END_OF_LIST]
            members = members[members != _END_OF_LIST]
            if not len(members):
                break
            shared_bands.update(members.tolist())
            members = self._older[members, bands]
        return [candidate for candidate, _ in shared_bands.most_common(_MAX_CANDIDATES)]

    def add(self, suspect: int) -> None:
        """Put a suspect that is kept at the head of its bucket's list, in every band."""
        buckets = self._bucket_of[suspect]
        self._older[suspect] = self._newest[buckets, self._bands]
        self._newest[buckets, self._bands] = suspect


def _normalise(text: str) -> bytes:
    """Remove differences of case and line breaks. Cleaning has already collapsed the spaces."""
    return text.lower().replace("\n\n", " ").replace("\n", " ").encode()


@cache
def _row_weights(rows: int) -> np.ndarray:
    """Return fixed odd multipliers, which combine the rows of a band into one hash."""
    return np.frombuffer(hashlib.shake_128(b"rows").digest(8 * rows), "<u8") | np.uint64(1)


def _unique_shingles(text: str, width: int) -> np.ndarray:
    """Return the distinct hashes of a text's shingles, sorted."""
    hashes = window_hashes(_normalise(text), width)
    hashes.sort()
    return hashes[np.append(True, hashes[1:] != hashes[:-1])]


def _jaccard(first: np.ndarray, second: np.ndarray) -> float:
    """Return the Jaccard index of two sorted arrays of distinct values."""
    both = np.concatenate((first, second))
    both.sort(kind="stable")  # which only has to merge two sorted runs
    shared = int(np.count_nonzero(both[1:] == both[:-1]))
    return shared / (len(both) - shared)


def _first_occurrences(keys: np.ndarray) -> np.ndarray:
    """Return, for each key, the index of the first key that equals it."""
    _, first_indices, groups = np.unique(keys, return_index=True, return_inverse=True)
    return first_indices[groups]
