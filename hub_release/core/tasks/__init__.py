"""Benchmark tasks: their YAML files, their rows, and their splits."""

from hub_release.core.tasks.data import (
    Split,
    Splits,
    TaskData,
    cap_rows,
    load_task_data,
    task_identity,
    task_passages,
)
from hub_release.core.tasks.sources import task_inputs
from hub_release.core.tasks.task import OnlyIf, Task, default_tasks, load_task, load_tasks

__all__ = [
    "OnlyIf",
    "Split",
    "Splits",
    "Task",
    "TaskData",
    "cap_rows",
    "default_tasks",
    "load_task",
    "load_task_data",
    "load_tasks",
    "task_identity",
    "task_inputs",
    "task_passages",
]
