"""The work of `init adapt`: writes a study that adapts one model to some documents, in a budget of hours."""

import json
import math
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from hub_release.artifacts.models import read_config, resolve_model
from hub_release.classify.data import unsplit_row_count
from hub_release.classify.examples import TaskLoader
from hub_release.classify.protocols import load_protocol
from hub_release.core.bundled import bundled
from hub_release.core.errors import InputError
from hub_release.core.files import files_under
from hub_release.core.progress import say
from hub_release.core.settings import parse
from hub_release.core.yaml_files import read_yaml
from hub_release.corpus.building import is_in_corpus
from hub_release.corpus.settings import CorpusSettings
from hub_release.encoder.model import max_positions
from hub_release.pretrain.settings import Recipe, load_recipe
from hub_release.readers.documents.paragraphs import PROSE_SUFFIXES
from hub_release.readers.tables.formats import is_table, open_table
from hub_release.study.copying import RECIPE, edit_yaml, refuse_existing, study_name, write_study
from hub_release.study.corpus_checks import choose_hold_out, choose_text_columns
from hub_release.tasks.folders import is_task_table
from hub_release.tasks.loading import load_requested_tasks, load_task
from hub_release.tasks.options import TableOptions
from hub_release.tasks.task import SPLITS, Task

_MAX_HOURS = 1000
_TEMPLATE = "training/adapt/study.yaml"
_DEFAULT_FOLDS = 2  # as in the suite `climate`
_DECAY_SHARE = 0.3  # of the budget of tokens
_HELDOUT_SHARE = 0.05  # of the budget of tokens
_MIN_HELDOUT_EXAMPLES = 16  # the verdict gives no interval for under ten
_TYPICAL_LENGTH_SHARE = 0.8  # of `max_length`, since examples are cut at the end of a paragraph
_SAME_DOCUMENTS_CAUTION = (
    "Its held-out text comes from the documents that it was trained on, which flatters the loss."
)


def write_adaptation(
    folder: Path,
    corpus: Path,
    base: str | None,
    hours: float,
    task_names: Sequence[str],
    table_options: TableOptions | None = None,
) -> Path:
    """Check the corpus and the tasks, time this machine, write the study, and return its file."""
    if not 0 < hours <= _MAX_HOURS:
        raise InputError(f"--hours must be above 0 and at most {_MAX_HOURS}, not {hours:g}.")
    corpus_files = _list_corpus_files(corpus, folder)
    refuse_existing(folder, [RECIPE])
    template = read_yaml(bundled(_TEMPLATE))

    options = table_options or TableOptions()
    text_columns = choose_text_columns(corpus_files, options.text_columns)
    if text_columns and not _any_task_has_columns(task_names, options.text_columns):
        options = replace(options, text_column=None)  # --text-column was meant for the corpus alone
    tasks = _load_tasks(task_names, options, corpus)
    # Read the user's own tasks now, to refuse bad ones. Bundled tasks are left for `run` to download.
    local_tasks = [task for task in tasks.values() if task.train]
    for task in local_tasks:
        TaskLoader(None, folds=task.folds).task_data([task], load_protocol(template["evaluate"]["protocol"]))

    # The corpus's path is absolute, so that a run's --data cannot move it.
    corpus_keys = {"sources": [corpus.resolve().as_posix()], "text_columns": text_columns}
    corpus_settings = parse(CorpusSettings, template["corpora"]["docs"] | corpus_keys, _TEMPLATE)
    base = base or template["base"]
    model = resolve_model(base)
    recipe = _load_recipe_for(model.folder)
    hold_out = choose_hold_out(corpus_settings, corpus_files, local_tasks, model.folder, recipe)
    recipe_text = _format_recipe(recipe, hours, _measure_tokens_per_second(model.folder, recipe), hold_out)

    task_entries, task_files = _format_tasks(tasks, folder)
    changes = corpus_keys | {
        "name": study_name(folder),
        "base": base if model.source else f"./{_relative_path(model.folder, folder)}",
        "decontaminate_against": task_entries,
        "tasks": task_entries,
        "limits": [_SAME_DOCUMENTS_CAUTION] if hold_out.get("hold_out") == "examples" else [],
    }
    as_yaml = {key: json.dumps(setting, ensure_ascii=False) for key, setting in changes.items()}
    return write_study(folder, edit_yaml(bundled(_TEMPLATE), as_yaml), {RECIPE: recipe_text} | task_files)


def _list_corpus_files(corpus: Path, study_folder: Path) -> list[Path]:
    """List the corpus's documents and tables. Refuse a corpus that has none, or that holds the study."""
    files = [file for file in files_under(corpus) if is_table(file) or file.suffix.lower() in PROSE_SUFFIXES]
    if not files:
        raise InputError(
            f"{corpus} holds no PDF, Word, HTML, XML or text file, and no table. Check --corpus."
        )
    if study_folder.resolve().is_relative_to(corpus.resolve()):
        raise InputError(
            f"{study_folder} lies in the corpus {corpus}, and would be read as part of it. Choose another."
        )
    return files


def _any_task_has_columns(task_names: Sequence[str], columns: Sequence[str]) -> bool:
    paths = [path for path in map(Path, task_names) if is_task_table(path) and path.is_file()]
    return any(all(map(open_table(path, columns).has_column, columns)) for path in paths)


def _load_tasks(task_names: Sequence[str], options: TableOptions, corpus: Path) -> dict[str, Task]:
    """Load each task once, under the name that the user gave.

    Every row of a user's table is scored, by cross-validation, unless the model is to pretrain on that table.
    """
    distinct_names = list({Path(name).resolve(): name for name in task_names}.values())
    tasks = {}
    for name, task in zip(distinct_names, load_requested_tasks(distinct_names, options), strict=True):
        folds = options.folds
        if folds is None and task.train and unsplit_row_count(task, None):
            if is_in_corpus(task, [corpus]):
                say(
                    f"{task.train} is in the corpus, so only its test rows are scored, and kept from "
                    "pretraining."
                )
            else:
                folds = _DEFAULT_FOLDS
        tasks[name] = task if folds is None else task.model_copy(update={"folds": folds})
    return tasks


def _format_tasks(tasks: Mapping[str, Task], folder: Path) -> tuple[list[str], dict[str, str]]:
    """Return each task's entry in the study file, and the text of each task file that the entries need."""
    entries = []
    files = {}
    for name, task in tasks.items():
        if not task.from_table and task == load_task(name):
            entries.append(_relative_path(name, folder) if Path(name).is_file() else name)
            continue
        # A study has no options for tables, so their columns and folds go into a task file.
        keys: dict[str, Any] = task.model_dump(mode="json", exclude_defaults=True)
        keys |= {split: getattr(task, split).resolve().as_posix() for split in SPLITS if split in keys}
        keys |= {flag: True for flag in ("from_table", "as_published") if getattr(task, flag)}
        entries.append(f"tasks/{task.name}.yaml")
        files[entries[-1]] = yaml.safe_dump(keys, sort_keys=False, allow_unicode=True)
    return entries, files


def _relative_path(path: str | Path, folder: Path) -> str:
    return Path(os.path.relpath(Path(path).resolve(), folder.resolve())).as_posix()


def _load_recipe_for(model: Path) -> Recipe:
    """Load the recipe `adapt`, with examples no longer than the model can read."""
    recipe = load_recipe("adapt")
    max_length = min(recipe.tokens.max_length, max_positions(read_config(model)) or math.inf)
    return recipe.model_copy(update={"tokens": recipe.tokens.model_copy(update={"max_length": max_length})})


def _format_recipe(recipe: Recipe, hours: float, tokens_per_second: float, hold_out: dict[str, Any]) -> str:
    """Return the recipe `adapt` as YAML, with its two phases sharing the tokens that fit into `hours`."""
    budget = math.ceil(tokens_per_second * hours * 3600)
    say(
        f"This machine trains on {tokens_per_second:,.0f} tokens a second, "
        f"so --hours {hours:g} is {budget:,} tokens."
    )
    max_length = recipe.tokens.max_length
    heldout_tokens = max(_MIN_HELDOUT_EXAMPLES * max_length, math.ceil(_HELDOUT_SHARE * budget))
    settings = read_yaml(bundled("training/pretrain/adapt.yaml"))
    settings["tokens"] |= {
        "max_length": max_length,
        "max_heldout_tokens": min(heldout_tokens, recipe.tokens.max_heldout_tokens),
        **hold_out,
    }
    settings["cx"] = {
        "tokens": math.ceil((1 - _DECAY_SHARE) * budget),
        "warmup_share": recipe.cx.warmup_share,
    }
    settings["lrd"] = {"tokens": math.ceil(_DECAY_SHARE * budget)}
    return (
        f"# The bundled recipe `adapt`, with the budget of --hours {hours:g} on the machine that wrote it.\n"
        + yaml.safe_dump(settings, sort_keys=False)
    )


def _measure_tokens_per_second(folder: Path, recipe: Recipe) -> float:
    """Time real optimiser steps of a model: at least two, for at least three seconds."""
    from accelerate import Accelerator

    from hub_release.encoder.checkpoints import load_masked_lm
    from hub_release.encoder.engine import Engine
    from hub_release.encoder.runtime import Runtime
    from hub_release.pretrain.timing import dummy_example
    from hub_release.pretrain.trainer import Trainer

    # Any `expected_tokens` but 0 sets the engine up for training.
    engine = Engine(load_masked_lm(folder), Runtime(compile=False), expected_tokens=1)
    trainer = Trainer(engine, recipe, Accelerator(cpu=engine.device.type != "cuda", mixed_precision="no"))
    example = dummy_example(engine, int(_TYPICAL_LENGTH_SHARE * recipe.tokens.max_length), recipe.mask_rate)
    batch = [example] * recipe.batch_size
    trainer.step(batch, 0.0)  # to warm up, at a learning rate of 0
    step_count = 0
    started = time.monotonic()
    while step_count < 2 or time.monotonic() - started < 3:
        trainer.step(batch, 0.0)
        step_count += 1
    return step_count * len(batch) * len(example.tokens) / (time.monotonic() - started)
