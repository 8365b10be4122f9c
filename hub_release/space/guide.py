"""Plain words for a board's visitors: its tasks, its terms, and how to join it."""

import re
import shlex
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from hub_release.analysis.scores import Ranking
from hub_release.artifacts.study import StudyRecord
from hub_release.classify.data import LEAKAGE_REMEDY, DataRecord
from hub_release.classify.protocols import load_protocol
from hub_release.core.bundled import bundled, bundled_names
from hub_release.core.settings import Record, load
from hub_release.tasks.task import DEFAULT_SUITE, Task, load_tasks, suites

HASH_START = 12
_OUT = "runs/mine"


class Encoder(Record):
    description: str
    license: str | None = None
    parameters: int | None = None
    reported_as: str | None = None  # its name in the paper's tables


class Guide(Record):
    terms: dict[str, str]
    encoders: dict[str, Encoder]
    near_duplicates: dict[str, int]


@cache
def load_guide() -> Guide:
    return load(Guide, bundled("eval/guide.yaml"))


def terms(names: Iterable[str], study: StudyRecord | None) -> dict[str, str]:
    """What each part of these names means."""
    parts = {part for name in names for part in re.split(r"[-@]", name)}
    known = {
        name: f"Trained on the {corpus.kind} corpus '{name}'. {corpus.description}".strip()
        for name, corpus in (study.corpora if study else {}).items()
    }
    return {term: meaning for term, meaning in (known | load_guide().terms).items() if term in parts}


def task_guide(name: str, rankings: Sequence[Ranking]) -> dict[str, Any]:
    """What a task asks. Rows, leakage and baselines are those of the first ranking that has it."""
    ranking = next((each for each in rankings if name in each.data), None)
    task = _bundled_task(name, ranking)
    facts: dict[str, str | None] = {}
    if task:
        facts = {"Labels": ", ".join(task.labels), "Score": _metric(task.rules.metric, task.labels)}
        facts |= {"Source": task.citation, "Licence": task.license}
    baselines, notes = {}, []
    if ranking:
        data, result = ranking.data[name], ranking.result_of(name)
        notes = [note for note in data.notes if not _is_about_leakage(note)]
        baselines = {
            row: f"{model.tasks[name].mean:.1f}"
            for row, model in ranking.models.items()
            if model.is_baseline and name in model.tasks
        }
        rows = ", ".join(f"{count:,} {split}" for split, count in data.rows.items())
        facts |= {
            "Labels": ", ".join(result.labels),
            "Score": _metric(result.metric, result.labels),
            "Rows": rows,
            "Source": facts.get("Source") or data.origin,
            "Leakage": _leakage(data),
            "Baselines": ", ".join(map(" ".join, baselines.items())),
        }
    return {
        "name": name,
        "title": task.title if task else name,
        "asks": task.description if task else "",
        "facts": {key: value for key, value in facts.items() if value},
        "notes": notes,
        "baselines": baselines,
    }


def _metric(name: str, labels: Sequence[str]) -> str:
    return f'F1 of the label "{labels[-1]}"' if name == "f1" else "the mean of each label's F1"


def _bundled_task(name: str, ranking: Ranking | None) -> Task | None:
    """A user's task may have a bundled one's name."""
    suite = ranking.suite if ranking else None
    task = load_tasks([name], prefer_suite=suite)[0] if name in bundled_names("eval/tasks") else None
    return task if task and (not ranking or ranking.result_of(name).labels == task.labels) else None


def _is_about_leakage(note: str) -> bool:
    return note.endswith(LEAKAGE_REMEDY)


def _leakage(data: DataRecord) -> str:
    found = list(filter(_is_about_leakage, data.notes)) or ["No test row is also in training."]
    near = load_guide().near_duplicates.get(data.hash[:HASH_START])
    count = (
        "Near-duplicates were not counted." if near is None else f"Near-duplicates of training rows: {near}."
    )
    return " ".join([*found, count])


def joining(ranking: Ranking, dataset: str | None, folder: str | None) -> dict[str, Any]:
    """The commands that put a model on this board, and what they need."""
    protocol, tasks = ranking.protocol.name.partition("@")[0], list(ranking.data)
    needs = ["Write your model's Hub id or folder in place of OWNER/MODEL."]
    if (
        protocol not in bundled_names("eval/protocols")
        or load_protocol(protocol).record.hash != ranking.protocol.hash
    ):
        protocol += ".yaml"
        settings = ", ".join(f"{key}: {value}" for key, value in ranking.protocol.settings.items())
        needs.append(f"{protocol} is this board's own protocol file. Its settings are {settings}.")
    options = ["--protocol", protocol]
    suite = ranking.suite or DEFAULT_SUITE
    if is_whole := set(suites()[suite]) == set(tasks):
        options += ["--suite", suite]
    for task in () if is_whole else tasks:
        options += ["--task", task if _bundled_task(task, ranking) else f"{task}.yaml"]
    if own := [task for task in tasks if not _bundled_task(task, ranking)]:
        needs.append(f"Ask this board's maintainer for the task files and rows of {', '.join(own)}.")
    if ranking.splits != "paper":
        options += ["--splits", ranking.splits]
    if (
        seeds := max(len(score.runs) for model in ranking.models.values() for score in model.tasks.values())
    ) > 1:
        options += ["--seeds", str(seeds)]
    copied = [
        task
        for task in tasks
        if (known := _bundled_task(task, ranking)) and known.local_note in ranking.data[task].notes
    ]
    if ranking.demo:
        options += ["--data", "training/demo"]
        needs.append("training/demo, in a clone of hub-release, holds the demo's rows.")
    elif copied:
        needs.append(
            f"The scores on {', '.join(copied)} come from local copies. Add --data with the same copies: "
            "scores on other rows get a board of their own."
        )
    out = folder or _OUT
    commands = [["evaluate", "OWNER/MODEL", *options, "--out", out, "--yes"]]
    if dataset:
        commands.append(["submit", out, "--to", dataset])
        needs.append("submit opens a pull request. Once it is merged, your row is shown as self-reported.")
    else:
        commands += [["serve", out], ["submit", out, "--to", "OWNER/DATASET"]]
        needs.append(
            "serve shows your row beside these. This board is not published, so submit is only for a "
            "release that is: write its results dataset in place of OWNER/DATASET."
        )
    return {"commands": [shlex.join(["hub-release", *command]) for command in commands], "needs": needs}
