"""The commands that the page prints: those that train a model, and those that put one on a board."""

import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median_high

from hub_release.analysis.scores import PAPER_SUITE, Ranking
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.results import Result
from hub_release.classify.protocols import load_protocol, predict_defaults
from hub_release.core.bundled import bundled, bundled_names
from hub_release.core.errors import InputError
from hub_release.core.files import hash_value
from hub_release.core.records import Stored
from hub_release.space.guide import bundled_task
from hub_release.tasks.suites import suites

_MODEL = "OWNER/MODEL"
_OUT = "runs/mine"
_DEMO_STUDY = "demo-study"


@dataclass(frozen=True)
class Instructions:
    """Command lines, and what their user must know."""

    commands: list[str]
    needs: list[str]


class EvaluateOptions(Stored):
    """How `evaluate` was called. No result holds a table's path or columns, since results are shared."""

    task_arguments: list[str]  # which rows; `train` takes these too
    scoring_arguments: list[str]


def command(*arguments: str) -> str:
    """Return a command line of hub-release, quoted for a shell."""
    return shlex.join(["hub-release", *arguments])


def remember_options(
    out: Path, results: Iterable[Result], task_options: Mapping[str, object], scoring: Mapping[str, object]
) -> None:
    """Note the options of `evaluate` that gave these results, so that their board can print them."""
    EvaluateOptions(
        task_arguments=_as_arguments(task_options), scoring_arguments=_as_arguments(scoring)
    ).write(_options_file(out, results))


def training_arguments(ranking: Ranking, folder: str | None) -> list[str]:
    """Return the options with which `train` learns this board's single texts, or none for its defaults."""
    bundled_tasks = ranking.data.keys() - _users_tasks(ranking)
    if bundled_tasks >= {Path(name).name for name in predict_defaults().tasks}:
        return []
    tasks = [name for name in ranking.data if ranking.result_of(name).kind != "retrieval"]
    options = _remembered_options(folder, ranking)
    if options and _users_tasks(ranking) and tasks == list(ranking.data):
        return options.task_arguments
    return _task_arguments(tasks, ranking) or ["--task", "labelled.csv"]


def submission_commands(ranking: Ranking, dataset: str | None, folder: str | None) -> Instructions:
    """Return the commands that score a model as this board's were scored, and then show or submit it.

    Args:
        ranking: The board.
        dataset: The Hub dataset that takes submissions, if the board is published.
        folder: The folder that is being served, if the board is the user's.
    """
    out = folder or _OUT
    commands = []
    needs = [f"Write your model's Hub id or folder in place of {_MODEL}."]
    if options := _remembered_options(folder, ranking):
        arguments = options.task_arguments + options.scoring_arguments
    else:
        arguments = _infer_arguments(ranking)
        needs += _missing_inputs(ranking)
        if ranking.demo:
            commands.append(command("init", "demo", _DEMO_STUDY))
    commands.append(command("evaluate", _MODEL, *arguments, "--out", out, "--yes"))
    if dataset:
        commands.append(command("submit", out, "--to", dataset))
        needs.append("submit opens a pull request. Once it is merged, your row is shown as self-reported.")
    else:
        commands.append(command("serve", out))
        needs.append("serve shows your row among these, whose scores stay as they are.")
    return Instructions(commands, needs)


def _as_arguments(options: Mapping[str, object]) -> list[str]:
    """Write options as they are typed. Paths become absolute, so that they hold in any directory."""
    arguments = []
    for name, setting in options.items():
        flag = f"--{name.replace('_', '-')}"
        if setting is True:
            arguments.append(flag)
        elif setting:
            for value in map(str, setting if isinstance(setting, list) else [setting]):
                arguments += [flag, str(Path(value).absolute()) if _is_path(name, value) else value]
    return arguments


def _is_path(option: str, value: str) -> bool:
    is_bundled_name = not Path(value).is_absolute() and bundled(f"eval/{option}s/{value}.yaml").is_file()
    return option in ("task", "protocol", "test", "data") and Path(value).exists() and not is_bundled_name


def _options_file(out: Path, results: Iterable[Result]) -> Path:
    settings = sorted({(result.protocol.hash, result.data.hash) for result in results})
    return Layout(out).work / "options" / f"{hash_value(settings)[:16]}.json"


def _remembered_options(folder: str | None, ranking: Ranking) -> EvaluateOptions | None:
    if folder:
        with suppress(InputError):  # the file is missing, or damaged
            return EvaluateOptions.read(_options_file(Path(folder), map(ranking.result_of, ranking.data)))
    return None


def _infer_arguments(ranking: Ranking) -> list[str]:
    """Work out the options of `evaluate` from a board's results."""
    protocol = _protocol_name(ranking)
    arguments = ["--protocol", protocol if _has_bundled_protocol(ranking) else f"{protocol}.yaml"]
    suite = ranking.suite or PAPER_SUITE
    if set(suites().get(suite, ())) == set(ranking.data):
        arguments += ["--suite", suite]
    else:
        arguments += _task_arguments(ranking.data, ranking)
    fold_counts = [ranking.result_of(task).details.get("folds") for task in _users_tasks(ranking)]
    if len(set(fold_counts)) == 1 and fold_counts[0]:
        arguments += ["--folds", str(fold_counts[0])]
    if ranking.splits != "paper":
        arguments += ["--splits", ranking.splits]
    scores = [score for model in ranking.models.values() for score in model.tasks.values()]
    if seed_counts := [len(score.runs) for score in scores if not score.is_fixed]:
        arguments += ["--seeds", str(median_high(seed_counts))]
    if ranking.demo:
        arguments += ["--data", f"{_DEMO_STUDY}/data"]
    return arguments


def _missing_inputs(ranking: Ranking) -> list[str]:
    """Say which files the inferred options need that do not come with hub-release."""
    needs = []
    if not _has_bundled_protocol(ranking):
        settings = ", ".join(f"{key}: {value}" for key, value in ranking.protocol.settings.items())
        needs.append(
            "This board's protocol is not one of today's bundled ones. "
            f"{_protocol_name(ranking)}.yaml needs its settings: {settings}."
        )
    if users_tasks := _users_tasks(ranking):
        needs.append(
            f"The rows of {', '.join(users_tasks)} do not come with hub-release. You need this board's "
            "own files of them, and any column options with which they were read."
        )
    copied_tasks = [
        name
        for name, data in ranking.data.items()
        if (task := bundled_task(name, ranking)) and task.local_note in [note.text for note in data.notes]
    ]
    if copied_tasks and not ranking.demo:
        needs.append(
            f"The scores on {', '.join(copied_tasks)} come from local copies. Add --data with the same "
            "copies: scores on other rows get a board of their own."
        )
    return needs


def _users_tasks(ranking: Ranking) -> list[str]:
    return [task for task in ranking.data if not bundled_task(task, ranking)]


def _task_arguments(names: Iterable[str], ranking: Ranking) -> list[str]:
    """Give --task each bundled task's name, each table's file name, and each task file's likely name."""
    arguments = []
    for name in names:
        data = ranking.data[name]
        if task := bundled_task(name, ranking):
            arguments += ["--task", f"{task.suite}/{name}" if task.suite else name]
        elif data.from_table:  # a published board hides the file's name
            arguments += ["--task", data.origin if Path(data.origin).suffix else f"{name}.csv"]
        else:
            arguments += ["--task", f"{name}.yaml"]
    return arguments


def _protocol_name(ranking: Ranking) -> str:
    """Return the protocol's name without the hash that tells its versions apart."""
    return ranking.protocol.name.partition("@")[0]


def _has_bundled_protocol(ranking: Ranking) -> bool:
    name = _protocol_name(ranking)
    is_bundled_name = name in bundled_names("eval/protocols")
    return is_bundled_name and load_protocol(name).record.hash == ranking.protocol.hash
