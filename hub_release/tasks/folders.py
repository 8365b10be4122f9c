"""Asks `datasets` which files of a dataset's folder hold which split.

The files are then read as any table is, since the CSV reader of `datasets` takes the label "None" for a gap.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from hub_release.core.errors import InputError
from hub_release.readers.tables.formats import class_names_in, is_table

SPLIT_NAMES = {"train": ("train",), "validation": ("validation", "valid", "val", "dev"), "test": ("test",)}
_SAVE_TO_DISK_MARKERS = ("dataset_dict.json", "state.json")
_FOLDER_LAYOUT = (
    "Give one table, a folder that `save_to_disk` wrote, or a folder of CSV, JSON or parquet files "
    "with names such as train.csv and test.csv."
)


@dataclass(frozen=True)
class SplitFiles:
    """The tables of each split, and by column the class names that the dataset's card gives."""

    files: dict[str, list[Path]]
    class_names: Mapping[str, list[str]] = field(default_factory=dict)


def is_task_table(path: Path) -> bool:
    """Return whether a file's name is that of a table of labelled rows.

    Unlike `is_table`, this accepts .json, which among a corpus's documents is seldom a table.
    """
    return is_table(path) or path.suffix.lower() in (".json", ".arrow")


def match_split_names(names: Collection[str]) -> dict[str, str]:
    """Return which of `names` stands for each of our splits, such as `dev` for `validation`."""
    # In reverse, so that the most usual name overwrites the others.
    return {
        split: name
        for split, usual_names in SPLIT_NAMES.items()
        for name in reversed(usual_names)
        if name in names
    }


def find_split_files(paths: Mapping[str, Path]) -> SplitFiles:
    """Return the tables of each split's file or folder. The folder for `train` may hold other splits too."""
    files: dict[str, list[Path]] = {}
    class_names: dict[str, list[str]] = {}
    for split, path in paths.items():
        content = _read_user_folder(path) if path.is_dir() else SplitFiles({split: [path]})
        if len(content.files) == 1:
            [files[split]] = content.files.values()
        elif split == "train" and content.files.keys() & paths.keys() == {"train"}:
            files |= content.files
        else:
            raise InputError(
                f"{path} holds the splits {', '.join(content.files)}, which do not fit beside those given: "
                f"{', '.join(paths)}. Give one table or folder for each split."
            )
        class_names |= content.class_names
    return SplitFiles(files, class_names)


def find_dataset_files(folder: Path, config: str | None, shown_as: str, remedy: str) -> SplitFiles:
    """Return the files of a folder that is laid out as a Hub dataset, under its own names for the splits."""
    import datasets

    location = str(folder.resolve())
    try:
        if any((folder / name).is_file() for name in _SAVE_TO_DISK_MARKERS):
            saved = datasets.load_from_disk(location, keep_in_memory=False)
            splits = saved if isinstance(saved, datasets.DatasetDict) else {"train": saved}
            return SplitFiles(
                {split: [Path(file["filename"]) for file in splits[split].cache_files] for split in splits}
            )
        builder = datasets.load_dataset_builder(location, config)
    except (ValueError, KeyError, OSError, RuntimeError) as error:
        # The example that `datasets` appends is Python code, which is no remedy here.
        cause = str(error).partition("Example of usage")[0].replace(location, shown_as)
        one_line = " ".join(cause.split()).rstrip(".")
        raise InputError(f"The dataset {shown_as} cannot be read: {one_line}. {remedy}") from error
    files = {str(split): list(map(Path, paths)) for split, paths in builder.config.data_files.items()}
    features = builder.info.features.to_dict() if builder.info.features else {}
    class_names = {column: class_names_in(feature) for column, feature in features.items()}
    return SplitFiles(files, {column: names for column, names in class_names.items() if names})


def _read_user_folder(folder: Path) -> SplitFiles:
    """List a folder's tables, and refuse a file or a split that would go unused."""
    content = find_dataset_files(folder, None, str(folder), _FOLDER_LAYOUT)
    for path in chain.from_iterable(content.files.values()):
        if not is_task_table(path):
            raise InputError(f"{folder} is a folder in which {path.name} is not a table. {_FOLDER_LAYOUT}")
    if len(content.files) == 1:
        return content
    files = {split: content.files[name] for split, name in match_split_names(content.files).items()}
    if len(files) < len(content.files):
        raise InputError(
            f"{folder} has the splits {', '.join(content.files)}. "
            "Give train, and at most validation and test."
        )
    return SplitFiles(files, content.class_names)
