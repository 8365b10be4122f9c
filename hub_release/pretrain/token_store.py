"""A tokenised corpus on disk: one file of ids, and where each example lies in it."""

from pathlib import Path
from typing import Literal

import numpy as np

from hub_release.core.files import Stored

IDS, HEADER = "ids.bin", "tokens.json"


class TokenHeader(Stored):
    dtype: Literal["<u2", "<u4"]
    vocabulary: int
    mask_id: int
    prefix: list[int]  # the special tokens around an example; they are not stored
    suffix: list[int]


class Examples:
    """One split. `<split>.npy` holds a start and a length for each example."""

    def __init__(self, folder: Path, split: Literal["train", "heldout"]) -> None:
        self.header = TokenHeader.read(folder / HEADER)
        self._spans = np.load(folder / f"{split}.npy", mmap_mode="r")
        self._ids = folder / IDS
        self._dtype = np.dtype(self.header.dtype)

    def __len__(self) -> int:
        return len(self._spans)

    def __getitem__(self, index: int) -> np.ndarray:
        """Read, not mapped: mapped pages would count against a job's memory as an epoch goes by."""
        start, length = map(int, self._spans[index])
        return np.fromfile(self._ids, self._dtype, length, offset=start * self._dtype.itemsize)

    @property
    def tokens(self) -> int:
        special = len(self.header.prefix) + len(self.header.suffix)
        return int(self._spans[:, 1].sum()) + special * len(self)
