"""Reads YAML within stated limits, and follows `extends`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from hub_release.core.bundled import find, is_bundled
from hub_release.core.errors import InputError
from hub_release.core.files import parsed_once
from hub_release.core.text import open_text

MAX_CHARACTERS, MAX_VALUES, MAX_DEPTH = 1_000_000, 100_000, 50

Content = dict[str, Any]


class _Loader(yaml.composer.Composer, yaml.CSafeLoader):
    """Refuses a repeated key, and nesting or aliases that would exhaust the stack or the memory."""

    def __init__(self, text: str) -> None:
        yaml.CSafeLoader.__init__(self, text)
        self.anchors, self._depth, self._values = {}, 0, 0
        self._sizes: dict[Any, int] = {}  # the values in each node, with its aliases written out

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, before = self.peek_event(), self._values
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise _problem(f"it nests more than {MAX_DEPTH} levels deep", event)
        node = super().compose_node(parent, index)
        self._depth -= 1
        self._values += self._sizes.get(node, MAX_VALUES) if isinstance(event, yaml.AliasEvent) else 1
        self._sizes.setdefault(node, self._values - before)
        if self._values > MAX_VALUES:
            raise _problem(f"with its aliases written out, it has over {MAX_VALUES:,} values", event)
        return node

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        keys = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if str(key.value) in keys:
                raise _problem(f"the key '{key.value}' appears twice", key)
            keys.add(str(key.value))
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError) as error:
            kind = node.tag.rpartition(":")[2]
            raise _problem(
                f"{node.value!r:.40} is no {kind}. If it is text, put it in quotes", node
            ) from error


def _problem(cause: str, place: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=cause, problem_mark=place.start_mark)


@parsed_once
def read_yaml(path: Path, as_written: bool = False) -> Content:
    """A file's mapping. `as_written` keeps values as text, where YAML would make `no` False and `01` 1."""
    with path.open(encoding="utf-8") if is_bundled(path) else open_text(path) as file:
        text = file.read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path} is over {MAX_CHARACTERS:,} characters, too large for a settings file.")
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if not isinstance(root, yaml.MappingNode):
            raise InputError(f"{path} must hold `key: value` lines.")
        content = loader.construct_document(root)
        written = yaml.constructor.BaseConstructor().construct_document(root) if as_written else {}
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line} is not valid YAML: {error.problem}.") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not a text file that YAML can read. Save it as UTF-8.") from error
    return {key: None if value is None else written.get(key, value) for key, value in content.items()}


def read_lineage(path: Path, what: str, folder: str, read: Callable[[Path], Content]) -> list[Content]:
    """The contents of a file and of those that it `extends`, the furthest ancestor first."""
    contents = {path: dict(read(path))}
    while (parent := contents[path].pop("extends", None)) is not None:
        path = find(what, str(parent), folder, path.parent)
        if path in contents:
            raise InputError(f"{path} extends itself. Correct its 'extends' key.")
        contents[path] = dict(read(path))
    return list(reversed(contents.values()))
