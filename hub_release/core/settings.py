"""Validated settings and records, with errors that name the file and the key."""

from pathlib import Path
from typing import Any, Self, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from hub_release.core.errors import InputError, suggest
from hub_release.core.migrations import FORMER_DEFAULTS, UNRECORDED, values_for
from hub_release.core.yaml_files import read_yaml

Schema = TypeVar("Schema", bound=BaseModel)


class Record(BaseModel):
    """Immutable data in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def identity(self, **selection: Any) -> dict[str, Any]:
        """Return the JSON that a fingerprint covers. `selection` is pydantic's `include` or `exclude`."""
        return _drop_unrecorded(self, self.model_dump(mode="json", **selection))


class Settings(Record):
    """A record of what a user sets."""

    def as_finished(self, stored: dict[str, Any] | None) -> Self:
        """Return these settings with the former defaults that a finished step used, so that it stays done.

        `stored` is the settings in that step's manifest, if it has one. Keys that the user set are kept.
        """
        if stored is None:
            return self
        stored = values_for(UNRECORDED, self) | stored
        former_defaults = {
            key: default
            for key, default in values_for(FORMER_DEFAULTS, self).items()
            if stored[key] == default and key not in self.model_fields_set
        }
        return self.model_copy(update=former_defaults)


def _drop_unrecorded(original: Any, dumped: Any) -> Any:
    """Remove from `dumped`, the JSON of `original`, each key at any depth that has its `UNRECORDED` value."""
    if isinstance(original, list):
        return list(map(_drop_unrecorded, original, dumped))
    if not isinstance(original, BaseModel | dict):
        return dumped
    fields = dict(original)
    unrecorded = values_for(UNRECORDED, original)
    return {
        key: _drop_unrecorded(fields.get(key), dumped_field)
        for key, dumped_field in dumped.items()
        if (key, dumped_field) not in unrecorded.items()
    }


def parse(model: type[Schema], content: Any, origin: str | Path) -> Schema:
    """Validate `content` against `model`. An error's message starts with `origin`, such as a file's path."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        # A misspelt key is reported both as unknown and as missing. The unknown key is the cause.
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise InputError(f"{origin}: {_describe_problem(model, problems[0])}") from error


def load_settings(model: type[Schema], path: Path) -> Schema:
    """Read a YAML file, and validate it against `model`."""
    return parse(model, read_yaml(path), path)


def _describe_problem(model: type[BaseModel], problem: ErrorDetails) -> str:
    location = problem["loc"]
    key = ".".join(map(str, location))
    if problem["type"] == "extra_forbidden":
        return f"unknown key '{key}'. {suggest(str(location[-1]), _allowed_keys(model, location[:-1]))}"
    if problem["type"] == "missing":
        return f"the key '{key}' is missing."
    cause = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["type"] != "value_error":
        cause += f", not {problem['input']!r:.60}"
    return f"'{key}': {cause}." if key else f"{cause}."


def _allowed_keys(model: type[BaseModel], location: tuple[int | str, ...]) -> list[str]:
    """List the keys of the nested model at `location`."""
    for key in location:
        if key in model.model_fields:
            model = model_in(model.model_fields[str(key)].annotation) or model
    return [field.alias or name for name, field in model.model_fields.items()]


def model_in(annotation: Any) -> type[BaseModel] | None:
    """Return the first pydantic model in a type annotation, such as `Task` in `list[Task] | None`."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    models = (model_in(argument) for argument in get_args(annotation))
    return next((model for model in models if model), None)
