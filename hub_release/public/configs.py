"""The public form of a model's configuration files.

Other records are built from a list of allowed keys. A model needs its whole configuration, whose keys only
its own code knows, so this module removes keys instead: those that say where the model was loaded from.
"""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from hub_release.artifacts.classifiers import LAYOUT_KEY, LogitLayout, TaskLayout
from hub_release.artifacts.models import class_labels, is_classifier, read_config
from hub_release.public.names import PublicNames
from hub_release.public.records import public_layout

CONFIG_FILES = ("config.json", "tokenizer_config.json")
_CLASSIFIER_KEYS = (LAYOUT_KEY, "id2label", "label2id")


def public_config(path: Path, names: PublicNames) -> dict[str, Any]:
    """Return the configuration without local paths, and with public names for a classifier's tasks."""
    config = _without_paths(read_config(path.parent, path.name))
    if LAYOUT_KEY not in config:
        return config
    if not is_classifier(path.parent):
        # An encoder that was taken from a classifier has no use for that classifier's classes.
        return {key: value for key, value in config.items() if key not in _CLASSIFIER_KEYS}
    layout = LogitLayout.model_validate(config[LAYOUT_KEY] or {})
    tasks = [public_layout(task, names) for task in layout.tasks]
    labels = class_labels(config)
    if labels == _prefixed_labels(layout.tasks):
        public_labels = _prefixed_labels(tasks)
        config["id2label"] = {str(index): label for index, label in enumerate(public_labels)}
        config["label2id"] = {label: index for index, label in enumerate(public_labels)}
    elif [task.labels for task in tasks] != [labels]:
        tasks = []  # it was trained again elsewhere on other labels, so the layout no longer holds
    config[LAYOUT_KEY] = LogitLayout(tasks=tasks, max_length=layout.max_length).model_dump(mode="json")
    return config


def _prefixed_labels(tasks: Sequence[TaskLayout]) -> list[str]:
    """List the labels as a classifier of several tasks has them: `task:label`."""
    return [f"{task.task}:{label}" for task in tasks for label in task.labels]


def _without_paths(config: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without_paths(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if not _is_path_setting(key, value)
    }


def _is_path_setting(key: str, value: object) -> bool:
    if not isinstance(value, str):  # `label2id` may have a class that is called `name_or_path`
        return False
    has_folder = any(len(flavour(value).parts) > 1 for flavour in (PurePosixPath, PureWindowsPath))
    return key.endswith("name_or_path") or (key.endswith(("_path", "_file", "_dir")) and has_folder)
