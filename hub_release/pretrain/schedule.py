"""The learning rate at each step."""

import math

from hub_release.pretrain.settings import PhaseSettings


def learning_rate(settings: PhaseSettings, step: int, steps: int) -> float:
    """`step` counts from 0."""
    warmup = math.ceil(settings.warmup_share * steps)
    if step < warmup:
        return settings.learning_rate * (step + 1) / (warmup + 1)
    if settings.schedule == "constant":
        return settings.learning_rate
    remaining = 1 - math.sqrt(step / steps)
    return settings.learning_rate * (settings.final_factor + (1 - settings.final_factor) * remaining)
