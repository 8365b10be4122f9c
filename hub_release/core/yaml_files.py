"""Reads YAML within stated limits, and follows `extends`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from hub_release.core.bundled import find_file, is_bundled
from hub_release.core.errors import InputError
from hub_release.core.files import cached_read
from hub_release.core.text import open_text

MAX_CHARACTERS = 1_000_000
MAX_VALUES = 100_000
MAX_DEPTH = 50

Content = dict[str, Any]


class _Loader(yaml.composer.Composer, yaml.CSafeLoader):
    """A safe loader that refuses repeated keys, and nesting or aliases that would exhaust stack or memory.

    It parses in C, but composes nodes in Python, where they can be counted.
    """

    def __init__(self, text: str) -> None:
        yaml.CSafeLoader.__init__(self, text)
        yaml.composer.Composer.__init__(self)
        self._depth = 0
        self._value_count = 0  # so far, with aliases written out
        self._node_sizes: dict[Any, int] = {}  # the number of values in each finished node

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        count_before = self._value_count
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise _error_at(event, f"it nests more than {MAX_DEPTH} levels deep")
        node = super().compose_node(parent, index)
        self._depth -= 1
        is_alias = isinstance(event, yaml.AliasEvent)
        # An alias to an unfinished node is a cycle, which has no finite size.
        self._value_count += self._node_sizes.get(node, MAX_VALUES) if is_alias else 1
        self._node_sizes.setdefault(node, self._value_count - count_before)
        if self._value_count > MAX_VALUES:
            raise _error_at(event, f"with its aliases written out, it has over {MAX_VALUES:,} values")
        return node

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        if isinstance(node, yaml.MappingNode):
            _check_unique_keys(node)
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError) as error:
            type_name = node.tag.rpartition(":")[2]
            cause = f"{node.value!r:.40} is no {type_name}. If it is text, put it in quotes"
            raise _error_at(node, cause) from error


def _check_unique_keys(mapping: yaml.MappingNode) -> None:
    keys = set()
    for key, _ in mapping.value:
        if str(key.value) in keys:
            raise _error_at(key, f"the key '{key.value}' appears twice")
        keys.add(str(key.value))


def _error_at(node_or_event: Any, cause: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=cause, problem_mark=node_or_event.start_mark)


@cached_read
def read_yaml(path: Path, as_written: bool = False) -> Content:
    """Read a YAML file that holds a mapping.

    With `as_written`, values stay text where YAML would turn `no` into False or `01` into 1.
    """
    # A bundled file is known to be UTF-8, which saves importing the detector of encodings.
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
        as_text = yaml.constructor.BaseConstructor().construct_document(root) if as_written else {}
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line} is not valid YAML: {error.problem}.") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not a text file that YAML can read. Save it as UTF-8.") from error
    return {key: None if value is None else as_text.get(key, value) for key, value in content.items()}


def read_lineage(path: Path, what: str, folder: str, read: Callable[[Path], Content]) -> list[Content]:
    """Read a file and each one that it `extends`, and return their contents, the furthest ancestor first.

    `what` and `folder` say where a parent is looked up, as for `bundled.find_file`.
    """
    contents = {path: dict(read(path))}
    while (parent := contents[path].pop("extends", None)) is not None:
        path = find_file(what, str(parent), folder, path.parent)
        if path in contents:
            raise InputError(f"{path} extends itself. Correct its 'extends' key.")
        contents[path] = dict(read(path))
    return list(reversed(contents.values()))
