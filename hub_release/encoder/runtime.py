"""How to compute. These settings change speed, memory and rounding, so no fingerprint covers them."""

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
    def _is_a_device(cls, device: str) -> str:
        if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]{1,2})?", device):
            raise ValueError(f"'{device}' is not one of auto, cpu, cuda, cuda:N and mps")
        return device

    def repeatable(self) -> "Runtime":
        """In bf16, a document's neighbours in a batch can change its vector enough to change a prediction."""
        return self.model_copy(update={"precision": "fp32"}) if self.precision == "auto" else self

    def onnx_precision(self, has_int8: bool) -> Literal["fp32", "int8"] | None:
        """The file of an export to run, or None where torch was asked for or is the faster.

        torch is imported only on a machine that has NVIDIA's driver.
        """
        if self.device not in ("auto", "cpu") or self.precision == "bf16":
            return None
        if self.device == "auto" and shutil.which("nvidia-smi"):
            from hub_release.encoder.hardware import choose_device

            if choose_device().type == "cuda":
                return None
        if self.precision == "fp32":
            return "fp32"
        return "int8" if has_int8 else None if _cpu_has_bf16() else "fp32"


def _cpu_has_bf16() -> bool:
    flags = Path("/proc/cpuinfo")
    return flags.is_file() and bool(re.search("avx512_bf16|amx_bf16", flags.read_text()))
