"""Finds benchmark text in a document, whatever its case, spacing or punctuation."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from hub_release.corpus.filters.cleaning import repair
from hub_release.corpus.shingles import window_hashes

# Lengths count letters and digits only. A passage is indexed as overlapping pieces, so a shared run of
# PIECE + STRIDE is always found, and one shorter than PIECE only when it is a whole passage.
SHORTEST = 24
PIECE = 100
STRIDE = 50

_TABLE_BITS = 24
_SHIFT = np.uint64(64 - _TABLE_BITS)
_ASCII_MARKS = bytes(byte for byte in range(128) if not bytes([byte]).isalnum())
_OTHER_MARKS = re.compile(r"[^\x00-\x7f\w]")


def squeeze(text: str) -> bytes:
    """Only the letters and digits, in lower case and without accents."""
    if not text.isascii():
        text = _OTHER_MARKS.sub("", unicodedata.normalize("NFKD", text)).casefold()
    return text.encode().lower().translate(None, _ASCII_MARKS)


class BenchmarkIndex:
    def __init__(self, passages: Mapping[str, Iterable[str]]) -> None:
        """`passages` holds each task's texts."""
        self.tasks = list(passages)
        self.too_short = 0
        self._pieces: dict[bytes, dict[bytes, str]] = defaultdict(dict)
        for task, texts in passages.items():
            for text in set(texts):
                # Documents arrive repaired, but a change of case can hide a fault from the repair.
                forms = [squeeze(form) for form in {text, repair(text)}]
                self.too_short += all(len(form) < SHORTEST for form in forms)
                for form in forms:
                    for piece in _pieces_of(form):
                        self._pieces[piece[:SHORTEST]].setdefault(piece, task)
        self._may_open = np.zeros(1 << _TABLE_BITS if self._pieces else 0, bool)
        if self._pieces:
            self._may_open[window_hashes(b"".join(self._pieces), SHORTEST)[::SHORTEST] >> _SHIFT] = True

    def find(self, text: str) -> tuple[str, str] | None:
        """The task and the first piece of it that `text` holds."""
        if not self._pieces:
            return None
        squeezed = squeeze(text)
        slots = (window_hashes(squeezed, SHORTEST) >> _SHIFT).view(np.int64)
        for start in np.flatnonzero(self._may_open.take(slots)).tolist():
            if pieces := self._pieces.get(squeezed[start : start + SHORTEST]):
                found = [piece for piece in pieces if squeezed.startswith(piece, start)]
                if found:
                    return pieces[min(found)], min(found).decode(errors="ignore")
        return None


def _pieces_of(passage: bytes) -> list[bytes]:
    if len(passage) < SHORTEST:
        return []
    return [passage[start : start + PIECE] for start in range(0, len(passage) - PIECE, STRIDE)] + [
        passage[-PIECE:]
    ]
