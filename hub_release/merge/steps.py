"""The step that makes a merge. It imports torch only when it is checked or run."""

from collections.abc import Mapping
from pathlib import Path

from hub_release.artifacts.facts import CheckpointFacts
from hub_release.artifacts.lineage import hub_ancestors
from hub_release.artifacts.models import LocalModel, model_inputs
from hub_release.core.steps import Facts, Step
from hub_release.encoder.sentence_modules import module_inputs
from hub_release.merge.recipes import MergeRecipe


def merge_step(name: str, recipe: MergeRecipe, models: Mapping[str, Step | LocalModel], folder: Path) -> Step:
    """Build the step that merges models into `folder`.

    Args:
        name: The merge's name.
        recipe: A recipe whose `models` are filled in.
        models: For each model of the recipe and for the base, the step that makes it or the finished model.
        folder: The merged checkpoint's folder.
    """
    finished_models = {key: model for key, model in models.items() if isinstance(model, LocalModel)}
    inputs: dict[str, Path] = {}
    for key, model in finished_models.items():
        inputs |= model_inputs(key, model.folder) | module_inputs(key, model.folder)

    def check() -> None:
        from hub_release.merge.methods import check_recipe

        check_recipe(name, recipe)

    def run(out: Path) -> Facts:
        from hub_release.merge.merging import merge

        paths = {key: model.folder for key, model in models.items()}
        facts = merge(recipe, paths, out)
        if finished_models:
            _record_origins(facts, finished_models)
        return facts.stored()

    return Step(
        name=f"merge:{name}",
        version=1,
        folder=folder,
        run=run,
        settings=recipe.identity(),
        needs=[model for model in models.values() if isinstance(model, Step)],
        inputs=inputs,
        check=check,
        slow_check=True,  # it imports torch
    )


def _record_origins(facts: CheckpointFacts, models: Mapping[str, LocalModel]) -> None:
    """Add to a merge's facts the Hub models that its sources are, or descend from."""
    # A folder may be named like a released checkpoint, so a name alone does not say where a model is from.
    sources = {name: models[name] for name in facts.sources if name in models}
    local_sources = [model for model in sources.values() if not model.source]
    facts.origins = {name: model.source for name, model in sources.items() if model.source}
    facts.ancestors = [ancestor for model in local_sources for ancestor in hub_ancestors(model.folder)]
