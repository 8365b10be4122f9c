"""Follows a local model's records back to the models that it was made from."""

from pathlib import Path

from hub_release.artifacts.classifiers import ClassifierRecord, record_file
from hub_release.artifacts.facts import CheckpointFacts
from hub_release.artifacts.layout import Layout
from hub_release.core.errors import InputError
from hub_release.core.records import Manifest


def manifest_of(folder: Path) -> Manifest | None:
    """Read a folder's manifest. Return None if it has none, or if another tool wrote it."""
    try:
        return Manifest.of(folder)
    except InputError:
        return None


def checkpoint_facts(folder: Path) -> CheckpointFacts:
    """Read the facts of any model's folder. They are empty unless a step made it."""
    manifest = manifest_of(folder)
    return CheckpointFacts(**manifest.facts) if manifest else CheckpointFacts()


def parent_folders(folder: Path) -> dict[str, Path]:
    """Find, by name, the checkpoints that this one was made from and that still lie unchanged in its run."""
    return {path.name: path for kind, path in _upstream_folders(folder) if kind != "tokenize"}


def token_folders(folder: Path) -> list[Path]:
    """Find the tokenized corpora that a checkpoint was pretrained on and that still lie in its run."""
    return [path for kind, path in _upstream_folders(folder) if kind == "tokenize"]


def hub_ancestors(folder: Path) -> list[str]:
    """Return the nearest models on the Hub that a local model descends from, as `owner/name@commit`."""
    if record_file(folder):
        record = ClassifierRecord.of(folder)
        return [record.source] if record.source else record.ancestors
    facts = checkpoint_facts(folder)
    if facts.source:
        return [facts.source]
    ancestors = [*facts.origins.values(), *facts.ancestors]
    for name, parent in parent_folders(folder).items():
        # Only a merge has `sources`. Its step also needs the base, which need not be among them.
        if not facts.sources or name in facts.sources:
            ancestors += hub_ancestors(parent)
    return list(dict.fromkeys(ancestors))


def _upstream_folders(folder: Path) -> list[tuple[str, Path]]:
    """List the kind and the folder of each step before this one whose output has not changed since."""
    manifest = manifest_of(folder)
    upstream_steps = manifest.upstream if manifest else {}
    layout = Layout(folder.parent.parent)  # `folder` is <root>/checkpoints/<variant>
    folders = []
    for step, recorded in upstream_steps.items():
        kind, _, name = step.rpartition(":")
        path = layout.tokens(name) if kind == "tokenize" else folder.with_name(name)
        current = manifest_of(path)
        if current and current.output_hash == recorded.content:
            folders.append((kind, path))
    return folders
