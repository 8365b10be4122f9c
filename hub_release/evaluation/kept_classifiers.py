"""`evaluate --save-model`: each run is made as `train` makes it, and its scores join the evaluation's."""

from collections.abc import Sequence
from pathlib import Path

from hub_release.artifacts.classifiers import record_file
from hub_release.artifacts.layout import Layout
from hub_release.classify.fitting import Fitter
from hub_release.classify.runs import Run
from hub_release.core.progress import announce_cost, format_count, say
from hub_release.evaluation.training import train_run


def keep_classifiers(runs: Sequence[Run], layout: Layout, yes: bool) -> None:
    """Train the classifiers that `layout` lacks, and store their results, so that no run is fitted twice."""
    pending = [run for run in runs if not record_file(_classifier_folder(run, layout))]
    if len(pending) > 1:  # each fit announces its own cost, but only their sum may need the user's consent
        seconds = sum(
            Fitter(run.model, run.protocol, layout.work, keep_network=True).estimate([run]).seconds
            for run in pending
        )
        work = f"Training {format_count(len(pending), 'classifier')}"
        announce_cost(work, seconds, yes, "fewer models, --seeds or tasks")
    for run in runs:
        folder = _classifier_folder(run, layout)
        if run in pending:
            train_run(run, folder, yes)
            run.model.clear_tokenizers()
        results = run.read_results(Layout(folder).results)
        if results:
            run.write_results(results, layout.results)
        say(f"The classifier of {run} is in {folder}")


def _classifier_folder(run: Run, layout: Layout) -> Path:
    """Name a classifier as its result is named, so that no run ever replaces another's."""
    result_file = run.result_paths(layout.results)[0]
    model_name = result_file.parent.parent.name
    return layout.root / "classifiers" / model_name / run.name / result_file.stem
