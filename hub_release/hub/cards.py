"""Builds the card of a model and that of a study's results. Their text is in model_cards/."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import DatasetCardData, EvalResult, ModelCardData

from hub_release.analysis.scores import Ranking, build_rankings, protocol_first
from hub_release.artifacts.classifiers import LogitLayout, TaskRecord
from hub_release.artifacts.exports import ExportRecord
from hub_release.artifacts.models import class_labels, model_kind, read_config
from hub_release.artifacts.notes import card_texts, list_notes
from hub_release.artifacts.release import RepoNames, hub_id
from hub_release.artifacts.results import Result
from hub_release.artifacts.snippets import DESCRIPTIONS, classifier_snippet, encoder_snippet
from hub_release.artifacts.study import MASK, Release
from hub_release.hub.model_files import is_sentence_transformer
from hub_release.hub.model_release import ModelRelease, weights_of
from hub_release.hub.templates import render
from hub_release.public.configs import public_config
from hub_release.public.records import PRIVATE_DATA, public_layout
from hub_release.space.commands import submission_commands

_PIPELINES = {"masked-lm": "fill-mask", "classifier": "text-classification", "encoder": "feature-extraction"}


def model_card(model: ModelRelease, export: ExportRecord | None = None) -> str:
    """Return a model's card. `export` is the public record of its ONNX files."""
    kind = model_kind(model.folder)
    is_embedder = is_sentence_transformer(model.folder)
    config = public_config(model.folder / "config.json", model.public_names)
    # A merged classifier has no record, and so no `model.tasks`, but its configuration still names its tasks.
    task_layouts = [public_layout(task, model.public_names) for task in LogitLayout.of(model.folder).tasks]
    rankings = build_rankings(model.results, model.study.tasks if model.study else ())
    example = model.release.example.replace(MASK, _mask_token(model.folder)) if kind == "masked-lm" else ""
    # Before a study is published, its cards' snippets load the model from the study's folder.
    source = model.repo_id if model.tag else f"checkpoints/{model.checkpoint.name}"
    if kind == "classifier":
        snippet = classifier_snippet(source, model.tag, task_layouts)
    else:
        snippet = encoder_snippet(kind, source, model.tag, example, is_embedder, config.get("model_type"))
    return render(
        "model",
        _model_metadata(model, rankings, example),
        model=model,
        checkpoint=model.checkpoint,
        study=model.study,
        release=model.release,
        tasks=model.tasks,
        verdict=model.verdict,
        is_demo=model.is_demo,
        kind=kind,
        description="a sentence-transformers model" if is_embedder else DESCRIPTIONS[kind].lower(),
        task_count=len(task_layouts),
        labels=class_labels(config),
        is_multilabel=config.get("problem_type") == "multi_label_classification",
        layer_count=config.get("num_hidden_layers"),
        cautions=_cautions(model.tasks),
        searched_tasks=_searched_tasks(model),
        export=export,
        rankings=rankings,
        snippet=snippet,
        weights_hash=weights_of(model.folder),
    )


def dataset_card(repo_names: RepoNames, results: Sequence[Result], viewer_file: str) -> str:
    """Return the card of a study's public results. `viewer_file` is the table that the Hub's viewer shows."""
    study = repo_names.study
    metadata = DatasetCardData(
        license=study.release.license,
        language=[study.release.language] if study.release.language else None,
        tags=_tags(study.release, study.demo),
        pretty_name=f"{study.title} results",
        configs=[{"config_name": "default", "data_files": viewer_file}],
    )
    rankings = build_rankings(results, study.tasks)
    return render(
        "results",
        metadata,
        study=study,
        release=study.release,
        is_demo=study.demo,
        repo_id=repo_names.dataset,
        rankings=rankings,
        submission=submission_commands(protocol_first(rankings, study.protocol)[0], repo_names.dataset, None),
        run_count=len(results),
        has_private_tasks=any(result.data.origin == PRIVATE_DATA for result in results),
    )


def _model_metadata(model: ModelRelease, rankings: list[Ranking], example: str) -> ModelCardData:
    """Build the YAML front matter of a model's card."""
    is_embedder = is_sentence_transformer(model.folder)
    is_merge = bool(model.checkpoint.facts.sources)
    has_merged_ancestors = len(model.base_models) > 1 and not model.tasks
    relation = "merge" if is_merge or has_merged_ancestors else "finetune"
    datasets = dict.fromkeys(_hub_dataset(task, model.options.dataset) for task in model.tasks)
    eval_results = _eval_results(model, rankings)
    return ModelCardData(
        license=model.release.license,
        # Only a study's file states a language.
        language=[model.release.language] if model.study and model.release.language else None,
        tags=_tags(model.release, model.is_demo, ["merge", "mergekit"] if is_merge else []),
        library_name="sentence-transformers" if is_embedder else "transformers",
        pipeline_tag="sentence-similarity" if is_embedder else _PIPELINES.get(model_kind(model.folder)),
        base_model=model.base_models or None,
        base_model_relation=relation if model.base_models else None,
        datasets=[dataset for dataset in datasets if dataset] or None,
        widget=[{"text": example}] if example else None,
        model_name=model.repo_id.rpartition("/")[2] if eval_results else None,
        eval_results=eval_results or None,
    )


def _tags(release: Release, is_demo: bool, model_tags: Sequence[str] = ()) -> list[str]:
    our_tags = ["hub-release", "demo"] if is_demo else ["hub-release"]
    return list(dict.fromkeys([*release.tags, *model_tags, *our_tags]))


def _cautions(tasks: Sequence[TaskRecord]) -> list[str]:
    """List each warning and note on a classifier's tasks once, and name its tasks unless it holds for all."""
    return list_notes({task.task: card_texts([*task.warnings, *task.data.notes]) for task in tasks})


def _searched_tasks(model: ModelRelease) -> list[str]:
    """Name the tasks that a merge's weights were searched on. Outside a study, their names are private."""
    search = model.checkpoint.facts.search
    return list(map(model.public_names.task, search.tasks)) if search and model.study else []


def _hub_dataset(scored: Result | TaskRecord, dataset_name: str | None) -> str | None:
    """Return the Hub dataset that a task's rows are from. `dataset_name` is the user's for private data."""
    if scored.data.origin == PRIVATE_DATA:
        return hub_id(dataset_name)
    return hub_id(scored.data.origin) if scored.data.revision else None


def _eval_results(model: ModelRelease, rankings: list[Ranking]) -> list[EvalResult]:
    """List the scores for the Hub's index: a classifier's from training, and then those of evaluations."""
    # The Hub groups scores by dataset, so several tasks cannot share the user's name for their data.
    dataset_name = model.options.dataset if len(model.tasks) == 1 else None
    eval_results = [
        _eval_result(task, task.score, task.cross_validated, dataset_name) for task in model.tasks
    ]
    for ranking in rankings:
        for model_scores in ranking.models.values():
            for score in model_scores.tasks.values():
                first_run = score.results[0]
                eval_results.append(_eval_result(first_run, score.mean, "folds" in first_run.details, None))
    return eval_results


def _eval_result(
    scored: Result | TaskRecord, score: float, cross_validated: bool, dataset_name: str | None
) -> EvalResult:
    """Build one score for the Hub's index.

    Only rows from the Hub are credited to a dataset there. No split is named, since it may be ours.
    """
    hub_dataset = _hub_dataset(scored, dataset_name)
    local_id = f"demo-{scored.task}" if scored.demo else scored.task
    name = dataset_name if dataset_name and scored.data.origin == PRIVATE_DATA else scored.task
    metric = "Macro-F1" if scored.metric == "macro-f1" else "F1"
    demo = "demo, " if scored.demo else ""
    folds = "cross-validated, " if cross_validated else ""
    return EvalResult(
        task_type="text-classification",
        dataset_type=hub_dataset or local_id,
        dataset_name=f"{name} (demo)" if scored.demo else name,
        dataset_revision=scored.data.revision if hub_dataset else None,
        metric_type="f1",
        metric_name=f"{metric} ({demo}{folds}{scored.protocol.name} protocol)",
        metric_value=round(float(score), 2),
    )


def _mask_token(folder: Path) -> str:
    """Return the mask token that the tokenizer's files name. Old files leave it to their family's default."""
    for name in ("tokenizer_config.json", "special_tokens_map.json"):
        token: Any = (folder / name).is_file() and read_config(folder, name).get("mask_token")
        if token:
            return token["content"] if isinstance(token, dict) else token
    return "<mask>" if "roberta" in read_config(folder).get("model_type", "") else MASK
