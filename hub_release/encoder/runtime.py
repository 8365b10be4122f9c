"""The settings of how a model is run. They change only speed, memory and rounding, and no fingerprint."""

import re
import shutil
from pathlib import Path
from typing import Literal

from pydantic import PositiveInt, field_validator

from hub_release.core.settings import Settings


class Runtime(Settings):
    """How a model is run: its device, precision and memory."""

    device: str = "auto"  # `cpu`, `cuda`, `cuda:N`, `mps`, or the best that works
    precision: Literal["auto", "fp32", "bf16"] = "auto"  # `fp32`, `bf16`, or whichever is faster
    compile: bool | Literal["auto"] = "auto"  # whether to use `torch.compile`, by default in long runs
    gradient_checkpointing: bool = False  # uses less memory and more time
    micro_batch_tokens: PositiveInt | None = None  # the tokens of one forward pass; the batch is unchanged

    @field_validator("device")
    @classmethod
    def _check_device(cls, device: str) -> str:
        if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]{1,2})?", device):
            raise ValueError(f"'{device}' is not one of auto, cpu, cuda, cuda:N and mps")
        return device

    def repeatable(self) -> "Runtime":
        """Return these settings with fp32 in place of `auto`, so that outputs do not depend on batching."""
        # In bf16, a document's neighbours in a batch can change its embedding enough to flip a prediction.
        return self.model_copy(update={"precision": "fp32"}) if self.precision == "auto" else self

    def onnx_precision(self, has_int8: bool) -> Literal["fp32", "int8"] | None:
        """Choose which file of an ONNX export to run. Return None if torch was asked for, or is faster."""
        if self.device not in ("auto", "cpu") or self.precision == "bf16":
            return None
        if self.device == "auto" and shutil.which("nvidia-smi"):  # torch is slow to import, so ask only here
            from hub_release.encoder.hardware import choose_device

            if choose_device().type == "cuda":
                return None
        if self.precision == "auto" and has_int8:
            return "int8"
        return None if self.precision == "auto" and _cpu_has_bf16() else "fp32"


def _cpu_has_bf16() -> bool:
    """Return whether the CPU has bf16 instructions, without importing torch."""
    cpuinfo = Path("/proc/cpuinfo")
    return cpuinfo.is_file() and bool(re.search("avx512_bf16|amx_bf16", cpuinfo.read_text()))
