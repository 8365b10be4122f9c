"""Public names for what is named after private files: tables, their tasks, and folders of models."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel

from hub_release.artifacts.classifiers import TaskRecord
from hub_release.artifacts.results import Result
from hub_release.core.bundled import bundled_names
from hub_release.core.progress import say_once
from hub_release.tasks.task import load_task

Content = TypeVar("Content", bound=BaseModel)
PRIVATE_DATA = "private data"
_NAMING_TASKS = {"task", "tasks", "title", "on", "heads", "fitted_together"}
_STARTING_WITH_TASKS = {"warnings", "id2label", "label2id"}  # as `task:label`


class Aliases:
    def __init__(self, scored: Iterable[Result | TaskRecord] = ()) -> None:
        self._given: dict[str, dict[str, str]] = defaultdict(dict)
        for name in [each.task for each in scored if _is_named_after_its_table(each)]:
            say_once(
                f"The task {name} is named after its table, so it is published as {self.of('task', name)}. "
                "A task file can give it a public name."
            )

    def of(self, kind: str, name: str) -> str:
        """`kind-1`, `kind-2` and so on, in the order in which names are met."""
        return self._given[kind].setdefault(name, f"{kind}-{len(self._given[kind]) + 1}")

    def task(self, name: str) -> str:
        return self._given["task"].get(name, name)

    def in_record(self, record: Content) -> Content:
        content = record.model_dump()
        return record if (public := self.in_json(content)) == content else record.model_validate(public)

    def in_json(self, content: Any, key: str = "") -> Any:
        """A record or a configuration, with the aliases in place and without the names of private files."""
        if isinstance(content, list):
            return [self.in_json(part, key) for part in content]
        if isinstance(content, str) and key in _STARTING_WITH_TASKS and ":" in content:
            task, _, rest = content.partition(":")
            return f"{self.task(task)}:{rest}"
        if not isinstance(content, dict):
            return self.task(content) if isinstance(content, str) and key in _NAMING_TASKS else content
        if key == "label2id":
            return {self.in_json(label, key): index for label, index in content.items()}
        inherited = key if key in ("heads", "id2label") else ""
        public = {name: self.in_json(part, inherited or name) for name, part in content.items()}
        if key == "data" and not public.get("revision") and public.get("origin") not in _bundled_copies():
            public["origin"] = PRIVATE_DATA
        return public


def _is_named_after_its_table(task: Result | TaskRecord) -> bool:
    # Records of an earlier `train` lack `from_table`, so the table's name has to tell.
    is_early = isinstance(task, TaskRecord) and bool(task.classes) and task.scored is None
    return task.data.from_table or (is_early and task.data.origin.startswith(f"{task.task}."))


@cache
def _bundled_copies() -> set[str]:
    return {f"benchmarks/{load_task(name).local}" for name in bundled_names("eval/tasks")}
