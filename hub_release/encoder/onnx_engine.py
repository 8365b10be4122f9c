"""Runs a classifier's ONNX export on the CPU. It imports neither torch nor transformers."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from joblib import cpu_count
from tokenizers import Tokenizer

from hub_release.core.errors import StepError
from hub_release.core.progress import Progress
from hub_release.encoder.tokens import Tokens

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it is read once, at the import
import onnxruntime

onnxruntime.disable_telemetry_events()  # for Windows, which ignores the variable


class OnnxEngine:
    """Each core takes one text at a time: nothing is padded, and no text shifts another's int8 scales."""

    def __init__(self, file: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self.session.get_inputs()]

    def classify(self, documents: Sequence[Tokens]) -> np.ndarray:
        asked, rows = os.environ.get("OMP_NUM_THREADS", ""), []
        progress = Progress("logits, texts", len(documents))
        with ThreadPoolExecutor((asked.isdecimal() and int(asked)) or cpu_count()) as pool:
            for row in pool.map(self._logits, documents):
                rows.append(row)
                progress.advance(1)
        logits = np.array(rows)
        if not np.isfinite(logits).all():
            raise StepError("The export's logits hold NaN or infinity, so they give no answer. Export again.")
        return logits

    def _logits(self, document: Tokens) -> np.ndarray:
        return np.mean([self._run(window) for window in document.windows], axis=0)

    def _run(self, window: Tokens) -> np.ndarray:
        types = np.zeros_like(window.ids) if window.types is None else window.types
        known = {"input_ids": window.ids, "attention_mask": np.ones_like(window.ids), "token_type_ids": types}
        [logits] = self.session.run(None, {name: known[name][None].astype(np.int64) for name in self._inputs})
        return logits[0]


class FileTokenizer:
    """A tokenizer.json, which answers the call that `tokens.tokenize` makes of a stock tokenizer."""

    def __init__(self, file: Path) -> None:
        self._backend = Tokenizer.from_file(str(file))
        self._side = (self._backend.truncation or {}).get("direction", "right")

    def __call__(self, texts: list[str], pairs: list[str] | None, max_length: int | None, **_: Any) -> dict:
        self._backend.no_truncation()
        if max_length:
            self._backend.enable_truncation(max_length, direction=self._side)
        found = self._backend.encode_batch_fast(list(zip(texts, pairs, strict=True)) if pairs else texts)
        return {
            "input_ids": [each.ids for each in found],
            "token_type_ids": [each.type_ids for each in found],
            "special_tokens_mask": [each.special_tokens_mask for each in found],
        }
