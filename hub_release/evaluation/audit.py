"""Measures what could flatter or distort a task's score: leakage, conflicts, balance and truncation."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hub_release.artifacts.results import DataRecord
from hub_release.classify.data import Split, Splits, TaskData, load_task_data
from hub_release.classify.splits import make_splits, shuffle_split
from hub_release.core.errors import HubReleaseError, InputError
from hub_release.core.hub_errors import HUB_ID, hub_errors
from hub_release.core.progress import say
from hub_release.tasks.leakage import exact_duplicates, input_key, similar_rows
from hub_release.tasks.rows import read_rows
from hub_release.tasks.sources import data_folder, find_source
from hub_release.tasks.task import Task, load_tasks, suite_tasks

if TYPE_CHECKING:
    from tokenizers import Tokenizer

DEFAULT_TOKENIZER = "answerdotai/ModernBERT-base"
_BATCH_ROWS = 1000


@dataclass(frozen=True)
class Truncation:
    max_length: int
    rows: int  # of all splits
    test_rows: int
    longest: int


@dataclass(frozen=True)
class ScriptOverlap:
    """Of the rows that the authors' scoring script takes, those that their training script trains on."""

    scored_rows: int
    scored_rows_in_train: int


@dataclass(frozen=True)
class Audit:
    """The `_in_train` counts are of test rows. They include validation, since it picks the epoch."""

    task: str
    test_rows: int
    test_rows_in_train: int
    near_duplicates_in_train: int  # apart from the exact ones
    same_group_in_train: int | None
    conflicting_texts: int  # texts that occur with more than one label
    class_counts: dict[str, dict[str, int]]  # by split and label
    truncation: Truncation | None
    authors_scripts: ScriptOverlap | None
    demo: bool
    data: DataRecord


def audit_tasks(
    tasks: Sequence[str | Path | Task] | None = None,
    data: str | Path | None = None,
    splits: Splits = "paper",
    tokenizer: str | None = None,
    max_length: int = 512,
) -> list[Audit]:
    """Count each task's leakage, conflicting labels, class balance and truncated rows.

    Args:
        tasks: Bundled names or task files. By default, the paper's nine.
        data: A folder that holds `benchmarks/`. Without it, tasks are downloaded.
        splits: `strict` splits by group, and drops duplicates across splits.
        tokenizer: A model's folder or Hub id. By default ModernBERT's, if it can be had.
        max_length: Rows with more tokens count as truncated.
    """
    folder = data_folder(data)
    chosen = load_tasks(suite_tasks() if tasks is None else tasks)
    # A user's own split files are audited as they are, before a run leaves out the rows that leak.
    chosen = [task.model_copy(update={"as_published": True}) if task.test else task for task in chosen]
    loaded = [load_task_data(task, folder, splits) for task in chosen]
    try:
        counter = load_token_counter(tokenizer or DEFAULT_TOKENIZER)
    except HubReleaseError:
        if tokenizer:
            raise
        counter = None
        say(f"Truncation is not measured: {DEFAULT_TOKENIZER} is out of reach. Give a folder as --tokenizer.")
    return [
        _audit(
            rows,
            _truncation(rows, counter, max_length) if counter else None,
            _script_overlap(rows.task, folder),
        )
        for rows in loaded
    ]


def load_token_counter(model: str) -> "Tokenizer":
    """The tokenizer.json of a model's folder or of a Hub id, without its weights and without torch."""
    from tokenizers import Tokenizer

    path = Path(model).expanduser()
    if not path.exists():
        if not HUB_ID.fullmatch(model.partition("@")[0]):
            raise InputError(f"There is no folder {model}. Give a model's folder, or a Hub id as owner/name.")
        path = _download_tokenizer(model)
    file = path / "tokenizer.json" if path.is_dir() else path
    try:
        tokenizer = Tokenizer.from_file(str(file))
    except Exception as error:  # the library raises nothing narrower
        raise InputError(f"{file} cannot be read as a tokenizer ({error}). Give a model's folder.") from error
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def _download_tokenizer(model: str) -> Path:
    from huggingface_hub import HfApi, hf_hub_download, try_to_load_from_cache

    repo_id, _, revision = model.partition("@")
    with hub_errors(f"the tokenizer of {model}"):
        cached = try_to_load_from_cache(repo_id, "tokenizer.json", revision=revision or None)
        if isinstance(cached, str):
            return Path(cached)
        commit = HfApi().resolve_revision(repo_id, revision=revision or None).resolved
        return Path(hf_hub_download(repo_id, "tokenizer.json", revision=commit))


def _audit(rows: TaskData, truncation: Truncation | None, overlap: ScriptOverlap | None) -> Audit:
    labels = rows.task.labels
    seen = rows.train.inputs + rows.validation.inputs
    exact = exact_duplicates(rows.test.inputs, seen)
    similar = similar_rows(rows.test.inputs, seen)
    related = rows.test.rows_sharing_a_group(rows.train, rows.validation)
    return Audit(
        task=rows.task.name,
        test_rows=len(rows.test),
        test_rows_in_train=len(exact),
        near_duplicates_in_train=len(similar - exact),
        same_group_in_train=related if rows.test.groups else None,
        conflicting_texts=_conflicting_texts(rows),
        class_counts={
            name: dict(zip(labels, split.class_counts(len(labels)), strict=True))
            for name, split in rows.splits.items()
        },
        truncation=truncation,
        authors_scripts=overlap,
        demo=rows.demo,
        data=rows.record,
    )


def _conflicting_texts(rows: TaskData) -> int:
    labels_of = defaultdict(set)
    for split in rows.splits.values():
        for row, label in zip(split.inputs, split.labels, strict=True):
            labels_of[input_key(row)].add(str(label))
    return sum(len(labels) > 1 for labels in labels_of.values())


def _truncation(rows: TaskData, tokenizer: "Tokenizer", max_length: int) -> Truncation:
    lengths = {name: _token_counts(split, tokenizer) for name, split in rows.splits.items()}
    over = {name: sum(length > max_length for length in counts) for name, counts in lengths.items()}
    return Truncation(max_length, sum(over.values()), over["test"], max(map(max, lengths.values())))


def _token_counts(split: Split, tokenizer: "Tokenizer") -> list[int]:
    # A retrieval task repeats each passage for every query, so count each distinct text once.
    texts = list({*split.texts, *(split.pairs or ())})
    counts: dict[str, int] = {}
    for start in range(0, len(texts), _BATCH_ROWS):
        batch = texts[start : start + _BATCH_ROWS]
        encoded = tokenizer.encode_batch_fast(batch, add_special_tokens=False)
        counts.update(zip(batch, map(len, encoded), strict=True))
    special = tokenizer.num_special_tokens_to_add(bool(split.pairs))
    return [special + counts[text] + (counts[pair] if pair else 0) for text, pair in split.inputs]


def _script_overlap(task: Task, data: Path | None) -> ScriptOverlap | None:
    """Their trainer makes our `paper` split. Their scorer splits the same table again, in another way."""
    if task.authors_scored is None:
        return None
    published = read_rows(task, find_source(task, data)).rows
    if set(published) != {"train"}:
        return None
    table = published["train"]
    trained = make_splits(task, published, strict=False)[0]["train"]
    if task.authors_scored == "last-rows":
        scored = table[int((1 - task.held_out) * len(table)) :]
    else:
        scored = shuffle_split(shuffle_split(table, task.held_out)[1], 0.5)[1]
    leaking = exact_duplicates([row.input for row in scored], [row.input for row in trained])
    return ScriptOverlap(len(scored), len(leaking))
