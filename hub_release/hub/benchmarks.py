"""Brings the bundled benchmarks into the cache, for a machine that will be offline."""

from hub_release.core.bundled import bundled_names
from hub_release.core.progress import say
from hub_release.core.tasks import load_task, load_task_data


def download_benchmarks() -> list[str]:
    """Each task is also read, so that a fault shows while there is still a network."""
    fetched = []
    for task in map(load_task, bundled_names("eval/tasks")):
        if task.dataset or task.url:
            say(f"Fetching {task.name}")
            record = load_task_data(task, None).record
            fetched.append(f"{task.name}: {record.origin}@{record.revision}")
    return fetched
