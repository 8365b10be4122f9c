"""The released checkpoints that a bare model name stands for."""

from functools import cache
from typing import Literal

from hub_release.core.bundled import bundled
from hub_release.core.settings import Settings, load


class ReleasedModel(Settings):
    repo_id: str | None = None  # None: never released
    description: str
    note: str | None = None  # what a user must know before relying on it


class Registry(Settings):
    format: Literal[1]
    title: str
    recommended: str
    parameters: int
    models: dict[str, ReleasedModel]


@cache
def load_registry() -> Registry:
    return load(Registry, bundled("eval/registry.yaml"))
