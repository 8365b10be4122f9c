"""Decides which tasks and models are public, and gives neutral names to the others."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Self

from hub_release.artifacts.classifiers import ClassifierRecord, TaskLayout, TaskRecord, classifier_folders
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.results import Result
from hub_release.artifacts.study import StudyRecord
from hub_release.core.bundled import bundled_names
from hub_release.tasks.public import find_bundled_task

JOINT_CLASSIFIER = "classifier"  # the folder of a study's classifier of all its tasks
_OPTION_SUFFIXES = re.compile(r"(-custom)?(-\d+-(epoch|token))*$")  # added to a protocol's name by options


def is_public_task(task: Result | TaskLayout) -> bool:
    """Return whether the task is a bundled one, or its file says that it is public."""
    if isinstance(task, Result | TaskRecord):
        return task.data.public or find_bundled_task(task.task, task.labels, task.data.origin) is not None
    # A merged classifier records only the names and labels of its tasks.
    return find_bundled_task(task.task, task.labels) is not None


def protocol_name(name: str) -> str:
    """Return a bundled protocol's name, and `custom` for any other, whose name is that of a user's file."""
    is_bundled = _OPTION_SUFFIXES.sub("", name, count=1) in bundled_names("eval/protocols")
    return name if is_bundled else "custom"


class PublicNames:
    """The names under which tasks and models are sent. A name that is not known to be public is replaced."""

    def __init__(
        self,
        scored: Iterable[Result | TaskLayout],
        models: Mapping[str, str] | None = None,
        tasks: Mapping[str, str] | None = None,
    ) -> None:
        """Sort the tasks of `scored` into public and private ones.

        `models` and `tasks` map local names to public ones that are already chosen.
        """
        scored = list(scored)
        self.private_tasks = {task.task for task in scored if not is_public_task(task)}
        self.public_tasks = {task.task for task in scored} - self.private_tasks
        # The replacement of each private name, by kind ("task", "model" or "corpus") and local name.
        self.replaced: dict[str, dict[str, str]] = defaultdict(dict)
        self.replaced["task"].update(tasks or {})
        results = [result for result in scored if isinstance(result, Result)]
        self._models = {
            result.model: result.model for result in results if result.source or result.is_baseline
        }
        self._models |= models or {}

    @classmethod
    def of_study(cls, layout: Layout, study: StudyRecord, results: Sequence[Result]) -> Self:
        """Name a study's tasks and baselines in the study's order, so that all its repositories agree."""
        classifiers = [
            folder for variant in study.heads for folder in classifier_folders(layout.heads(variant))
        ]
        trained_tasks = [task for folder in classifiers for task in ClassifierRecord.of(folder).tasks]
        names = cls([*results, *trained_tasks], {variant: variant for variant in study.variants})
        # A neutral name gets its number when it is first asked for.
        for task in [*study.tasks, *(task.task for task in trained_tasks)]:
            names.task(task)
        for baseline in study.baselines:
            names.model(baseline)
        return names

    def task(self, name: str) -> str:
        """Return the name under which a task is sent."""
        return name if name in self.public_tasks else self.neutral("task", name)

    def model(self, name: str) -> str:
        """Return the name under which a model is sent."""
        return self._models.get(name) or self.neutral("model", name)

    def classifier(self, folder_name: str) -> str:
        """Name a study's classifier. Earlier releases made one for each task, in a folder of its name."""
        return folder_name if folder_name == JOINT_CLASSIFIER else self.task(folder_name)

    def neutral(self, kind: str, name: str) -> str:
        """Replace a private name by `kind-1`, `kind-2` and so on, in the order in which names are met."""
        replaced = self.replaced[kind]
        if name not in replaced:
            taken = {*replaced.values(), *self.public_tasks, *self._models.values()}
            candidates = (f"{kind}-{number}" for number in count(1))
            replaced[name] = next(candidate for candidate in candidates if candidate not in taken)
        return replaced[name]
