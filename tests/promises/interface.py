"""Describes the product as a program meets it. released.json holds this description of commit 7e26436."""

import dataclasses
import inspect
import json
import shutil
import typing

import typer
from typer.testing import CliRunner

import hub_release
from hub_release.cli.main import app
from hub_release.core.bundled import bundled, bundled_names
from hub_release.harness.settings import load_protocol
from hub_release.study.graph import Graph
from hub_release.tasks.data import load_task_data, task_identity
from hub_release.tasks.task import load_task

DEMO = bundled("training/demo")


def signatures():
    """For each public name, its parameters in order, and the attributes of what it returns."""
    described = {}
    for name in hub_release.__all__:
        value = getattr(hub_release, name)
        if inspect.isfunction(value):
            parameters = inspect.signature(value).parameters.values()
            described[name] = {
                "parameters": [f"{p.kind.name} {p.replace(annotation=p.empty)}" for p in parameters],
                "attributes": _fields(value.__annotations__["return"]),
            }
        else:
            bases = [base.__name__ for base in value.__mro__ if issubclass(base, Exception)]
            described[name] = {"parameters": [], "attributes": _fields(value) + bases}
    return described


def _fields(kind):
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    own = list(getattr(kind, "model_fields", ()))
    return own + [name for inner in typing.get_args(kind) for name in _fields(inner)]


def options():
    """For each command, every spelling of its options with its default, and its arguments."""
    return {
        name: [
            f"{spelling}={parameter.default}" + " required" * parameter.required
            for parameter in command.params
            for spelling in (*parameter.opts, *parameter.secondary_opts)
        ]
        for name, command in typer.main.get_command(app).commands.items()
    }


def json_keys(demo_run, scratch):
    run = shutil.copytree(demo_run, scratch / "run")
    soup, base = run / "checkpoints/soup", run / "checkpoints/base"
    sentiment = ["--task", "sentiment", "--data", DEMO]
    commands = [
        ["list"],
        ["plan", "demo", "--out", run],
        ["run", "demo", "--out", run],
        ["compare", "base", "soup", "--results", run],
        ["publish", run, "--namespace", "lab", "--dry-run"],
        ["submit", run, "--to", "lab/demo-results", "--dry-run"],
        ["audit", *sentiment, "--tokenizer", soup],
        ["evaluate", soup, *sentiment, "--protocol", "probe", "--out", scratch / "scores"],
        ["report", scratch / "scores"],
        ["predict", soup, DEMO / "DEMO.md", "--out", scratch / "labels"],
        ["curate", DEMO / "corpus/web", "--kind", "web", *sentiment, "--out", scratch / "web"],
        ["pretrain", base, scratch / "web", "--recipe", "demo", "--no-decay", "--out", scratch / "trained"],
        ["merge", "soup", soup, base, "--out", scratch / "merged"],
    ]
    keys = {}
    for command in commands:
        done = CliRunner().invoke(app, [*map(str, command), "--json"], catch_exceptions=False)
        keys[command[0]] = sorted(set(_paths(json.loads(done.stdout))))
    return keys


def _paths(value, above=""):
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield above + key
        yield from _paths(inner, f"{above}{key}.")
    for inner in value if isinstance(value, list) else ():
        yield from _paths(inner, above)


def fingerprints(study):
    """Without the cards and the report, which take seconds to make again."""
    steps = Graph(study, data=DEMO, extras=True).steps
    return {step.name: step.fingerprint[:16] for step in steps if step.kind not in ("card", "report")}


def protocol_hashes():
    return {name: load_protocol(name).record.hash for name in bundled_names("eval/protocols")}


def task_hashes(names):
    """What identifies each task on the Hub, and the hash of its demo rows under both kinds of split."""
    return {
        task.name: {
            "identity": task_identity(task, None),
            **{splits: load_task_data(task, DEMO, splits).record.hash for splits in ("paper", "strict")},
        }
        for task in map(load_task, names)
    }
