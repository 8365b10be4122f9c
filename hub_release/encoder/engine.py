"""The engine, through which pretraining, fine-tuning, the probe and prediction all run a model."""

import gc
import math
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint
from transformers.pytorch_utils import Conv1D

from hub_release.core.errors import InputError, StepError, first_line
from hub_release.core.progress import Progress, say, say_once
from hub_release.encoder import hardware
from hub_release.encoder.attention import SdpaAttention, choose_attention
from hub_release.encoder.bert import BertForward, DistilBertForward, RobertaForward
from hub_release.encoder.kernels import (
    ChunkedCrossEntropy,
    bf16_linear,
    linear_weights,
    onednn_linear,
    stock_linear,
)
from hub_release.encoder.modernbert import ModernBertForward
from hub_release.encoder.packed import Linear, PackedForward, Positions
from hub_release.encoder.padded import PaddedForward
from hub_release.encoder.runtime import Runtime
from hub_release.encoder.tokens import Masked, Tokens, dummy_input, token_count

T = TypeVar("T")
MicroBatches = list[list[int]]  # each is a list of indices into the documents
DocumentForward = Callable[[Sequence[Tokens]], Tensor]  # returns a row for each document

_PACKED_FORWARDS: dict[str, type[PackedForward]] = {
    "modernbert": ModernBertForward,
    "bert": BertForward,
    "roberta": RobertaForward,
    "xlm-roberta": RobertaForward,
    "camembert": RobertaForward,
    "distilbert": DistilBertForward,
}
_MAX_FROZEN_STATE_BYTES = 2**30  # 350,000 tokens at a hidden size of 768
_HALF_MATMUL_WIDTH = 384  # a model this wide spends about half of a step in matrix products


class Engine:
    """Runs a stock model on a device, in micro-batches that fit into its memory.

    `expected_tokens` is how many tokens the caller will train on. It decides whether compiling pays,
    and whether a narrow model uses bf16.
    """

    def __init__(self, model: Any, runtime: Runtime = Runtime(), expected_tokens: int = 0) -> None:  # noqa: B008
        self.model = model
        self.device = _choose_working_device(model, runtime.device)
        with hardware.memory_errors():
            model.to(self.device)

        is_narrow = hardware.is_narrow(getattr(model.config, "hidden_size", None))
        if self.device.type == "cuda":
            # cuDNN's attention takes about a second to plan each new shape, and here shapes keep changing.
            torch.backends.cuda.enable_cudnn_sdp(False)
        if self.device.type == "cpu":
            hardware.use_one_thread(is_narrow)
            if expected_tokens:
                hardware.reuse_freed_memory()

        self._has_bf16_linears = expected_tokens > 0 and self._prefers_bf16_linears(runtime)
        precision = runtime.precision
        if precision == "auto":
            autocast_pays = not is_narrow and hardware.has_fast_bf16(self.device)
            precision = "bf16" if autocast_pays or self._has_bf16_linears else "fp32"
        self.dtype = torch.bfloat16 if precision == "bf16" else torch.float32
        self._uses_autocast = precision == "bf16" and not self._has_bf16_linears
        self.micro_batch_tokens = runtime.micro_batch_tokens or hardware.micro_batch_tokens(
            model, self.device, self.dtype
        )

        self._forward = self._build_forward(runtime, expected_tokens)
        self._gradient_checkpointing = runtime.gradient_checkpointing
        if self._gradient_checkpointing:
            self._forward.enable_gradient_checkpointing()
        self.description = {
            "device": hardware.device_name(self.device),
            "precision": precision,
            "engine": self._forward.description,
        }

    def _build_forward(self, runtime: Runtime, expected_tokens: int) -> PackedForward | PaddedForward:
        """Choose the forward pass, with its attention kernel and its linear layers."""
        forward_class = _packed_forward_class(self.model)
        if forward_class is None:
            return PaddedForward(self.model)
        config = self.model.config
        linear = self._choose_linear(runtime)
        can_compile = forward_class.can_compile and linear is stock_linear
        compiled = can_compile and self._should_compile(runtime, expected_tokens)
        head_dim = config.hidden_size // config.num_attention_heads
        attention_class = choose_attention(self.device, self.dtype, head_dim)
        return forward_class(self.model, attention_class, linear, compiled)

    def _prefers_bf16_linears(self, runtime: Runtime) -> bool:
        """Return whether training should cast only the linear layers to bf16, in place of autocast."""
        if runtime.precision == "fp32" or runtime.compile is True or not _packed_forward_class(self.model):
            return False
        return hardware.prefers_bf16_linears(self.device, self.model.config.hidden_size)

    def _choose_linear(self, runtime: Runtime) -> Linear:
        if self._has_bf16_linears:
            return bf16_linear
        if runtime.compile is True or hardware.is_narrow(self.model.config.hidden_size):
            return stock_linear
        return onednn_linear if hardware.prefers_onednn(self.device, self.dtype) else stock_linear

    def _should_compile(self, runtime: Runtime, expected_tokens: int) -> bool:
        if runtime.compile == "auto":
            flops = expected_tokens * self.flops_per_token(training=True)
            return hardware.compiling_pays(self.device, self.dtype, flops)
        if runtime.compile and not hardware.has_compiler(self.device):
            raise InputError("`compile: true` needs g++ and Python's headers. Install them, or set `auto`.")
        return runtime.compile

    def micro_batches(self, documents: Sequence[Tokens]) -> MicroBatches:
        """Group the documents, longest first, into micro-batches of at most `micro_batch_tokens`.

        A document that is longer than that gets a micro-batch of its own.
        """
        lengths = [len(document) for document in documents]
        total_tokens = sum(lengths)
        min_count = math.ceil(total_tokens / self.micro_batch_tokens)
        micro_batches: MicroBatches = []
        batch_lengths: list[int] = []  # in the micro-batch that is being filled
        for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
            # Equal shares avoid a last micro-batch so small that its matrix products run slowly.
            has_its_share = sum(batch_lengths) * min_count >= total_tokens
            if (
                not batch_lengths
                or has_its_share
                or self._forward.batch_tokens([*batch_lengths, lengths[index]]) > self.micro_batch_tokens
            ):
                micro_batches.append([])
                batch_lengths = []
            micro_batches[-1].append(index)
            batch_lengths.append(lengths[index])
        return micro_batches

    def within_memory(self, documents: Sequence[Tokens], work: Callable[[MicroBatches], T]) -> T:
        """Call `work` with the documents' micro-batches, and again with smaller ones if memory runs out.

        A backward pass may have been cut short, so all gradients are zeroed before the next attempt.
        """
        while True:
            micro_batches = self.micro_batches(documents)
            with hardware.memory_errors():
                try:
                    return work(micro_batches)
                except (RuntimeError, MemoryError) as error:
                    if not hardware.is_out_of_memory(error) or not self._save_memory(
                        documents, micro_batches
                    ):
                        raise
            self.model.zero_grad(set_to_none=False)
            gc.collect()  # the traceback held the failed pass's tensors until now
            if self.device.type != "cpu":
                torch.get_device_module(self.device).empty_cache()

    def _save_memory(self, documents: Sequence[Tokens], micro_batches: MicroBatches) -> bool:
        """Halve the micro-batches or, once each is a single document, turn on gradient checkpointing.

        Return False if neither is possible any more.
        """
        divisible_sizes = [
            self._forward.batch_tokens([len(documents[index]) for index in indices])
            for indices in micro_batches
            if len(indices) > 1
        ]
        if largest := int(max(divisible_sizes, default=0)):
            self.micro_batch_tokens = max(1, largest // 2)
            say(f"  Out of memory. Going on with micro-batches of {self.micro_batch_tokens:,} tokens.")
        elif self.model.training and not self._gradient_checkpointing:
            self._gradient_checkpointing = True
            self._forward.enable_gradient_checkpointing()
            say("  Out of memory. Going on with gradient checkpointing.")
        else:
            return False
        return True

    def class_logits(self, documents: Sequence[Tokens]) -> Tensor:
        """Return the classifier's logits for one micro-batch, as (documents, labels) in fp32."""
        with self._autocast():
            return self._mean_over_windows(self._forward.class_logits, documents).float()

    def masked_logits(self, documents: Sequence[Tokens], positions: Positions) -> Tensor:
        """Return the MLM head's logits for one micro-batch, as (positions, vocab_size) in fp32."""
        with self._autocast():
            return self._forward.masked_logits(documents, positions).float()

    def masked_loss(self, examples: Sequence[Masked]) -> Tensor:
        """Return the cross-entropy of one micro-batch, summed over its masked tokens."""
        documents = [example.tokens for example in examples]
        positions = [example.positions for example in examples]
        targets = torch.from_numpy(np.concatenate([example.targets for example in examples])).to(self.device)
        forward = self._forward
        chunking_pays = torch.is_grad_enabled() and self.device.type == "cpu" and not self._uses_autocast
        if chunking_pays and isinstance(forward, PackedForward) and forward.linear is not onednn_linear:
            states = forward.mlm_head_states(documents, positions).to(self.dtype)
            weight, bias = linear_weights(self.model.get_output_embeddings(), self.dtype)
            return ChunkedCrossEntropy.apply(states, weight, bias, targets)
        return F.cross_entropy(self.masked_logits(documents, positions), targets, reduction="sum")

    def classify(self, documents: Sequence[Tokens]) -> np.ndarray:
        """Return the logits of any number of documents, as (documents, labels)."""
        return self._infer(self._forward.class_logits, documents, "logits")

    def embed(self, documents: Sequence[Tokens]) -> np.ndarray:
        """Return the mean of each document's final states, as (documents, hidden_size)."""
        return self._infer(self._forward.mean_pooled, documents, "embeddings")

    def cache_frozen_states(self, documents: Sequence[Tokens], layers: int) -> None:
        """Cache the output of the lowest `layers`, if it fits, so that they need not run in every epoch.

        Those layers and the embeddings must be frozen, and have no dropout.
        """
        forward = self._forward
        if not layers or not isinstance(forward, PackedForward):
            return
        cacheable = [document for document in dict.fromkeys(documents) if not document.window_starts]
        cache_bytes = token_count(cacheable) * self.model.config.hidden_size * torch.float32.itemsize
        if cache_bytes > _MAX_FROZEN_STATE_BYTES:
            return

        def fill_cache(micro_batches: MicroBatches) -> None:
            with self._autocast():
                for indices in micro_batches:
                    forward.cache_frozen_states([cacheable[index] for index in indices])

        forward.frozen_layer_count = layers
        self.model.eval()
        self.within_memory(cacheable, fill_cache)

    def clear_frozen_states(self) -> None:
        """Free the cache that `cache_frozen_states` filled."""
        if isinstance(self._forward, PackedForward):
            self._forward.frozen_states.clear()

    def flops_per_token(self, training: bool) -> int:
        """Count the operations of the linear layers, which are nearly all of the work on short texts."""
        # A weight costs a multiplication and an addition, and twice that again in the backward pass.
        return sum(
            (6 if training and module.weight.requires_grad else 2) * module.weight.numel()
            for module in self.model.base_model.modules()
            if isinstance(module, torch.nn.Linear | Conv1D)  # Conv1D is GPT-2's linear layer
        )

    def seconds_per_token(self) -> float:
        """Estimate the speed of inference, from a brief timing of matrix products or of the model itself."""
        if isinstance(self._forward, PaddedForward):
            # An unknown family may share its layers, so their sizes do not tell its cost.
            with self._autocast():
                return self._forward.time_inference(self.micro_batch_tokens // 4)
        width = self.model.config.hidden_size
        rate = hardware.matmul_rate(self.device, self.dtype, width) * width / (width + _HALF_MATMUL_WIDTH)
        return self.flops_per_token(training=False) / rate

    def _infer(self, forward: DocumentForward, documents: Sequence[Tokens], output_name: str) -> np.ndarray:
        """Run `forward` on all documents in inference mode, and return its rows in their order."""

        def run(micro_batches: MicroBatches) -> np.ndarray:
            outputs = np.empty(0, np.float32)
            progress = Progress(f"{output_name}, tokens", token_count(documents))
            # With one autocast block around all micro-batches, each weight is cast only once.
            with torch.no_grad(), self._autocast():
                for indices in micro_batches:
                    micro_batch = [documents[index] for index in indices]
                    output = require_finite(self._mean_over_windows(forward, micro_batch), output_name)
                    if not outputs.size:
                        outputs = np.empty((len(documents), output.shape[1]), np.float32)
                    outputs[indices] = output.float().cpu().numpy()
                    progress.advance(token_count(micro_batch))
            return outputs

        was_training = self.model.training
        self.model.eval()
        outputs = self.within_memory(documents, run)
        self.model.train(was_training)
        return outputs

    def _mean_over_windows(self, forward: DocumentForward, documents: Sequence[Tokens]) -> Tensor:
        """Return each document's output, which for a long document is the mean of its windows' outputs."""
        if not any(document.window_starts for document in documents):
            return forward(documents)
        windows = [window for document in documents for window in document.windows]
        micro_batches = self.micro_batches(windows)
        if len(micro_batches) > 1 and torch.is_grad_enabled():  # or memory would grow with the document
            forward = partial(checkpoint, forward, use_reentrant=False)
        outputs = torch.cat([forward([windows[index] for index in indices]) for indices in micro_batches])
        outputs = outputs[np.argsort(np.concatenate(micro_batches))].float()  # back in the windows' order
        window_counts = [len(document.window_starts) + 1 for document in documents]
        return torch.stack([window_outputs.mean(0) for window_outputs in outputs.split(window_counts)])

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self._uses_autocast)


def _packed_forward_class(model: Any) -> type[PackedForward] | None:
    """Return the model's padding-free forward pass, or None if it has none."""
    # A model that brings its own code may take a stock family's name, and compute something else.
    is_stock = type(model).__module__.startswith("transformers.models.")
    is_causal = any(getattr(model.config, key, False) for key in ("is_decoder", "is_causal"))
    return _PACKED_FORWARDS.get(model.config.model_type) if is_stock and not is_causal else None


def _choose_working_device(model: Any, name: str) -> torch.device:
    """Return the device that `name` asks for, or the CPU if that is a GPU which fails on this model."""
    device = hardware.choose_device(name)
    fault = None if device.type == "cpu" else device_fault(model, device)
    if fault is None:
        return device
    if name.startswith("cuda") or "WORLD_SIZE" in os.environ:  # asked for, or one of several processes
        raise InputError(f"The GPU cannot be used, because {fault}. Choose the device `cpu`.")
    say_once(f"The GPU is not used, because {fault}. The slower CPU is used instead.")
    return torch.device("cpu")


def device_fault(model: Any, device: torch.device) -> str | None:
    """Compare a device with the CPU on this model, and try a training step. Return what is wrong, or None.

    The step has the model's own frozen layers and dropout. It changes neither the model nor the random state.
    """
    was_training = model.training
    forward_class = _packed_forward_class(model)
    forward = (
        forward_class(model, SdpaAttention, stock_linear, compiled=False)
        if forward_class
        else PaddedForward(model)
    )
    documents = [dummy_input(model.config, length) for length in (300, 70, 9)]
    # The gradient of the lowest trainable norm or bias is small, and passes through every layer above it.
    vectors = (weight for weight in model.base_model.parameters() if weight.ndim == 1)
    probed_weight = next((weight for weight in vectors if weight.requires_grad), None)

    @torch.enable_grad()
    @hardware.without_tf32()  # its rounding alone would exceed the tolerance
    def output_and_gradient(step_device: torch.device, training: bool) -> list[Tensor]:
        model.to(step_device).train(training)
        pooled = forward.mean_pooled(documents)
        if probed_weight is None:
            return [pooled.detach().cpu()]
        weight_copy = probed_weight.detach().clone()
        [weight_copy.grad] = torch.autograd.grad(pooled.sin().sum(), probed_weight)
        torch.optim.AdamW([weight_copy]).step()
        return [pooled.detach().cpu(), weight_copy.grad.cpu()]

    try:
        on_cpu = output_and_gradient(torch.device("cpu"), training=False)
        on_device = output_and_gradient(device, training=False)
        for actual, expected in zip(on_device, on_cpu, strict=True):
            if not (actual - expected).norm() <= 0.01 * expected.norm():  # so that NaN fails too
                return "its results differ from the CPU's"
        with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
            in_training = output_and_gradient(device, training=probed_weight is not None)
        if not all(tensor.isfinite().all() for tensor in in_training):
            return "a training step on it gives NaN or infinity"
    except (RuntimeError, TypeError) as error:
        return f"it cannot run this model ({first_line(error)})"
    finally:
        model.cpu().train(was_training)
    return None


def require_finite(outputs: Tensor, output_name: str) -> Tensor:
    """Return a model's outputs, or raise a StepError if they hold NaN or infinity."""
    if not outputs.isfinite().all():
        raise StepError(
            f"The model's {output_name} hold NaN or infinity, so they give no answer. Check its weights."
        )
    return outputs
