"""What mergekit lets through in silence: misspelt parameters, missing tensors and NaN."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from mergekit.merge_methods import registry
from safetensors import SafetensorError, safe_open

from hub_release.artifacts.models import class_labels, has_adapter, model_kind, read_config
from hub_release.core.errors import InputError, suggest
from hub_release.encoder.checkpoints import disk_errors, load_as_saved, load_tokenizer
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


def plain_models(paths: Mapping[str, Path], scratch: Path) -> dict[str, Path]:
    """The models with the same tensors in safetensors files, each checked. Some may be copies in `scratch`.

    Checkpoints from elsewhere hold pickles, old names or unused heads, which loading and saving removes.
    """
    _check_alike(paths)
    own = dict(load_as_saved(next(iter(paths.values()))).named_parameters())
    names = [_tensor_names(folder) for folder in paths.values()]
    plain = dict(paths)
    if not (own.keys() <= names[0] and all(each == names[0] for each in names)):
        for place, (name, folder) in enumerate(paths.items()):
            torch.manual_seed(0)  # a missing pooler is drawn at random
            plain[name] = scratch / str(place)
            model = load_as_saved(folder)
            if model_kind(folder) == "masked-lm":  # only some may have kept one
                model.base_model.pooler = None
            with disk_errors():
                model.save_pretrained(plain[name])
    _check_tensors(plain)
    return plain


def _check_alike(paths: Mapping[str, Path]) -> None:
    (first, folder), *others = paths.items()
    for name, own in paths.items():
        if has_adapter(own):
            raise InputError(
                f"{own} holds an adapter, which mergekit would ignore. Merge it into its base first."
            )
        if model_kind(own) == "other":
            raise InputError(
                f"{name} is a {_architecture(own)}. Masked language models, bare encoders and sequence "
                "classifiers can be merged."
            )
    vocabulary = load_tokenizer(folder).get_vocab()
    for name, other in others:
        refusal = f"{first} and {name} cannot be merged"
        if _shape(folder) != _shape(other):
            raise InputError(
                f"{refusal}: one is a {_architecture(folder)} and the other a {_architecture(other)}. "
                "Merge models of one kind, that were trained from one base."
            )
        if labels_of(folder) != labels_of(other):
            raise InputError(
                f"{refusal}: their labels are {labels_of(folder)} and {labels_of(other)}. "
                "Merge classifiers that have the same labels in the same order."
            )
        if load_tokenizer(other).get_vocab() != vocabulary:
            raise InputError(f"{refusal}: their vocabularies differ. Merge models that share a tokenizer.")


def _check_tensors(paths: Mapping[str, Path]) -> None:
    (first, folder), *others = paths.items()
    shapes = _shapes(first, folder)
    for name, other in others:
        own = _shapes(name, other)
        for key in sorted(shapes.keys() | own.keys()):
            if shapes.get(key) != own.get(key):
                raise InputError(
                    f"{first} and {name} cannot be merged: {key} is {shapes.get(key, 'missing')} in one and "
                    f"{own.get(key, 'missing')} in the other. Merge models that were trained from one base."
                )


def labels_of(folder: Path) -> list[str]:
    return class_labels(read_config(folder)) if model_kind(folder) == "classifier" else []


def is_same_shape(one: Path, other: Path) -> bool:
    return (_shape(one), labels_of(one)) == (_shape(other), labels_of(other))


def _shape(folder: Path) -> tuple[str, object]:
    return model_kind(folder), read_config(folder).get("model_type")


def delta_norm(folder: Path, base: Path) -> float:
    """The length of a model's task vector."""
    start = dict(tensors(base))
    return math.sqrt(
        sum((tensor.double() - start[key]).square().sum().item() for key, tensor in tensors(folder))
    )


def tensors(folder: Path) -> Iterator[tuple[str, torch.Tensor]]:
    for weights in _opened(folder):
        for key in weights.keys():  # noqa: SIM118 (it is no dict)
            yield key, weights.get_tensor(key)


def _tensor_names(folder: Path) -> set[str]:
    return {key for weights in _opened(folder) for key in weights.keys()}  # noqa: SIM118


def _opened(folder: Path) -> Iterator[Any]:
    for file in sorted(folder.glob("model*.safetensors")):
        try:
            yield safe_open(file, "pt")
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
