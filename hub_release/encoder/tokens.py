"""Texts as token ids, without padding."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, NamedTuple, TypeVar

import numpy as np

T = TypeVar("T")
_Row = tuple[str, str | None]  # a text, and the second text of its pair if it has one

_BATCH_CHARACTERS = 200_000


@dataclass(frozen=True, eq=False)
class Tokens:
    """One tokenised document. If it is too long for one forward pass, it holds its windows end to end."""

    ids: np.ndarray
    type_ids: np.ndarray | None = None  # each token's half of a pair, for the models that read it
    window_starts: tuple[int, ...] = ()  # where each window after the first begins
    truncated: bool = False

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def type_ids_or_zeros(self) -> np.ndarray:
        """The token type ids, which are all 0 if the tokenizer gave none."""
        return np.zeros_like(self.ids) if self.type_ids is None else self.type_ids

    @property
    def windows(self) -> "list[Tokens]":
        """Each window as a document of its own. A short document is a single window."""
        return [self.take(positions) for positions in np.split(np.arange(len(self)), self.window_starts)]

    def take(self, positions: np.ndarray) -> "Tokens":
        """Return a document of the tokens at these positions."""
        return Tokens(self.ids[positions], None if self.type_ids is None else self.type_ids[positions])


@dataclass(frozen=True, eq=False)
class Masked:
    """An example for masked language modelling: the model must predict `targets` at `positions`."""

    tokens: Tokens  # with the masks applied
    positions: np.ndarray
    targets: np.ndarray


class _Encoding(NamedTuple):
    tokens: Tokens
    special_tokens_mask: list[int]  # 1 for each token that the tokenizer added


def tokenize(
    tokenizer: Any,
    texts: Sequence[str],
    pairs: Sequence[str] | None = None,
    max_length: int | None = 512,
    window: int | None = None,
) -> list[Tokens]:
    """Tokenise texts, or pairs of texts, with a stock tokenizer.

    A document is truncated at `max_length`. If it is still longer than `window`, it is split into windows.
    """
    return [
        _fit_length(tokenizer, row, encoding, max_length, window)
        for batch in in_batches(zip_longest(texts, pairs or ()), lambda row: len(row[0]) + len(row[1] or ""))
        for row, encoding in zip(batch, _encode(tokenizer, batch, max_length=None), strict=True)
    ]


def _encode(tokenizer: Any, rows: Sequence[_Row], max_length: int | None) -> Iterator[_Encoding]:
    """Call the tokenizer once, on rows that are either all pairs or all single texts."""
    output = tokenizer(
        [text for text, _ in rows],
        [pair for _, pair in rows if pair is not None] or None,
        truncation=max_length is not None,
        max_length=max_length,
        return_attention_mask=False,
        return_special_tokens_mask=True,
        verbose=False,
    )
    columns = (output["input_ids"], output.get("token_type_ids", ()), output["special_tokens_mask"])
    for ids, type_ids, special_tokens_mask in zip_longest(*columns):
        tokens = Tokens(np.array(ids, np.int32), None if type_ids is None else np.array(type_ids, np.int8))
        yield _Encoding(tokens, special_tokens_mask)


def _fit_length(
    tokenizer: Any, row: _Row, encoding: _Encoding, max_length: int | None, window: int | None
) -> Tokens:
    """Truncate a row's full encoding at `max_length`, and split what is left into windows if need be."""
    truncated = max_length is not None and len(encoding.tokens) > max_length
    if truncated:
        [encoding] = _encode(tokenizer, [row], max_length)
    if window is None or len(encoding.tokens) <= window:
        return replace(encoding.tokens, truncated=truncated)
    if windowed := _split_into_windows(encoding, window):
        return replace(windowed, truncated=truncated)
    [encoding] = _encode(tokenizer, [row], window)
    return replace(encoding.tokens, truncated=True)


def _split_into_windows(encoding: _Encoding, window: int) -> Tokens | None:
    """Split a document into windows of equal length, each of at most `window` tokens.

    Every window repeats the special tokens and the shorter text of a pair. Return None if those would fill
    more than half of a window.
    """
    document = encoding.tokens
    text_spans = np.flatnonzero(np.diff([1, *encoding.special_tokens_mask, 1])).reshape(-1, 2)
    start, end = max(text_spans, key=lambda span: span[1] - span[0])
    repeated_length = len(document) - (end - start)
    if repeated_length > window / 2:
        return None
    window_count = math.ceil((end - start) / (window - repeated_length))
    chunks = np.array_split(np.arange(start, end), window_count)
    windows = [np.r_[:start, chunk, end : len(document)] for chunk in chunks]  # as positions in the document
    window_starts = np.cumsum([len(positions) for positions in windows[:-1]])
    return replace(document.take(np.concatenate(windows)), window_starts=tuple(window_starts.tolist()))


def in_batches(rows: Iterable[T], count_characters: Callable[[T], int]) -> Iterator[list[T]]:
    """Group rows into batches for a tokenizer, whose memory grows with all the text of one call."""
    batch = []
    characters = 0
    for row in rows:
        batch.append(row)
        characters += count_characters(row)
        if characters >= _BATCH_CHARACTERS:
            yield batch
            batch = []
            characters = 0
    if batch:
        yield batch


def token_count(documents: Iterable[Tokens]) -> int:
    """Count the tokens of all documents."""
    return sum(map(len, documents))


def dummy_input(config: Any, length: int) -> Tokens:
    """Return a document of at most `length` tokens that any model with this config accepts."""
    max_positions = getattr(config, "max_position_embeddings", None) or 0
    if max_positions > 2:
        length = min(length, max_positions - 2)  # RoBERTa and its kin reserve two positions
    eos_id = getattr(config, "eos_token_id", None)
    excluded_ids = (eos_id, getattr(config, "pad_token_id", None))
    lowest_ids = range(min(10, getattr(config, "vocab_size", 10)))
    ids = np.resize([token_id for token_id in lowest_ids if token_id not in excluded_ids], length)
    if isinstance(eos_id, int) and eos_id < getattr(config, "vocab_size", 0):
        ids[-1] = eos_id  # some heads read that token's state
    return Tokens(ids)
