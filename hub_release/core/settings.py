"""Validated settings and records, with errors that name the file and the key."""

from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from hub_release.core.errors import InputError, suggest
from hub_release.core.migrations import FORMER_DEFAULTS, UNRECORDED, entries
from hub_release.core.yaml_files import read_yaml

Schema = TypeVar("Schema", bound=BaseModel)


class Record(BaseModel):
    """Immutable data in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def identity(self, **selection: Any) -> dict[str, Any]:
        """The JSON that a fingerprint covers. `selection` is pydantic's `include` or `exclude`."""
        return _as_recorded(self, self.model_dump(mode="json", **selection))


class Settings(Record):
    """What a user sets."""

    def as_finished(self, stored: dict[str, Any] | None) -> Self:
        """These settings, with the former defaults under which a finished step recorded `stored`."""
        if stored is None:
            return self
        then = entries(UNRECORDED, self) | stored
        former = {key: value for key, value in entries(FORMER_DEFAULTS, self).items() if then[key] == value}
        return self.model_copy(update={key: former[key] for key in former.keys() - self.model_fields_set})


def _as_recorded(value: Any, dumped: Any) -> Any:
    if isinstance(value, BaseModel | dict):
        inner, implied = dict(value), entries(UNRECORDED, value).items()
        return {
            key: _as_recorded(inner.get(key), part)
            for key, part in dumped.items()
            if (key, part) not in implied
        }
    return list(map(_as_recorded, value, dumped)) if isinstance(value, list) else dumped


def parse(model: type[Schema], content: Any, origin: str | Path) -> Schema:
    """Validate `content`, which came from `origin`."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        # A misspelt key also shows as a missing one; the misspelling is the cause.
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise InputError(f"{origin}: {_explain(model, problems[0])}") from error


def load(model: type[Schema], path: Path) -> Schema:
    return parse(model, read_yaml(path), path)


def _explain(model: type[BaseModel], problem: ErrorDetails) -> str:
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        return f"unknown key '{key}'. {suggest(str(problem['loc'][-1]), _keys_at(model, problem['loc']))}"
    if problem["type"] == "missing":
        return f"the key '{key}' is missing."
    cause = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["type"] != "value_error":
        cause += f", not {problem['input']!r:.60}"
    return f"'{key}': {cause}." if key else f"{cause}."


def _keys_at(model: type[BaseModel], location: tuple[int | str, ...]) -> list[str]:
    """The keys allowed beside the last part of `location`."""
    for part in location[:-1]:
        if part in model.model_fields:
            model = model_in(model.model_fields[str(part)].annotation) or model
    return [field.alias or name for name, field in model.model_fields.items()]


def model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(model_in, getattr(annotation, "__args__", ()))), None)
