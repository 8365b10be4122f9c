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
    """Runs an ONNX classifier, with one text at a time on each core.

    So nothing is padded, and no text shifts the int8 scales of another.
    """

    def __init__(self, file: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
        self._input_names = [graph_input.name for graph_input in self.session.get_inputs()]

    def classify(self, documents: Sequence[Tokens]) -> np.ndarray:
        """Return the logits, as (documents, labels). A long document's are the mean over its windows."""
        thread_setting = os.environ.get("OMP_NUM_THREADS", "")
        threads = int(thread_setting) if thread_setting.isdecimal() else 0
        progress = Progress("logits, texts", len(documents))
        logits = []
        with ThreadPoolExecutor(threads or cpu_count()) as pool:
            for document_logits in pool.map(self._document_logits, documents):
                logits.append(document_logits)
                progress.advance(1)
        if not np.isfinite(logits).all():
            raise StepError("The export's logits hold NaN or infinity, so they give no answer. Export again.")
        return np.array(logits)

    def _document_logits(self, document: Tokens) -> np.ndarray:
        return np.mean([self._window_logits(window) for window in document.windows], axis=0)

    def _window_logits(self, window: Tokens) -> np.ndarray:
        arrays = {
            "input_ids": window.ids,
            "attention_mask": np.ones_like(window.ids),
            "token_type_ids": window.type_ids_or_zeros,
        }
        inputs = {name: arrays[name][None].astype(np.int64) for name in self._input_names}
        [logits] = self.session.run(None, inputs)
        return logits[0]


class FileTokenizer:
    """A tokenizer.json that `tokens.tokenize` can call like a stock tokenizer, without transformers."""

    def __init__(self, file: Path) -> None:
        self._backend = Tokenizer.from_file(str(file))
        self._truncation_side = (self._backend.truncation or {}).get("direction", "right")

    def __call__(self, texts: list[str], pairs: list[str] | None, max_length: int | None, **_: Any) -> dict:
        """Tokenise texts or pairs, without padding."""
        self._backend.no_truncation()
        if max_length:
            self._backend.enable_truncation(max_length, direction=self._truncation_side)
        encodings = self._backend.encode_batch_fast(list(zip(texts, pairs, strict=True)) if pairs else texts)
        return {
            "input_ids": [encoding.ids for encoding in encodings],
            "token_type_ids": [encoding.type_ids for encoding in encodings],
            "special_tokens_mask": [encoding.special_tokens_mask for encoding in encodings],
        }
