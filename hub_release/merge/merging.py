"""Loads and checks the models of a recipe, merges them, and saves a stock transformers checkpoint."""

from collections.abc import Mapping
from pathlib import Path

import torch
import yaml

from hub_release.artifacts.classifiers import LAYOUT_KEY, ROWS, LogitLayout, TrainingRows, training_hashes
from hub_release.artifacts.facts import CheckpointFacts
from hub_release.artifacts.models import has_adapter, model_kind, weights_hash
from hub_release.core.errors import StepError
from hub_release.encoder.checkpoints import disk_errors, save_checkpoint
from hub_release.merge.methods import merge_weights
from hub_release.merge.recipes import BASE, MergeRecipe, format_formula
from hub_release.merge.sources import LoadedModel, check_mergeable, find_conflict, task_vector_norm

RECIPE_FILE = "mergekit_config.yml"


def merge(recipe: MergeRecipe, paths: Mapping[str, Path], out: Path) -> CheckpointFacts:
    """Write the merged checkpoint to `out`, and return the facts for its manifest.

    Args:
        recipe: A recipe whose `models` are filled in.
        paths: The folder of each model that the recipe names, and of `base` if that is known.
        out: The folder to write.
    """
    sources = {entry.model: LoadedModel.load(entry.model, paths[entry.model]) for entry in recipe.models}
    base = _load_base(recipe, paths, sources)
    models = sources | ({base.name: base} if base else {})
    check_mergeable(list(sources.values()), base)
    for model in models.values():
        model.check_finite()

    # The merged weights are written into this model, which so lends its tokenizer, config and modules.
    target = next((model for model in sources.values() if model is not base), sources[recipe.models[0].model])
    norms = {name: task_vector_norm(source, base) for name, source in sources.items()} if base else {}
    if recipe.weighting == "inverse-norm":
        recipe = recipe.with_weights(_inverse_norm_weights(norms))

    _merge_into(target, recipe, models)
    _save(target, recipe, {name: paths[name] for name in models}, out)
    return CheckpointFacts(
        weights=weights_hash(out),
        parameters=target.model.num_parameters(),
        method=recipe.merge_method,
        formula=format_formula(recipe),
        sources=list(sources),
        recipe=recipe.for_mergekit(),
        delta_norms=norms,
    )


def _load_base(
    recipe: MergeRecipe, paths: Mapping[str, Path], sources: Mapping[str, LoadedModel]
) -> LoadedModel | None:
    """Load the base. Return None if the recipe needs none and no task vector can be measured against it."""
    name = recipe.base_model or BASE
    if name in sources:
        return sources[name]
    if recipe.needs_base:
        return LoadedModel.load(name, paths[name])
    first = next(iter(sources.values()))
    # The kinds differ if, for example, the sources are classifiers and the base is their encoder.
    if (
        name not in paths
        or has_adapter(paths[name])
        or model_kind(paths[name]) != model_kind(paths[first.name])
    ):
        return None
    base = LoadedModel.load(name, paths[name])
    return None if find_conflict(first, base) else base


def _inverse_norm_weights(norms: Mapping[str, float]) -> dict[str, float]:
    """Weigh each model inversely to the norm of its task vector. The weights sum to 1."""
    if unchanged := [name for name, norm in norms.items() if norm == 0]:
        raise StepError(f"{unchanged[0]} equals the base, so it has no inverse norm. Leave it out.")
    total = sum(1 / norm for norm in norms.values())
    return {name: 1 / norm / total for name, norm in norms.items()}


def _merge_into(target: LoadedModel, recipe: MergeRecipe, models: Mapping[str, LoadedModel]) -> None:
    """Replace the weights of `target`, which is one of the models, with the merged ones."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(recipe.seed)
        try:
            for name, merged in merge_weights(recipe, {key: model.weights for key, model in models.items()}):
                if not merged.isfinite().all():
                    raise StepError(f"The merge made NaN or infinity in {name}. Check the recipe's weights.")
                target.weights[name].data = merged
        except (RuntimeError, ValueError) as error:
            raise StepError(f"mergekit could not run the recipe: {error}") from error


def _save(merged: LoadedModel, recipe: MergeRecipe, paths: Mapping[str, Path], out: Path) -> None:
    """Write the checkpoint, its recipe, and the hashes of all rows that the models in `paths` learnt from."""
    if merged.is_classifier:
        merged.model.config.update({LAYOUT_KEY: LogitLayout.of(paths[merged.name]).model_dump(mode="json")})
    save_checkpoint(merged.model, merged.tokenizer, out)
    if merged.modules:
        with disk_errors():
            merged.modules.save(out)
    (out / RECIPE_FILE).write_text(yaml.safe_dump(recipe.for_mergekit(paths), sort_keys=False), "utf-8")
    if row_hashes := {row_hash for folder in paths.values() for row_hash in training_hashes(folder) or ()}:
        TrainingRows(hashes=sorted(row_hashes)).write(out / ROWS, indent=None)
