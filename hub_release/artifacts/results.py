"""One scored run of one model on one task, and how such results are stored and found."""

import gzip
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator, with_config
from typing_extensions import TypedDict  # pydantic refuses that of Python 3.11

from hub_release.artifacts.layout import Layout
from hub_release.artifacts.notes import Note
from hub_release.core.errors import DamagedFile, InputError
from hub_release.core.files import hash_value
from hub_release.core.progress import say_once
from hub_release.core.records import MANIFEST, FileRecord, Manifest, Stored
from hub_release.core.settings import Record
from hub_release.tasks.kinds import TASK_KINDS, Labels, Metric, TaskKind

SHIPPED = "eval/measured"  # the board that ships with the package
_BASELINE_VERSIONS = {"majority": 3, "tfidf": 3}  # raise one when its definition changes
# A baseline has no weights, so its results carry this hash in their place.
BASELINES = {name: hash_value([name, version]) for name, version in _BASELINE_VERSIONS.items()}
_CURRENT = "current.json"
_RESULT_FILES = "[!.]*-*[0-9].json"  # as `result_path` names them
_PACKED_SUFFIX = ".jsonl.gz"
_SCORE_TOLERANCE = 1e-6
_FORMAT_1_DISCLOSURE_TASKS = ["commitments", "detection", "sentiment", "specificity", "tcfd"]

_Natural = Annotated[int, Field(ge=0, lt=2**63)]  # numpy can hold it


class DataRecord(Record):
    """The rows behind a score. Scores compare only where `hash` agrees."""

    hash: str
    origin: str  # a Hub id, a public URL or a file's name, never a local path
    revision: str | None = None
    splits: Literal["paper", "strict"] = "paper"
    rows: dict[str, int]  # the size of each split
    dropped_unlabelled: int = 0
    notes: list[Note] = []  # what a reader must know, such as a partial copy or capped rows
    from_table: bool = Field(False, exclude_if=lambda flag: not flag)  # the task is named after its file
    public: bool = Field(False, exclude_if=lambda flag: not flag)  # a user's task file says so


class ProtocolRecord(Record):
    """How a score was made. Scores compare only where `hash` agrees."""

    name: str
    hash: str
    deterministic: bool  # it runs once, so it has no variance between seeds
    settings: dict[str, Any]


@with_config(extra="allow")
class Details(TypedDict, total=False):
    """What else a result records. A key is missing where it does not apply."""

    confidence: list[float]  # the probability of each test row's prediction
    max_length: _Natural | None  # the tokens of a text that were read, or None for all
    cut: _Natural  # the number of test texts that are longer
    fitted_together: list[str]  # the tasks of the fit, if it has several
    examples: list[_Natural]  # for each test row, its cluster of near-duplicates and group members
    folds: _Natural
    fold_of_row: list[_Natural]
    row_numbers: list[int]  # where each test row is in its file
    best_epoch: _Natural  # the epoch that was scored, counted from 1
    validation_scores: list[float]  # after each epoch
    losses: list[float]  # the mean of each epoch
    learning_rate: float
    parameters: _Natural
    cpu_seconds: Annotated[float, Field(ge=0, lt=1e12)]  # this task's share of the fits' time


class Result(Stored):
    """One run's score, with the gold labels and predictions against which it is checked when read."""

    FORMAT: ClassVar[int] = 2  # see `migrated`

    fingerprint: str  # of weights, tokenizer, protocol and data; it leaves out the seed
    model: str
    weights: str  # a SHA-256; see `models.weights_hash`
    source: str | None = None  # `owner/name@commit`, for a model from the Hub
    task: str
    suite: str | None = None  # set if the rows are a suite's own version of the task
    kind: TaskKind
    labels: list[str]
    metric: Metric
    data: DataRecord
    protocol: ProtocolRecord
    seed: int
    score: float = Field(ge=0, le=100)
    gold: Labels
    predictions: Labels
    demo: bool = False
    self_reported: bool = False  # it was submitted to a release, and not measured by its maintainers
    details: Details = {}
    environment: dict[str, str] = {}
    seconds: float
    finished: str
    last_evaluated: str | None = None  # see `mark_as_latest`

    @classmethod
    def migrated(cls, content: dict[str, Any], version: int) -> dict[str, Any]:
        """Upgrade format 1, which had no `suite`, and counted a class with no test row as 0 in macro-F1."""
        content = dict(content)
        # The validation that follows says what is wrong with a damaged result.
        with suppress(AttributeError, KeyError, TypeError, ValueError):
            if sorted(content.get("details", {}).get("fitted_together", ())) == _FORMAT_1_DISCLOSURE_TASKS:
                content.setdefault("suite", "disclosure")
            kind = TASK_KINDS[content["kind"]]
            class_count = len(content["labels"])
            score = kind.score(content["gold"], content["predictions"], class_count)
            has_rows = kind.indicators(content["gold"], class_count)[:, kind.scored_classes].any(axis=0)
            format_1_score = score * has_rows.mean()
            if not has_rows.all() and abs(format_1_score - content["score"]) <= _SCORE_TOLERANCE:
                content["score"] = score
        return content

    @property
    def evaluated_at(self) -> str:
        """The time of the last evaluation that made or reused this result."""
        return self.last_evaluated or self.finished

    @property
    def absent_classes(self) -> list[str]:
        """The classes that have no test row, and so are left out of a macro-F1."""
        row_counts = TASK_KINDS[self.kind].indicators(self.gold, len(self.labels)).sum(axis=0)
        absent = [label for index, label in enumerate(self.labels) if not row_counts[index]]
        return absent if self.metric == "macro-f1" else []

    @property
    def is_baseline(self) -> bool:
        """Whether the model is one of the built-in baselines, in any of its versions."""
        versions = range(1, _BASELINE_VERSIONS.get(self.model, 0) + 1)
        baseline_hashes = [hash_value([self.model, version]) for version in versions]
        return not self.self_reported and self.weights in baseline_hashes

    @property
    def is_constant(self) -> bool:
        """Whether every row has the same prediction, although the gold labels differ."""
        return len(set(map(str, self.predictions))) == 1 and len(set(map(str, self.gold))) > 1

    @property
    def fitted_together(self) -> tuple[str, ...]:
        """The sorted tasks of the fit that gave this result. A fit on a single task names none."""
        return tuple(sorted(self.details.get("fitted_together", ())))

    @model_validator(mode="after")
    def _check_score(self) -> Self:
        if not self.gold or len(self.gold) != self.data.rows.get("test"):
            raise ValueError("it does not have a gold label for each test row")
        for ids in (self.details.get("examples"), self.details.get("fold_of_row")):
            if ids is not None and len(ids) != len(self.gold):
                raise ValueError("its details do not have an entry for each test row")
        recomputed = TASK_KINDS[self.kind].score(self.gold, self.predictions, len(self.labels))
        if abs(recomputed - self.score) > _SCORE_TOLERANCE:
            raise ValueError(f"it says {self.score:g}, but its predictions score {recomputed:g}")
        return self


class CurrentWeights(Stored):
    """The weights that a model's name meant when it was last scored."""

    weights: str


def model_folder(results: Path, model: str) -> Path:
    """Return the folder of a model's results, whatever characters its name has."""
    return results / re.sub(r"[^\w.@+-]", "--", model).lstrip(".")


def result_path(results: Path, model: str, task: str, fingerprint: str, seed: int) -> Path:
    """Return the file of one result."""
    return model_folder(results, model) / task / f"{fingerprint[:16]}-{seed}.json"


def packed_path(results: Path, model: str) -> Path:
    """Return the one file that holds all of a model's results, as they are shipped."""
    return Path(f"{model_folder(results, model)}{_PACKED_SUFFIX}")


def model_path_file(layout: Layout, model: str) -> Path:
    """Return the file that holds a local model's path. Results are shared, so they hold no paths."""
    return model_folder(layout.work / "folders", model)


def mark_as_latest(result: Result, folder: Path) -> Result:
    """Return a reused result, dated now if `folder` holds a later one on another version of its rows.

    A table that was edited and then restored reuses its first results, which must count as the latest.
    """
    for path in folder.glob(_RESULT_FILES):
        with suppress(InputError):  # `read_results` reports damaged files
            other = Result.read(path)
            same_setting = (other.suite, other.protocol.hash) == (result.suite, result.protocol.hash)
            other_rows = other.data.hash != result.data.hash
            if same_setting and other_rows and other.evaluated_at >= result.evaluated_at:
                return result.model_copy(update={"last_evaluated": datetime.now(UTC).isoformat()})
    return result


def mark_current(results: Path, model: str, weights: str) -> None:
    """Record which weights a model's name means. Results of other weights stay on disk, but are not shown."""
    CurrentWeights(weights=weights).write(model_folder(results, model) / _CURRENT)


def load_results(folder: str | Path) -> list[Result]:
    """Load the results of each model's current weights.

    A damaged result is named on standard error and left out.

    Args:
        folder: The `out` of a study or of an evaluation, its `results/`, or a folder of packed results.
    """
    results, problems = read_results(Path(folder).expanduser())
    for problem in problems:
        say_once(f"Left out: {problem}")
    return results


def read_results(folder: Path) -> tuple[list[Result], list[str]]:
    """Return the intact results of each model's current weights, and a message for each damaged file."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the --out of `run` or `evaluate`.")
    root = folder / "results" if (folder / "results").is_dir() else folder
    results = []
    problems = []
    for path in sorted(root.glob(f"[!.]*{_PACKED_SUFFIX}")):
        try:
            results += read_packed(path)
        except DamagedFile as error:
            problems.append(str(error))
    for model_dir in sorted(root.glob("[!.]*/")):
        current_file = model_dir / _CURRENT
        try:
            current_weights = CurrentWeights.read(current_file).weights if current_file.is_file() else None
        except DamagedFile as error:
            problems.append(f"{error} Until then, no result in {model_dir.name} is shown.")
            continue
        for path in sorted(model_dir.glob(f"*/{_RESULT_FILES}")):
            try:
                result = Result.read(path)
                if current_weights is None or result.weights == current_weights:
                    results.append(result)
            except DamagedFile as error:
                problems.append(str(error))
    return results, problems


def read_packed(path: Path) -> list[Result]:
    """Read a file of `packed_path`: gzipped JSON Lines, with a result on each line."""
    try:
        lines = gzip.decompress(path.read_bytes()).splitlines()
    except (OSError, EOFError, zlib.error) as error:
        raise DamagedFile(f"{path} is damaged: it cannot be unpacked. Restore it, or delete it.") from error
    return [Result.from_json(line, path) for line in lines]


def with_baselines(results: list[Result], folder: Path) -> list[Result]:
    """Return the results, followed by those under `folder/baselines`."""
    baselines_folder = Layout(folder).baselines
    baselines = read_results(baselines_folder)[0] if baselines_folder.is_dir() else []
    return results + baselines


def studies_in(folder: Path) -> list[Layout]:
    """Find the studies in the subfolders of a board, as the shipped board has them."""
    return [Layout(study_file.parent) for study_file in sorted(folder.glob("[!.]*/study.json"))]


def study_results(layout: Layout) -> list[Result]:
    """Return a study's results and baselines, under the names that they have outside its folder."""
    study = layout.study()
    return [
        result.model_copy(update={"model": study.qualified_name(result.model)})
        for result in with_baselines(load_results(layout.root), layout.root)
    ]


def evaluation_outputs(folders: Iterable[Path]) -> dict[Path, FileRecord]:
    """List the files that finished evaluation steps wrote, without results of earlier settings."""
    finished = [folder for folder in folders if (folder / MANIFEST).is_file()]
    return {
        folder / name: record for folder in finished for name, record in Manifest.of(folder).outputs.items()
    }


def read_step_results(folders: Iterable[Path]) -> list[Result]:
    """Read the results that finished evaluation steps wrote into these folders."""
    return [Result.read(path) for path in evaluation_outputs(folders) if path.name != _CURRENT]
