"""The commands `export`, `publish`, `verify` and `submit`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from hub_release.cli import options
from hub_release.cli.printing import print_json, print_table
from hub_release.core.errors import InputError, StepError
from hub_release.core.progress import format_size

app = typer.Typer()

RunFolder = Annotated[
    Path, typer.Argument(metavar="DIR", help="The --out of a finished `run`, or one model's folder.")
]
Namespace = Annotated[str | None, typer.Option(help="For a study: your user or organisation on the Hub.")]
RepoName = Annotated[str | None, typer.Option(metavar="OWNER/NAME", help="For one model: its repository.")]
Tag = Annotated[str, typer.Option(help="The release's git tag.")]
Space = Annotated[
    Literal["gradio", "static", "none"],
    typer.Option(help="The kind of Space that shows a study's leaderboard."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show all that would be sent, and send nothing.")]


@app.command(rich_help_panel="Releasing")
def export(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A classifier, such as the --out of `train`.")
    ],
    data: options.Data = None,
    trust_remote_code: options.TrustRemoteCode = False,
    as_json: options.Json = False,
) -> None:
    """Write a classifier as ONNX, in fp32 and int8, and check both."""
    from hub_release.classify.export import export_classifier

    record = export_classifier(folder, data=data, trust_remote_code=trust_remote_code)
    tasks = [
        {"task": fp32.task, "fp32": fp32.score, "int8": int8.score, "agreement": int8.agreement}
        for fp32, int8 in zip(record.scores.get("fp32", ()), record.scores.get("int8", ()), strict=True)
    ]
    if as_json:
        print_json({"files": record.graphs, "tasks": tasks})
        return
    rows = [
        [task["task"], f"{task['fp32']:.1f}", f"{task['int8']:.1f}", f"{task['agreement']:.1f}"]
        for task in tasks
        if task["fp32"] is not None
    ]
    if rows:
        print_table(("task", "fp32", "int8", "same labels"), rows, "Measured, in percent")
        print(f"\nint8 scores {-(record.int8_loss or 0):+z.1f} points against fp32 on average.")
    for task in tasks:
        if task["fp32"] is None:
            print(
                f"{task['task']}: int8 gives {task['agreement']:.1f}% of rows the label of fp32. "
                "The classifier was trained on every row, so neither file is scored."
            )
    if not tasks:
        print(f"The rows of {folder} are not known here, so int8 cannot be checked, and is not written.")
    elif "int8" not in record.graphs:
        print("int8 is too far from fp32, so it is not kept.")
    for precision, name in record.graphs.items():
        print(f"{precision}: {folder / name}, {format_size((folder.expanduser() / name).stat().st_size)}")


@app.command(rich_help_panel="Releasing")
def publish(  # noqa: PLR0913
    folder: RunFolder,
    namespace: Namespace = None,
    repo: RepoName = None,
    public: Annotated[bool, typer.Option("--public", help="Make the repositories public.")] = False,
    tag: Tag = "v1.0",
    space: Space = "gradio",
    results: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For one model's card: the --out of `evaluate`, with its scores."),
    ] = None,
    license: Annotated[
        str | None, typer.Option(help="For one model's card: its licence, such as apache-2.0.")
    ] = None,
    base_model: Annotated[
        str | None, typer.Option(metavar="OWNER/NAME", help="For one model's card: what it was made from.")
    ] = None,
    dataset: Annotated[
        str | None, typer.Option(metavar="NAME", help="For a classifier's card: its data's Hub id or name.")
    ] = None,
    groups: Annotated[
        str | None,
        typer.Option(
            metavar="WORD", help="For a classifier's card: what --group-column held, such as countries."
        ),
    ] = None,
    dry_run: DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Upload one model, or a study with its results and leaderboard, to the Hub."""
    from hub_release.hub.publish import publish_model, publish_study

    _check_destination(folder, namespace, repo)
    card_options: dict[str, Any] = {
        "results": results,
        "license": license,
        "base_model": base_model,
        "dataset": dataset,
        "groups": groups,
    }
    if repo:
        release = publish_model(folder, repo, public=public, tag=tag, dry_run=dry_run, **card_options)
    elif flags := [f"--{name.replace('_', '-')}" for name, setting in card_options.items() if setting]:
        raise InputError(f"{flags[0]} goes with --repo. A study's cards come from its own file and scores.")
    else:
        release = publish_study(folder, namespace or "", public=public, tag=tag, space=space, dry_run=dry_run)
    if as_json:
        print_json(asdict(release))
        return

    if dry_run:
        shown_texts: set[str] = set()
        for upload in release.repos:
            print(f"==> {upload.repo_id}: README.md <==\n{upload.card}")
            _print_contents(
                upload.repo_id, upload.files, [text for text in upload.texts if text not in shown_texts]
            )
            shown_texts.update(upload.texts)
    rows = [
        (upload.repo_id, upload.repo_type, len(upload.files), format_size(upload.bytes), upload.status)
        for upload in release.repos
    ]
    print_table(("repository", "type", "files", "size", "status"), rows)
    noun = "repositories" if len(rows) > 1 else "repository"
    total = format_size(sum(upload.bytes for upload in release.repos))
    print(f"\n{len(rows)} {'public' if public else 'private'} {noun}, {total}, with the tag {tag}.")
    if dry_run:
        print("A dry run: nothing was uploaded.")
    elif release.collection:
        print(f"Collection: {release.collection}")


@app.command(rich_help_panel="Releasing")
def verify(
    folder: RunFolder,
    namespace: Namespace = None,
    repo: RepoName = None,
    tag: Tag = "v1.0",
    space: Space = "gradio",
    as_json: options.Json = False,
) -> None:
    """Download what `publish` uploaded, and check it against the local files."""
    from hub_release.hub.verify import verify_model, verify_release

    _check_destination(folder, namespace, repo)
    if repo:
        checks = verify_model(folder, repo, tag=tag)
    else:
        checks = verify_release(folder, namespace or "", tag=tag, space=space)
    failed = [check for check in checks if check.problems]
    if as_json:
        print_json({"ok": not failed, "repos": [asdict(check) for check in checks]})
    else:
        rows = [
            (check.repo_id, check.repo_type, (check.commit or "")[:12], problem)
            for check in checks
            for problem in check.problems or ["ok"]
        ]
        print_table(("repository", "type", "commit", "result"), rows)
    if failed:
        raise StepError(
            f"{len(failed)} of {len(checks)} repositories failed. In {failed[0].repo_id}, "
            f"{failed[0].problems[0]}. What is missing or wrong can be published again, under a new --tag."
        )


@app.command(rich_help_panel="Releasing")
def submit(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The --out of `evaluate`.")],
    to: Annotated[
        str, typer.Option(metavar="OWNER/DATASET", help="The Hub dataset of a leaderboard's results.")
    ],
    model: Annotated[
        list[str] | None, typer.Option(help="Send only this model's results. Repeatable.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The public name of a model from a folder.")] = None,
    dry_run: DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Offer your results to a published leaderboard, in a pull request."""
    from hub_release.hub.submit import submit_results

    submission = submit_results(folder, to, models=model or (), name=name, dry_run=dry_run)
    if as_json:
        print_json(asdict(submission))
        return
    if dry_run:
        _print_contents(to, submission.files, submission.texts)
    subject = f"{submission.runs} results of {', '.join(submission.models)}"
    if submission.checked:
        print(f"{subject} are on the release's tasks, and pass its checks.")
    else:
        print(f"{subject} are on public tasks. They were not checked against the release.")
    if submission.pull_request:
        print(f"Pull request: {submission.pull_request}")
    else:
        print("A dry run: nothing was sent." if dry_run else f"{to} already has them.")


def _check_destination(folder: Path, namespace: str | None, repo: str | None) -> None:
    if bool(namespace) == bool(repo):
        raise InputError("Give --namespace for a study's folder, or --repo OWNER/NAME for one model's.")
    if namespace and (folder / "config.json").is_file():
        raise InputError(
            f"{folder} is one model, and not a study. Give --repo OWNER/NAME in place of --namespace."
        )


def _print_contents(repo_id: str, files: list[str], texts: list[str]) -> None:
    """Print the files that would be sent and the words in them, so that a user can spot private ones."""
    print(f"==> {repo_id}: files <==", *files, "", sep="\n")
    if texts:
        print(f"==> {repo_id}: words in those records, where not shown above <==")
        print(*(json.dumps(text, ensure_ascii=False) for text in texts), "", sep="\n")
