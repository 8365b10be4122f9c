"""Masked batches. They depend only on the seed, the epoch and each example's index, so a resumed
run, or one with more processes, sees exactly the same."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from hub_release.encoder.tokens import Masked, Tokens
from hub_release.pretrain.settings import PhaseSettings, check_batch_fits
from hub_release.pretrain.tokenizing import Examples, TokenHeader

_STREAMS = {"constant": 1, "1-sqrt": 2, "heldout": 3}
_ORDER, _MASKS = 1, 2


def mask(ids: np.ndarray, header: TokenHeader, rate: float, random: np.random.Generator) -> Masked:
    """Of the chosen tokens, 80% become the mask, 10% a random token, and 10% stay."""
    inputs = np.concatenate([header.prefix, ids, header.suffix]).astype(np.int64)
    positions = np.flatnonzero(random.random(len(ids)) < rate) + len(header.prefix)
    targets = inputs[positions]
    fate = random.random(len(positions))
    noise = random.integers(header.vocabulary, size=len(positions))
    inputs[positions] = np.select([fate < 0.8, fate < 0.9], [header.mask_id, noise], targets)
    return Masked(Tokens(inputs), positions, targets)


class Mixture:
    """The shuffled union of some corpora."""

    def __init__(self, folders: Mapping[str, Path], settings: PhaseSettings) -> None:
        self.corpora = {name: Examples(folder, "train") for name, folder in folders.items()}
        self._parts, self._settings = list(self.corpora.values()), settings
        self._starts = np.cumsum([0, *map(len, self._parts)])
        self._epoch, self._order = -1, np.empty(0)
        self._steps_per_epoch = int(self._starts[-1]) // settings.batch_size
        check_batch_fits(list(folders), int(self._starts[-1]), settings.batch_size)
        size = sum(corpus.tokens for corpus in self._parts)
        self.tokens = settings.tokens or size * (settings.epochs or 1)
        self.epochs = self.tokens / size
        batches = settings.tokens and self.epochs * self._starts[-1] / settings.batch_size
        self.steps = max(1, round(batches or self._steps_per_epoch * self.epochs))

    def batch(self, step: int) -> list[Masked]:
        epoch, place = divmod(step, self._steps_per_epoch)
        key = [self._settings.seed, _STREAMS[self._settings.schedule], epoch]
        if epoch != self._epoch:
            self._epoch = epoch
            self._order = np.random.default_rng([*key, _ORDER]).permutation(self._starts[-1])
        size, batch = self._settings.batch_size, []
        for index in self._order[place * size : (place + 1) * size]:
            part = np.searchsorted(self._starts, index, side="right") - 1
            corpus, random = self._parts[part], np.random.default_rng([*key, _MASKS, index])
            batch.append(
                mask(corpus[index - self._starts[part]], corpus.header, self._settings.mask_rate, random)
            )
        return batch


def heldout_batches(folder: Path, settings: PhaseSettings, size: int = 256) -> Iterator[list[Masked]]:
    """The same masks for every model, so that their losses compare."""
    examples = Examples(folder, "heldout")
    for start in range(0, len(examples), size):
        yield [
            mask(
                examples[index],
                examples.header,
                settings.heldout_mask_rate,
                np.random.default_rng([settings.seed, _STREAMS["heldout"], index]),
            )
            for index in range(start, min(start + size, len(examples)))
        ]
