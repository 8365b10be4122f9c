"""What the page says of terms, well-known models and tasks. The words are in `eval/guide.yaml`."""

from functools import cache

from hub_release.analysis.scores import Ranking
from hub_release.core.bundled import bundled, bundled_names
from hub_release.core.settings import Record, load_settings
from hub_release.tasks.loading import load_task
from hub_release.tasks.task import Task


class KnownModel(Record):
    """A public encoder, or a baseline."""

    label: str  # a short name, for the table and the plot
    description: str
    license: str | None = None
    fills_masks: bool = False  # it has a masked language model's head
    reported_as: str | None = None  # its name in the paper's tables


class CheckpointGuide(Record):
    """What is said beside the paper's released checkpoints."""

    references: list[str]  # the reported models that each checkpoint is set against
    summary: str  # what the recommended checkpoint is
    caution: str
    links: dict[str, str]  # addresses, by their text


class Guide(Record):
    """The content of `eval/guide.yaml`."""

    heading: dict[str, str]  # the title and the description of the page of shipped scores
    checkpoints: CheckpointGuide
    terms: dict[str, str]
    models: dict[str, KnownModel]  # by Hub id, or by a baseline's name


@cache
def load_guide() -> Guide:
    """Read the bundled guide."""
    return load_settings(Guide, bundled("eval/guide.yaml"))


def bundled_task(name: str, ranking: Ranking | None) -> Task | None:
    """Return the bundled task that a ranking calls `name`, or None if that is a user's task."""
    if ranking and ranking.suite and name in bundled_names(f"eval/tasks/{ranking.suite}"):
        task = load_task(f"{ranking.suite}/{name}")
    elif name in bundled_names("eval/tasks"):
        task = load_task(name)
    else:
        return None
    return task if ranking is None or ranking.result_of(name).labels == task.labels else None
