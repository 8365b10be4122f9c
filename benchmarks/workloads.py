"""The batches that both sides of the engine's benchmark are given."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers.trainer_pt_utils import get_length_grouped_indices

from hub_release.classify.data import load_task_data
from hub_release.encoder.tokens import Masked, Tokens, tokenize
from hub_release.pretrain.batches import mask
from hub_release.pretrain.tokenizing import TokenHeader
from hub_release.readers.tables.formats import open_table
from hub_release.readers.tables.table import find_text_column
from hub_release.tasks.loading import load_task

TASK = "sentiment"
STOCK_MICRO_BATCH = 32  # the most documents that the stock side pads together
LabelledRows = list[tuple[Tokens, int]]


def _chunks(values: Sequence[int], size: int) -> list[Sequence[int]]:
    return [values[start : start + size] for start in range(0, len(values), size)]


def _typical_steps(
    order: Sequence[int], lengths: Sequence[int], batch_size: int, count: int
) -> list[Sequence[int]]:
    """Cut an epoch into whole steps, and return the `count` that are most typical in padding and in size."""
    steps = [step for step in _chunks(order, batch_size) if len(step) == batch_size]
    step_lengths = [[lengths[index] for index in step] for step in steps]
    real = np.array([sum(step) for step in step_lengths])
    padded = np.array(
        [sum(len(batch) * max(batch) for batch in _chunks(step, STOCK_MICRO_BATCH)) for step in step_lengths]
    )
    padding_distance = abs(np.log(padded / real * real.sum() / padded.sum()))
    size_distance = abs(np.log(real / real.mean()))
    ranking = np.argsort(padding_distance + size_distance / 4, kind="stable")
    return [steps[index] for index in ranking[:count]]


def task_rows(tokenizer: Any, data: Path | None) -> LabelledRows:
    """Return the task's tokenised training rows."""
    train = load_task_data(load_task(TASK), data).train
    return list(zip(tokenize(tokenizer, train.texts), train.labels, strict=True))


def task_steps(rows: LabelledRows, batch_size: int, count: int, grouped: bool = False) -> list[LabelledRows]:
    """Return typical steps of a shuffled epoch, or of one that the stock Trainer has grouped by length."""
    lengths = [len(document) for document, _ in rows]
    generator = torch.Generator().manual_seed(0)
    if grouped:
        order = get_length_grouped_indices(lengths, batch_size, generator=generator)
    else:
        order = torch.randperm(len(rows), generator=generator).tolist()
    return [[rows[index] for index in step] for step in _typical_steps(order, lengths, batch_size, count)]


def shorten(rows: LabelledRows) -> LabelledRows:
    """Cut each row to 32 tokens, for a warm-up that makes the same calls in little time."""
    return [(Tokens(document.ids[:32]), label) for document, label in rows]


def web_texts(data: Path) -> list[str]:
    """Read the texts of the web corpus under `data`."""
    tables = [open_table(path) for path in sorted(data.glob("corpus/web/*.parquet"))]
    return [cells[find_text_column(table)] for table in tables for _, cells in table.rows()]


def mask_texts(tokenizer: Any, texts: Sequence[str], max_length: int, rate: float = 0.3) -> list[Masked]:
    """Tokenise and mask the texts as pretraining does."""
    header = TokenHeader(
        dtype="<u4",
        vocabulary=len(tokenizer),
        mask_id=tokenizer.mask_token_id,
        prefix=[tokenizer.cls_token_id],
        suffix=[tokenizer.sep_token_id],
    )
    rng = np.random.default_rng(0)
    documents = tokenize(tokenizer, texts, max_length=max_length)
    return [mask(document.ids[1:-1], header, rate, rng) for document in documents]


def mixed_steps(tokenizer: Any, texts: Sequence[str], count: int) -> list[list[Masked]]:
    """Return typical steps of four documents, each cut at 1,024 tokens."""
    examples = mask_texts(tokenizer, texts, 1024)
    order = np.random.default_rng(0).permutation(len(texts)).tolist()
    lengths = [len(example.tokens) for example in examples]
    return [[examples[index] for index in step] for step in _typical_steps(order, lengths, 4, count)]


def long_steps(tokenizer: Any, texts: Sequence[str], count: int) -> list[list[Masked]]:
    """Return steps of one document of 8,192 tokens, which is joined from shorter ones."""
    joined_texts = ["\n\n".join(texts[step::count])[:80_000] for step in range(count)]
    return [[example] for example in mask_texts(tokenizer, joined_texts, 8192)]
