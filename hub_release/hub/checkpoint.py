"""The record of a checkpoint and its lineage, from the manifests of the steps that made it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

from hub_release.artifacts.layout import Layout
from hub_release.artifacts.release import Names, hub_id
from hub_release.core.errors import InputError
from hub_release.core.records import Manifest
from hub_release.hub.aliases import Aliases
from hub_release.merge.recipes import BASE, MergeRecipe, formula


class Facts(BaseModel):
    """What the step that made a checkpoint recorded. One from elsewhere has none of it."""

    weights: str | None = None
    parameters: int | None = None
    source: str | None = None  # `owner/name@commit`, of a model that was copied from the Hub
    converted: bool = False
    # Pretraining, of this phase alone.
    phase: Literal["cx", "lrd"] | None = None
    corpora: dict[str, dict[str, int]] = {}
    heldout_loss: dict[str, dict[str, float]] = {}
    steps: int = 0
    tokens_seen: int = 0
    train_seconds: float = 0
    processes: int = 1
    device: str = ""
    precision: str = ""
    # A merge.
    sources: list[str] = []
    origins: dict[str, str] = {}
    recipe: MergeRecipe | None = None
    search: dict[str, Any] | None = None

    @property
    def device_seconds(self) -> float:
        return self.train_seconds * self.processes


@dataclass(frozen=True)
class Checkpoint:
    name: str  # as cards show it
    home: str | None = None  # its repository on the Hub
    facts: Facts = field(default_factory=Facts)
    settings: dict[str, Any] = field(default_factory=dict)  # of its step
    max_length: int | None = None  # of its pretraining examples
    parents: list["Checkpoint"] = field(default_factory=list)

    @classmethod
    def of(cls, folder: Path, names: Names | None, aliases: Aliases) -> Self:
        """A study has public `names`. Elsewhere, all that is named after a local folder gets an alias."""
        manifest = manifest_of(folder)
        facts = Facts.model_validate(manifest.facts if manifest else {})
        made_from = _upstream_folders(folder, manifest) if manifest else {}
        tokens = [Manifest.of(path) for step, path in made_from.items() if step.startswith("tokenize:")]
        before = {path.name: path for step, path in made_from.items() if not step.startswith("tokenize:")}

        def parent(name: str) -> "Checkpoint":
            if name in before:
                return cls.of(before[name], names, aliases)
            home = hub_id(facts.origins.get(name, name))
            return cls(home or aliases.of("model", name), home)

        parents = list(map(parent, facts.sources or before))
        if names:
            name, home = folder.name, names.home(folder.name)
        else:
            home = None if facts.converted else hub_id(facts.source)
            name, facts = home or aliases.of("model", str(folder)), _aliased(facts, parents, aliases)
        length = max((each.settings["max_length"] for each in tokens), default=None)
        return cls(name, home, facts, manifest.settings if manifest else {}, length, parents)

    @property
    def lineage(self) -> list["Checkpoint"]:
        """Each checkpoint after its parents, and this one last."""
        stages = [*(stage for parent in self.parents for stage in parent.lineage), self]
        return list({stage.name: stage for stage in stages}.values())

    @property
    def pretraining(self) -> list["Checkpoint"]:
        return [stage for stage in self.lineage if stage.facts.phase]

    @property
    def corpora(self) -> dict[str, dict[str, int]]:
        """The examples and tokens that each of its corpora holds, which may be more than it saw."""
        return {name: counts for stage in self.pretraining for name, counts in stage.facts.corpora.items()}

    @property
    def formula(self) -> str | None:
        return formula(self.facts.recipe) if self.facts.recipe else None


def manifest_of(folder: Path) -> Manifest | None:
    """The folder's manifest, or None if it has none of ours: other tools write a manifest.json too."""
    try:
        return Manifest.of(folder)
    except InputError:
        return None


def _upstream_folders(folder: Path, manifest: Manifest) -> dict[str, Path]:
    """By step, the outputs that it was made from and that still lie in its run, unchanged."""
    layout, found = Layout(folder.parent.parent), {}
    for step, then in manifest.upstream.items():
        kind, _, name = step.rpartition(":")
        path = layout.tokens(name) if kind == "tokenize" else folder.with_name(name)
        if (now := manifest_of(path)) and now.content == then.content:
            found[step] = path
    return found


def _aliased(facts: Facts, parents: list[Checkpoint], aliases: Aliases) -> Facts:
    changes: dict[str, Any] = {
        key: {aliases.of("corpus", name): value for name, value in getattr(facts, key).items()}
        for key in ("corpora", "heldout_loss")
    }
    if recipe := facts.recipe:
        shown = {name: parent.name for name, parent in zip(facts.sources, parents, strict=True)}
        models = [entry.model_copy(update={"model": shown[entry.model]}) for entry in recipe.models]
        base = recipe.base_model and shown.get(recipe.base_model, BASE)
        changes["recipe"] = recipe.model_copy(update={"models": models, "base_model": base})
    return facts.model_copy(update=changes)
