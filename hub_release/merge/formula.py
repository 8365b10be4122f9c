"""A recipe as the formula that it computes, for the card."""

from typing import Any

from hub_release.merge.recipes import MergeRecipe

_DELTA = "δ(m) = θ(m) − θ(base)"


def formula(recipe: MergeRecipe) -> str:
    own = {
        entry.model: recipe.parameters | entry.parameters
        for entry in recipe.models
        if entry.model != recipe.base_model
    }
    shared, method = recipe.parameters, recipe.merge_method
    plain = all(isinstance(value, int | float) for values in own.values() for value in values.values())
    densities = {values.get("density", 1) for values in own.values()} if plain else set()
    if (
        method not in ("linear", "task_arithmetic", "ties", "dare_ties")
        or len(densities) != 1
        or "rescale" in shared
    ):
        return f"mergekit's {method} of {', '.join(own)}, with the recipe's parameters"

    weights = {model: values["weight"] for model, values in own.items()}
    normalised = shared.get("normalize", method in ("linear", "ties"))
    if normalised and method in ("linear", "task_arithmetic"):
        weights = {model: weight / sum(weights.values()) for model, weight in weights.items()}
    if method == "linear":
        return f"θ = {_sum('θ', weights)}"
    merged = f"θ = θ(base) + {_factor(shared.get('lambda', 1))}"
    if method == "task_arithmetic":
        return f"{merged}({_sum('δ', weights)}), where {_DELTA}"
    share = f"{densities.pop():.0%}"
    kept = (
        f"the largest {share} of each tensor's entries"
        if method == "ties"
        else f"a random {share} of each tensor's entries (seed {recipe.seed}), rescaled to its L1 norm"
    )
    divided = ", and the sum is divided by their weights" if normalised else ""
    return (
        f"{merged}({_sum('δ′', weights)}), where {_DELTA} and δ′ keeps {kept}; "
        f"each entry sums only the terms that have the sign of the whole sum{divided}"
    )


def _sum(symbol: str, weights: dict[str, Any]) -> str:
    return " + ".join(f"{_factor(weight)}{symbol}({model})" for model, weight in weights.items())


def _factor(value: float) -> str:
    return "" if value == 1 else f"{value:.4g}·"
