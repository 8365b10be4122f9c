"""Applies a recipe to named tensors with mergekit's methods, and catches mistakes that mergekit lets through.

mergekit is given tensors, and not folders, because its tables of architectures misread many encoders.
"""

import re
from collections.abc import Collection, Iterator, Mapping

import torch
from mergekit.config import MergeConfiguration
from mergekit.merge_methods import merge_tensors, registry
from mergekit.parameter_resolver import resolve_parameters

from hub_release.core.errors import InputError, first_line, suggest
from hub_release.merge.recipes import MergeRecipe

_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
_LAYER_NAME = re.compile(r"(?P<stack>.*?)\.(?P<index>\d+)\.")  # such as `model.layers.3.`


def merge_weights(
    recipe: MergeRecipe, weights: Mapping[str, Mapping[str, torch.Tensor]]
) -> Iterator[tuple[str, torch.Tensor]]:
    """Yield each tensor's name and its merged value, in fp32. Methods such as DARE use torch's random state.

    Args:
        recipe: A recipe whose `models` are filled in.
        weights: The tensors of each model that the recipe names.
    """
    # mergekit's own class parses the parameters that vary by a tensor's name or layer.
    config = MergeConfiguration.model_validate(recipe.for_mergekit())
    model_settings = {
        entry.model: parsed.parameters for entry, parsed in zip(recipe.models, config.models, strict=True)
    }
    if recipe.base_model:
        model_settings.setdefault(recipe.base_model, None)
    models = list(model_settings)
    method = registry.get(recipe.merge_method)
    for name, depth in _relative_depths(weights[models[0]]).items():
        parameters, parameters_by_model = resolve_parameters(
            method.spec,
            tensor_name=name,
            inputs=dict.fromkeys(models, name),
            sources=lambda model: (model_settings.get(model), config.parameters),
            base_model=recipe.base_model,
            t=depth,
        )
        # `merge_tensors` takes a parameter that differs between models as `{model: value}`.
        for model, model_parameters in parameters_by_model.items():
            for key, value in model_parameters.items():
                parameters.setdefault(key, {})[model] = value
        merged = merge_tensors(
            [weights[model][name].detach() for model in models],
            method,
            parameters=parameters,
            ids=models,
            base_index=models.index(recipe.base_model) if recipe.base_model else None,
            name=name,
            dtype=_DTYPES[recipe.dtype],
            out_dtype=_DTYPES[recipe.out_dtype or recipe.dtype],
        )
        yield name, merged.float()


def _relative_depths(names: Collection[str]) -> dict[str, float]:
    """Return each tensor's depth, from 0 in the first layer to 1 in the last. Outside the layers it is 0.

    A parameter that is a list of values is interpolated over this depth.
    """
    layers = {name: match for name in names if (match := _LAYER_NAME.match(name))}
    depths = dict.fromkeys(sorted(names), 0.0)  # in a fixed order, since some methods draw at random
    for name, layer in layers.items():
        last_index = max(int(other["index"]) for other in layers.values() if other["stack"] == layer["stack"])
        depths[name] = int(layer["index"]) / last_index if last_index else 1.0
    return depths


def check_recipe(name: str, recipe: MergeRecipe) -> None:
    """Refuse a recipe that mergekit would silently misread, or could not run."""
    subject = f"The merge recipe '{name}'"
    specs = {method.spec.name: method.spec for method in registry.registered_methods()}
    if recipe.merge_method not in specs:
        raise InputError(
            f"{subject}: unknown merge_method '{recipe.merge_method}'. {suggest(recipe.merge_method, specs)}"
        )
    spec = specs[recipe.merge_method]
    if spec.contract.base.name == "REQUIRED" and not recipe.base_model:
        raise InputError(f"{subject}: {recipe.merge_method} needs a base_model. Add `base_model: base`.")
    for dtype in (recipe.dtype, recipe.out_dtype or recipe.dtype):
        if dtype not in _DTYPES:
            raise InputError(f"{subject}: unknown dtype '{dtype}'. {suggest(dtype, _DTYPES)}")
    models = [entry.model for entry in recipe.models]
    if len(set(models)) < len(models):
        raise InputError(f"{subject} lists a model twice. List it once, with the sum of its weights.")
    _check_parameters(subject, recipe, [parameter.name for parameter in spec.parameters])

    # A trial on small random tensors lets mergekit itself check the number of models and their parameters.
    try:
        with torch.random.fork_rng(devices=[]):
            tensors = {model: {"trial": torch.randn(8, 8)} for model in (*models, recipe.base_model) if model}
            list(merge_weights(recipe, tensors))
    except (RuntimeError, ValueError, TypeError) as error:
        raise InputError(f"{subject} cannot be run by mergekit: {first_line(error)}.") from error


def _check_parameters(subject: str, recipe: MergeRecipe, allowed: Collection[str]) -> None:
    """Refuse a parameter that the method lacks or that has an impossible value, and a missing weight."""
    for entry in recipe.models:
        parameters = recipe.parameters | entry.parameters
        for key, value in parameters.items():
            if key not in allowed:
                raise InputError(
                    f"{subject}: {recipe.merge_method} has no parameter '{key}'. {suggest(key, allowed)}"
                )
            if not isinstance(value, int | float | list):
                raise InputError(f"{subject}: the parameter '{key}' must be a number, not {value!r}.")
            if key == "density" and isinstance(value, int | float) and not 0 < value <= 1:
                raise InputError(f"{subject}: density is the share kept, above 0 and at most 1, not {value}.")
        if "weight" in allowed and "weight" not in parameters and entry.model != recipe.base_model:
            raise InputError(f"{subject}: '{entry.model}' has no weight. Add one under `parameters`.")
