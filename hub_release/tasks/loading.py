"""Loads tasks from their names, their YAML files, tables, folders and frames."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from hub_release.core.bundled import bundled, find_file
from hub_release.core.errors import InputError
from hub_release.core.settings import parse
from hub_release.core.yaml_files import read_lineage, read_yaml
from hub_release.tasks.folders import is_task_table, match_split_names
from hub_release.tasks.frames import display_path, save_frame
from hub_release.tasks.inferred import infer_task
from hub_release.tasks.options import TableOptions
from hub_release.tasks.task import SOURCE_KEYS, SPLITS, Task

# A task file that gives a source inherits none of these keys from the task that it extends.
_KEYS_OF_A_SOURCE = {
    *SPLITS, *SOURCE_KEYS,
    "config", "revision", "sha256", "local", "local_note", "authors_scored", "as_published", "suite",
}  # fmt: skip


def load_task(name_or_path: str | Path, config_dir: Path = Path()) -> Task:
    """Load a bundled task by its name, or a task file, table or folder by its path from `config_dir`."""
    if _is_folder(name_or_path, config_dir):
        folder = config_dir / Path(name_or_path).expanduser()
        return _task_from_tables({"train": folder.resolve()}, TableOptions())
    path = find_file("task", name_or_path, "eval/tasks", config_dir)
    if is_task_table(path):
        return _task_from_tables({"train": path}, TableOptions())
    content: dict[str, Any] = {}
    # From the task that is extended down to this file, each file's keys replace the inherited ones.
    for overrides in read_lineage(path, "task", "eval/tasks", _read_task_file):
        if any(overrides.get(key) for key in SOURCE_KEYS):
            content = {key: setting for key, setting in content.items() if key not in _KEYS_OF_A_SOURCE}
        elif "local" in overrides:
            content.pop("local_note", None)
        content.pop("public", None)  # is never inherited
        content |= overrides
    return parse(Task, content, path)


def load_tasks(names: Iterable[str | Path | Task], config_dir: Path = Path()) -> list[Task]:
    """Load each task once. Results and benchmarks are filed by name, so two tasks may not share one."""
    tasks: dict[str, Task] = {}
    for name in names:
        task = name if isinstance(name, Task) else load_task(name, config_dir)
        if tasks.setdefault(task.name, task) != task:
            shown_name = task.name if isinstance(name, Task) else name
            raise InputError(f"{shown_name}: another task is also called '{task.name}'. Change its 'name'.")
    return list(tasks.values())


def load_requested_tasks(requests: Any, options: TableOptions | None = None) -> list[Task]:
    """Load the tasks that a command is given: names, task files, tables, folders, DataFrames or Datasets."""
    if isinstance(requests, str | Path | Task):
        raise InputError("Give a list of one or more tasks.")
    options = options or TableOptions()
    is_one_frame = hasattr(requests, "shape") or isinstance(requests, Mapping)
    requests = [requests] if is_one_frame else list(requests)
    paths_by_index = _find_tables(requests)
    _check_options_apply(options, list(paths_by_index.values()), len(requests))
    for index, paths in paths_by_index.items():
        if options.test is not None:
            is_path = isinstance(options.test, str | Path)
            paths["test"] = Path(options.test) if is_path else save_frame(options.test, "test")
        requests[index] = _task_from_tables(paths, options)

    tasks = []
    for task in load_tasks(requests):
        if options.fold_column:
            task = task.model_copy(update={"fold": options.fold_column, "folds": None})
        # Among tables and other tasks, the group column is meant for the tables.
        if options.group_column and (task.from_table or not paths_by_index):
            task = task.model_copy(update={"group": options.group_column, "split_by": "group"})
        tasks.append(task)
    return tasks


def _check_options_apply(options: TableOptions, tables: list[dict[str, Path]], task_count: int) -> None:
    """Refuse an option that none of the requested tasks could use. Each table is given by split."""
    if options.test is not None and (len(tables) != 1 or "test" in tables[0]):
        raise InputError("--test goes with one --task that is a table. A task file names its own test rows.")
    if (options.text_columns or options.label_columns or options.multilabel) and not tables:
        raise InputError("--text-column, --label-column and --multilabel go with a --task that is a table.")
    if (options.fold_column or options.group_column) and not task_count:
        raise InputError("--fold-column and --group-column go with a --task that has that column.")


def _find_tables(requests: Sequence[Any]) -> dict[int, dict[str, Path]]:
    """Return the paths of each request that is a table, by its index and by split. Frames become files."""
    paths_by_index = {}
    frame_count = 0
    for index, request in enumerate(requests):
        if not isinstance(request, str | Path | Task):
            frame_count += 1
            name = f"table-{frame_count}" if frame_count > 1 else "table"
            paths_by_index[index] = _save_splits(request, name)
        elif not isinstance(request, Task) and (is_task_table(Path(request)) or _is_folder(request)):
            paths_by_index[index] = {"train": Path(request)}
    return paths_by_index


def _is_folder(name: str | Path, config_dir: Path = Path()) -> bool:
    """Return whether the name is a folder's. `sentiment` is always the bundled task, unlike `./sentiment`."""
    is_bare_name = isinstance(name, str) and not name.startswith(".") and not Path(name).is_absolute()
    if not name or (is_bare_name and bundled(f"eval/tasks/{name}.yaml").is_file()):
        return False
    return (config_dir / Path(name).expanduser()).is_dir()


def _save_splits(frames: Any, name: str) -> dict[str, Path]:
    """Save one frame, or a mapping of frames such as a DatasetDict, and return each split's file."""
    if not isinstance(frames, Mapping):
        return {"train": save_frame(frames, name)}
    key_by_split = match_split_names(frames)
    if "train" not in key_by_split or len(key_by_split) < len(frames):
        raise InputError(
            f"{name} has the splits {list(frames)}. Give train, and at most validation and test."
        )
    return {
        split: save_frame(frames[key], name if split == "train" else key)
        for split, key in key_by_split.items()
    }


def _task_from_tables(paths: Mapping[str, Path], options: TableOptions) -> Task:
    paths = {split: path.expanduser() for split, path in paths.items()}
    for path in paths.values():
        if not path.exists():
            raise InputError(f"There is no file {path}. Give a table of texts and their labels.")
    return parse(Task, infer_task(paths, options) | paths, display_path(paths["train"]))


def _read_task_file(path: Path) -> dict[str, Any]:
    """Read a task file's keys. The paths of its tables start from its own folder."""
    if is_task_table(path):
        raise InputError(f"{path} is a table, which no task can extend. Name it with 'train'.")
    content = read_yaml(path, True)
    return content | {
        split: path.parent / Path(content[split]).expanduser()
        for split in SPLITS
        if isinstance(content.get(split), str)
    }
