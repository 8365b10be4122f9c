"""A checkpoint and its lineage, as the manifests of the steps that made it record them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, Self

from hub_release.artifacts.facts import CheckpointFacts, CorpusSize
from hub_release.artifacts.lineage import (
    checkpoint_facts,
    hub_ancestors,
    manifest_of,
    parent_folders,
    token_folders,
)
from hub_release.artifacts.release import RepoNames, hub_id
from hub_release.core.records import Manifest
from hub_release.merge.recipes import BASE, MergeRecipe, format_formula
from hub_release.public.names import PublicNames


@dataclass(frozen=True)
class Checkpoint:
    """One stage in a model's lineage, under public names."""

    name: str  # as formulas and tables have it
    repo_id: str | None = None  # its repository on the Hub
    facts: CheckpointFacts = field(default_factory=CheckpointFacts)
    settings: dict[str, Any] = field(default_factory=dict)  # of its step
    max_length: int | None = None  # of its pretraining examples
    parents: list["Checkpoint"] = field(default_factory=list)
    recorded_ancestors: list[str] = field(default_factory=list)  # on the Hub, by its own manifest
    is_foreign: bool = False  # a study took it from the Hub, and calls it by another name

    @classmethod
    def of(cls, folder: Path, repo_names: RepoNames | None, public_names: PublicNames) -> Self:
        """Read a checkpoint's lineage. Without `repo_names`, its models and corpora get neutral names."""
        manifest = manifest_of(folder)
        facts = checkpoint_facts(folder)
        local_parents = parent_folders(folder)

        def read_parent(name: str) -> "Checkpoint":
            if name in local_parents:
                return cls.of(local_parents[name], repo_names, public_names)
            repo_id = hub_id(facts.origins.get(name, name))
            return cls(repo_id or public_names.neutral("model", name), repo_id)

        parents = [read_parent(name) for name in facts.sources or local_parents]
        if repo_names:
            name = folder.name
            repo_id = repo_names.hub_id_of(name)
        else:
            repo_id = None if facts.converted else hub_id(facts.source)
            name = repo_id or public_names.neutral("model", str(folder))
            facts = _with_neutral_names(facts, parents, public_names)
        max_lengths = [Manifest.of(tokens).settings["max_length"] for tokens in token_folders(folder)]
        return cls(
            name=name,
            repo_id=repo_id,
            facts=facts,
            settings=manifest.settings if manifest else {},
            max_length=max(max_lengths, default=None),
            parents=parents,
            recorded_ancestors=hub_ids(hub_ancestors(folder)),
            is_foreign=bool(repo_names and repo_id and not repo_names.is_released(name)),
        )

    @property
    def label(self) -> str:
        """The name by which a reader knows it."""
        return self.repo_id if self.repo_id and self.is_foreign else self.name

    @property
    def public_ancestors(self) -> list[str]:
        """Its parents on the Hub, and in place of each other parent, that one's nearest ancestors there."""
        by_parent = [
            [parent.repo_id] if parent.repo_id else parent.public_ancestors for parent in self.parents
        ]
        if not by_parent or not all(by_parent):  # a parent's folder is gone, or was never part of this run
            by_parent.append(self.recorded_ancestors)
        return list(dict.fromkeys(chain(*by_parent)))

    @property
    def lineage(self) -> list["Checkpoint"]:
        """Its ancestors, each after its own parents, and then the checkpoint itself."""
        ancestors = [stage for parent in self.parents for stage in parent.lineage]
        return list({stage.name: stage for stage in [*ancestors, self]}.values())

    @property
    def pretraining(self) -> list["Checkpoint"]:
        """The stages of its lineage that are phases of pretraining."""
        return [stage for stage in self.lineage if stage.facts.phase]

    @property
    def corpora(self) -> dict[str, CorpusSize]:
        """The examples and tokens that each of its corpora holds, which may be more than it saw."""
        return {name: counts for stage in self.pretraining for name, counts in stage.facts.corpora.items()}

    @property
    def recipe(self) -> MergeRecipe | None:
        """The recipe that made it, if it is a merge."""
        return MergeRecipe(**self.facts.recipe) if self.facts.recipe else None

    @property
    def formula(self) -> str | None:
        """A merge's recipe, written as an equation."""
        return format_formula(self.recipe) if self.recipe else None


def hub_ids(sources: Iterable[str]) -> list[str]:
    """Return each distinct `owner/name` of these `owner/name@commit`."""
    return [repo_id for repo_id in dict.fromkeys(map(hub_id, sources)) if repo_id]


def _with_neutral_names(
    facts: CheckpointFacts, parents: list[Checkpoint], names: PublicNames
) -> CheckpointFacts:
    """Rename the corpora and the merged models, which are named after local folders."""
    changes: dict[str, Any] = {
        "corpora": {names.neutral("corpus", name): counts for name, counts in facts.corpora.items()},
        "heldout_loss": {names.neutral("corpus", name): loss for name, loss in facts.heldout_loss.items()},
    }
    if facts.recipe:
        recipe = MergeRecipe(**facts.recipe)
        renamed = {name: parent.name for name, parent in zip(facts.sources, parents, strict=True)}
        models = [source.model_copy(update={"model": renamed[source.model]}) for source in recipe.models]
        base = recipe.base_model and renamed.get(recipe.base_model, BASE)
        changes["recipe"] = recipe.model_copy(update={"models": models, "base_model": base}).for_mergekit()
        changes["sources"] = list(renamed.values())
    return facts.model_copy(update=changes)
