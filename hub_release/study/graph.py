"""Expands a study file into steps. Nothing here downloads, computes or writes."""

import re
from collections.abc import Collection, Iterable
from itertools import combinations
from pathlib import Path
from typing import NoReturn

from hub_release.analysis.steps import report_step
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.study import CorpusRecord, StudyRecord, Variant
from hub_release.classify.data import TaskData
from hub_release.classify.examples import TaskLoader, group_by_classifier
from hub_release.classify.protocols import load_protocol, seed_list
from hub_release.core.bundled import bundled, find_file, is_bundled
from hub_release.core.errors import InputError, suggest
from hub_release.core.migrations import FORMER_GENERATORS, FORMER_KEYWORD_FILTERS
from hub_release.core.records import MANIFEST
from hub_release.core.settings import load_settings
from hub_release.core.steps import Step, finished_settings
from hub_release.corpus.settings import CorpusSettings
from hub_release.corpus.steps import CorpusContext, corpus_step
from hub_release.evaluation.steps import StudyContext, classifier_names, evaluate_step, heads_step
from hub_release.hub.steps import card_step
from hub_release.merge.recipes import BASE, MergeRecipe, load_merge_recipe
from hub_release.merge.steps import merge_step
from hub_release.pretrain.settings import Phase
from hub_release.pretrain.steps import load_recipe_for_run, pretrain_step, tokenize_step, variant_name
from hub_release.study.base import base_repo, base_step, local_folder, locate_model
from hub_release.study.questions import find_question_problem
from hub_release.study.settings import Base, Study
from hub_release.study.verdicts import verdict_step
from hub_release.tasks.loading import load_tasks

STUDIES = "training/studies"
_PHASES: tuple[Phase, ...] = ("cx", "lrd")


class Graph:
    """A study's steps, with the settings that they were built from. The arguments are those of `run_study`.

    Attributes:
        steps: All the steps, in an order in which they can run.
        corpora: The step that curates or synthesizes each corpus.
        tokens: The step that tokenizes each corpus.
        models: The step that makes each variant. The variants are the base and the study's other checkpoints.
        variants: How each of them is made.
        evaluations: The step that scores each variant and each baseline.
        heads: The step that trains a classifier from a variant, for those that get one.
        record: What the run's folder keeps of the study, for cards, reports and the leaderboard.
        config_dir: The study file's folder, from which the paths in it start.
    """

    def __init__(
        self,
        study: str | Path,
        out: str | Path | None = None,
        data: str | Path | None = None,
        extras: bool = False,
    ) -> None:
        self.file = find_file("study", study, STUDIES)
        self.study = load_settings(Study, self.file)
        self.config_dir = self.file.parent
        self.extras = extras
        self.layout = Layout(Path(f"runs/{self.study.name}" if out is None else out).expanduser().resolve())
        self.data = self._find_data_folder(data)
        self.loader = TaskLoader(self.data)
        # A study without corpora names no recipe, and makes no use of this default.
        self.recipe = load_recipe_for_run(self.study.pretrain or "paper", self.layout, self.config_dir)
        self.protocol = load_protocol(self.study.evaluate.protocol, self.config_dir)
        self.tasks = load_tasks(self.study.evaluate.tasks, self.config_dir)
        self.decontamination_tasks = load_tasks(self.study.decontaminate_against, self.config_dir)
        self.head_tasks = {
            name: load_tasks(tasks, self.config_dir) for name, tasks in self.study.heads.items()
        }

        base_folder = self.layout.checkpoint(BASE)
        base = base_step(self.study.base, self.config_dir, base_folder, pretrains=bool(self.study.corpora))
        self.corpora = self._build_corpus_steps()
        self.tokens = {
            name: tokenize_step(name, corpus, base, self.recipe, self.layout)
            for name, corpus in self.corpora.items()
        }

        self.models = {BASE: base}
        self.variants = {BASE: Variant(kind="base")}
        self.merge_recipes: dict[str, MergeRecipe] = {}
        self._skipped_extras: list[str] = []  # they are not made, but other keys may still name them
        self._add_pretraining()
        self._add_checkpoints()
        self._add_merges(self.study.merges, is_extra=False)
        self._add_merges(self.study.extras, is_extra=True)

        context = StudyContext(self.layout, self.loader, self.study.compute.runtime, self.study.demo)
        self.evaluations = self._build_evaluate_steps(context) if self.tasks else {}
        self.heads = {
            name: heads_step(name, self.models[name], context, tasks=tasks)
            for name, tasks in self.head_tasks.items()
            if name in self.models and tasks
        }
        self._check_model_names()
        self.record = self._build_record()
        self.steps = [
            base,
            *self.corpora.values(),
            *self.tokens.values(),
            *(step for step in self.models.values() if step is not base),
            *self.evaluations.values(),
            *self.heads.values(),
            *self._build_reporting_steps(),
        ]

    def steps_until(self, target: str | None) -> list[Step]:
        """Return the steps whose name or kind is `target`, with those that they need. None selects all."""
        if target is None:
            return self.steps
        selected = {step for step in self.steps if target in (step.name, step.kind)}
        if not selected:
            choices = dict.fromkeys(step.name if ":" in target else step.kind for step in self.steps)
            raise InputError(f"--until: the study has no step '{target}'. {suggest(target, choices)}")
        for step in reversed(self.steps):
            if step in selected:
                selected.update(step.needs)
        return [step for step in self.steps if step in selected]

    def load_task_groups(self) -> list[list[TaskData]]:
        """Read the rows of the scored tasks, in groups that one classifier is fitted on."""
        groups = group_by_classifier(self.tasks, self.protocol)
        return [self.loader.task_data(group, self.protocol) for group in groups]

    @property
    def sources_root(self) -> Path:
        """Where a corpus's `sources` lie: under --data, or else beside the user's study file.

        A bundled study looks in the current folder instead.
        """
        return self.data or (Path.cwd() if self.config_dir == bundled(STUDIES) else self.config_dir)

    def _find_data_folder(self, data: str | Path | None) -> Path | None:
        """Return the folder that --data names, or else the study's own `data`, if it has one."""
        if data is not None:
            folder = Path(data).expanduser().resolve()
        elif self.study.data is not None:
            folder = (self.config_dir / Path(self.study.data).expanduser()).resolve()
        else:
            return None
        if not folder.is_dir():
            raise InputError(
                f"{folder} is not a folder. Give --data the one that holds corpus/ and benchmarks/."
            )
        return folder

    def _build_corpus_steps(self) -> dict[str, Step]:
        context = CorpusContext(self.sources_root, self.config_dir, self.decontamination_tasks, self.data)
        steps: dict[str, Step] = {}
        # Synthetic corpora come last, since each needs the step of the corpus that seeds it.
        for name in sorted(self.study.corpora, key=lambda name: bool(self.study.corpora[name].seeds_from)):
            settings = self._corpus_settings(name)
            seeds = steps[settings.seeds_from] if settings.seeds_from else None
            steps[name] = corpus_step(name, settings, self.layout.corpus(name), context, seeds)
        return steps

    def _corpus_settings(self, name: str) -> CorpusSettings:
        """Return a corpus's settings.

        A corpus that was finished with a bundled study's former generator or keyword filter keeps that one.
        """
        corpus = self.study.corpora[name]
        stored = finished_settings(self.layout.corpus(name))
        if not (stored and is_bundled(self.file)):
            return corpus
        former_filter = FORMER_KEYWORD_FILTERS.get(corpus.keywords or "")
        if former_filter and stored.get("keyword_rule") == former_filter["keyword_rule"]:
            return corpus.model_copy(update=former_filter)
        stored_model = stored.get("server", {}).get("model")
        if corpus.server and stored_model and stored_model == FORMER_GENERATORS.get(corpus.server.model):
            former_server = corpus.server.model_copy(update={"model": stored_model})
            return corpus.model_copy(update={"server": former_server})
        return corpus

    def _add_pretraining(self) -> None:
        names = list(self.study.corpora)
        all_subsets = (subset for size in range(1, len(names) + 1) for subset in combinations(names, size))
        for mixture in self.study.mixtures or all_subsets:
            self._add_mixture(mixture, is_replicate=False)
        for mixture in self.study.replicates:
            self._add_mixture(mixture, is_replicate=True)

    def _add_mixture(self, mixture: Collection[str], is_replicate: bool) -> None:
        """Add both phases of pretraining on one mixture of corpora."""
        corpora = [name for name in self.study.corpora if name in mixture]  # in the study's order
        tokens = {name: self.tokens[name] for name in corpora}
        parent = BASE
        for phase in _PHASES:
            original = variant_name(corpora, phase) if is_replicate else None
            if original:
                self._require_names([original], "'replicates'", self.models)
            name = variant_name(corpora, phase, is_replicate)
            start = self.models[parent]
            step = pretrain_step(start, tokens, self.recipe, self.study.compute, self.layout, is_replicate)
            self._add_variant(
                name, step, Variant(kind=phase, corpora=corpora, parents=[parent], replicate_of=original)
            )
            parent = name

    def _add_checkpoints(self) -> None:
        """Add the finished models that the study lists under `checkpoints`."""
        for name, model in self.study.checkpoints.items():
            origin = Base(model=model)
            folder = self.layout.checkpoint(name)
            step = base_step(origin, self.config_dir, folder, f"checkpoint:{name}", pretrains=False)
            self._add_variant(name, step, Variant(kind="outside", source=base_repo(origin, self.config_dir)))

    def _add_merges(self, recipe_names: Iterable[str], is_extra: bool) -> None:
        for recipe_name in recipe_names:
            for name, recipe in self._expand_recipe(*load_merge_recipe(recipe_name, self.config_dir)).items():
                # A finished extra stays in the report and the release, whether or not it is asked for again.
                if is_extra and not self.extras and not (self.layout.checkpoint(name) / MANIFEST).is_file():
                    self._skipped_extras.append(name)
                else:
                    self._add_merge(name, recipe, is_extra)

    def _expand_recipe(self, name: str, recipe: MergeRecipe) -> dict[str, MergeRecipe]:
        """Return the merges that a recipe stands for, by name, with their `models` filled in."""
        if recipe.sources is None:
            return {name: recipe}
        checkpoints = {corpus: variant_name([corpus], recipe.sources.phase) for corpus in self.study.corpora}
        checkpoints |= {checkpoint: checkpoint for checkpoint in self.study.checkpoints}
        if len(checkpoints) < recipe.min_models:
            self._refuse(
                f"the merge '{name}' needs {recipe.min_models} or more corpora or checkpoints. "
                "Add one, or remove it."
            )
        if not recipe.sources.leave_one_out:
            return {name: recipe.with_models(checkpoints)}
        return {
            f"{name}-{left_out}": recipe.with_models(
                {corpus: checkpoint for corpus, checkpoint in checkpoints.items() if corpus != left_out}
            )
            for left_out in checkpoints
        }

    def _add_merge(self, name: str, recipe: MergeRecipe, is_extra: bool) -> None:
        sources = [entry.model for entry in recipe.models]
        needed = [*sources, recipe.base_model or BASE]
        self._require_names(needed, f"the merge '{name}'", self.models)
        models = {model: self.models[model] for model in needed}
        step = merge_step(name, recipe, models, self.layout.checkpoint(name))
        source_corpora = {corpus for source in sources for corpus in self.variants[source].corpora}
        corpora = [corpus for corpus in self.study.corpora if corpus in source_corpora]
        self._add_variant(name, step, Variant(kind="merge", corpora=corpora, parents=sources, extra=is_extra))
        self.merge_recipes[name] = recipe

    def _add_variant(self, name: str, step: Step, variant: Variant) -> None:
        if name in self.models:
            self._refuse(f"it makes '{name}' twice. Remove one, or rename the merge's file.")
        if not re.fullmatch(r"\w+([.-]\w+)*", name, re.ASCII):
            self._refuse(
                f"'{name}' cannot name a repository. Name the merge's file with letters, digits and -."
            )
        self.models[name] = step
        self.variants[name] = variant

    def _build_evaluate_steps(self, context: StudyContext) -> dict[str, Step]:
        """Return the step that scores each variant and each baseline, by the name that its results have."""
        settings = self.study.evaluate

        def build_step(name: str, model: Step | str, name_in_file: str) -> Step:
            seeds = seed_list(self.protocol, settings.seeds_for.get(name_in_file, settings.seeds))
            return evaluate_step(
                name, model, context, tasks=self.tasks, protocol=self.protocol, seeds=len(seeds)
            )

        steps = {name: build_step(name, model, name) for name, model in self.models.items()}
        for baseline in self.study.baselines:
            folder = local_folder(baseline, self.config_dir)
            name = folder.name if folder else baseline
            if name in steps:
                self._refuse(f"the baseline '{name}' has the name of another model. Give its Hub id instead.")
            steps[name] = build_step(name, locate_model(baseline, self.config_dir), baseline)
        return steps

    def _check_model_names(self) -> None:
        """Refuse a key that names a model which the study lacks, and a question that it cannot answer."""
        study = self.study
        variants = [*self.models, *self._skipped_extras]
        self._require_names(study.evaluate.seeds_for, "'evaluate.seeds_for'", variants + study.baselines)
        self._require_names(study.heads, "'heads'", variants)
        if study.release.recommended:
            self._require_names([study.release.recommended], "'release.recommended'", variants)
        for number, question in enumerate(study.questions, 1):
            if problem := find_question_problem(
                question, [*self.evaluations, *self._skipped_extras], self.tasks
            ):
                self._refuse(f"question {number} {problem}")

    def _build_record(self) -> StudyRecord:
        study = self.study
        return StudyRecord(
            name=study.name,
            demo=study.demo,
            base=base_repo(study.base, self.config_dir),
            base_converted=study.base.composer is not None,
            corpora={
                name: CorpusRecord(kind=corpus.kind, description=corpus.description)
                for name, corpus in study.corpora.items()
            },
            variants=self.variants,
            baselines=[name for name in self.evaluations if name not in self.models],
            tasks=[task.name for task in self.tasks],
            protocol=self.protocol.name,
            heads={name: classifier_names(step, self.head_tasks[name]) for name, step in self.heads.items()},
            release=study.release,
            questions=study.questions,
        )

    def _build_reporting_steps(self) -> list[Step]:
        """Return the verdicts, the report and the cards, in that order."""
        verdicts = {name: verdict_step(self, name) for name in self.models if name != BASE}
        report = report_step(self.layout, self.record, [*self.evaluations.values(), *verdicts.values()])
        cards = []
        for name in self.models:
            needs = [steps[name] for steps in (self.models, self.evaluations, verdicts) if name in steps]
            cards.append(card_step(self.layout, self.record, name, [*needs, report]))
        return [*verdicts.values(), report, *cards]

    def _require_names(self, names: Iterable[str], where: str, allowed: Collection[str]) -> None:
        for name in names:
            if name not in allowed:
                self._refuse(
                    f"{where} names '{name}', which the study does not make. {suggest(name, allowed)}"
                )

    def _refuse(self, problem: str) -> NoReturn:
        raise InputError(f"{self.file}: {problem}")
