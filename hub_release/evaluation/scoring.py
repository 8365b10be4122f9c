"""Scores one model's runs into a results folder, reusing those that are there."""

from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from statistics import fmean

from hub_release.artifacts.classifiers import ClassifierRecord, record_file, row_hash, training_hashes
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.results import Result, mark_current, model_folder
from hub_release.classify.baselines import Baseline
from hub_release.classify.data import Split, TaskData
from hub_release.classify.fitting import Fitter
from hub_release.classify.runs import FitCost, Run
from hub_release.classify.side_by_side import fit_in_workers, has_several_processors, seconds_side_by_side
from hub_release.core.errors import InputError, StepError
from hub_release.core.progress import format_duration, say
from hub_release.encoder.model import Model

_MAX_CHANCE_OVERLAP = 0.02  # this share of the rows may be in two datasets by chance


class Scoring:
    """One model's runs, with the results of those that `folder` already has."""

    def __init__(self, runs: Sequence[Run], folder: Path) -> None:
        self.runs = runs
        self.folder = folder
        self.model = runs[0].model
        work = model_folder(Layout(folder.parent).work / "finetune", self.model.name)
        self._fitter = Fitter(self.model, runs[0].protocol, work)
        self._results = {run: results for run in runs if (results := run.read_results(folder))}

    @property
    def pending(self) -> list[Run]:
        """The runs that have no results yet."""
        return [run for run in self.runs if run not in self._results]

    def estimate_seconds(self) -> float:
        """Estimate how long the pending runs will take. This also shows that the model loads."""
        return seconds_side_by_side(self._cost)

    def run(self) -> list[Result]:
        """Make the pending runs, and return the results of all, in order. Each is stored once it is known."""
        mark_current(self.folder, self.model.name, self.model.weights_hash)
        for run, results in self._results.items():
            run.write_results(results, self.folder)  # with the names and notes that they have now
        # The cost comes from timing real steps, so ask for it only if a worker could start.
        if any(run.finetunes for run in self.pending) and has_several_processors(self.model.runtime.device):
            with closing(fit_in_workers(self._fitter, self.pending, self._cost)) as fitted_runs:
                for run in fitted_runs:
                    self._finish(run)
        for run in self.pending:
            self._finish(run)
        self.model.clear_tokenizers()
        self._fitter.forget_features()
        return [result for run in self.runs for result in self._results[run]]

    @cached_property
    def _cost(self) -> FitCost:
        cost = self._fitter.estimate(self.pending, side_by_side=True)
        self._fitter.forget_features()  # or all the command's models would be in memory at once
        return cost

    def _finish(self, run: Run) -> None:
        """Score the run, store its results, and delete its work files."""
        self._results[run] = self._reuse_baseline_results(run) or self._fit(run)
        run.write_results(self._results[run], self.folder)
        self._fitter.clean_up(run)

    def _reuse_baseline_results(self, run: Run) -> list[Result] | None:
        """Copy a baseline's results from another seed, if it has any. Nothing in a baseline is random."""
        if isinstance(self.model, Baseline):
            for other_run, results in self._results.items():
                if other_run.tasks is run.tasks:
                    return [result.model_copy(update={"seed": run.seed}) for result in results]
        return None

    def _fit(self, run: Run) -> list[Result]:
        try:
            results = self._fitter.fit(run).results
        except StepError as error:
            raise StepError(f"{run} failed and has no score. {error}") from error
        if not isinstance(self.model, Baseline):
            seconds = sum(result.seconds for result in results)
            if seconds >= 1:
                say(
                    f"  {run}: {fmean(result.score for result in results):.1f}, in {format_duration(seconds)}"
                )
            for result in results:
                if result.is_constant:
                    say(f"  Warning: {run} gives every row of {result.task} the same answer.")
        return results


def refuse_seen_rows(model: Model, tasks: Sequence[TaskData], check_training_rows: bool = False) -> None:
    """Refuse to score a classifier on test rows that it has learnt.

    With `check_training_rows`, also refuse one that has its own scores and learnt most of the training rows.
    A merge of classifiers has no scores of its own, so it may be scored on test rows that they all left out.
    """
    if isinstance(model, Baseline):
        return
    seen_hashes = training_hashes(model.folder)
    has_scores = record_file(model.folder) is not None
    # Without rows.json, as after a download, use the tasks that the classifier's record names.
    records = ClassifierRecord.of(model.folder).tasks if has_scores and seen_hashes is None else []

    def seen_share(split: Split) -> float:
        return fmean(row_hash(row) in seen_hashes for row in split.inputs) if seen_hashes else 0

    for data in tasks:
        task = data.task
        test_share = seen_share(data.test)
        is_in_record = any(
            record.task == task.name or record.data.origin == data.record.origin
            for record in records
            if record.labels == task.labels
        )
        has_learnt_task = check_training_rows and has_scores and seen_share(data.train) > 0.5
        if test_share > _MAX_CHANCE_OVERLAP or is_in_record or has_learnt_task:
            raise InputError(
                f"{model.name} was trained on rows of the task {task.name}, so a new score on it would not "
                "hold. Give the encoder that it was made from, or read the scores in its classifier.json."
            )
        if test_share:
            say(f"Warning: {model.name} was trained on {test_share:.1%} of the test rows of {task.name}.")
