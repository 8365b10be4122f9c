"""Finds benchmark text in a document, whatever its case, spacing or punctuation."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from hub_release.corpus.minhash import window_hashes
from hub_release.readers.repair import join_lines, repair

# Lengths count letters and digits only. A passage is indexed as overlapping pieces, so a shared run of
# PIECE + STRIDE is always found, and one shorter than PIECE only when it is a whole passage.
SHORTEST = 24
PIECE = 100
STRIDE = 50
QUOTATION = 200

_TABLE_BITS = 24
_SHIFT = np.uint64(64 - _TABLE_BITS)
_ASCII_MARKS = bytes(byte for byte in range(128) if not bytes([byte]).isalnum())
_OTHER_MARKS = re.compile(r"[^\x00-\x7f\w]")


def normalise(text: str) -> bytes:
    """Only the letters and digits, in lower case and without accents."""
    if not text.isascii():
        text = _OTHER_MARKS.sub("", unicodedata.normalize("NFKD", text)).casefold()
    return text.encode().lower().translate(None, _ASCII_MARKS)


class Overlap(NamedTuple):
    task: str
    cut: str  # the lines that hold benchmark text
    rest: str  # empty when the document quotes a benchmark at length


class BenchmarkIndex:
    def __init__(self, passages: Mapping[str, Iterable[str]]) -> None:
        """`passages` holds each task's texts."""
        self.tasks = list(passages)
        self.too_short = 0
        self._pieces: dict[bytes, dict[bytes, str]] = defaultdict(dict)  # the task, by opening and piece
        task_of = {text: task for task in reversed(self.tasks) for text in passages[task]}
        for text, task in task_of.items():
            # Documents arrive repaired, but a change of case can hide a fault from the repair.
            forms = sorted({normalise(form) for form in {text, repair(text)}})
            self.too_short += all(len(form) < SHORTEST for form in forms)
            for form in forms:
                for piece in _pieces_of(form):
                    self._pieces[piece[:SHORTEST]][piece] = task
        self._may_open = np.zeros(1 << _TABLE_BITS, bool)
        self._may_open[window_hashes(b"".join(self._pieces), SHORTEST)[::SHORTEST] >> _SHIFT] = True

    def overlap(self, text: str) -> Overlap | None:
        """A stock phrase costs a document one paragraph. A long quotation costs it all, because the
        document is then likely to be where the benchmark came from."""
        normalised = normalise(text)
        matches = list(self._matches(normalised))
        if not matches:
            return None
        shared = bytearray(len(normalised))
        for start, end, _ in matches:
            shared[start:end] = b"\1" * (end - start)
        cut: list[str] = []
        rest: list[str] = []
        start = 0
        for line in text.split("\n"):
            end = start + len(normalise(line))
            (cut if 1 in shared[start:end] else rest).append(line)
            start = end
        quotes = b"\1" * QUOTATION in shared
        return Overlap(matches[0][2], "\n".join(cut), "" if quotes else join_lines(rest))

    def _matches(self, normalised: bytes) -> Iterator[tuple[int, int, str]]:
        slots = (window_hashes(normalised, SHORTEST) >> _SHIFT).view(np.int64)
        for start in np.flatnonzero(self._may_open.take(slots)).tolist():
            if pieces := self._pieces.get(normalised[start : start + SHORTEST]):
                for piece, task in pieces.items():
                    if normalised.startswith(piece, start):
                        yield start, start + len(piece), task


def _pieces_of(passage: bytes) -> list[bytes]:
    if len(passage) < SHORTEST:
        return []
    starts = [*range(0, len(passage) - PIECE, STRIDE), max(0, len(passage) - PIECE)]
    return [passage[start : start + PIECE] for start in starts]
