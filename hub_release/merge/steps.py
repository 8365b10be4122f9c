"""A merge as a step."""

from collections.abc import Mapping
from pathlib import Path

from hub_release.artifacts.models import model_inputs
from hub_release.core.steps import Facts, Step
from hub_release.merge.recipes import MergeRecipe


def merge_step(name: str, recipe: MergeRecipe, models: Mapping[str, Step | Path], folder: Path) -> Step:
    """Each of `models` is the step that makes a checkpoint, or the folder of one that exists."""
    paths = {key: model.folder if isinstance(model, Step) else model for key, model in models.items()}
    inputs: dict[str, Path] = {}
    for key, model in models.items():
        if isinstance(model, Path):
            inputs |= model_inputs(key, model)

    def check() -> None:
        from hub_release.merge.checks import check_recipe

        check_recipe(name, recipe)

    def run(out: Path) -> Facts:
        from hub_release.merge.merging import merge

        return merge(recipe, paths, out)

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
