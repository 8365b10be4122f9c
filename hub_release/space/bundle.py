"""The files of a Space, which needs nothing but them and its requirements."""

import shutil
from importlib import metadata
from pathlib import Path

import yaml
from packaging.requirements import Requirement

from hub_release.artifacts.layout import Layout
from hub_release.core.bundled import PACKAGE, bundled
from hub_release.core.files import files_under, write_atomically
from hub_release.space.page import static_page
from hub_release.space.snapshot import Snapshot

# The app imports none of these, and a commit to the Hub should have few files.
_UNUSED_MODULES = ("cli", "study", "hub", "corpus", "pretrain", "merge", "_bundled", "__main__.py")
_UNUSED_LIBRARIES = (
    "ahocorasick-rs", "matplotlib", "mergekit", "onnx", "openai", "peft", "pylatexenc", "rensa", "submitit",
    "torch-optimi",
)  # fmt: skip
_CPU_TORCH = "https://download.pytorch.org/whl/cpu"  # the default build brings gigabytes of CUDA
_CODE_SUFFIXES = (".py", ".html", ".css", ".js")


def write_space(
    layout: Layout,
    folder: Path,
    *,
    static: bool,
    repos: dict[str, str],
    revision: str | None,
    dataset: str | None = None,
) -> None:
    """Write a Space's root into `folder`. `repos` maps variants to the repositories that the demo loads."""
    snapshot = Snapshot.to_publish(layout, repos, revision, dataset)
    write_atomically(folder / "README.md", _readme(snapshot, static))
    if static:
        write_atomically(folder / "index.html", static_page(snapshot))
        return
    shutil.copyfile(bundled("spaces/app.py"), folder / "app.py")
    snapshot.write(folder / "snapshot.json", indent=None)
    write_atomically(folder / "requirements.txt", _requirements())
    for name, source in _package_files().items():
        write_atomically(folder / PACKAGE.name / name, source.read_bytes())


def _readme(snapshot: Snapshot, static: bool) -> str:
    _, front_matter, body = bundled("spaces/README.md").read_text(encoding="utf-8").split("---\n", 2)
    settings = yaml.safe_load(front_matter) | {"title": snapshot.title}
    if snapshot.release.license:
        settings["license"] = snapshot.release.license
    if static:
        settings |= {"sdk": "static", "app_file": "index.html"}
        del settings["sdk_version"], settings["python_version"]
    return f"---\n{yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)}---\n{body}"


def _requirements() -> str:
    """List the package's own ranges, and no pins: the Hub resolves them together with Gradio's extras."""
    declared = [Requirement(line) for line in metadata.requires("hub-release") or ()]
    left_out = ("gradio", *_UNUSED_LIBRARIES)
    lines = [str(library) for library in declared if not library.marker and library.name not in left_out]
    return "\n".join([f"--extra-index-url {_CPU_TORCH}", *lines, ""])


def _package_files() -> dict[Path, Path]:
    """Return the code and the settings under `eval/`, by their paths in the Space's package."""
    code = {file.relative_to(PACKAGE): file for file in files_under(PACKAGE) if file.suffix in _CODE_SUFFIXES}
    # All bundled text is under `training/`, which stays behind.
    settings = {"_bundled" / file.relative_to(bundled("")): file for file in bundled("eval").rglob("*.yaml")}
    return {name: file for name, file in code.items() if name.parts[0] not in _UNUSED_MODULES} | settings
