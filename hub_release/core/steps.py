"""A step: a function from inputs to one folder, done when the folder's manifest matches."""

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
from hub_release.core.files import exclusive, files_under, hash_value
from hub_release.core.migrations import recorded_files
from hub_release.core.outputs import names_under, own_files, refuse_foreign, replace_outputs
from hub_release.core.records import MANIFEST, FileRecord, Manifest, Upstream, library_versions

Facts = dict[str, Any]


@dataclass(eq=False)
class Step:
    """A unit of a study's work. `run` fills the folder that it is given, and returns the manifest's facts."""

    name: str
    version: int
    folder: Path
    run: Callable[[Path], Facts]
    settings: Mapping[str, Any] = field(default_factory=dict)  # what affects the result; no local paths
    needs: Sequence["Step"] = ()
    inputs: Mapping[str, Path] = field(default_factory=dict)  # outside files, fingerprinted by content
    resumable: bool = False  # it finds what it wrote before it was stopped
    in_place: bool = False  # it writes whole files into `folder`, and lists them in the fact `files`
    protected: bool = False  # too costly to replace without --redo
    ignore_content_changes: bool = False  # made again by a better reader, it leaves later steps done
    check: Callable[[], object] = lambda: None  # refuses bad input first, and after each of `needs`
    slow_check: bool = False  # its check comes after all other refusals
    cleanup: Callable[[], object] | None = None  # runs once the output is in place
    untracked: Sequence[str] = ()  # logs and plots, whose loss redoes nothing
    recorded_elsewhere: Callable[[], Iterable[str]] = tuple  # its files that a command wrote with no manifest

    @property
    def kind(self) -> str:
        return self.name.partition(":")[0]

    @cached_property
    def input_records(self) -> dict[str, FileRecord]:
        manifest = self.manifest()
        known = manifest.inputs if manifest else {}
        records = {}
        for label, path in self.inputs.items():
            for file in sorted({*files_under(path), *recorded_files(path, label, known)}):
                key = label if file == path else f"{label}/{file.relative_to(path).as_posix()}"
                records[key] = FileRecord.of(file, known.get(key))
        return records

    @cached_property
    def fingerprint(self) -> str:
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
        return Manifest.of(self.folder) if (self.folder / MANIFEST).is_file() else None

    def recorded(self) -> set[str]:
        """The files of its folder that it may replace."""
        manifest, names = self.manifest(), [*self.recorded_elsewhere()]
        if manifest and manifest.step.partition(":")[0] == self.kind:
            names += [MANIFEST, *manifest.outputs, *self.untracked]
        return own_files(self.folder, names)

    def upstream(self) -> dict[str, Upstream]:
        manifests = {step.name: step.manifest() for step in self.needs}
        return {
            name: Upstream(fingerprint=manifest.fingerprint, content=manifest.content)
            for name, manifest in manifests.items()
            if manifest
        }


def finished_settings(folder: Path) -> dict[str, Any] | None:
    return Manifest.of(folder).settings if (folder / MANIFEST).is_file() else None


def why_stale(step: Step, manifest: Manifest) -> str | None:
    """Why the output that `manifest` describes is not what `step` would make now."""
    if manifest.fingerprint != step.fingerprint:
        return _what_changed(step, manifest)
    for need in step.needs:
        now, then = need.manifest(), manifest.upstream.get(need.name)
        if now and then and then.content != now.content and not need.ignore_content_changes:
            return f"{need.name} was made again, with another result"
    for name, record in manifest.outputs.items():
        path = step.folder / name
        if not path.is_file():
            return f"{path} is missing"
        if FileRecord.of(path, record).sha256 != record.sha256:
            return f"{path} is damaged or was edited"
    return None


def _what_changed(step: Step, manifest: Manifest) -> str:
    if manifest.version != step.version:
        return f"the step is now at version {step.version}"
    for key in sorted({*step.settings, *manifest.settings}):
        if hash_value(step.settings.get(key)) != hash_value(manifest.settings.get(key)):
            return f"the setting '{key}' changed"
    for key in sorted({*step.input_records, *manifest.inputs}):
        now, then = step.input_records.get(key), manifest.inputs.get(key)
        if not (now and then and now.sha256 == then.sha256):
            return f"the input {key} {'changed' if now and then else 'is new' if now else 'is gone'}"
    for need in step.needs:
        before = manifest.upstream.get(need.name)
        if not before or before.fingerprint != need.fingerprint:
            return f"{need.name} changed"
    return "the steps before it changed"


def is_done(step: Step) -> bool:
    manifest = step.manifest()
    return manifest is not None and why_stale(step, manifest) is None


def check_folder(step: Step) -> None:
    """Refuse a folder that has files and is not yet the step's own, since it might replace any of them."""
    if step.folder.is_file():
        refuse_foreign(step.folder.parent, (), [step.folder.name])
    if not (step.in_place or step.recorded()):
        refuse_foreign(step.folder, (), names_under(step.folder))


def scratch_folder(step: Step, work_root: Path) -> Path:
    return work_root / step.name.replace(":", "-").replace("/", "--")


def execute(step: Step, work_root: Path) -> Manifest:
    """Run a step under `work_root`, add its manifest, and only then put the output in its place."""
    scratch = scratch_folder(step, work_root)
    refusal = f"Another run is making {step.folder}. Wait for it to end, or choose another --out."
    with exclusive(scratch.with_name(f"{scratch.name}.lock"), refusal):
        try:
            return _execute(step, scratch)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise StepError(
                f"{step.name} stopped because the disk of {step.folder} is full. "
                "Free some space and run again: finished work is kept."
            ) from error


def _execute(step: Step, scratch: Path) -> Manifest:
    upstream = step.upstream()
    work = scratch / hash_value([step.fingerprint, [need.content for need in upstream.values()]])[:16]
    if step.in_place:
        work = step.folder
    elif not (step.resumable and work.is_dir()):
        shutil.rmtree(scratch, ignore_errors=True)
    work.mkdir(parents=True, exist_ok=True)

    started = time.monotonic()
    facts = step.run(work)
    files = [work / name for name in facts.pop("files")] if step.in_place else files_under(work)
    outputs = {file.relative_to(work).as_posix(): FileRecord.of(file) for file in files}
    for name in (MANIFEST, *step.untracked):
        outputs.pop(name, None)
    manifest = Manifest(
        step=step.name,
        version=step.version,
        fingerprint=step.fingerprint,
        settings=dict(step.settings),
        upstream=upstream,
        inputs=step.input_records,
        outputs=outputs,
        facts=facts,
        environment=library_versions(),
        seconds=round(time.monotonic() - started, 2),
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
    )
    manifest.write(work / MANIFEST)
    if not step.in_place:
        replace_outputs(work, step.folder, step.recorded(), MANIFEST)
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
