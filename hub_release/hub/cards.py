"""The cards of a release: a checkpoint's history, the metadata, and the values for the templates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from hub_release.artifacts.classifiers import ClassifierRecord, TaskRecord
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.models import model_kind, read_config
from hub_release.artifacts.release import Names, hub_id
from hub_release.artifacts.results import DataRecord, Result, evaluated, model_folder
from hub_release.artifacts.snippets import DESCRIPTIONS, snippet
from hub_release.artifacts.study import MASK, StudyRecord, Variant
from hub_release.artifacts.verdicts import verdicts_in
from hub_release.core.records import Manifest
from hub_release.hub.templates import render
from hub_release.report.scores import Ranking, summarize

PIPELINES = {"masked-lm": "fill-mask", "classifier": "text-classification", "encoder": "feature-extraction"}


@dataclass(frozen=True)
class Stage:
    """One checkpoint of a lineage."""

    name: str
    variant: Variant
    manifest: Manifest

    @property
    def facts(self) -> dict[str, Any]:
        return self.manifest.facts


@dataclass(frozen=True)
class History:
    stages: list[Stage]  # each after its parents, and the checkpoint itself last
    max_length: int | None  # of the examples that it was trained on
    results: list[Result]

    @classmethod
    def of(cls, layout: Layout, study: StudyRecord, variant: str) -> Self:
        stages = [
            Stage(name, study.variants[name], Manifest.of(layout.checkpoint(name)))
            for name in _lineage(study, variant)
        ]
        tokenized = [layout.tokens(corpus) for corpus in study.variants[variant].corpora]
        lengths = [Manifest.of(folder).settings["max_length"] for folder in tokenized if folder.is_dir()]
        scored = evaluated([model_folder(layout.results, variant)])
        own = [result for result in scored if result.weights == stages[-1].facts["weights"]]
        return cls(stages, max(lengths, default=None), own)

    @property
    def own(self) -> Stage:
        return self.stages[-1]

    @property
    def training(self) -> list[Stage]:
        return [stage for stage in self.stages if stage.variant.kind in ("cx", "lrd")]

    @property
    def corpora(self) -> dict[str, dict[str, int]]:
        """The examples and tokens of each corpus that went into it."""
        return {name: counts for stage in self.training for name, counts in stage.facts["corpora"].items()}

    @property
    def device_seconds(self) -> float:
        return sum(stage.facts["train_seconds"] * stage.facts["processes"] for stage in self.training)


def _lineage(study: StudyRecord, variant: str) -> list[str]:
    before = [name for parent in study.variants[variant].parents for name in _lineage(study, parent)]
    return list(dict.fromkeys([*before, variant]))


def model_card(layout: Layout, names: Names, variant: str) -> str:
    study = names.study
    history = History.of(layout, study, variant)
    rankings = summarize(history.results, study.tasks)
    metrics = {result.task: result.metric for result in history.results}
    kind = model_kind(layout.checkpoint(variant))
    example = study.release.example.replace(MASK, mask_token(layout.checkpoint(variant)))
    weights = history.own.facts["weights"]
    verdicts = [each for each in verdicts_in([layout.verdict(variant)]) if each.weights == weights]
    place = (names.model(variant), names.tag) if names.namespace else (f"checkpoints/{variant}", None)
    merged = history.own.variant.kind == "merge"
    parents = history.own.facts["sources"] if merged else history.own.variant.parents
    base_models = list(filter(None, map(names.home, parents)))
    indexed = indexed_scores(rankings, metrics)
    metadata = _shared_metadata(study, ["merge", "mergekit"] if merged else []) | {
        "library_name": "transformers",
        "pipeline_tag": PIPELINES.get(kind),
        "base_model": base_models,
        "base_model_relation": base_models and ("merge" if merged else "finetune"),
        "widget": [{"text": example}] * (kind == "masked-lm"),
        "model-index": indexed and [{"name": _bare(names.model(variant)), "results": indexed}],
    }
    return render(
        "model",
        metadata,
        study=study,
        names=names,
        history=history,
        rankings=rankings,
        metrics=metrics,
        what=DESCRIPTIONS[kind],
        model_kind=kind,
        snippet=snippet(kind, *place, example),
        verdict=verdicts[0] if verdicts else None,
    )


def head_card(names: Names, variant: str, folder: Path) -> str:
    """Of the head in `folder`, or of one classifier for all tasks."""
    encoder, repo, heads = (
        names.home(variant),
        names.head(variant, folder.name),
        ClassifierRecord.of(folder).tasks,
    )
    indexed = indexed_heads(heads)
    metadata = _shared_metadata(names.study) | {
        "library_name": "transformers",
        "pipeline_tag": "text-classification",
        "base_model": encoder and [encoder],
        "base_model_relation": encoder and "finetune",
        "model-index": [{"name": _bare(repo), "results": indexed}],
    }
    shared = {
        "study": names.study,
        "names": names,
        "variant": variant,
        "snippet": snippet("classifier", repo, names.tag, heads=heads),
    }
    if heads[0].low is not None:
        return render("classifier", metadata, **shared, repo=repo, heads=heads)
    return render("head", metadata, **shared, head=heads[0])


def dataset_card(names: Names, results: Sequence[Result], table: str) -> str:
    """`table` is the file that the Hub's viewer shows."""
    rankings = summarize(results, names.study.tasks)
    metadata = _shared_metadata(names.study) | {
        "pretty_name": f"{names.study.title} results",
        "configs": [{"config_name": "default", "data_files": table}],
    }
    return render("results", metadata, study=names.study, names=names, rankings=rankings, runs=len(results))


def _shared_metadata(study: StudyRecord, own_tags: Sequence[str] = ()) -> dict[str, Any]:
    tags = [*study.release.tags, *own_tags, "hub-release", *["demo"] * study.demo]
    return {
        "license": study.release.license,
        "language": [study.release.language],
        "tags": list(dict.fromkeys(tags)),
    }


def indexed_scores(rankings: Sequence[Ranking], metrics: Mapping[str, str]) -> list[dict]:
    return [
        _indexed(task, ranking.data[task], metrics[task], score.mean, ranking.protocol.name, ranking.demo)
        for ranking in rankings
        for model in ranking.models.values()
        for task, score in model.tasks.items()
    ]


def indexed_heads(heads: Sequence[TaskRecord]) -> list[dict]:
    return [
        _indexed(each.task, each.data, each.metric, each.score, each.protocol.name, each.demo)
        for each in heads
    ]


def _indexed(task: str, data: DataRecord, metric: str, value: float, protocol: str, demo: bool) -> dict:
    """One entry of `model-index`. Only rows that came from the Hub are credited to a dataset there."""
    on_hub = hub_id(data.origin) if data.revision else None
    dataset = {"type": on_hub, "revision": data.revision} if on_hub else {"type": "demo-" * demo + task}
    label = f"{'Macro-F1' if metric == 'macro-f1' else 'F1'} ({'demo, ' * demo}{protocol} protocol)"
    return {
        "task": {"type": "text-classification"},
        "dataset": {"name": task + " (demo)" * demo, **dataset, "split": "test"},
        "metrics": [{"type": "f1", "name": label, "value": round(float(value), 2)}],
    }


def mask_token(checkpoint: Path) -> str:
    """As the tokenizer's files name it. Old ones leave it to their family's default."""
    files = [
        name for name in ("tokenizer_config.json", "special_tokens_map.json") if (checkpoint / name).is_file()
    ]
    default = "<mask>" if "roberta" in read_config(checkpoint).get("model_type", "") else MASK
    token = next(filter(None, (read_config(checkpoint, name).get("mask_token") for name in files)), default)
    return token["content"] if isinstance(token, dict) else token


def _bare(repo_id: str) -> str:
    return repo_id.rpartition("/")[2]
