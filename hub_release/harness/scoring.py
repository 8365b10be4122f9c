"""Makes the runs of one model that are not yet stored."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from hub_release.artifacts.heads import HEAD
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.results import Result, mark_current, model_folder
from hub_release.core.errors import StepError
from hub_release.core.progress import duration, say
from hub_release.harness.runs import Outcome, Run
from hub_release.harness.settings import FineTuning, Probe


def classifier_folder(run: Run, results: Path) -> Path:
    """Named as the result is, so that no run ever replaces another's classifier."""
    return results.parent / "classifiers" / run.path(results).relative_to(results).with_suffix("")


def finished_runs(runs: Sequence[Run], results: Path, save_model: bool = False) -> dict[Run, Result]:
    wanted = [run for run in runs if not save_model or (classifier_folder(run, results) / HEAD).is_file()]
    return {run: result for run in wanted if (result := run.stored(results))}


def score_model(
    runs: Sequence[Run], finished: dict[Run, Result], results: Path, save_model: bool = False
) -> list[Result]:
    """The results of one model's runs, in order. Each is stored as soon as it is known."""
    mark_current(results, runs[0].subject.name, runs[0].subject.weights)
    known = dict(finished)
    for run, result in finished.items():
        run.keep(result, results)
    pending = [run for run in runs if run not in finished]
    outcomes = _outcomes(pending, results, save_model)
    for run in pending:
        try:
            outcome = next(outcomes)
        except StepError as error:
            raise StepError(f"{run} failed and has no score. {error}") from error
        known[run] = run.result(outcome)
        run.keep(known[run], results)
        if outcome.seconds >= 1:
            say(f"  {run}: {outcome.score:.1f}, in {duration(outcome.seconds)}")
    return [known[run] for run in runs]


def _outcomes(runs: Sequence[Run], results: Path, save_model: bool) -> Iterator[Outcome]:
    # Imported here, so that reusing stored results needs no torch.
    from hub_release.harness.finetune import finetune
    from hub_release.harness.heads import save_head
    from hub_release.harness.inputs import Inputs
    from hub_release.harness.probe import Features, run_probe

    subject, protocol = runs[0].subject, runs[0].protocol
    if isinstance(protocol, Probe):
        features = Features.embeddings(subject, protocol.max_length)
        subject.check_unchanged()
        for run in runs:
            yield run_probe(features, run.rows, protocol)[1]
    elif isinstance(protocol, FineTuning):
        inputs = Inputs(subject, protocol.max_length)
        work = model_folder(Layout(results.parent).work / "finetune", subject.name)
        for run in runs:
            model, outcome = finetune(run, protocol, inputs, work)
            if save_model:
                save_head(model, inputs, run, outcome, classifier_folder(run, results))
            del model  # or it would sit in memory beside the next
            yield outcome
