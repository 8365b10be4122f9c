"""Recognises the bundled tasks, which are public, so that results never record a user's private URL.

An origin says where a task's rows came from: a Hub id, a URL or a path under benchmarks/.
"""

from collections.abc import Sequence
from functools import cache

from hub_release.core.bundled import bundled
from hub_release.tasks.downloads import redact_url, url_file_name
from hub_release.tasks.loading import load_task
from hub_release.tasks.task import Task


def find_bundled_task(name: str, labels: Sequence[str], origin: str | None = None) -> Task | None:
    """Return the bundled task that has this name, these classes and, if it is given, this origin."""
    for task in _load_bundled_versions(name):
        if task.labels == list(labels) and (origin is None or origin in _possible_origins(task)):
            return task
    return None


def recorded_origin(task: Task, origin: str) -> str:
    """Return what results may say of a task's origin. A private URL is cut down to its file's name."""
    if not origin.startswith(("http://", "https://")):
        return origin
    if task.public or find_bundled_task(task.name, task.labels, origin):
        return redact_url(origin, keep_query=True)
    return url_file_name(origin) or "a download"


@cache
def _load_bundled_versions(name: str) -> list[Task]:
    """Load the bundled task of this name, and each suite's version of it."""
    return [load_task(path) for path in sorted(bundled("eval/tasks").rglob("*.yaml")) if path.stem == name]


def _possible_origins(task: Task) -> set[str | None]:
    local_copy = f"benchmarks/{task.local}" if task.local else None
    return {task.dataset, task.url, local_copy, *(download.url for download in task.pinned.values())}
