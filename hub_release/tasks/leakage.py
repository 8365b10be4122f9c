"""Finds duplicates and near-duplicates, within rows and between two splits.

Two texts are near-duplicates if their sets of word trigrams, or shingles, have a Jaccard similarity of 0.8
or more. Two pairs of texts must also have the same first text. To avoid comparing all rows with each other,
both searches use prefix filtering, as in PPJoin: near-duplicates always share one of their rarest shingles.
"""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from hub_release.tasks.words import split_words

NEAR_JACCARD = 0.8
SHINGLE_WORDS = 3
Input = tuple[str, str | None]  # a row's text, and its pair if it has one
# The share of its shingles that a text has in common with a near-duplicate that is no shorter.
_OVERLAP_WITH_LONGER = 2 * NEAR_JACCARD / (1 + NEAR_JACCARD)
_YEAR = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)")


def input_key(row: Input) -> Input:
    """Return a key that is the same for inputs that differ only in case, spacing or Unicode form."""
    text, pair = row
    return _normalize(text), pair and _normalize(pair)


def letters_key(row: Input) -> Input:
    """Return a key that also ignores accents and punctuation, which cleaned copies of a text often lose."""
    text, pair = input_key(row)
    return _letters_and_digits(text), pair and _letters_and_digits(pair)


def exact_duplicates(rows: Sequence[Input], others: Sequence[Input]) -> set[int]:
    """Return the indices of the `rows` that are among `others`."""
    keys = set(map(input_key, others))
    return {index for index, row in enumerate(rows) if input_key(row) in keys}


def conflicting_rows(rows: Sequence[Input], labels: Sequence[object]) -> list[int]:
    """Return the indices of the rows whose text also occurs with another label."""
    keys = [input_key(row) for row in rows]
    labels_by_key = defaultdict(set)
    for key, label in zip(keys, labels, strict=True):
        labels_by_key[key].add(str(label))
    return [index for index, key in enumerate(keys) if len(labels_by_key[key]) > 1]


def similar_rows(rows: Sequence[Input], others: Sequence[Input]) -> set[int]:
    """Return the indices of the `rows` that have a duplicate or a near-duplicate among `others`."""
    # Many of `others` may match one long list of copies, which is then unpacked only once.
    copies_by_first = {copies[0]: copies for copies, _ in _find_near_duplicates(rows, others)}
    return {index for copies in copies_by_first.values() for index in copies}


def transliterations(rows: Sequence[Input], others: Sequence[Input]) -> dict[int, int]:
    """Find the `others` that equal one of `rows` but for signs spelt out in ASCII, such as EUR for €.

    The result maps an index of `others` to an index of `rows`.
    """
    return {
        other_index: copies[0]
        for copies, other_index in _find_near_duplicates(rows, others)
        if _is_transliteration(rows[copies[0]], others[other_index])
    }


def _is_transliteration(row: Input, other: Input) -> bool:
    words, other_words = (f"{text} {pair or ''}".split() for text, pair in (row, other))
    return len(words) == len(other_words) and all(
        word == other_word or word.isascii() != other_word.isascii()
        for word, other_word in zip(words, other_words, strict=True)
    )


def _find_near_duplicates(rows: Sequence[Input], others: Sequence[Input]) -> Iterator[tuple[list[int], int]]:
    """Yield each match, exact or near: the indices of a text's copies in `rows`, and an index of `others`.

    Only the shingles of `rows` are held in memory.
    """
    copies_by_shingles = defaultdict(list)
    for index, row in enumerate(rows):
        copies_by_shingles[_shingles(row)].append(index)
    frequency = Counter(shingle for shingles in copies_by_shingles for shingle in shingles)
    texts_by_shingle = defaultdict(list)
    for shingles in copies_by_shingles:
        rarest_first = sorted(shingles, key=lambda shingle: frequency[shingle])
        for shingle in _prefix(rarest_first, NEAR_JACCARD):
            texts_by_shingle[shingle].append(shingles)

    for other_index, other in enumerate(others):
        other_shingles = _shingles(other)
        candidates = {text for shingle in other_shingles for text in texts_by_shingle.get(shingle, ())}
        for shingles in sorted(candidates, key=lambda candidate: copies_by_shingles[candidate][0]):
            if _are_near(shingles, other_shingles):
                yield copies_by_shingles[shingles], other_index


def linked_rows(rows: Sequence[Input], groups: Sequence[object] | None = None) -> list[int]:
    """Cluster the rows that a chain of near-duplicates or of equal `groups` links.

    The result gives each row the index of its cluster's first row. Years are ignored, since reports repeat
    their paragraphs from one year to the next.
    """
    from scipy.cluster.hierarchy import DisjointSet

    undated_rows = [(_YEAR.sub("year", text), pair and _YEAR.sub("year", pair)) for text, pair in rows]
    clusters = DisjointSet(range(len(rows)))
    first_row_by_key: dict[object, int] = {}
    for index, key in [*enumerate(map(letters_key, undated_rows)), *enumerate(groups or ())]:
        if key is not None:
            clusters.merge(index, first_row_by_key.setdefault(key, index))
    _merge_near_duplicates(clusters, undated_rows)

    first_row_by_cluster: dict[int, int] = {}
    return [first_row_by_cluster.setdefault(clusters[index], index) for index in range(len(rows))]


def _merge_near_duplicates(clusters: Any, rows: Sequence[Input]) -> None:
    """Merge the clusters of every two rows that are near-duplicates. `clusters` is scipy's DisjointSet."""
    ranks_by_row, first_shared_rank = _rank_shingles(rows)
    # The rows so far, by shingle and then by cluster, so that a large cluster is passed over in one step.
    shorter_rows: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index in sorted(range(len(rows)), key=lambda index: len(ranks_by_row[index])):
        ranks = ranks_by_row[index].tolist()
        rank_set = frozenset(ranks)
        compared: set[int] = set()
        probes = [rank for rank in _prefix(ranks, NEAR_JACCARD) if rank >= first_shared_rank]
        for members in chain.from_iterable(shorter_rows[rank].values() for rank in probes):
            for other in members:
                if clusters.connected(index, other):  # and so with all of these members
                    break
                if other not in compared and _are_near(rank_set, ranks_by_row[other].tolist()):
                    clusters.merge(index, other)
                compared.add(other)
        for rank in _prefix(ranks, _OVERLAP_WITH_LONGER):
            if rank >= first_shared_rank:
                shorter_rows[rank][clusters[index]].append(index)


def _rank_shingles(rows: Sequence[Input]) -> tuple[list[np.ndarray], int]:
    """Rank all shingles from the rarest up.

    Return each row's sorted ranks, and the lowest rank that occurs in more than one row.
    """
    hashes_by_row = [np.fromiter(_shingles(row), np.int64) for row in rows]
    all_hashes = np.concatenate([np.empty(0, np.int64), *hashes_by_row])
    _, unique_index, counts = np.unique(all_hashes, return_inverse=True, return_counts=True)
    all_ranks = np.argsort(np.argsort(counts))[unique_index]
    row_ends = np.cumsum([len(hashes) for hashes in hashes_by_row])
    return [np.sort(ranks) for ranks in np.split(all_ranks, row_ends[:-1])], (counts == 1).sum()


def _prefix(shingles: list[int], overlap: float) -> list[int]:
    """Return the shortest prefix that any text with the share `overlap` of these shingles must intersect."""
    return shingles[: len(shingles) - math.floor(overlap * len(shingles)) + 1]


def _are_near(shingles: frozenset[int], other_shingles: Collection[int]) -> bool:
    shared = len(shingles.intersection(other_shingles))
    return shared / (len(shingles) + len(other_shingles) - shared) >= NEAR_JACCARD


def _shingles(row: Input) -> frozenset[int]:
    """Hash the word trigrams of a text, or those of a pair's second text together with its first."""
    text, pair = input_key(row)
    query = text if pair else ""
    passage = pair or text
    words = split_words(passage) or [passage]
    starts = range(max(1, len(words) - SHINGLE_WORDS + 1))
    return frozenset(hash((query, *words[start : start + SHINGLE_WORDS])) for start in starts)


def _normalize(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _letters_and_digits(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text))) or text
