"""How to compute. These settings change speed, memory and rounding, so no fingerprint covers them."""

from typing import Literal

from pydantic import PositiveInt

from hub_release.core.settings import Settings


class Runtime(Settings):
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    compile: bool | Literal["auto"] = "auto"
    gradient_checkpointing: bool = False
    micro_batch_tokens: PositiveInt | None = None
