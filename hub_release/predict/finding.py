"""From what a user calls MODEL to the heads that will label texts, in the order in which they must run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hub_release.artifacts.heads import HEAD, HeadRecord, head_folders
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.models import LocalModel, resolve_model
from hub_release.artifacts.registry import load_registry
from hub_release.core.errors import InputError, suggest
from hub_release.harness.subject import Subject, is_classifier
from hub_release.predict.heads import Head, stored_head
from hub_release.predict.published import published_heads


@dataclass(frozen=True)
class Found:
    name: str
    heads: list[Head]
    notes: list[str]


def find_heads(
    model: str | Path,
    data: Path | None,
    tasks: Sequence[str | Path],
    protocol: str | Path | None,
    trust_remote_code: bool,
) -> Found:
    """Stored heads if they cover `tasks` and no `protocol` is given, or else a quick fit."""
    notes: list[str] = []
    encoder, name, stored = None, Path(model).resolve().name, _heads_in_folder(model)
    if not stored:
        found = resolve_model(model)
        name = found.name
        if (found.folder / HEAD).is_file() or is_classifier(found.folder):
            stored = [found]
        else:
            encoder = Subject(found, trust_remote_code=trust_remote_code)
            stored = [] if protocol else _heads_of(encoder, notes)
    heads = [stored_head(Subject(head, trust_remote_code=trust_remote_code)) for head in stored]
    notes += [
        f"{head.name} is left out: it reads pairs of texts." for head in heads if head.kind == "retrieval"
    ]
    heads = [head for head in heads if head.kind != "retrieval"]
    missing = [str(task) for task in tasks if task not in [head.name for head in heads]]

    if encoder and (missing or not heads):
        from hub_release.predict.quick_fit import quick_heads

        notes.append(
            f"The labels come from a quick fit, and not from stored task heads: a linear probe on {name}, "
            "which is less accurate than fine-tuning."
        )
        heads = quick_heads(encoder, tasks, protocol, data)
    elif not heads:
        raise InputError(f"{name} only classifies pairs of texts, and predict has single paragraphs.")
    elif protocol:
        raise InputError(f"{name} is already fitted to its task. Leave out --protocol.")
    elif missing:
        raise InputError(f"{name} has no head '{missing[0]}'. {suggest(missing[0], [h.name for h in heads])}")
    else:
        heads = _with_conditions(heads, {str(task) for task in tasks}) if tasks else heads
    return Found(name, _in_running_order(heads, notes), notes)


def _heads_in_folder(model: str | Path) -> list[LocalModel]:
    """The heads of a folder such as `heads/<variant>/`; none if MODEL is anything else."""
    folder = Path(model).expanduser()
    if model in load_registry().models or (folder / "config.json").is_file():
        return []
    return [LocalModel(head.name, head) for head in head_folders(folder)]


def _heads_of(encoder: Subject, notes: list[str]) -> list[LocalModel]:
    """The heads that were made from these very weights."""
    try:
        candidates = published_heads(encoder.model) if encoder.model.source else _study_heads(encoder.folder)
    except InputError as error:
        notes.append(f"The heads of {encoder.name} could not be looked up. {error}")
        return []
    heads = []
    for head in candidates:
        if HeadRecord.of(head.folder).weights == encoder.weights:
            heads.append(head)
        else:
            notes.append(f"The head {head.name} is left out: it was made from other weights.")
    return heads


def _study_heads(checkpoint: Path) -> list[LocalModel]:
    layout = Layout(checkpoint.parent.parent)
    in_study = layout.checkpoint(checkpoint.name) == checkpoint
    return _heads_in_folder(layout.heads(checkpoint.name)) if in_study else []


def _with_conditions(heads: list[Head], wanted: set[str]) -> list[Head]:
    needed = wanted | {head.only_if.task for head in heads if head.name in wanted and head.only_if}
    return (
        [head for head in heads if head.name in wanted]
        if needed == wanted
        else _with_conditions(heads, needed)
    )


def _in_running_order(heads: list[Head], notes: list[str]) -> list[Head]:
    """Each head after the one that decides which texts it applies to."""
    labels = {head.name: head.labels for head in heads}
    if len(labels) < len(heads):
        raise InputError(
            "Two heads are for the same task. Give one of them as MODEL, or move the other away."
        )
    waiting = []
    for head in heads:
        condition = head.only_if
        if condition and condition.task not in labels:
            notes.append(
                f"{head.name} is meant only for texts whose {condition.task} is '{condition.label}'. "
                f"There is no {condition.task} head, so it is applied to every text."
            )
            head = replace(head, only_if=None)
        elif condition and condition.label not in labels[condition.task]:
            raise InputError(
                f"The task {head.name} has 'only_if', but {condition.task} has no label '{condition.label}'. "
                f"{suggest(condition.label, labels[condition.task])}"
            )
        waiting.append(head)
    ordered: dict[str, Head] = {}
    while waiting:
        ready = next((head for head in waiting if not head.only_if or head.only_if.task in ordered), None)
        if ready is None:
            raise InputError(f"The 'only_if' of the task {waiting[0].name} leads in a circle. Remove one.")
        ordered[ready.name] = ready
        waiting.remove(ready)
    return list(ordered.values())
