"""A pretraining recipe, as in `training/pretrain/`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from hub_release.core.bundled import find
from hub_release.core.errors import InputError
from hub_release.core.settings import Record, Settings, load
from hub_release.encoder.runtime import Runtime

Share = Annotated[float, Field(ge=0, lt=1)]
Rate = Annotated[float, Field(gt=0, lt=1)]
Phase = Literal["cx", "lrd"]


class TokenSettings(Settings):
    max_length: int = Field(ge=8)
    max_tokens: PositiveInt | None = None  # a corpus's sample for training
    heldout_share: Rate = 0.002
    max_heldout_tokens: PositiveInt = 2_000_000
    hold_out: Literal["documents", "examples"] = "documents"  # a few long documents cannot spare a whole one


class Optimisation(Settings):
    """What the two phases share."""

    batch_size: PositiveInt
    learning_rate: PositiveFloat
    mask_rate: Rate = 0.3
    heldout_mask_rate: Rate = 0.15
    betas: tuple[Share, Share] = (0.9, 0.98)
    epsilon: PositiveFloat = 1e-6
    weight_decay: Share = 1e-5
    seed: NonNegativeInt = 17


class Length(Settings):
    """How long a phase is."""

    epochs: PositiveInt | None = None
    tokens: PositiveInt | None = None  # about so many are seen, however many epochs that takes

    @model_validator(mode="after")
    def _is_given_once(self) -> Self:
        if (self.epochs is None) == (self.tokens is None):
            raise ValueError("give exactly one of 'epochs' and 'tokens'")
        return self


class Constant(Length):
    warmup_share: Share = 0
    save_every_steps: PositiveInt = 3_000


class Decay(Length):
    final_factor: Share = 1e-3
    save_every_steps: PositiveInt = 1_000


class PhaseSettings(Optimisation):
    """All that decides the weights of one phase."""

    schedule: Literal["constant", "1-sqrt"]
    epochs: PositiveInt | None = None
    tokens: PositiveInt | None = None
    warmup_share: Share = 0
    final_factor: float = 1


class Recipe(Optimisation):
    tokens: TokenSettings
    cx: Constant
    lrd: Decay
    save_every_minutes: PositiveFloat = 20
    heldout_every_steps: PositiveInt = 500

    def phase(self, phase: Phase) -> PhaseSettings:
        shared = self.model_dump(include=set(Optimisation.model_fields))
        own = getattr(self, phase).model_dump(exclude={"save_every_steps"})
        return PhaseSettings(**shared, **own, schedule="constant" if phase == "cx" else "1-sqrt")


class Compute(Runtime):
    """A study's `compute:` block."""

    processes: PositiveInt | Literal["auto"] = "auto"  # for pretraining; auto is one for each GPU
    workers: PositiveInt | Literal["auto"] = "auto"  # steps side by side; auto goes by cores and memory
    trackers: list[Literal["tensorboard", "wandb"]] = []

    @property
    def runtime(self) -> Runtime:
        return Runtime(**self.model_dump(include=set(Runtime.model_fields)))


class PretrainConfig(Record):
    """One phase of one mixture, complete enough to hand to other processes."""

    variant: str
    phase: Phase
    recipe: Recipe
    compute: Compute
    start: Path  # the checkpoint that it starts from
    start_state: Path | None  # and that checkpoint's training state
    tokens: dict[str, Path]
    state: Path
    out: Path  # named after the fingerprint, which ties saved state to these settings


def check_batch_fits(corpora: Sequence[str], examples: int, batch_size: int) -> None:
    if examples < batch_size:
        raise InputError(
            f"The corpus {' + '.join(corpora)} gives {examples} training examples, fewer than one batch of "
            f"{batch_size}. Add documents, or lower the recipe's batch_size."
        )


def load_recipe(name: str | Path, base_dir: Path = Path()) -> Recipe:
    return load(Recipe, find("pretraining recipe", name, "training/pretrain", base_dir))
