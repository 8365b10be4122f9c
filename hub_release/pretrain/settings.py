"""A pretraining recipe, as in `training/pretrain/`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from hub_release.core.bundled import find_file
from hub_release.core.errors import InputError
from hub_release.core.settings import Record, Settings, load_settings
from hub_release.encoder.runtime import Runtime

Fraction = Annotated[float, Field(ge=0, lt=1)]
PositiveFraction = Annotated[float, Field(gt=0, lt=1)]
# The paper's names: context extension, at a constant rate, and then learning-rate decay.
Phase = Literal["cx", "lrd"]


class TokenSettings(Settings):
    """How a corpus becomes training and held-out examples."""

    max_length: int = Field(ge=8)  # the most tokens of an example; longer documents are split
    max_tokens: PositiveInt | None = None  # trains on a sample of this many tokens from each corpus
    heldout_share: PositiveFraction = 0.002  # how much of each corpus is held out
    max_heldout_tokens: PositiveInt = 2_000_000  # how much of each corpus is held out
    hold_out: Literal["documents", "examples"] = "documents"  # `examples` suits a few long documents


class Optimisation(Settings):
    """The settings that the two phases share."""

    batch_size: PositiveInt  # the examples of one step, over all processes
    learning_rate: PositiveFloat  # the peak rate
    mask_rate: PositiveFraction = 0.3  # the share of tokens that is masked
    heldout_mask_rate: PositiveFraction = 0.15  # the share of tokens that is masked
    betas: tuple[Fraction, Fraction] = (0.9, 0.98)  # for StableAdamW
    epsilon: PositiveFloat = 1e-6  # for StableAdamW
    weight_decay: Fraction = 1e-5  # decoupled from the rate, and not applied to norms and biases
    seed: NonNegativeInt = 17  # sets order, masks and dropout


class PhaseLength(Settings):
    """How long a phase is."""

    epochs: PositiveInt | None = None  # the phase's length; give one of them
    tokens: PositiveInt | None = None  # the phase's length; give one of them

    @model_validator(mode="after")
    def _check_given_once(self) -> Self:
        if (self.epochs is None) == (self.tokens is None):
            raise ValueError("give exactly one of 'epochs' and 'tokens'")
        return self


class ConstantPhase(PhaseLength):
    """The phase CX, which trains at a constant learning rate."""

    warmup_share: Fraction = 0  # the share of steps that warm the rate up
    save_every_steps: PositiveInt = 3_000  # how often state is saved


class DecayPhase(PhaseLength):
    """The phase LRD, which goes on from CX while the learning rate decays."""

    final_factor: Fraction = 1e-3  # the last rate, as a share of the peak
    save_every_steps: PositiveInt = 1_000  # how often state is saved


class PhaseSettings(Optimisation):
    """All that decides the weights of one phase."""

    schedule: Literal["constant", "1-sqrt"]
    epochs: PositiveInt | None = None
    tokens: PositiveInt | None = None
    warmup_share: Fraction = 0
    final_factor: float = 1


class Recipe(Optimisation):
    """A recipe file: the settings of tokenising and of both phases."""

    tokens: TokenSettings  # how a corpus becomes examples
    cx: ConstantPhase  # the phase at a constant rate
    lrd: DecayPhase  # the phase of decay, also with `epochs` or `tokens`
    save_every_minutes: PositiveFloat = 20  # state is also saved by the clock
    heldout_every_steps: PositiveInt = 500  # how often the held-out loss is logged

    def phase(self, phase: Phase) -> PhaseSettings:
        """Return the settings that decide the weights of one phase."""
        shared = self.model_dump(include=set(Optimisation.model_fields))
        specific = getattr(self, phase).model_dump(exclude={"save_every_steps"})
        return PhaseSettings(**shared, **specific, schedule="constant" if phase == "cx" else "1-sqrt")


class Compute(Runtime):
    """A study's `compute:` block."""

    processes: PositiveInt | Literal["auto"] = "auto"  # for pretraining; by default one for each GPU
    workers: PositiveInt | Literal["auto"] = "auto"  # how many steps of a narrow model run side by side
    trackers: list[Literal["tensorboard", "wandb"]] = []  # `tensorboard` or `wandb`, once installed

    @property
    def runtime(self) -> Runtime:
        """The keys that say how one model is run."""
        return Runtime(**self.model_dump(include=set(Runtime.model_fields)))


class PretrainConfig(Record):
    """One phase of one mixture, complete enough to hand to other processes."""

    variant: str
    phase: Phase
    recipe: Recipe
    compute: Compute
    start: Path  # the checkpoint that it starts from
    start_state: Path | None  # and that checkpoint's training state
    tokens: dict[str, Path]  # the folder of each tokenised corpus
    state: Path  # where the training state is saved
    out: Path  # named after the fingerprint, which ties saved state to these settings


def check_batch_fits(corpora: Sequence[str], examples: int, batch_size: int) -> None:
    """Refuse corpora that together have too few examples for one batch."""
    if examples < batch_size:
        raise InputError(
            f"The corpus {' + '.join(corpora)} gives {examples} training examples, fewer than one batch of "
            f"{batch_size}. Add documents, or lower the recipe's batch_size."
        )


def load_recipe(name: str | Path, config_dir: Path = Path()) -> Recipe:
    """Load a bundled recipe by its name, or a recipe file that is relative to `config_dir`."""
    return load_settings(Recipe, find_file("pretraining recipe", name, "training/pretrain", config_dir))
