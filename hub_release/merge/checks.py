"""What mergekit lets through in silence: misspelt parameters, missing tensors and NaN."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path

import torch
from mergekit.merge_methods import registry
from safetensors import SafetensorError, safe_open

from hub_release.artifacts.models import has_adapter, read_config
from hub_release.core.errors import InputError, suggest
from hub_release.encoder.checkpoints import load_tokenizer
from hub_release.merge.recipes import MergeRecipe


def check_recipe(name: str, recipe: MergeRecipe) -> None:
    where = f"The merge recipe '{name}'"
    methods = {method.spec.name: method.spec for method in registry.registered_methods()}
    if recipe.merge_method not in methods:
        raise InputError(
            f"{where}: unknown merge_method '{recipe.merge_method}'. {suggest(recipe.merge_method, methods)}"
        )
    spec = methods[recipe.merge_method]
    if spec.contract.base.name == "REQUIRED" and not recipe.base_model:
        raise InputError(f"{where}: {recipe.merge_method} needs a base_model. Add `base_model: base`.")
    for dtype in filter(None, (recipe.dtype, recipe.out_dtype)):
        if dtype not in (known := ("float32", "bfloat16", "float16")):
            raise InputError(f"{where}: unknown dtype '{dtype}'. {suggest(dtype, known)}")
    allowed = [parameter.name for parameter in spec.parameters]
    for entry in recipe.models:
        given = recipe.parameters | entry.parameters
        for key, value in given.items():
            if key not in allowed:
                raise InputError(f"{where}: {spec.name} has no parameter '{key}'. {suggest(key, allowed)}")
            if not isinstance(value, int | float | list):
                raise InputError(f"{where}: the parameter '{key}' must be a number, not {value!r}.")
            if key == "density" and isinstance(value, int | float) and not 0 < value <= 1:
                raise InputError(f"{where}: density is the share kept, above 0 and at most 1, not {value}.")
        if "weight" in allowed and "weight" not in given and entry.model != recipe.base_model:
            raise InputError(f"{where}: '{entry.model}' has no weight. Add one under `parameters`.")


def check_models(paths: Mapping[str, Path]) -> None:
    """They must have the same tensors, all finite, and the same vocabulary."""
    (first, folder), *others = paths.items()
    shapes, vocabulary = _shapes(first, folder), load_tokenizer(folder).get_vocab()
    for name, other in others:
        refusal = f"{first} and {name} cannot be merged"
        if _architecture(folder) != _architecture(other):
            raise InputError(
                f"{refusal}: one is a {_architecture(folder)} and the other a {_architecture(other)}. "
                "Merge models that were trained from one base."
            )
        own = _shapes(name, other)
        for key in sorted(shapes.keys() | own.keys()):
            if shapes.get(key) != own.get(key):
                raise InputError(
                    f"{refusal}: {key} is {shapes.get(key, 'missing')} in one and {own.get(key, 'missing')} "
                    "in the other. Merge models that were trained from one base."
                )
        if load_tokenizer(other).get_vocab() != vocabulary:
            raise InputError(f"{refusal}: their vocabularies differ. Merge models that share a tokenizer.")


def delta_norm(folder: Path, base: Path) -> float:
    """The length of a model's task vector."""
    start = dict(tensors(base))
    return math.sqrt(
        sum((tensor.double() - start[key]).square().sum().item() for key, tensor in tensors(folder))
    )


def tensors(folder: Path) -> Iterator[tuple[str, torch.Tensor]]:
    if has_adapter(folder):
        raise InputError(
            f"{folder} holds an adapter, which mergekit would ignore. Merge it into its base first."
        )
    files = sorted(folder.glob("model*.safetensors"))
    if not files:
        raise InputError(f"{folder} has no safetensors weights. Load it in transformers and save it again.")
    for file in files:
        try:
            with safe_open(file, "pt") as weights:
                for key in weights.keys():  # noqa: SIM118 (it is no dict)
                    yield key, weights.get_tensor(key)
        except SafetensorError as error:
            raise InputError(f"{file} is damaged ({error}). Restore it, or make it again.") from error


def _shapes(name: str, folder: Path) -> dict[str, list[int]]:
    shapes = {}
    for key, tensor in tensors(folder):
        if not tensor.sum().isfinite() and not tensor.isfinite().all():  # the sum is far quicker
            raise InputError(f"{name} cannot be merged: {key} holds NaN or infinity. Train it again.")
        shapes[key] = list(tensor.shape)
    return shapes


def _architecture(folder: Path) -> str:
    config = read_config(folder)
    return str((config.get("architectures") or [config.get("model_type")])[0])
