"""The commands `list` and `download`."""

import os
from dataclasses import asdict
from difflib import get_close_matches
from pathlib import Path
from textwrap import fill
from typing import Annotated

import typer

from hub_release.cli import options
from hub_release.cli.printing import print_json, print_notes, print_table
from hub_release.core.errors import InputError
from hub_release.core.progress import format_size, say

app = typer.Typer()


@app.command("list", rich_help_panel="Models")
def list_command(as_json: options.Json = False) -> None:
    """List the checkpoints that the paper's authors released. It needs no network."""
    from hub_release.artifacts.registry import load_reported
    from hub_release.hub.catalog import list_models

    models = list_models()
    cautions = load_reported().cautions
    if as_json:
        print_json({"models": [asdict(model) for model in models], "cautions": cautions})
        return
    rows = [
        (
            f"{model.name} *" if model.recommended else model.name,
            model.repo_id or "never released",
            f"~{format_size(model.estimated_bytes)}" if model.estimated_bytes else "",
            "" if model.reported_average is None else f"{model.reported_average:.1f}",
            model.description,
        )
        for model in models
    ]
    print_table(("name", "repository", "size", "reported F1", "what it is"), rows)
    print(f"\n* Recommended. Sizes are estimates: {models[0].parameters:,} parameters in fp32.")
    print_notes({model.name: [model.note] for model in models if model.note})
    print("\nF1 is the average that the paper reports, not one measured here. About the paper's figures:")
    for caution in cautions:
        print(fill(caution, 110, initial_indent="- ", subsequent_indent="  "))


@app.command("download", rich_help_panel="Models")
def download_command(
    name: Annotated[str, typer.Argument(help="A name from `list`, a Hub id, `benchmarks`, or a study.")],
    to: Annotated[
        Path | None,
        typer.Option(help="Copy a model to this folder. Other downloads use it as their cache (HF_HOME)."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Download a model, the benchmarks, or all that a study needs.

    The files go into the Hugging Face cache, where later commands find them under HF_HUB_OFFLINE=1.
    """
    from hub_release.core.bundled import bundled_names

    bundles = ["benchmarks", *bundled_names("training/studies")]
    if name in bundles or name.endswith((".yaml", ".yml")):
        _download_bundle(name, to, as_json)
        return
    if "/" not in name and (nearest := get_close_matches(name.lower(), bundles, n=1, cutoff=0.75)):
        raise InputError(f"There is no '{name}' to download. Did you mean '{nearest[0]}'?")

    from hub_release.hub.catalog import download

    model = download(name, to)
    if as_json:
        print_json({"name": model.name, "source": model.source, "folder": str(model.folder)})
    else:
        say(f"Fetched {model.source}")
        print(model.folder)


def _download_bundle(name: str, to: Path | None, as_json: bool) -> None:
    """Download the benchmarks, or all that a study needs."""
    if to:
        # The Hub client reads these when it is first imported. Setting HF_HOME would hide the user's token.
        os.environ["HF_HUB_CACHE"] = str(to.resolve() / "hub")
        os.environ["HF_ASSETS_CACHE"] = str(to.resolve() / "assets")
    from hub_release.study.commands import download_benchmarks, prefetch_study

    fetched = download_benchmarks() if name == "benchmarks" else prefetch_study(name)
    if as_json:
        print_json({"fetched": fetched})
    else:
        print("\n".join(fetched) or "Nothing needs downloading.")
    if fetched:
        say("To work offline, set HF_HUB_OFFLINE=1" + (f" and HF_HOME={to.resolve()}." if to else "."))
