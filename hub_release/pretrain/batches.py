"""Masked batches.

They depend only on the seed, the epoch and each example's index, so a resumed run, or one with more
processes, sees the same examples and masks at each step.
"""

from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hub_release.encoder.tokens import Masked, Tokens
from hub_release.pretrain.settings import PhaseSettings, check_batch_fits
from hub_release.pretrain.tokenizing import Examples, TokenHeader

# These enter the random seeds, so that each use of randomness has an independent stream.
_SCHEDULE_STREAMS = {"constant": 1, "1-sqrt": 2}  # of the phases CX and LRD
_HELDOUT_STREAM = 3
_ORDER_STREAM = 1
_MASK_STREAM = 2

_READER_THREADS = 8  # a shared file system answers each read late, but answers many at once


@dataclass(frozen=True)
class LocalBatch:
    """One process's examples of a batch, and the size of the whole batch."""

    examples: list[Masked]
    global_tokens: int
    global_targets: int


class _UnreadExample(NamedTuple):
    corpus: Examples
    row: int
    mask_seed: list[int]


def assign_examples(
    lengths: Sequence[int], target_counts: Sequence[int], process: int, processes: int
) -> list[int]:
    """Return the indices of a batch's examples that one process takes. Those with no target go to none.

    The examples are dealt out in order of length, so that the processes have about as many tokens.
    """
    with_targets = [index for index, count in enumerate(target_counts) if count]
    return sorted(with_targets, key=lambda index: lengths[index])[process::processes]


def mask(ids: np.ndarray, header: TokenHeader, rate: float, rng: np.random.Generator) -> Masked:
    """Add the special tokens to an example, and choose the share `rate` of the others as targets.

    Of the targets, 80% become the mask token, 10% become a random token, and 10% stay.
    """
    inputs = np.concatenate([header.prefix, ids, header.suffix]).astype(np.int64)
    positions = _choose_positions(len(ids), rate, rng) + len(header.prefix)
    targets = inputs[positions]
    draws = rng.random(len(positions))
    random_ids = rng.integers(header.vocabulary, size=len(positions))
    inputs[positions] = np.select([draws < 0.8, draws < 0.9], [header.mask_id, random_ids], targets)
    return Masked(Tokens(inputs), positions, targets)


def heldout_batches(folder: Path, settings: PhaseSettings, size: int = 256) -> Iterator[list[Masked]]:
    """Yield a corpus's held-out examples. Every model gets the same masks, so that their losses compare."""
    examples = Examples(folder, "heldout")
    for start in range(0, len(examples), size):
        batch = []
        with examples.open() as file:
            for row in range(start, min(start + size, len(examples))):
                rng = np.random.default_rng([settings.seed, _HELDOUT_STREAM, row])
                batch.append(mask(examples.read(file, row), examples.header, settings.heldout_mask_rate, rng))
        yield batch


class Mixture:
    """The shuffled union of some corpora, as the batches of one phase of pretraining."""

    def __init__(self, folders: Mapping[str, Path], settings: PhaseSettings) -> None:
        self.corpora = {name: Examples(folder, "train") for name, folder in folders.items()}
        self._settings = settings
        self._corpus_starts = np.cumsum([0, *map(len, self.corpora.values())])
        self._example_count = int(self._corpus_starts[-1])
        check_batch_fits(list(folders), self._example_count, settings.batch_size)
        self._steps_per_epoch = self._example_count // settings.batch_size
        self._shuffled_epoch = -1
        self._order: np.ndarray = np.empty(0, np.int64)

        epoch_tokens = sum(corpus.tokens for corpus in self.corpora.values())
        self.token_budget = settings.tokens or epoch_tokens * (settings.epochs or 1)
        self.epochs = self.token_budget / epoch_tokens
        if settings.tokens:
            self.steps = max(1, round(self.epochs * self._example_count / settings.batch_size))
        else:
            self.steps = round(self._steps_per_epoch * self.epochs)

    def batches(self, first_step: int, process: int, processes: int) -> Generator[LocalBatch, None, None]:
        """Yield a process's examples for each step. The next are read while the caller trains on these."""
        with ThreadPoolExecutor(1) as loader:
            upcoming = loader.submit(self.read_batch, first_step, process, processes)
            for step in range(first_step, self.steps):
                current = upcoming.result()
                if step + 1 < self.steps:
                    upcoming = loader.submit(self.read_batch, step + 1, process, processes)
                yield current

    def read_batch(self, step: int, process: int = 0, processes: int = 1) -> LocalBatch:
        """Read and mask one process's examples of a step. Of the others, only the lengths are needed."""
        batch = self._choose_examples(step)
        lengths = [example.corpus.length(example.row) for example in batch]
        target_counts = [self._count_targets(example) for example in batch]
        indices = assign_examples(lengths, target_counts, process, processes)
        chunks = [[batch[index] for index in chunk] for chunk in np.array_split(indices, _READER_THREADS)]
        with ThreadPoolExecutor(_READER_THREADS) as readers:
            examples = [example for chunk in readers.map(self._read_and_mask, chunks) for example in chunk]
        special_tokens = sum(example.corpus.header.special_tokens for example in batch)
        return LocalBatch(examples, sum(lengths) + special_tokens, sum(target_counts))

    def _count_targets(self, example: _UnreadExample) -> int:
        """Count an example's targets without reading it, by repeating the first draw of `mask`."""
        rng = np.random.default_rng(example.mask_seed)
        return len(_choose_positions(example.corpus.length(example.row), self._settings.mask_rate, rng))

    def _choose_examples(self, step: int) -> list[_UnreadExample]:
        """Return the examples of a step, for all processes."""
        settings = self._settings
        epoch, step_in_epoch = divmod(step, self._steps_per_epoch)
        epoch_seed = [settings.seed, _SCHEDULE_STREAMS[settings.schedule], epoch]
        if epoch != self._shuffled_epoch:
            self._shuffled_epoch = epoch
            self._order = np.random.default_rng([*epoch_seed, _ORDER_STREAM]).permutation(self._example_count)
        start = step_in_epoch * settings.batch_size
        corpora = list(self.corpora.values())
        examples = []
        for index in self._order[start : start + settings.batch_size]:
            corpus_index = self._corpus_starts.searchsorted(index, side="right") - 1
            row = index - self._corpus_starts[corpus_index]
            examples.append(_UnreadExample(corpora[corpus_index], row, [*epoch_seed, _MASK_STREAM, index]))
        return examples

    def _read_and_mask(self, examples: Sequence[_UnreadExample]) -> list[Masked]:
        masked = []
        with ExitStack() as stack:
            corpora = {example.corpus for example in examples}
            files = {corpus: stack.enter_context(corpus.open()) for corpus in corpora}
            for corpus, row, mask_seed in examples:
                rng = np.random.default_rng(mask_seed)
                ids = corpus.read(files[corpus], row)
                masked.append(mask(ids, corpus.header, self._settings.mask_rate, rng))
        return masked


def _choose_positions(length: int, rate: float, rng: np.random.Generator) -> np.ndarray:
    return np.flatnonzero(rng.random(length) < rate)
