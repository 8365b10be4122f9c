"""A task's rows as a protocol uses them."""

from pathlib import Path

from hub_release.core.errors import InputError
from hub_release.core.files import hash_value
from hub_release.harness.settings import Protocol
from hub_release.tasks.data import Splits, TaskData, cap_rows, load_task_data, task_identity
from hub_release.tasks.sources import task_inputs
from hub_release.tasks.task import Task

# A study scores many models in one process, and reads each task once.
_loaded: dict[str, tuple[str, TaskData]] = {}


def task_rows(task: Task, protocol: Protocol, data: Path | None, splits: Splits = "paper") -> TaskData:
    caps = (protocol.max_train_rows, protocol.max_test_rows)
    files = task_inputs(task, data).values()
    stamps = [(str(file), file.stat().st_size, file.stat().st_ctime_ns) for file in files]
    key = hash_value([repr(task), task_identity(task, data), stamps, splits, caps])
    if task.name not in _loaded or _loaded[task.name][0] != key:
        _loaded[task.name] = key, cap_rows(load_task_data(task, data, splits), *caps)
    rows = _loaded[task.name][1]
    if not task.can_score(rows.test.labels):
        raise InputError(
            f"The test split of the task {task.name} ({rows.record.origin}) has no positive row, so every "
            "model would score 0. Add some, or leave the task out."
        )
    return rows
