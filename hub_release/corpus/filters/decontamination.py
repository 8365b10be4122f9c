"""Find benchmark text in a document, whatever its case, spacing or punctuation.

All lengths count letters and digits only. A benchmark's passage is indexed as overlapping snippets, so a
shared run of `_SNIPPET_LENGTH + _SNIPPET_STRIDE` is always found. One shorter than a snippet is found only
when it is a whole passage.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from hub_release.corpus.minhash import window_hashes
from hub_release.readers.repair import join_lines, repair

MIN_PASSAGE_LENGTH = 24  # also the length of the prefix by which a snippet is looked up
_SNIPPET_LENGTH = 100
_SNIPPET_STRIDE = 50
_QUOTATION_LENGTH = 200

_SLOT_BITS = 24
_ASCII_MARKS = bytes(byte for byte in range(128) if not bytes([byte]).isalnum())
_OTHER_MARKS = re.compile(r"[^\x00-\x7f\w]")


class Overlap(NamedTuple):
    """A document's text, divided by whether it is shared with a benchmark."""

    task: str
    removed: str  # the lines that hold benchmark text
    remaining: str  # empty when the document quotes a benchmark at length


class _Match(NamedTuple):
    start: int  # in the normalised text
    end: int
    task: str


class BenchmarkIndex:
    """The texts of some tasks, indexed for finding them in documents."""

    def __init__(self, passages_by_task: Mapping[str, Iterable[str]]) -> None:
        self.tasks = list(passages_by_task)
        self.too_short = 0  # the passages that are not looked for
        self._snippets: dict[bytes, dict[bytes, str]] = defaultdict(dict)  # the task, by prefix and snippet
        # A text of several tasks counts for the first.
        task_of = {text: task for task in reversed(self.tasks) for text in passages_by_task[task]}
        for text, task in task_of.items():
            # Documents arrive repaired, but a change of case can hide a fault from the repair.
            forms = sorted({_normalise(form) for form in {text, repair(text)}})
            if all(len(form) < MIN_PASSAGE_LENGTH for form in forms):
                self.too_short += 1
            for form in forms:
                for snippet in _split_into_snippets(form):
                    self._snippets[snippet[:MIN_PASSAGE_LENGTH]][snippet] = task
        # A table of the prefixes' hashes lets numpy rule out nearly every position of a document.
        prefix_slots = _window_slots(b"".join(self._snippets))[::MIN_PASSAGE_LENGTH]
        self._is_prefix_slot = np.zeros(1 << _SLOT_BITS, bool)
        self._is_prefix_slot[prefix_slots] = True

    def find_overlap(self, text: str) -> Overlap | None:
        """Return what a document shares with the benchmarks, if anything.

        A stock phrase costs a document one paragraph. A long quotation costs it all, because the
        document is then likely to be where the benchmark came from.
        """
        normalised = _normalise(text)
        matches = list(self._find_matches(normalised))
        if not matches:
            return None
        is_shared = np.zeros(len(normalised), bool)
        for match in matches:
            is_shared[match.start : match.end] = True
        shared_lines = []
        other_lines = []
        start = 0
        for line in text.split("\n"):
            end = start + len(_normalise(line))
            if is_shared[start:end].any():
                shared_lines.append(line)
            else:
                other_lines.append(line)
            start = end
        has_quotation = b"\1" * _QUOTATION_LENGTH in is_shared.tobytes()
        remaining = "" if has_quotation else join_lines(other_lines)
        return Overlap(matches[0].task, "\n".join(shared_lines), remaining)

    def _find_matches(self, normalised: bytes) -> Iterator[_Match]:
        possible_starts = np.flatnonzero(self._is_prefix_slot.take(_window_slots(normalised)))
        for start in possible_starts.tolist():
            prefix = normalised[start : start + MIN_PASSAGE_LENGTH]
            for snippet, task in self._snippets.get(prefix, {}).items():
                if normalised.startswith(snippet, start):
                    yield _Match(start, start + len(snippet), task)


def _normalise(text: str) -> bytes:
    """Return only the letters and digits, in lower case and without accents."""
    if not text.isascii():
        text = _OTHER_MARKS.sub("", unicodedata.normalize("NFKD", text)).casefold()
    return text.encode().lower().translate(None, _ASCII_MARKS)


def _window_slots(normalised: bytes) -> np.ndarray:
    """Return a hash of `_SLOT_BITS` bits for the prefix that starts at each position."""
    return (window_hashes(normalised, MIN_PASSAGE_LENGTH) >> np.uint64(64 - _SLOT_BITS)).view(np.int64)


def _split_into_snippets(passage: bytes) -> list[bytes]:
    if len(passage) < MIN_PASSAGE_LENGTH:
        return []
    last_start = max(0, len(passage) - _SNIPPET_LENGTH)
    starts = [*range(0, last_start, _SNIPPET_STRIDE), last_start]
    return [passage[start : start + _SNIPPET_LENGTH] for start in starts]
