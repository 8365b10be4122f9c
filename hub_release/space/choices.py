"""The models that the demo offers, each with what it costs and how good it is."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean

from hub_release.artifacts.registry import load_registry
from hub_release.artifacts.release import hub_id
from hub_release.classify.loading import load_classifier
from hub_release.classify.protocols import predict_defaults
from hub_release.classify.task_info import grade_score
from hub_release.core.progress import format_duration, format_size
from hub_release.space.costs import fitting_seconds, parameters_of
from hub_release.space.snapshot import Snapshot
from hub_release.tasks.loading import load_tasks

MAX_TRAINING_SECONDS = 90  # of CPU, as measured; imports, rows and baselines add about half a minute
_MAX_PAGES = 200
# A larger model gets fewer pages. This is about 14 TFLOP, at 700 tokens a page: two minutes of a fast core.
_MAX_PAGES_TIMES_PARAMETERS = 10**10
_ASSUMED_PARAMETERS = 150_000_000  # where the count is not known
_BYTES_PER_PARAMETER = 4
_READY = "Ready: a paragraph takes seconds."
_TOY = "Toy: its labels mean nothing."


@dataclass(frozen=True)
class ClassifierChoice:
    """A model that can label texts, as the demo describes it."""

    name: str
    model: str  # the MODEL that is loaded, which the page never shows
    cost: str
    quality: str
    max_pages: int
    needs_training: bool = False


@dataclass(frozen=True)
class MaskChoice:
    """A model that can fill a mask, as the demo describes it."""

    name: str
    model: str
    description: str  # what it is, and what it costs


def classifier_choices(snapshot: Snapshot, own_models: Mapping[str, str]) -> list[ClassifierChoice]:
    """List the user's classifiers, the study's, and quickly trained encoders. The first is the default."""
    local_models = dict(own_models)
    if snapshot.trained and snapshot.folder:
        local_models.setdefault(snapshot.trained, snapshot.folder)
    choices = [_local_choice(name, model) for name, model in local_models.items()]
    recommended_first = sorted(snapshot.classifiers, key=lambda name: name != snapshot.release.recommended)
    choices += [_study_choice(name, snapshot) for name in recommended_first]
    choices += _quick_encoders(snapshot)
    first_of_each_name: dict[str, ClassifierChoice] = {}
    for choice in choices:
        first_of_each_name.setdefault(choice.name, choice)
    return list(first_of_each_name.values())


def mask_choices(snapshot: Snapshot) -> list[MaskChoice]:
    """List the models that have a masked language model's head."""
    registry = load_registry()
    parameters = {name: parameters_of(model) for name, model in snapshot.shipped.encoders.items()}
    parameters |= snapshot.parameters
    choices = []
    for name in snapshot.mask_models:
        model = snapshot.models[name]
        if model in registry.models:
            description = f"{registry.models[model].description}; {_download_text(registry.parameters)}"
        else:
            description = _download_text(parameters.get(name)) if hub_id(model) else "on this machine"
        choices.append(MaskChoice(name, model, description))
    return choices


def _local_choice(name: str, model: str) -> ClassifierChoice:
    classifier = load_classifier(model)
    scores = [task.record.score for task in classifier.tasks if task.record]
    quality = _TOY if classifier.is_toy else _quality_text(fmean(scores) if scores else None)
    return ClassifierChoice(name, model, _READY, quality, _max_pages(classifier.parameters))


def _study_choice(name: str, snapshot: Snapshot) -> ClassifierChoice:
    model = snapshot.models[name]
    parameters = snapshot.parameters.get(name)
    cost = _READY
    if hub_id(model):
        # The encoder is fetched too, to check that the classifier was made from it.
        cost = f"A paragraph takes seconds, after {_download_text(parameters and 2 * parameters)}."
    is_toy = snapshot.study is not None and snapshot.study.demo
    quality = _TOY if is_toy else _quality_text(snapshot.classifier_scores.get(name))
    return ClassifierChoice(name, model, cost, quality, _max_pages(parameters))


def _quick_encoders(snapshot: Snapshot) -> Iterator[ClassifierChoice]:
    """Yield the board's encoders that learnt `train`'s default tasks quickly."""
    tasks = [task.name for task in load_tasks(predict_defaults().tasks)]
    encoders = [model for model in snapshot.shipped.encoders.values() if model.tasks.keys() >= set(tasks)]
    for model in encoders:
        scores = [model.tasks[task] for task in tasks]
        seconds = fitting_seconds(scores)
        if seconds is None or seconds > MAX_TRAINING_SECONDS:
            continue
        cost = (
            "The first request trains it, so allow two minutes: "
            f"on the leaderboard, these tasks took {format_duration(seconds)} of CPU time. "
            "After that, a paragraph takes seconds."
        )
        average = fmean(score.mean for score in scores)
        quality = f"On the leaderboard, its tasks score {average:.0f} of 100 (F1) on average."
        max_pages = _max_pages(parameters_of(model))
        yield ClassifierChoice(
            model.model, snapshot.models[model.model], cost, quality, max_pages, needs_training=True
        )


def _max_pages(parameters: int | None) -> int:
    pages = _MAX_PAGES_TIMES_PARAMETERS // (parameters or _ASSUMED_PARAMETERS)
    return min(_MAX_PAGES, max(10, pages // 10 * 10))


def _quality_text(score: float | None) -> str:
    if score is None:
        return "Untested: no score is known."
    return f"{grade_score(score)}: its tasks score {score:.0f} of 100 (F1) on average."


def _download_text(parameters: int | None) -> str:
    amount = f" of {format_size(parameters * _BYTES_PER_PARAMETER)}" if parameters else ""
    return f"one download{amount}"
