"""The one way in which pretraining, fine-tuning, the probe and prediction run a model."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hub_release.core.errors import InputError, StepError
from hub_release.core.progress import Progress
from hub_release.encoder import hardware
from hub_release.encoder.attention import best_attention
from hub_release.encoder.hardware import reuse_freed_memory
from hub_release.encoder.packed import PackedForward
from hub_release.encoder.padded import PaddedForward
from hub_release.encoder.runtime import Runtime
from hub_release.encoder.tokens import Tokens, token_count

_MICRO_BATCH_TOKENS = {"cpu": 2_048, "cuda": 16_384}
# A narrower model spends more on converting to bf16 than it gains, and frees no large blocks.
_WIDE = 256
_USUAL_SHARE_OF_MATMUL_RATE = 0.7


class Engine:
    """`expected_tokens` is how many the caller will train on, which decides what is worth setting up."""

    def __init__(self, model: Any, runtime: Runtime = Runtime(), expected_tokens: int = 0) -> None:  # noqa: B008
        self.device = hardware.best_device()
        self.model = model.to(self.device)
        self.micro_batch_tokens = runtime.micro_batch_tokens or _MICRO_BATCH_TOKENS[self.device.type]
        wide = getattr(model.config, "hidden_size", 0) >= _WIDE
        if wide and expected_tokens and self.device.type == "cpu":
            reuse_freed_memory()
        bf16_pays = wide and hardware.has_fast_bf16(self.device)
        bf16 = bf16_pays if runtime.precision == "auto" else runtime.precision == "bf16"
        self.dtype = torch.bfloat16 if bf16 else torch.float32

        self._forward: PackedForward | PaddedForward
        if model.config.model_type == "modernbert":
            compiled = self._compiles(runtime, expected_tokens)
            attention = best_attention(self.device, self.dtype)
            self._forward = PackedForward(model, attention, compiled, runtime.gradient_checkpointing)
            path = f"padding-free, {attention.name}{', compiled' if compiled else ''}"
        else:
            self._forward = PaddedForward(model, runtime.gradient_checkpointing)
            path = f"stock, {'sorted by length' if self._forward.ignores_padding else 'without padding'}"
        self.description = {
            "device": hardware.device_name(self.device),
            "precision": "bf16" if bf16 else "fp32",
            "engine": path,
        }

    def _compiles(self, runtime: Runtime, expected_tokens: int) -> bool:
        if runtime.compile == "auto":
            operations = expected_tokens * self.flops_per_token(training=True)
            return hardware.compiling_repays(self.device, self.dtype, operations)
        if runtime.compile and not hardware.has_compiler(self.device):
            raise InputError("`compile: true` needs a C++ compiler. Install g++, or set `compile: auto`.")
        return runtime.compile

    def micro_batches(self, documents: Sequence[Tokens]) -> list[list[int]]:
        """Indices, longest first, in groups of similar cost. A longer document goes alone."""
        lengths = [len(document) for document in documents]
        total = sum(lengths)
        parts = -(-total // self.micro_batch_tokens)
        batches: list[list[int]] = []
        held: list[int] = []
        for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
            # Even parts avoid a last one so small that its products run slowly.
            full = not held or sum(held) * parts >= total
            if full or self._forward.cost([*held, lengths[index]]) > self.micro_batch_tokens:
                batches.append([])
                held = []
            batches[-1].append(index)
            held.append(lengths[index])
        return batches

    def class_logits(self, documents: Sequence[Tokens]) -> Tensor:
        """One micro-batch: a row for each document."""
        with self._precision():
            return self._forward.class_logits(documents).float()

    def masked_logits(self, documents: Sequence[Tokens], positions: Sequence[np.ndarray]) -> Tensor:
        """One micro-batch: a row for each of each document's `positions`."""
        with self._precision():
            return self._forward.masked_logits(documents, positions).float()

    def classify(self, documents: Sequence[Tokens]) -> np.ndarray:
        return self._infer(self._forward.class_logits, documents, "logits")

    def embed(self, documents: Sequence[Tokens]) -> np.ndarray:
        """The mean of each document's final states."""
        return self._infer(self._forward.pooled, documents, "embeddings")

    def flops_per_token(self, training: bool) -> int:
        """In the linear layers, which is nearly all of the work on short texts."""
        linear = [module for module in self.model.base_model.modules() if isinstance(module, torch.nn.Linear)]
        return (6 if training else 2) * sum(module.weight.numel() for module in linear)

    def seconds_per_token(self, training: bool) -> float:
        """An estimate, from a moment of matrix multiplication or of the stock model itself."""
        if isinstance(self._forward, PaddedForward):
            with self._precision():
                return (3 if training else 1) * self._forward.inference_seconds(self.micro_batch_tokens // 4)
        rate = hardware.matmul_rate(self.device, self.dtype, self.model.config.hidden_size)
        return self.flops_per_token(training) / (rate * _USUAL_SHARE_OF_MATMUL_RATE)

    def _infer(
        self, forward: Callable[[Sequence[Tokens]], Tensor], documents: Sequence[Tokens], what: str
    ) -> np.ndarray:
        rows = np.empty(0, np.float32)
        progress = Progress(f"{what}, tokens", token_count(documents))
        was_training = self.model.training
        self.model.eval()
        # One autocast block for all batches converts each weight once.
        with torch.no_grad(), self._precision():
            for indices in self.micro_batches(documents):
                batch = [documents[index] for index in indices]
                output = require_finite(forward(batch), what).float().cpu().numpy()
                rows = rows if rows.size else np.empty((len(documents), output.shape[1]), np.float32)
                rows[indices] = output
                progress.advance(token_count(batch))
        self.model.train(was_training)
        return rows

    def _precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)


def require_finite(values: Tensor, what: str) -> Tensor:
    if not values.isfinite().all():
        raise StepError(
            f"The model's {what} hold NaN or infinity, so they give no answer. Check its weights."
        )
    return values
