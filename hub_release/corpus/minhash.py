"""Exact and near duplicates, by hashes of shingles and MinHash. Only a verified pair loses a document."""

import hashlib
import math
import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rensa import RMinHash

from hub_release.corpus.settings import MinHash

_WORD = 8
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)
_CHAIN = np.uint64(0xBF58476D1CE4E5B9)
_FOLD = np.uint64(32)
_SEED = 17
# Two limits keep the time linear when thousands of pages share a template. A true near-duplicate
# shares several bands with its original, so it is among the first candidates.
_KEPT_A_BUCKET = 8
_MOST_CANDIDATES = 8


def window_hashes(data: bytes, width: int) -> np.ndarray:
    """One 64-bit hash for each run of `width` bytes, 8 or more. Shorter data is a single window."""
    data = data.ljust(width)
    count = len(data) - width + 1
    # The eight bytes that start at each position, as one number.
    words = np.ndarray((len(data) - _WORD + 1,), "<u8", data, strides=(1,)).copy()
    words *= _SCRAMBLE
    words ^= words >> _FOLD
    hashes = words[width - _WORD :] * _CHAIN
    for offset in range(0, width - _WORD, _WORD):
        hashes += words[offset : offset + count]
        hashes *= _CHAIN
    return hashes


class Duplicate(NamedTuple):
    number: int
    original: int
    similarity: float | None  # None for the same text


def on_disk(folder: Path, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros in an unnamed file, which the system pages out when memory is short."""
    if 0 in shape:
        return np.zeros(shape, dtype)
    with tempfile.TemporaryFile(dir=folder) as file:
        if hasattr(os, "posix_fallocate"):  # a full disk is then an error, and not a crash
            os.posix_fallocate(file.fileno(), 0, math.prod(shape) * np.dtype(dtype).itemsize)
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))


def signature_type(minhash: MinHash) -> np.dtype:
    return np.dtype([("digest", "S16"), ("bands", "<u4", (minhash.bands,))])


def _comparable(text: str) -> bytes:
    """Cleaning has collapsed the spaces. Case and line breaks don't count either."""
    return text.lower().replace("\n\n", " ").replace("\n", " ").encode()


@cache
def _row_weights(rows: int) -> np.ndarray:
    return np.frombuffer(hashlib.shake_128(b"rows").digest(8 * rows), "<u8") | np.uint64(1)


def signature(text: str, minhash: MinHash) -> bytes:
    """An item of `signature_type`: a hash of the text, and one of each band of its MinHash."""
    data = _comparable(text)
    hashes = window_hashes(data, minhash.ngram)
    limits = np.array([0, len(hashes)], np.uint64)
    sketch = RMinHash.digest_matrix_from_flat_token_hashes(
        hashes, limits, minhash.bands * minhash.rows, _SEED
    )
    rows = np.array(sketch.to_rows()[0], np.uint64).reshape(minhash.bands, minhash.rows)
    bands = (rows @ _row_weights(minhash.rows)) >> np.uint64(32)
    return hashlib.sha256(data).digest()[:16] + bands.astype("<u4").tobytes()


def _shingles(text: str, width: int) -> np.ndarray:
    hashes = window_hashes(_comparable(text), width)
    hashes.sort()
    return hashes[np.append(True, hashes[1:] != hashes[:-1])]


def _jaccard(one: np.ndarray, other: np.ndarray) -> float:
    both = np.concatenate((one, other))
    both.sort(kind="stable")  # which only has to merge two sorted runs
    shared = int(np.count_nonzero(both[1:] == both[:-1]))
    return shared / (len(both) - shared)


def find_duplicates(
    signatures: np.ndarray, text_of: Callable[[int], str], minhash: MinHash, scratch: Path
) -> Iterator[Duplicate]:
    """The exact duplicates in order, then the near ones. No verdict depends on a later document."""
    first = _first_with_same(signatures["digest"])
    repeated = first != np.arange(len(first))
    for number in np.flatnonzero(repeated):
        yield Duplicate(int(number), int(first[number]), None)

    distinct = np.flatnonzero(~repeated)
    collides = np.zeros(len(distinct), bool)
    for band in range(minhash.bands):
        first = _first_with_same(signatures["bands"][distinct, band])
        collides |= np.bincount(first, minlength=len(first))[first] > 1
    suspects = distinct[collides]
    buckets = _Buckets(signatures["bands"], suspects, scratch)

    @lru_cache(maxsize=2 * _MOST_CANDIDATES)
    def shingles_of(suspect: int) -> np.ndarray:
        return _shingles(text_of(int(suspects[suspect])), minhash.ngram)

    for suspect in range(len(suspects)):
        for candidate in buckets.candidates(suspect):
            found = _jaccard(shingles_of(suspect), shingles_of(candidate))
            if found >= minhash.threshold:
                yield Duplicate(int(suspects[suspect]), int(suspects[candidate]), found)
                break
        else:
            buckets.keep(suspect)


def _first_with_same(keys: np.ndarray) -> np.ndarray:
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    return first[group]


class _Buckets:
    """For each band, a linked list of the kept documents in each bucket.

    Dropped documents never enter, so a million near-copies of one text take a million comparisons.
    """

    def __init__(self, bands: np.ndarray, suspects: np.ndarray, scratch: Path) -> None:
        shape = (len(suspects), bands.shape[1])
        self._bands = np.arange(shape[1])
        self._bucket, self._newest, self._older = (on_disk(scratch, shape, np.int32) for _ in range(3))
        self._newest[:] = -1
        for band in self._bands:
            self._bucket[:, band] = _first_with_same(bands[suspects, band])

    def candidates(self, suspect: int) -> list[int]:
        """Kept documents that share a band with this one; those that share most come first."""
        shared: Counter[int] = Counter()
        bands = self._bands
        members = self._newest[self._bucket[suspect], bands]
        for _ in range(_KEPT_A_BUCKET):
            members, bands = members[members >= 0], bands[members >= 0]
            if not len(members):
                break
            shared.update(members.tolist())
            members = self._older[members, bands]
        return [candidate for candidate, _ in shared.most_common(_MOST_CANDIDATES)]

    def keep(self, suspect: int) -> None:
        buckets = self._bucket[suspect]
        self._older[suspect] = self._newest[buckets, self._bands]
        self._newest[buckets, self._bands] = suspect
