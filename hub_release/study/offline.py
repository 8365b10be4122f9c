"""Fetches what a study reads from the Hub, for a machine that will be offline."""

from pathlib import Path

from hub_release.artifacts.models import resolve_model
from hub_release.core.progress import say
from hub_release.study.base import fetch_composer, located
from hub_release.study.graph import Graph
from hub_release.tasks.data import load_task_data
from hub_release.tasks.task import load_tasks


def prefetch_study(name_or_path: str | Path) -> list[str]:
    """Fill the Hub's cache with the study's models and tasks, and say what was fetched."""
    graph = Graph(name_or_path)
    study, fetched = graph.study, []
    models = [study.base.model, study.base.composer.like if study.base.composer else None, *study.baselines]
    for model in filter(None, models):
        fetched.append(resolve_model(located(model, graph.beside)).source)
    if study.base.composer:
        fetched.append(fetch_composer(study.base.composer, graph.beside)[1])
    tasks = [*load_tasks(study.decontaminate_against, graph.beside), *graph.every_task]
    for task in {task.name: task for task in tasks}.values():
        load_task_data(task, graph.data)
        fetched.append(f"the task {task.name}")
    for name, corpus in study.corpora.items():
        if not corpus.sources:
            kind = graph.corpora[name].kind
            say(f"The corpus {name} is not fetched. While online, run the study with --until {kind}:{name}")
    return list(filter(None, fetched))
