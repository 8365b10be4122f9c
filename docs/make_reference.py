"""Writes docs/reference.md from the commands' help and the comments on the settings' fields: `make docs`.

A key is described by the comment at the end of its line, or else by the one on the line above it.
"""

import ast
import inspect
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

import typer
from pydantic import BaseModel

from hub_release.classify.protocols import FineTuning, Probe, Protocol
from hub_release.cli.main import app
from hub_release.core.settings import model_in
from hub_release.corpus.settings import CorpusSettings
from hub_release.merge.recipes import MergeRecipe
from hub_release.predict.findings import FindingsFile
from hub_release.pretrain.settings import Recipe
from hub_release.study.settings import Study
from hub_release.tasks.task import Task

PAGE = Path(__file__).with_name("reference.md")
_INTRODUCTION = """# Reference

Look up an option here, or with `hub-release COMMAND --help`.
Defaults are in brackets, unless they are zero, off or empty.
`make docs` writes this page from the code, so edit the code instead."""
_ABOUT_FILES = """These are the keys of the YAML files. An unknown key is an error.
A task, protocol or findings file may start from another with `extends: NAME`, and give only what differs."""
_FILES: dict[str, type[BaseModel]] = {
    "Study": Study,
    "Corpus": CorpusSettings,
    "Pretraining recipe": Recipe,
    "Merge recipe": MergeRecipe,
    "Task": Task,
    "Protocol": Protocol,
    "Protocol for fine-tuning": FineTuning,
    "Protocol for a probe": Probe,
    "Findings": FindingsFile,
}
_INTERNAL_KEYS = {"from_table"}


def reference() -> str:
    parts = [_INTRODUCTION, "## Commands", *_commands(), "## File keys", _ABOUT_FILES]
    listed: set[tuple[type, str]] = set()
    for title, model in _FILES.items():
        parts += [f"### {title}", "\n".join(_keys(model, listed))]
    return "\n\n".join(filter(None, parts)) + "\n"


def _commands() -> Iterator[str]:
    """An option that reads alike in several commands is explained once, at the end."""
    commands = sorted(typer.main.get_command(app).commands.items())
    items = {each: _item(each, command) for _, command in commands for each in command.params}
    common = _common_items({each: item for each, item in items.items() if _is_option(each)})
    for name, command in commands:
        shared = [each for each in command.params if items[each] in common]
        arguments = [_argument(each) for each in command.params if not _is_option(each)]
        yield f"### {' '.join([name, *arguments])}"
        yield command.help.partition("\n")[0]
        yield "\n".join(items[each] for each in command.params if each not in shared)
        if shared:
            yield f"Shared: {_code(each.opts[0] for each in shared)}."
    yield "### Shared options"
    yield "\n".join(sorted(common))


def _common_items(items: dict[Any, str]) -> set[str]:
    """For each option's name, the wording that more commands use than any other."""
    common = set()
    for name in {each.opts[0] for each in items}:
        (item, count), *others = Counter(items[each] for each in items if each.opts[0] == name).most_common()
        if count > (others[0][1] if others else 1):
            common.add(item)
    return common


def _is_option(parameter: Any) -> bool:
    return parameter.param_type_name == "option"


def _argument(parameter: Any) -> str:
    name = (parameter.metavar or parameter.name.upper()).strip("[].")
    name += "..." if parameter.nargs == -1 else ""
    return name if parameter.required else f"[{name}]"


def _item(parameter: Any, command: Any) -> str:
    if not _is_option(parameter):
        return f"- `{_argument(parameter)}`: {parameter.help}"
    name, default = "/".join(parameter.opts + parameter.secondary_opts), parameter.default
    if parameter.is_flag:
        default = parameter.opts[0] if default else None
    elif value := parameter.metavar or "|".join(_choices(get_type_hints(command.callback)[parameter.name])):
        name += f" {value}"
    note = " (required)" if parameter.required else "" if default is None else f" (`{default}`)"
    return f"- `{name}`{note}: {parameter.help}"


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in _choices(part)]


def _keys(model: type[BaseModel], listed: set[tuple[type, str]], indent: str = "") -> Iterator[str]:
    """Each key is listed once, and neighbours with one comment share an item."""
    fields = [(_owner(model, key), key) for key in model.model_fields]
    new = [field for field in fields if field not in listed and field[1] not in _INTERNAL_KEYS]
    listed.update(new)
    for comment, group in groupby(new, lambda field: _comments(field[0])[field[1]]):
        keys = [key for _, key in group]
        if not comment:
            raise ValueError(f"{model.__name__}.{keys[0]} needs a comment that says what it means.")
        inner = model_in(model.model_fields[keys[-1]].annotation)
        names = ", ".join(f"`{key}`{_default(model, key)}" for key in keys)
        if inner and not any(_comments(inner).values()):
            if len(keys) == 1:
                comment += f". Its keys are {_code(inner.model_fields)}"
            inner = None
        yield f"{indent}- {names}: {comment}."
        if inner and inner not in _FILES.values():
            yield from _keys(inner, listed, indent + "  ")


def _owner(model: type[BaseModel], key: str) -> type:
    return next(each for each in reversed(model.mro()) if key in inspect.get_annotations(each))


@cache
def _comments(owner: type) -> dict[str, str]:
    source = inspect.getsource(owner)
    lines, comments = source.splitlines(), {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
            above = lines[node.lineno - 2].strip()
            above = above[2].lower() + above[3:].rstrip(".") if above.startswith("# ") else ""
            comments[node.target.id] = lines[node.lineno - 1].partition("  # ")[2] or above
    return comments


def _default(model: type[BaseModel], key: str) -> str:
    field = model.model_fields[key]
    if field.is_required():
        return " (required)"
    if not field.default or isinstance(field.default, BaseModel):
        return ""
    return f" (`{field.default if isinstance(field.default, str) else json.dumps(field.default)}`)"


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
