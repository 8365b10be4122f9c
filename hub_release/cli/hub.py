"""Commands that read from and write to the Hub."""

import os
from dataclasses import asdict
from difflib import get_close_matches
from pathlib import Path
from textwrap import fill
from typing import Annotated, Literal

import typer

from hub_release.cli.common import Json, print_json, print_table
from hub_release.core.errors import InputError, StepError
from hub_release.core.progress import say, size

app = typer.Typer()

RunFolder = Annotated[Path, typer.Argument(metavar="DIR", help="The --out of a finished `run`.")]
Namespace = Annotated[str, typer.Option(help="The Hub user or organisation that owns the release.")]
Tag = Annotated[str, typer.Option(help="The tag that pins this release in every repository.")]


@app.command("list", rich_help_panel="Models")
def list_command(as_json: Json = False) -> None:
    """List the released checkpoints. It needs no network."""
    from hub_release.artifacts.reported import load_reported
    from hub_release.hub.catalog import list_models

    models, cautions = list_models(), load_reported().cautions
    if as_json:
        print_json({"models": [asdict(model) for model in models], "cautions": cautions})
        return
    rows = [
        (
            model.name + " *" * model.recommended,
            model.repo_id or "never released",
            f"~{size(model.estimated_bytes)}" if model.estimated_bytes else "",
            "" if model.reported_average is None else f"{model.reported_average:.1f}",
            model.description,
        )
        for model in models
    ]
    print_table(("name", "repository", "size", "reported F1", "what it is"), rows)
    print(f"\n* Recommended. Sizes are estimates: {models[0].parameters:,} parameters in fp32.")
    for note in dict.fromkeys(model.note for model in models if model.note):
        print(f"{', '.join(model.name for model in models if model.note == note)}: {note}")
    print("\nF1 is the average that the paper reports, not one measured here. About the paper's figures:")
    for caution in cautions:
        print(fill(caution, 110, initial_indent="- ", subsequent_indent="  "))


@app.command("download", rich_help_panel="Models")
def download_command(
    name: Annotated[
        str,
        typer.Argument(
            help="A name from `list`, owner/name, either with @revision; `benchmarks`; or a study."
        ),
    ],
    to: Annotated[
        Path | None,
        typer.Option(help="A model's files go here. For benchmarks or a study, this becomes an HF_HOME."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Download a model, the benchmarks, or all that a study needs.

    It goes into the Hugging Face cache, where later commands find it under HF_HUB_OFFLINE=1.
    """
    from hub_release.core.bundled import bundled_names

    bundles = ["benchmarks", *bundled_names("training/studies")]
    if name in bundles or name.endswith((".yaml", ".yml")):
        _fill_cache(name, to, as_json)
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


def _fill_cache(name: str, to: Path | None, as_json: bool) -> None:
    if to:  # the client reads these when it is first imported; HF_HOME itself would hide the token
        os.environ["HF_HUB_CACHE"] = str(to.resolve() / "hub")
        os.environ["HF_ASSETS_CACHE"] = str(to.resolve() / "assets")
    if name == "benchmarks":
        from hub_release.hub.catalog import download_benchmarks

        fetched = download_benchmarks()
    else:
        from hub_release.study.offline import prefetch_study

        fetched = prefetch_study(name)
    if as_json:
        print_json({"fetched": fetched})
    else:
        print("\n".join(fetched) or "Nothing needs downloading.")
    if fetched:
        say(f"To work offline, set HF_HUB_OFFLINE=1{f' and HF_HOME={to.resolve()}' if to else ''}.")


@app.command("publish", rich_help_panel="Releasing")
def publish_command(
    folder: RunFolder,
    namespace: Namespace,
    public: Annotated[bool, typer.Option("--public", help="Let anyone see it. Else it is private.")] = False,
    tag: Tag = "v1.0",
    space: Annotated[
        Literal["gradio", "static", "none"],
        typer.Option(help="The Hub charges for a Gradio Space. The static page is free, and has no demo."),
    ] = "gradio",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check and list, with no token.")] = False,
    as_json: Json = False,
) -> None:
    """Release a study's models, heads, results and leaderboard on the Hub. Run it again to resume."""
    from hub_release.hub.publish import publish_study

    done = publish_study(folder, namespace, public=public, tag=tag, space=space, dry_run=dry_run)
    if as_json:
        print_json(asdict(done))
        return
    rows = [
        (repo.repo_id, repo.repo_type, len(repo.files), size(repo.bytes), repo.status) for repo in done.repos
    ]
    print_table(("repository", "type", "files", "size", "status"), rows)
    total = size(sum(repo.bytes for repo in done.repos))
    print(f"\n{len(rows)} {'public' if public else 'private'} repositories, {total}, with the tag {tag}.")
    print(f"Collection: {done.collection}" if done.collection else "A dry run: nothing was uploaded.")


@app.command("verify", rich_help_panel="Releasing")
def verify_command(
    folder: RunFolder,
    namespace: Namespace,
    tag: Tag = "v1.0",
    space: Annotated[
        Literal["gradio", "static", "none"], typer.Option(help="As given to `publish`.")
    ] = "gradio",
    as_json: Json = False,
) -> None:
    """Download a release again, compare it with the run's hashes, and check each model's logits."""
    from hub_release.hub.verify import verify_release

    repos = verify_release(folder, namespace, tag=tag, space=space)
    failed = [repo for repo in repos if repo.problems]
    if as_json:
        print_json({"ok": not failed, "repos": [asdict(repo) for repo in repos]})
    else:
        rows = [
            (repo.repo_id, repo.repo_type, (repo.commit or "")[:12], problem)
            for repo in repos
            for problem in repo.problems or ["ok"]
        ]
        print_table(("repository", "type", "commit", "result"), rows)
    if failed:
        raise StepError(
            f"{len(failed)} of {len(repos)} repositories failed. In {failed[0].repo_id}, "
            f"{failed[0].problems[0]}. Publish what is missing, or publish again under a new --tag."
        )


@app.command("submit", rich_help_panel="Releasing")
def submit_command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The --out of `evaluate`.")],
    to: Annotated[str, typer.Option(metavar="OWNER/DATASET", help="The results dataset of a release.")],
    model: Annotated[list[str] | None, typer.Option(help="Only this model's results. Repeatable.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only check the results, with no token.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Check your results, and open a pull request that adds them, as self-reported, to a results dataset."""
    from hub_release.hub.submit import submit_results

    submission = submit_results(folder, to, models=model or (), dry_run=dry_run)
    if as_json:
        print_json(asdict(submission))
        return
    print(f"{submission.runs} results of {', '.join(submission.models)} pass the checks.")
    if submission.pull_request:
        print(f"Pull request: {submission.pull_request}")
    else:
        print("A dry run: nothing was sent." if dry_run else f"{to} already has them.")
