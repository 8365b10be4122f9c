"""Finds a task's tables: the user's files, the copy under --data, or a download from the Hub or a URL."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hub_release.core.errors import InputError
from hub_release.core.files import cache_folder, hash_file, write_atomically
from hub_release.core.progress import say, say_once
from hub_release.readers.tables.formats import TABLE_SUFFIXES, is_table
from hub_release.tasks.downloads import fetch_dataset, fetch_pinned, fetch_unpinned, find_pinned_copy
from hub_release.tasks.folders import SPLIT_NAMES, find_dataset_files, find_split_files, match_split_names
from hub_release.tasks.frames import display_path
from hub_release.tasks.preparation import prepare_rows
from hub_release.tasks.task import SPLITS, Task

DEMO_MARKER = "DEMO.md"


@dataclass(frozen=True)
class TaskSource:
    """A task's tables on this machine, and where they came from."""

    files: Mapping[str, list[Path]]  # by split
    origin: str  # a Hub id, a URL or the names of files
    revision: str | None = None  # a commit or a checksum
    class_names: Mapping[str, list[str]] = field(default_factory=dict)  # by column, from a dataset's card
    notes: tuple[str, ...] = ()  # what a reader of a score must know about the source
    demo: bool = False


def data_folder(data: str | Path | None) -> Path | None:
    """Return the argument `data` of a Python call as a path, with `~` expanded as a shell would."""
    return None if data is None else Path(data).expanduser()


def task_inputs(task: Task, data: Path | None) -> dict[str, Path]:
    """Return the local files that the task would read, by `task/split`. A downloaded task has none."""
    return {f"{task.name}/{split}": path for split, path in _find_local_files(task, data).items()}


def is_demo(task: Task, data: Path | None) -> bool:
    """Return whether the task's rows come from a folder `benchmarks` that has DEMO.md beside it."""
    return any(
        folder.name == "benchmarks" and (folder.parent / DEMO_MARKER).is_file()
        for path in _find_local_files(task, data).values()
        for folder in path.absolute().parents
    )


def find_source(task: Task, data: Path | None) -> TaskSource:
    """Find the task's tables, and download them if there is no local copy."""
    if _find_pinned_copies(task, data):
        return _pinned_source(task, data)
    if paths := _find_local_files(task, data):
        return _local_source(task, data, paths)
    if data and task.local:
        say_once(f"{data} has no benchmarks/{task.local}, so {task.name} is read from its download.")
    if task.pinned:
        return _pinned_source(task, data)
    if task.dataset:
        return _hub_source(task.dataset, task.config, task.revision)
    if task.url:
        path = fetch_unpinned(task.url)
        note = "The task gives no sha256, so the download was not checked. The revision is its hash."
        return TaskSource({"train": [path]}, task.url, f"sha256:{hash_file(path)}", notes=(note,))
    raise InputError(
        f"The task {task.name} has only a local copy. Give --data, with benchmarks/{task.local}."
    )


def _local_source(task: Task, data: Path | None, paths: Mapping[str, Path]) -> TaskSource:
    tables = find_split_files(paths)
    is_copy_under_data = bool(data and task.local)
    file_names = ", ".join(display_path(path).name for path in paths.values())
    origin = f"benchmarks/{task.local}" if is_copy_under_data else file_names
    if is_demo(task, data):
        return TaskSource(tables.files, origin, demo=True)
    notes = (task.local_note,) if is_copy_under_data and task.local_note else ()
    return TaskSource(tables.files, origin, class_names=tables.class_names, notes=notes)


def _pinned_source(task: Task, data: Path | None) -> TaskSource:
    paths = [fetch_pinned(download, data) for download in task.pinned.values()]
    if task.prepare:
        files = {"train": [_write_prepared_table(task, paths)]}
    else:
        files = {split: [path] for split, path in zip(task.pinned, paths, strict=True)}
    first_download = task.prepare.files[0] if task.prepare else task.pinned["train"]
    return TaskSource(files, first_download.url, f"sha256:{first_download.sha256.lower()}")


def _write_prepared_table(task: Task, paths: list[Path]) -> Path:
    """Prepare the task's table, and keep it beside the downloads, so that its rows can be looked up."""
    rows, note = prepare_rows(task, paths)
    content = "".join(json.dumps(row) + "\n" for row in rows).encode()
    path = cache_folder() / hashlib.sha256(content).hexdigest()[:16] / f"{task.name}.jsonl"
    if not path.is_file() or path.read_bytes() != content:
        write_atomically(path, content)
        say(f"{task.name}: {note}")
    return path


def _hub_source(repo_id: str, config: str | None, revision: str | None) -> TaskSource:
    folder, commit = fetch_dataset(repo_id, revision)
    dataset = find_dataset_files(folder, config, repo_id, "Check 'dataset' and 'config'.")
    files = {split: dataset.files[name] for split, name in match_split_names(dataset.files).items()}
    if "train" not in files:
        raise InputError(
            f"The dataset {repo_id} has no train split, only: {', '.join(dataset.files)}. "
            "Download it, and name its files with 'train' and 'test'."
        )
    return TaskSource(files, repo_id, commit, dataset.class_names)


def _find_local_files(task: Task, data: Path | None) -> dict[str, Path]:
    """Return the task's copies under `data`, or else the files that it names."""
    if copies := _find_pinned_copies(task, data) or _find_benchmark_copy(task, data):
        return copies
    paths = {split: getattr(task, split) for split in SPLITS if getattr(task, split)}
    for split, path in paths.items():
        if not path.exists():
            raise InputError(
                f"The task {task.name} says '{split}: {path.name}', but there is no file {path}. "
                "Paths are relative to the task file."
            )
    return paths


def _find_pinned_copies(task: Task, data: Path | None) -> dict[str, Path]:
    """Return the copy under `data` of each pinned file, or nothing unless all are there."""
    matches = {key: find_pinned_copy(download, data) for key, download in task.pinned.items()}
    copies = {key: path for key, path in matches.items() if path}
    return copies if len(copies) == len(matches) else {}


def _find_benchmark_copy(task: Task, data: Path | None) -> dict[str, Path]:
    """Return the task's tables under `benchmarks/`: a table with any suffix, or a folder of splits.

    A task that has no copy there gets nothing if it can be downloaded, and is refused otherwise.
    """
    if not (data and task.local):
        return {}
    if not data.is_dir():
        raise InputError(f"{data} is not a folder. Give --data the one that holds benchmarks/.")
    path = data / "benchmarks" / task.local
    if path.is_dir():
        tables = _find_split_tables(path)
        if "train" in tables:
            return tables
        raise InputError(
            f"The task {task.name} needs {path}, which has no table called train. Put its table there."
        )
    table = path if path.is_file() else _find_table(path.parent, [_table_stem(path)])
    if table:
        return {"train": table}
    if task.dataset or task.url or task.pinned:
        return {}
    raise InputError(f"The task {task.name} needs {path}, which does not exist. Put its table there.")


def _find_split_tables(folder: Path) -> dict[str, Path]:
    """Return the folder's table for each split. A single table that is named like no split is `train`."""
    matches = {split: _find_table(folder, names) for split, names in SPLIT_NAMES.items()}
    tables = _list_tables(folder)
    if len(tables) == 1 and not any(matches.values()):
        return {"train": tables[0]}
    return {split: path for split, path in matches.items() if path}


def _find_table(folder: Path, stems: Collection[str]) -> Path | None:
    matches = [path for path in _list_tables(folder) if _table_stem(path) in stems]
    if len(matches) > 1:
        raise InputError(f"{folder} holds both {matches[0].name} and {matches[1].name}. Move one away.")
    return matches[0] if matches else None


def _list_tables(folder: Path) -> list[Path]:
    # Excel keeps a lock file, ~$name.xlsx, beside an open workbook.
    return sorted(path for path in folder.glob("[!.~]*") if is_table(path) and path.is_file())


def _table_stem(path: Path) -> str:
    """Return a file's name in lower case, without a table's suffix such as .csv.gz."""
    name = path.name.lower()
    return next((name.removesuffix(suffix) for suffix in TABLE_SUFFIXES if name.endswith(suffix)), name)
