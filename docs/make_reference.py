"""Writes docs/reference.md from the commands' help and the comments on the settings' fields: `make docs`.

A key is described by the comment at the end of its line, or else by the one on the line above it.
"""

import ast
import inspect
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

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
Defaults are shown unless they are zero, off or empty.
`make docs` writes this page from the code, so edit the code instead."""
_ABOUT_FILES = """These are the keys of the YAML files. An unknown key is an error.
Brackets hold the type and any default, and \\* marks a required key.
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
_PLACEHOLDERS = {str: "TEXT", int: "N", float: "NUMBER", Path: "PATH"}
_TYPE_NAMES = {str: "str", int: "int", float: "float", bool: "bool", Path: "path", Any: "any"}
_INTERNAL_KEYS = {"from_table"}


def reference() -> str:
    """Return the text of the page."""
    paragraphs = [_INTRODUCTION, "## Commands", *_describe_commands(), "## File keys", _ABOUT_FILES]
    listed: set[tuple[type, str]] = set()
    for title, model in _FILES.items():
        paragraphs += [f"### {title}", "\n".join(_describe_keys(model, listed))]
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph) + "\n"


def _describe_commands() -> Iterator[str]:
    """Yield each command's paragraphs. Options that commands share are explained once, at the end."""
    commands = sorted(typer.main.get_command(app).commands.items())
    lines = {
        param: _describe_parameter(param, command) for _, command in commands for param in command.params
    }
    shared_lines = _find_shared_lines({param: line for param, line in lines.items() if _is_option(param)})
    for name, command in commands:
        shared = [param for param in command.params if lines[param] in shared_lines]
        arguments = [_format_argument(param) for param in command.params if not _is_option(param)]
        yield f"### {' '.join([name, *arguments])}"
        yield command.help.partition("\n")[0]
        yield "\n".join(lines[param] for param in command.params if param not in shared)
        if shared:
            yield f"Shared: {_format_names(param.opts[0] for param in shared)}."
    yield "### Shared options"
    yield "\n".join(sorted(shared_lines))


def _find_shared_lines(lines: dict[Any, str]) -> set[str]:
    """Return, for each option's name, the line that several commands have, and more than have any other."""
    shared_lines = set()
    for name in {option.opts[0] for option in lines}:
        counts = Counter(line for option, line in lines.items() if option.opts[0] == name)
        (line, count), *other_lines = counts.most_common()
        if count > 1 and all(count > other_count for _, other_count in other_lines):
            shared_lines.add(line)
    return shared_lines


def _is_option(param: Any) -> bool:
    return param.param_type_name == "option"


def _format_argument(param: Any) -> str:
    name = (param.metavar or param.name.upper()).strip("[].") + ("..." if param.nargs == -1 else "")
    return name if param.required else f"[{name}]"


def _describe_parameter(param: Any, command: Any) -> str:
    """Return the list item of an argument or an option."""
    if not _is_option(param):
        return f"- `{_format_argument(param)}`: {param.help}"
    usage = "/".join(param.opts + param.secondary_opts)
    default = param.default
    if param.is_flag:
        default = param.opts[0] if default else None
    else:
        usage += f" {param.metavar or _format_placeholder(get_type_hints(command.callback)[param.name])}"
    note = "" if default is None else f" (`{default}`)"
    return f"- `{usage}`{' (required)' if param.required else note}: {param.help}"


def _format_placeholder(annotation: Any) -> str:
    """Write what an option takes: its choices, or a word for its type."""
    if get_origin(annotation) is Literal:
        return "|".join(get_args(annotation))
    if inner_types := get_args(annotation):  # of Annotated, of a list, or of a union with None
        return _format_placeholder(inner_types[0])
    return _PLACEHOLDERS[annotation]


def _describe_keys(model: type[BaseModel], listed: set[tuple[type, str]], indent: str = "") -> Iterator[str]:
    """Yield a list item for each key that is not yet `listed`. Neighbours with one comment share an item."""
    comments = {}
    for key in model.model_fields:
        owner = next(cls for cls in reversed(model.mro()) if key in inspect.get_annotations(cls))
        if (owner, key) not in listed and key not in _INTERNAL_KEYS:
            listed.add((owner, key))
            comments[key] = _read_comments(owner)[key]
    for comment, neighbours in groupby(comments, key=comments.get):
        keys = list(neighbours)
        if not comment:
            raise ValueError(f"{model.__name__}.{keys[0]} needs a comment that says what it means.")
        nested = model_in(model.model_fields[keys[-1]].annotation)
        has_comments = nested and any(_read_comments(nested).values())
        if nested and not has_comments and len(keys) == 1:
            comment += f". Its keys are {_format_names(nested.model_fields)}"
        names = ", ".join(_format_key(model, key) for key in keys)
        yield f"{indent}- {names}: {comment}."
        if has_comments and nested not in _FILES.values():
            yield from _describe_keys(nested, listed, indent + "  ")


@cache
def _read_comments(cls: type) -> dict[str, str]:
    """Return the comment on each field that a class declares, or an empty string."""
    source = inspect.getsource(cls)
    lines = source.splitlines()
    comments = {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
            comment = lines[node.lineno - 1].partition("  # ")[2]
            line_above = lines[node.lineno - 2].strip()
            if not comment and line_above.startswith("# "):  # a sentence, which here follows a colon
                comment = line_above[2].lower() + line_above[3:].rstrip(".")
            comments[node.target.id] = comment
    return comments


def _format_key(model: type[BaseModel], key: str) -> str:
    """Write a key with its type, and with its default or the mark of a required key."""
    field = model.model_fields[key]
    type_name = _format_type(field.annotation)
    if field.is_required():
        return f"`{key}`\\* (`{type_name}`)"
    if not field.default or isinstance(field.default, BaseModel):
        return f"`{key}` (`{type_name}`)"
    default = field.default if isinstance(field.default, str) else json.dumps(field.default)
    return f"`{key}` (`{type_name}`, `{default}`)"


def _format_type(annotation: Any) -> str:
    """Write a type as a YAML file has it, such as `list[str]`, `cx|lrd` or `map`."""
    origin = get_origin(annotation)
    arguments = [argument for argument in get_args(annotation) if argument not in (NoneType, ...)]
    if origin is Annotated:
        return _format_type(arguments[0])
    if origin is Literal:
        return "|".join(map(str, arguments))
    if origin in (Union, UnionType):
        return "|".join(dict.fromkeys(map(_format_type, arguments)))
    if origin in (list, tuple):
        return f"list[{_format_type(arguments[0])}]"
    if origin is dict:
        return f"map[{_format_type(arguments[1])}]"
    if origin is re.Pattern:
        return "regex"
    return "map" if model_in(annotation) else _TYPE_NAMES[annotation]


def _format_names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
