"""A merge as a step."""

from collections.abc import Mapping
from pathlib import Path

from hub_release.core.steps import Facts, Step
from hub_release.merge.recipes import MergeRecipe


def merge_step(name: str, recipe: MergeRecipe, models: Mapping[str, Step | Path], folder: Path) -> Step:
    """Each of `models` is the step that makes a checkpoint, or the folder of one that exists."""
    paths = {key: model.folder if isinstance(model, Step) else model for key, model in models.items()}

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
        settings=recipe.model_dump(mode="json"),
        needs=[model for model in models.values() if isinstance(model, Step)],
        inputs={f"model-{n}": model for n, model in enumerate(models.values()) if isinstance(model, Path)},
        check=check,
    )
