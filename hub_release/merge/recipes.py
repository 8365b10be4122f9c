"""Merge recipes and their formulas. A recipe is mergekit YAML, in which `sources` may replace `models`."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, NonNegativeInt

from hub_release.core.bundled import find_file
from hub_release.core.errors import InputError
from hub_release.core.settings import Settings, parse
from hub_release.core.yaml_files import read_yaml

BASE = "base"  # the name of the model that the others were trained from
_TASK_VECTOR = "δ(m) = θ(m) − θ(base)"
_METHODS_WITH_FORMULA = ("linear", "task_arithmetic", "ties", "dare_ties")
_LAYERS_REMEDY = (
    "List whole models under `models`, where a list of values varies a parameter by layer. "
    "To stack or drop layers, run `mergekit-yaml` itself."
)
_TOKENIZER_REMEDY = "Remove it: the models must share one vocabulary, and the merge keeps their tokenizer."
_UNSUPPORTED_KEYS = {
    "slices": _LAYERS_REMEDY,
    "modules": _LAYERS_REMEDY,
    "tokenizer": _TOKENIZER_REMEDY,
    "tokenizer_source": _TOKENIZER_REMEDY,
    "chat_template": _TOKENIZER_REMEDY,
}


class SourceSelection(Settings):
    """Which of a study's single-corpus checkpoints a recipe merges, and how it weighs them."""

    phase: Literal["cx", "lrd"] = "lrd"  # which checkpoints
    # `mean`, `inverse-norm`, a number, or a number for each corpus.
    weights: Literal["mean", "inverse-norm"] | float | dict[str, float] = 1.0
    leave_one_out: bool = False  # makes `<recipe>-<corpus>` without each corpus in turn


class ModelEntry(Settings):
    """One entry of a recipe's `models`, as in mergekit."""

    model: str
    parameters: dict[str, Any] = {}


class MergeRecipe(Settings):
    """A mergekit configuration, with two keys of our own: `sources` and `seed`."""

    model_config = ConfigDict(protected_namespaces=())

    merge_method: str  # as in mergekit
    base_model: str | None = None  # as in mergekit
    models: list[ModelEntry] = []  # as in mergekit
    parameters: dict[str, Any] = {}  # as in mergekit
    dtype: str = "float32"  # as in mergekit; bfloat16 would round much of a small task vector away
    out_dtype: str | None = None  # as in mergekit
    sources: SourceSelection | None = None  # fills in `models` with a study's single-corpus checkpoints
    seed: NonNegativeInt = 17  # for methods that draw at random

    @property
    def weighting(self) -> str | float | dict[str, float]:
        """How the models that `sources` selects are weighed: the value of `sources.weights`."""
        return self.sources.weights if self.sources else 1.0

    @property
    def needs_base(self) -> bool:
        """Whether the merge works on task vectors, the differences between its models and their base."""
        return bool(self.base_model) or self.weighting == "inverse-norm"

    @property
    def min_models(self) -> int:
        """How many models `sources` must supply. One is enough where its task vector is added to a base."""
        per_merge = 1 if self.base_model else 2
        return per_merge + 1 if self.sources and self.sources.leave_one_out else per_merge

    def with_weights(self, weights: Mapping[str, float]) -> "MergeRecipe":
        """Return the recipe with `models` set to these models and weights."""
        entries = [ModelEntry(model=name, parameters={"weight": weight}) for name, weight in weights.items()]
        return self.model_copy(update={"models": entries})

    def with_models(self, checkpoints: Mapping[str, str]) -> "MergeRecipe":
        """Return the recipe with `models` filled in from `checkpoints`, which names one for each corpus.

        Inverse-norm weights are equal until the merge runs.
        """
        weights = 1 / len(checkpoints) if isinstance(self.weighting, str) else self.weighting
        if not isinstance(weights, dict):
            return self.with_weights(dict.fromkeys(checkpoints.values(), weights))
        if missing := [corpus for corpus in checkpoints if corpus not in weights]:
            raise InputError(
                f"The merge recipe's sources.weights has no '{missing[0]}'. Add a weight for it."
            )
        return self.with_weights({checkpoint: weights[corpus] for corpus, checkpoint in checkpoints.items()})

    def for_mergekit(self, paths: Mapping[str, Path] | None = None) -> dict[str, Any]:
        """Return the configuration as mergekit reads it. With `paths`, folders replace the models' names."""
        config = self.model_dump(exclude={"sources", "seed"}, exclude_none=True)
        if paths:
            # The paths must be absolute, or mergekit tries them as Hub ids.
            for entry in config["models"]:
                entry["model"] = str(paths[entry["model"]].resolve())
            if self.base_model:
                config["base_model"] = str(paths[self.base_model].resolve())
        return config


def load_merge_recipe(name: str | Path, config_dir: Path = Path()) -> tuple[str, MergeRecipe]:
    """Load a bundled recipe or a file. Return its name, which is the file's stem, and the recipe."""
    path = find_file("merge recipe", name, "training/merges", config_dir)
    content = read_yaml(path)
    for key, remedy in _UNSUPPORTED_KEYS.items():
        if isinstance(content, dict) and key in content:
            raise InputError(f"{path}: mergekit's '{key}' is not supported. {remedy}")
    recipe = parse(MergeRecipe, content, path)
    if bool(recipe.models) == bool(recipe.sources):
        raise InputError(f"{path} needs either `models`, as mergekit has them, or `sources`. Keep one.")
    if recipe.merge_method == "linear" and recipe.base_model:
        raise InputError(
            f"{path}: `linear` would average the base_model in. Remove it, or list it in `models`."
        )
    return path.stem, recipe


def format_formula(recipe: MergeRecipe) -> str:
    """Write the merge as a formula for its card. A merge that has no simple one is only named."""
    method = recipe.merge_method
    parameters = {
        entry.model: recipe.parameters | entry.parameters
        for entry in recipe.models
        if entry.model != recipe.base_model
    }
    density = _common_density(parameters.values())
    if method not in _METHODS_WITH_FORMULA or density is None or "rescale" in recipe.parameters:
        return f"mergekit's {method} of {', '.join(parameters)}, with the recipe's parameters"

    weights = {model: model_parameters["weight"] for model, model_parameters in parameters.items()}
    normalizes = recipe.parameters.get("normalize", method in ("linear", "ties"))  # mergekit's defaults
    if normalizes and method in ("linear", "task_arithmetic"):
        weights = {model: weight / sum(weights.values()) for model, weight in weights.items()}
    if method == "linear":
        return f"θ = {_format_sum('θ', weights)}"
    prefix = f"θ = θ(base) + {_format_factor(recipe.parameters.get('lambda', 1))}"
    if method == "task_arithmetic":
        return f"{prefix}({_format_sum('δ', weights)}), where {_TASK_VECTOR}"
    kept_entries = (
        f"the largest {density:.0%} of each tensor's entries"
        if method == "ties"
        else f"a random {density:.0%} of each tensor's entries (seed {recipe.seed}), rescaled to its L1 norm"
    )
    division = ", and the sum is divided by their weights" if normalizes else ""
    return (
        f"{prefix}({_format_sum('δ′', weights)}), where {_TASK_VECTOR} and δ′ keeps {kept_entries}; "
        f"each entry sums only the terms that have the sign of the whole sum{division}"
    )


def _common_density(model_parameters: Collection[Mapping[str, Any]]) -> float | None:
    """Return the models' density. Return None if theirs differ, or if any parameter varies by layer."""
    if not all(isinstance(value, int | float) for values in model_parameters for value in values.values()):
        return None
    densities = {values.get("density", 1) for values in model_parameters}
    return densities.pop() if len(densities) == 1 else None


def _format_sum(symbol: str, weights: Mapping[str, float]) -> str:
    return " + ".join(
        f"{_format_factor(weight)}{symbol}({model})" for model, weight in weights.items() if weight
    )


def _format_factor(factor: float) -> str:
    return "" if factor == 1 else f"{factor:.4g}·"
