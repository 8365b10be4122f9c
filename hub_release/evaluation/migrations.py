"""Keeps the scoring and training steps that an earlier release finished from being run again."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hub_release.artifacts.results import read_step_results
from hub_release.classify.examples import TaskLoader
from hub_release.classify.protocols import Protocol
from hub_release.core.errors import InputError
from hub_release.core.records import MANIFEST, Manifest
from hub_release.core.steps import Step, finished_settings, is_done
from hub_release.tasks.task import Task

SPLIT_RULE_KEY = "near_duplicates_together"  # in the settings of a step whose splits follow that rule


def has_earlier_splits(
    folder: Path, groups: Sequence[Sequence[Task]], protocol: Protocol, loader: TaskLoader
) -> bool:
    """Return whether the rows are split as they were before near-duplicates were kept together."""
    affected_groups = [group for group in groups if not all(task.as_published for task in group)]
    if not affected_groups:
        return True
    if not (folder / MANIFEST).is_file() or SPLIT_RULE_KEY in Manifest.of(folder).settings:
        return False
    try:
        scored_hashes = {result.data.hash for result in read_step_results([folder])}
        hashes = {data.record.hash for group in affected_groups for data in loader.task_data(group, protocol)}
    except InputError:  # running the step will say what is wrong
        return False
    return hashes <= scored_hashes


def as_finished_earlier(step: Step) -> Step | None:
    """Give a heads step the protocol and seed that an earlier release recorded, if it is then done."""
    stored = finished_settings(step.folder) or {}
    if "protocol" not in stored:
        return None
    settings = {**step.settings, "protocol": stored["protocol"], "seed": stored["seed"]}
    earlier_step = replace(step, settings=settings)
    return earlier_step if is_done(earlier_step) else None
