"""Writes a stock classifier as an ONNX graph, checks it against transformers, and quantises it to int8."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer

from hub_release.core.errors import InputError, first_line
from hub_release.encoder.onnx_engine import FileTokenizer, OnnxEngine
from hub_release.encoder.padded import longest_dense_input, pad_inputs
from hub_release.encoder.read_back import sample_texts
from hub_release.encoder.tokens import dummy_input, tokenize

_OPSET = 17
_TOLERANCE = 1e-3
_MAX_CAUSE_CHARACTERS = 200
_CLS_POOLED_FAMILIES = ("bert", "roberta", "xlm-roberta", "camembert", "electra")


@torch.no_grad()
def write_onnx(model: Any, input_names: list[str], window: int, file: Path) -> None:
    """Write the model's graph to `file`, and refuse one whose logits are not those of transformers."""
    refusal = f"This {model.config.model_type} cannot be exported"
    if window > longest_dense_input(model.config):
        raise InputError(f"{refusal}: one graph cannot switch to sparse attention. Use it as it is.")
    # Tracing can fix a length or a branch, so the file is tried on short, long and padded batches.
    batches = [
        _dummy_batch(model, input_names, lengths) for lengths in ([12, 7], [3], [min(window, 1024), 40, 5])
    ]
    stock_logits = [model(**batch).logits.numpy() for batch in batches]

    with _refuse_on_error(f"{refusal}: torch cannot trace it"):
        _trace(model, batches[0], file)
        session = OnnxEngine(file).session
    for batch, expected in zip(batches, stock_logits, strict=True):
        inputs = {graph_input.name: batch[graph_input.name].numpy() for graph_input in session.get_inputs()}
        with _refuse_on_error(f"{refusal}: its graph fails on texts of other lengths"):
            [logits] = session.run(None, inputs)
        if not np.allclose(logits, expected, rtol=_TOLERANCE, atol=_TOLERANCE):
            raise InputError(
                f"{refusal}: the graph's logits differ from those of transformers. Use it as it is."
            )


def _trace(model: Any, batch: dict[str, torch.Tensor], file: Path) -> None:
    """Trace the model on one batch, and write a graph whose batch size and length are free."""
    model.set_attn_implementation("eager")
    if model.config.model_type in _CLS_POOLED_FAMILIES:
        # Their heads read only the first token, so the last layer's MLP need not run on the others.
        projection = model.base_model.encoder.layer[-1].attention.output
        projection.register_forward_pre_hook(lambda _, inputs: tuple(states[:, :1] for states in inputs))
    axes = {name: {0: "batch_size", 1: "sequence_length"} for name in batch}
    # Tracing is far quicker than torch.export, which also writes this machine's paths into the graph.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _LogitsOnly(model, list(batch)).eval(),
            tuple(batch.values()),
            str(file),
            input_names=list(batch),
            output_names=["logits"],
            dynamic_axes=axes | {"logits": {0: "batch_size"}},
            opset_version=_OPSET,
            dynamo=False,
        )


@contextmanager
def _refuse_on_error(refusal: str) -> Iterator[None]:
    """Turn a library's error into an InputError. Those of ONNX Runtime and tokenizers have no base class."""
    try:
        yield
    except (OSError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"{refusal} ({first_line(error)[:_MAX_CAUSE_CHARACTERS]}). Use it as it is."
        ) from error


def write_tokenizer(tokenizer: Any, file: Path) -> None:
    """Write the tokenizer as transformers runs it, which may differ from the checkpoint's tokenizer.json."""
    refusal = f"{tokenizer.name_or_path} cannot be exported"
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise InputError(f"{refusal}: it has no fast tokenizer, which ONNX runtimes need. Use it as it is.")
    with _refuse_on_error(
        f"{refusal}: its tokenizer cannot be written as one file"
    ):  # RoFormer's runs Python
        backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    backend.no_padding()
    backend.enable_truncation(min(tokenizer.model_max_length, 10**6), direction=tokenizer.truncation_side)
    file.write_text(backend.to_str(), encoding="utf-8")

    texts = sample_texts(tokenizer)
    for pairs in (None, texts[::-1]):
        expected = tokenize(tokenizer, texts, pairs, max_length=None)
        actual = tokenize(FileTokenizer(file), texts, pairs, max_length=None)
        if [tokens.ids.tolist() for tokens in actual] != [tokens.ids.tolist() for tokens in expected]:
            raise InputError(f"{refusal}: its tokenizer's file gives other tokens. Use it as it is.")


def quantize(source: Path, target: Path) -> None:
    """Write an int8 copy of an ONNX model."""
    from onnxruntime.quantization import quantize_dynamic

    logging.disable(logging.WARNING)  # it advises a preprocessing step, on the root logger
    try:
        # With 7 bits a weight, sums cannot overflow on a CPU without VNNI.
        quantize_dynamic(source, target, per_channel=True, reduce_range=True)
    finally:
        logging.disable(logging.NOTSET)


class _LogitsOnly(torch.nn.Module):
    """A classifier with positional inputs and a single output, as tracing needs."""

    def __init__(self, model: Any, input_names: list[str]) -> None:
        super().__init__()
        self.model = model
        self.input_names = input_names

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.model(**dict(zip(self.input_names, inputs, strict=True))).logits


def _dummy_batch(model: Any, input_names: list[str], lengths: list[int]) -> dict[str, torch.Tensor]:
    """Return a padded batch of these lengths. Any input besides the ids and the mask is all zeros."""
    inputs = pad_inputs(model, [dummy_input(model.config, length) for length in lengths])
    return {name: inputs.get(name, torch.zeros_like(inputs["input_ids"])) for name in input_names}
