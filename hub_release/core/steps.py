"""Defines a step, which turns inputs into one folder, decides whether it is done, and runs it."""

import errno
import shutil
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from hub_release.core.errors import StepError
from hub_release.core.files import file_lock, files_under, hash_value
from hub_release.core.migrations import recorded_files
from hub_release.core.outputs import names_under, refuse_foreign, replace_outputs, replaceable_files
from hub_release.core.records import MANIFEST, FileRecord, Manifest, Upstream, library_versions

Facts = dict[str, Any]


@dataclass(eq=False)
class Step:
    """A unit of a study's work. `run` fills the folder that it is given, and returns the manifest's facts."""

    name: str  # `kind:subject`, such as `pretrain:a-cx`
    version: int  # increment it when the same inputs would now give other output
    folder: Path
    run: Callable[[Path], Facts]
    settings: Mapping[str, Any] = field(default_factory=dict)  # what affects the result, without local paths
    needs: Sequence["Step"] = ()
    inputs: Mapping[str, Path] = field(default_factory=dict)  # outside files, fingerprinted by content
    resumable: bool = False  # after an interruption, `run` gets the folder with its partial output again
    in_place: bool = False  # `run` writes straight into `folder`, and lists its files in the fact `files`
    protected: bool = False  # its output is too costly to replace without --redo
    ignore_content_changes: bool = False  # later steps stay done if only its output changes
    check: Callable[[], object] = lambda: None  # refuses bad input before any work, and after each of `needs`
    slow_check: bool = False  # `check` runs after the checks of all other steps
    cleanup: Callable[[], object] | None = None  # runs once the output is in place
    untracked: Sequence[str] = ()  # logs and plots, which may be lost without making the step stale
    recorded_elsewhere: Callable[[], Iterable[str]] = tuple  # lists outputs that no manifest records

    @property
    def kind(self) -> str:
        """The part of the name before the colon, such as `pretrain`."""
        return self.name.partition(":")[0]

    @cached_property
    def input_records(self) -> dict[str, FileRecord]:
        """The record of each input file, by its label or, for a file in a folder, by `label/path`."""
        manifest = self.manifest()
        stored = manifest.inputs if manifest else {}
        records = {}
        for label, path in self.inputs.items():
            for file in sorted({*files_under(path), *recorded_files(path, label, stored)}):
                key = label if file == path else f"{label}/{file.relative_to(path).as_posix()}"
                records[key] = FileRecord.of(file, stored.get(key))
        return records

    @cached_property
    def fingerprint(self) -> str:
        """The hash of everything that decides the step's output."""
        return hash_value(
            {
                "kind": self.kind,
                "version": self.version,
                "settings": dict(self.settings),
                "upstream": [step.fingerprint for step in self.needs],
                "inputs": {key: record.sha256 for key, record in self.input_records.items()},
            }
        )

    def manifest(self) -> Manifest | None:
        """Read the manifest in the step's folder, if there is one."""
        return Manifest.of(self.folder) if (self.folder / MANIFEST).is_file() else None

    def earlier_outputs(self) -> set[str]:
        """Return the files in the step's folder that it wrote before, and so may replace."""
        names = list(self.recorded_elsewhere())
        manifest = self.manifest()
        if manifest and manifest.step.partition(":")[0] == self.kind:
            names += [MANIFEST, *manifest.outputs, *self.untracked]
        return replaceable_files(self.folder, names)

    def upstream(self) -> dict[str, Upstream]:
        """Return the present state of each finished step that this one needs, by name."""
        manifests = {step.name: step.manifest() for step in self.needs}
        return {
            name: Upstream(fingerprint=manifest.fingerprint, content=manifest.output_hash)
            for name, manifest in manifests.items()
            if manifest
        }


def finished_settings(folder: Path) -> dict[str, Any] | None:
    """Return the settings with which a step's folder was made, or None if it has no manifest."""
    return Manifest.of(folder).settings if (folder / MANIFEST).is_file() else None


def why_stale(step: Step, manifest: Manifest) -> str | None:
    """Return why the output that `manifest` describes is out of date, or None if it is not."""
    if manifest.fingerprint != step.fingerprint:
        return _describe_change(step, manifest)
    for need in step.needs:
        current = need.manifest()
        used = manifest.upstream.get(need.name)
        if current and used and used.content != current.output_hash and not need.ignore_content_changes:
            return f"{need.name} was made again, with another result"
    for name, record in manifest.outputs.items():
        path = step.folder / name
        if not path.is_file():
            return f"{path} is missing"
        if FileRecord.of(path, record).sha256 != record.sha256:
            return f"{path} is damaged or was edited"
    return None


def _describe_change(step: Step, manifest: Manifest) -> str:
    """Name the first thing that gives the step another fingerprint than its manifest has."""
    if manifest.version != step.version:
        return f"the step is now at version {step.version}"
    for key in sorted({*step.settings, *manifest.settings}):
        if hash_value(step.settings.get(key)) != hash_value(manifest.settings.get(key)):
            return f"the setting '{key}' changed"
    for key in sorted({*step.input_records, *manifest.inputs}):
        if key not in manifest.inputs:
            return f"the input {key} is new"
        if key not in step.input_records:
            return f"the input {key} is gone"
        if step.input_records[key].sha256 != manifest.inputs[key].sha256:
            return f"the input {key} changed"
    for need in step.needs:
        used = manifest.upstream.get(need.name)
        if not used or used.fingerprint != need.fingerprint:
            return f"{need.name} changed"
    return "the steps before it changed"


def is_done(step: Step) -> bool:
    """Return whether the step's output exists, is intact and is up to date."""
    manifest = step.manifest()
    return manifest is not None and why_stale(step, manifest) is None


def check_folder(step: Step) -> None:
    """Refuse a folder that has files but no output of this step, since the step might replace any of them."""
    if step.folder.is_file():
        refuse_foreign(step.folder.parent, (), [step.folder.name])
    if not (step.in_place or step.earlier_outputs()):
        refuse_foreign(step.folder, (), names_under(step.folder))


def scratch_folder(step: Step, work_root: Path) -> Path:
    """Return the folder under `work_root` in which the step's output is built."""
    return work_root / step.name.replace(":", "-").replace("/", "--")


def execute(step: Step, work_root: Path) -> Manifest:
    """Run a step under `work_root`, add its manifest, and only then put the output in its place."""
    scratch = scratch_folder(step, work_root)
    refusal = f"Another run is making {step.folder}. Wait for it to end, or choose another --out."
    with file_lock(scratch.with_name(f"{scratch.name}.lock"), refusal):
        try:
            return _run_and_record(step, scratch)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise StepError(
                f"{step.name} stopped because the disk of {step.folder} is full. "
                "Free some space and run again: finished work is kept."
            ) from error


def _run_and_record(step: Step, scratch: Path) -> Manifest:
    upstream = step.upstream()
    # The name changes with the inputs, so that a step never resumes work that began from other ones.
    work = scratch / hash_value([step.fingerprint, [need.content for need in upstream.values()]])[:16]
    if step.in_place:
        work = step.folder
    elif not (step.resumable and work.is_dir()):
        shutil.rmtree(scratch, ignore_errors=True)
    work.mkdir(parents=True, exist_ok=True)

    started = time.monotonic()
    facts = step.run(work)
    files = [work / name for name in facts.pop("files")] if step.in_place else files_under(work)
    names = [file.relative_to(work).as_posix() for file in files]
    tracked = [name for name in names if name not in (MANIFEST, *step.untracked)]
    manifest = Manifest(
        step=step.name,
        version=step.version,
        fingerprint=step.fingerprint,
        settings=dict(step.settings),
        upstream=upstream,
        inputs=step.input_records,
        outputs={name: FileRecord.of(work / name) for name in tracked},
        facts=facts,
        environment=library_versions(),
        seconds=round(time.monotonic() - started, 2),
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
    )
    manifest.write(work / MANIFEST)
    if not step.in_place:
        replace_outputs(work, step.folder, step.earlier_outputs(), MANIFEST)
        shutil.rmtree(scratch)
    if step.cleanup:
        step.cleanup()
    return manifest


def run_alone(step: Step) -> Manifest:
    """Run one step outside a study, unless it is done."""
    step.folder = step.folder.resolve()
    check_folder(step)
    manifest = step.manifest()
    if manifest and why_stale(step, manifest) is None:
        return manifest
    step.check()
    work_root = step.folder.with_name(f".{step.folder.name}.work")
    manifest = execute(step, work_root)
    shutil.rmtree(work_root)
    return manifest
