"""Times `evaluate` on the suite `climate`, against an earlier commit on the same rows and folds.

python -m benchmarks.suite [--data DIR] [--model MODEL] [--task climate/NAME] [--out DIR]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

from hub_release.artifacts.models import resolve_model
from hub_release.artifacts.results import load_results
from hub_release.classify.examples import TaskLoader, group_by_classifier
from hub_release.classify.protocols import load_protocol
from hub_release.tasks.loading import load_tasks
from hub_release.tasks.suites import suite_tasks

ROOT = Path(__file__).parent.parent
RELEASED = "c1521e9"
MODELS = ["google/bert_uncased_L-2_H-128_A-2", "distilbert/distilroberta-base"]
# At that commit, the protocol `train` is `fast` with one classifier for all the tasks that are given.
RELEASED_SCRIPT = """
import json, sys
from hub_release import evaluate_models

model, out, fits = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
for tasks in fits:
    evaluate_models([model], out, tasks=tasks, protocol="train", seeds=1, yes=True)
"""


def write_task(data, folder):
    """Save a task's rows and folds as a task file that the earlier commit reads."""
    task = data.task
    rows = data.test
    table = folder / f"{task.name}.jsonl"
    with table.open("w") as file:
        for text, label, fold in zip(rows.texts, rows.labels, rows.folds, strict=True):
            labels = {"label": label}
            if task.kind_rules.is_multilabel:
                labels = dict(zip(task.labels, label, strict=True))
            print(json.dumps({"text": text, "fold": fold} | labels), file=file)
    keys = {"name": task.name, "kind": task.kind, "labels": task.labels, "train": table.name, "fold": "fold"}
    table.with_suffix(".yaml").write_text(json.dumps(keys))
    return str(table.with_suffix(".yaml"))


def time_command(command, code, out, model):
    """Run a command with the package in `code`, and return its seconds and the model's scores by task."""
    started = time.monotonic()
    environment = os.environ | {"PYTHONPATH": str(code)}
    subprocess.run([sys.executable, *command], cwd=code, env=environment, check=True, stdout=sys.stderr)
    seconds = time.monotonic() - started
    return seconds, {result.task: result.score for result in load_results(out) if result.model == model}


def main():
    """Print the speed and the scores of each model, today and at the released commit."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--model", action="append")
    parser.add_argument("--task", action="append", help="in place of the whole suite")
    parser.add_argument("--out", type=Path, help="a new folder in which to keep today's results")
    options = parser.parse_args()
    protocol = load_protocol("fast")
    loader = TaskLoader(options.data)
    groups = group_by_classifier(load_tasks(options.task or suite_tasks("climate")), protocol)
    task_arguments = [f"--task={task}" for task in options.task or ()]
    task_arguments += [f"--data={options.data.resolve()}"] if options.data else []

    for model in options.model or MODELS:
        resolve_model(model)  # so that neither side pays for the download
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            fits = [
                [write_task(data, folder) for data in loader.task_data(group, protocol)] for group in groups
            ]
            archive = subprocess.check_output(["git", "archive", RELEASED], cwd=ROOT)
            subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)

            out = (options.out or folder / "now").resolve()
            command = ["-m", "hub_release", "evaluate", model, "--yes", f"--out={out}", *task_arguments]
            seconds, scores = time_command(command, ROOT, out, model)
            command = ["-c", RELEASED_SCRIPT, model, str(folder / "then"), json.dumps(fits)]
            earlier_seconds, earlier_scores = time_command(command, folder, folder / "then", model)

        print(f"{model}: {seconds:.0f} s, and {earlier_seconds:.0f} s at {RELEASED}")
        print(f"  {earlier_seconds / seconds:.2f}× the speed")
        print(f"  average: {fmean(scores.values()):.1f}, and {fmean(earlier_scores.values()):.1f}")
        for task, score in scores.items():
            print(f"  {task}: {score:.1f}, and {earlier_scores[task]:.1f}", flush=True)


if __name__ == "__main__":
    main()
