"""Gathers the public facts of one model: its lineage, its scores and its classifier's record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, TypeVar

from hub_release.analysis.gaps import describe_gap
from hub_release.analysis.scores import build_rankings
from hub_release.analysis.verdicts import compare_with_base
from hub_release.artifacts.classifiers import ClassifierRecord, LogitLayout, TaskRecord, record_file
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.lineage import checkpoint_facts, manifest_of
from hub_release.artifacts.models import weights_hash
from hub_release.artifacts.release import RepoNames, hub_id
from hub_release.artifacts.results import (
    Result,
    load_results,
    model_folder,
    read_step_results,
    with_baselines,
)
from hub_release.artifacts.study import Release, StudyRecord
from hub_release.artifacts.verdicts import Verdict, claims_in, verdicts_in
from hub_release.core.errors import InputError
from hub_release.core.files import cached_read
from hub_release.core.hub_errors import HUB_ID
from hub_release.core.progress import say
from hub_release.hub.checkpoint import Checkpoint, hub_ids
from hub_release.public.names import PublicNames
from hub_release.public.records import public_classifier, public_results, public_verdict

Scored = TypeVar("Scored", Result, Verdict)
_BASE = "base"


@dataclass(frozen=True)
class CardOptions:
    """The options of `publish_model` that add to a card."""

    results: Path | None = None
    license: str | None = None
    # These three stand in for names that are private.
    base_model: str | None = None
    dataset: str | None = None
    groups: str | None = None


@dataclass(frozen=True)
class ModelRelease:
    """One model's folder, its repository, and all that its card may say. Its records are the public ones."""

    folder: Path
    repo_id: str
    tag: str | None  # None on the cards in a study's folder
    checkpoint: Checkpoint
    public_names: PublicNames
    classifier: ClassifierRecord | None = None
    results: Sequence[Result] = ()  # of exactly these weights
    verdict: Verdict | None = None
    repo_names: RepoNames | None = None  # of the study that it belongs to
    answers: Sequence[str] = ()  # the questions that its study asked about it, each with its answer
    options: CardOptions = CardOptions()

    @classmethod
    def of_variant(
        cls, layout: Layout, repo_names: RepoNames, public_names: PublicNames, variant: str
    ) -> Self:
        """Gather the facts of one of a study's checkpoints."""
        folder = layout.checkpoint(variant)
        local_results = _of_weights(folder, read_step_results([model_folder(layout.results, variant)]))
        results = public_results(local_results, public_names)
        verdict = next(iter(_of_weights(folder, verdicts_in([layout.verdict(variant)]))), None)
        if verdict:
            rankings = build_rankings(results, repo_names.study.tasks)
            text_kinds = [kind for ranking in rankings for kind in ranking.text_kinds]
            verdict = public_verdict(verdict, public_names, text_kinds)
        return cls(
            folder=folder,
            repo_id=repo_names.model(variant),
            tag=repo_names.tag,
            checkpoint=Checkpoint.of(folder, repo_names, public_names),
            public_names=public_names,
            results=results,
            verdict=verdict,
            repo_names=repo_names,
            answers=_answers(layout, variant, public_names) if verdict else [],
        )

    @classmethod
    def of_classifier(
        cls, layout: Layout, repo_names: RepoNames, public_names: PublicNames, variant: str, head: str
    ) -> Self:
        """Gather the facts of a study's classifier, which is in the folder `head` of its variant's heads."""
        folder = layout.heads(variant) / head
        name = public_names.classifier(head)
        encoder = Checkpoint.of(layout.checkpoint(variant), repo_names, public_names)
        return cls(
            folder=folder,
            repo_id=repo_names.head(variant, name),
            tag=repo_names.tag,
            checkpoint=Checkpoint(name, parents=[encoder]),
            public_names=public_names,
            classifier=public_classifier(ClassifierRecord.of(folder), public_names, variant),
            repo_names=repo_names,
        )

    @classmethod
    def of_folder(cls, folder: Path, repo_id: str, tag: str, options: CardOptions) -> Self:
        """Gather the facts of a model that is published by itself."""
        record = ClassifierRecord.of(folder) if record_file(folder) else None
        results, comparable = _read_evaluation(folder, options.results)
        baselines = [result for result in comparable if result.is_baseline]
        tasks = record.tasks if record else LogitLayout.of(folder).tasks
        public_names = PublicNames([*tasks, *results, *baselines], {repo_id: repo_id, _BASE: _BASE})

        checkpoint = Checkpoint.of(folder, None, public_names)
        checkpoint = replace(checkpoint, name=repo_id.split("/")[1], repo_id=repo_id)
        if record and (encoder := hub_id(record.source)):
            checkpoint = replace(checkpoint, parents=[Checkpoint(encoder, encoder)])
        _check_options(options, checkpoint, record)
        base_results = _find_base_results(folder, checkpoint, record, comparable)
        if options.base_model and not checkpoint.parents:
            checkpoint = replace(checkpoint, parents=[Checkpoint(options.base_model, options.base_model)])

        renamed = [result.model_copy(update={"model": repo_id}) for result in results]
        renamed += [result.model_copy(update={"model": _BASE, "weights": ""}) for result in base_results]
        compared = public_results([*renamed, *baselines], public_names)
        return cls(
            folder=folder,
            repo_id=repo_id,
            tag=tag,
            checkpoint=checkpoint,
            public_names=public_names,
            classifier=public_classifier(record, public_names, options.base_model) if record else None,
            results=compared[: len(results)],
            verdict=_judge_against_base(repo_id, compared) if base_results else None,
            options=options,
        )

    @property
    def study(self) -> StudyRecord | None:
        """The public record of the study that the model belongs to."""
        return self.repo_names.study if self.repo_names else None

    @property
    def release(self) -> Release:
        """The study's `release` block, or the defaults for a model by itself."""
        return self.study.release if self.study else Release(license=self.options.license)

    @property
    def tasks(self) -> list[TaskRecord]:
        """The tasks in the classifier's record. Only a classifier from `train` has any."""
        return self.classifier.tasks if self.classifier else []

    @property
    def is_demo(self) -> bool:
        """Whether the model is from a demo study, or was scored on demo data."""
        has_demo_scores = any(task.demo for task in self.tasks) or any(result.demo for result in self.results)
        return self.study.demo if self.study else has_demo_scores

    @property
    def base_models(self) -> list[str]:
        """The nearest models on the Hub that it was made from."""
        ancestors = [self.options.base_model] if self.options.base_model else self.checkpoint.public_ancestors
        return [ancestor for ancestor in hub_ids(ancestors) if ancestor != self.repo_id]


@cached_read
def weights_of(folder: Path) -> str:
    """Return the hash of a model's weights, from its manifest if that has it."""
    return checkpoint_facts(folder).weights or weights_hash(folder)


def _of_weights(folder: Path, records: list[Scored]) -> list[Scored]:
    """Keep the results or verdicts that are about exactly the weights in `folder`."""
    weights = weights_of(folder)
    return [record for record in records if record.weights == weights]


def _read_evaluation(folder: Path, evaluation: Path | None) -> tuple[list[Result], list[Result]]:
    """Return the results of the model in `folder`, and the results of all models on the same rows."""
    if evaluation is None:
        return [], []
    stored = with_baselines(load_results(evaluation), evaluation)
    results = [result for result in _of_weights(folder, stored) if not result.self_reported]
    if not results:
        say(f"{evaluation} holds no scores of exactly these weights, so the card takes none from it.")
    scored_rows = {(result.task, result.data.hash) for result in results}
    return results, [result for result in stored if (result.task, result.data.hash) in scored_rows]


def _check_options(options: CardOptions, checkpoint: Checkpoint, record: ClassifierRecord | None) -> None:
    """Refuse an option that the records contradict, or that this model's card has no use for."""
    if options.base_model and not HUB_ID.fullmatch(options.base_model):
        raise InputError(
            f"'{options.base_model}' is not a model on the Hub. Give --base-model as OWNER/NAME."
        )
    parents = [parent.repo_id for parent in checkpoint.parents]
    if options.base_model and parents and all(parents) and parents != [options.base_model]:
        raise InputError(
            f"The model's records say that it was made from {parents[0]}. Leave out --base-model."
        )
    if options.dataset and not record:
        raise InputError("--dataset names the data of a classifier from `train`. Leave it out.")
    if options.groups and not (record and any(task.unseen_groups for task in record.tasks)):
        raise InputError("This model's records show no split by groups. Leave out --groups.")


def _answers(layout: Layout, variant: str, public_names: PublicNames) -> list[str]:
    """List the study's questions about a variant, each with its answer."""
    claims = claims_in(layout.report)
    answers = []
    for claim in claims.questions if claims else ():
        if claim.b == variant:
            other = public_names.model(claim.a)
            # The stored answer names the other model, so it is written again if that name is private.
            answer = (
                claim.answer
                if other == claim.a
                else describe_gap(other, variant, claim.gap, "On those tasks")
            )
            answers.append(f"{claim.question} {answer}")
    return answers


def _find_base_results(
    folder: Path, checkpoint: Checkpoint, record: ClassifierRecord | None, results: Sequence[Result]
) -> list[Result]:
    """Pick the results of the model that this one started from, by its weights or by its Hub source."""
    first_stage = checkpoint.lineage[0].facts
    weights = first_stage.weights if checkpoint.parents else None
    manifest = manifest_of(folder)
    if manifest and (merge_base := manifest.inputs.get("base/model.safetensors")):
        weights = merge_base.sha256
    source = record.source if record else first_stage.source
    return [result for result in results if result.weights == weights or (source and result.source == source)]


def _judge_against_base(model: str, results: Sequence[Result]) -> Verdict | None:
    """Judge the model against its base, in the first ranking in which both have an average."""
    for ranking in build_rankings(results):
        pair = [ranking.models.get(name) for name in (model, _BASE)]
        if all(scores and scores.average for scores in pair):
            return compare_with_base(model, ranking.models[model].weights, _BASE, {}, ranking)
    return None
