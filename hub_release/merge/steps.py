"""The step that makes a merge. It imports torch only when it is checked or run."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from hub_release.artifacts.lineage import hub_ancestors
from hub_release.artifacts.models import LocalModel, model_inputs
from hub_release.classify.data import load_task_data, task_identity
from hub_release.core.steps import Facts, Step
from hub_release.encoder.sentence_modules import module_inputs
from hub_release.merge.recipes import MergeRecipe
from hub_release.tasks.sources import task_inputs
from hub_release.tasks.task import Task


def merge_step(
    name: str,
    recipe: MergeRecipe,
    models: Mapping[str, Step | LocalModel],
    folder: Path,
    tasks: Sequence[Task] = (),
    data: Path | None = None,
) -> Step:
    """Build the step that merges models into `folder`.

    Args:
        name: The merge's name.
        recipe: A recipe whose `models` are filled in.
        models: For each model of the recipe and for the base, the step that makes it or the finished model.
        folder: The merged checkpoint's folder.
        tasks: The tasks to search for weights on. They are ignored unless the recipe searches.
        data: A folder that holds copies of those tasks.
    """
    finished_models = {key: model for key, model in models.items() if isinstance(model, LocalModel)}
    search_tasks = tasks if recipe.weighting == "search" else ()
    settings = recipe.identity()
    inputs: dict[str, Path] = {}
    for task in search_tasks:
        settings.setdefault("tasks", {})[task.name] = task_identity(task, data)
        inputs |= task_inputs(task, data)
    for key, model in finished_models.items():
        inputs |= model_inputs(key, model.folder) | module_inputs(key, model.folder)

    def check() -> None:
        from hub_release.merge.methods import check_recipe

        check_recipe(name, recipe)
        for task in search_tasks:
            load_task_data(task, data)

    def run(out: Path) -> Facts:
        from hub_release.merge.merging import merge

        paths = {key: model.folder for key, model in models.items()}
        facts = merge(recipe, paths, out, [load_task_data(task, data) for task in search_tasks])
        return facts | _trace_origins(recipe, finished_models) if finished_models else facts

    return Step(
        name=f"merge:{name}",
        version=1,
        folder=folder,
        run=run,
        settings=settings,
        needs=[model for model in models.values() if isinstance(model, Step)],
        inputs=inputs,
        check=check,
        slow_check=True,  # it imports torch
    )


def _trace_origins(recipe: MergeRecipe, models: Mapping[str, LocalModel]) -> Facts:
    """Record which Hub models the merged ones are, or descend from."""
    # A folder may be named like a released checkpoint, so a name alone does not say where a model is from.
    sources = {entry.model: models[entry.model] for entry in recipe.models if entry.model in models}
    return {
        "origins": {name: model.source for name, model in sources.items() if model.source},
        "ancestors": [
            ancestor
            for model in sources.values()
            if not model.source
            for ancestor in hub_ancestors(model.folder)
        ],
    }
