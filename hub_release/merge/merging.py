"""Runs mergekit on checked inputs, and turns its output into a checked, stock checkpoint."""

import logging
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import yaml
from mergekit import architecture
from mergekit.config import MergeConfiguration
from mergekit.io.tasks import LoaderCache
from mergekit.merge import MergeOptions, run_merge

from hub_release.artifacts.classifiers import LAYOUT_KEY, ROWS, LogitLayout, TrainingRows, training_hashes
from hub_release.artifacts.models import is_classifier, weights_hash
from hub_release.classify.data import TaskData
from hub_release.core.errors import StepError
from hub_release.core.steps import Facts
from hub_release.encoder.checkpoints import (
    disk_errors,
    load_as_saved,
    load_tokenizer,
    save_checkpoint,
)
from hub_release.merge.checks import delta_norm, is_same_shape, plain_models, tensors
from hub_release.merge.recipes import BASE, MergeRecipe, formula
from hub_release.merge.search import held_out_by_all, search_weights

RECIPE_FILE = "mergekit_config.yml"


def merge(recipe: MergeRecipe, paths: Mapping[str, Path], out: Path, tasks: Sequence[TaskData] = ()) -> Facts:
    """`paths` has a folder for each model that the recipe names, and for `base` if that is known."""
    sources, base = [entry.model for entry in recipe.models], recipe.base_model or BASE
    like = paths[sources[0]]
    if base in paths and base not in sources and not (recipe.needs_base or is_same_shape(paths[base], like)):
        paths = {name: paths[name] for name in sources}  # such as the encoder below some classifiers
    with tempfile.TemporaryDirectory(dir=out) as scratch, disk_errors():
        plain, facts = plain_models(paths, Path(scratch)), {}
        norms = {name: delta_norm(plain[name], plain[base]) for name in sources} if base in plain else {}
        if recipe.sources and recipe.sources.weights == "inverse-norm":
            recipe = recipe.weighted(_inverse_norms(norms))
        if recipe.searches:
            held_out = [held_out_by_all(rows, [paths[name] for name in sources]) for rows in tasks]
            facts["search"] = search_weights(
                {name: plain[name] for name in sources}, plain.get(base), like, held_out
            )
            recipe = recipe.weighted(dict(zip(sources, facts["search"]["weights"], strict=True)))
        config = yaml.safe_dump(recipe.for_mergekit(paths), sort_keys=False)
        (out / RECIPE_FILE).write_text(config, encoding="utf-8")
        model, raw = load_as_saved(like), Path(scratch, "merged")
        _run_mergekit(recipe.for_mergekit(plain), recipe.seed, str(raw))
        _take_weights(model, dict(tensors(raw)))
        if is_classifier(like):
            model.config.update({LAYOUT_KEY: LogitLayout.of(like).model_dump(mode="json")})
        save_checkpoint(model, load_tokenizer(like), out)
    if seen := set[str]().union(*(training_hashes(folder) or () for folder in paths.values())):
        TrainingRows(hashes=sorted(seen)).write(out / ROWS, indent=None)
    return {
        "weights": weights_hash(out),
        "parameters": model.num_parameters(),
        "method": recipe.merge_method,
        "formula": formula(recipe),
        "sources": sources,
        "recipe": recipe.for_mergekit(),
        "delta_norms": norms,
    } | facts


def _inverse_norms(norms: Mapping[str, float]) -> dict[str, float]:
    if unchanged := [name for name, norm in norms.items() if norm == 0]:
        raise StepError(f"{unchanged[0]} equals the base, so it has no inverse norm. Leave it out.")
    total = sum(1 / norm for norm in norms.values())
    return {name: 1 / norm / total for name, norm in norms.items()}


def _run_mergekit(config: dict[str, Any], seed: int, out: str) -> None:
    # Both caches outlive a merge, and would answer for a path whose files have since changed.
    LoaderCache().loaders.clear()
    architecture.infer_architecture_info.cache_clear()
    options = MergeOptions(random_seed=seed, copy_tokenizer=False, write_model_card=False, quiet=True)
    # mergekit's own list of BERT's tensors asks for a pooler and omits part of the head, so have it
    # read the names from the files for every architecture, as it does for ModernBERT.
    with mock.patch.object(architecture, "arch_info_for_config", return_value=None):
        logging.disable(logging.WARNING)  # it reports what it inferred as warnings, on the root logger
        try:
            run_merge(MergeConfiguration.model_validate(config), out, options)
        except (RuntimeError, ValueError) as error:
            raise StepError(f"mergekit could not run the recipe: {error}") from error
        finally:
            logging.disable(logging.NOTSET)


def _take_weights(model: Any, merged: dict[str, Any]) -> None:
    """A tied weight is taken once, under its first name, so the head stays tied."""
    for name, parameter in model.named_parameters():
        if not parameter.requires_grad:  # the base's pooler, which pretraining leaves as it is
            continue
        if name not in merged:
            raise StepError(f"mergekit's output lacks {name}. Save the models again with transformers 5.")
        if not merged[name].isfinite().all():
            raise StepError(f"The merge made NaN or infinity in {name}. Check the recipe's weights.")
        parameter.data = merged[name].float()
