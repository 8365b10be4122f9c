"""Hashes of every window of a text, computed in a few passes of numpy."""

import numpy as np

_WORD = 8
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)
_CHAIN = np.uint64(0xBF58476D1CE4E5B9)
_FOLD = np.uint64(32)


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
