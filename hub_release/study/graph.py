"""A study file, expanded into steps. Nothing here downloads, computes or writes."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import combinations
from pathlib import Path
from typing import NoReturn

from hub_release.analysis.steps import report_step
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.results import BASELINES, Result
from hub_release.artifacts.study import CorpusRecord, StudyRecord, Variant
from hub_release.classify.baselines import Baseline
from hub_release.classify.examples import TaskLoader, fitted_together
from hub_release.classify.protocols import load_protocol, seed_list
from hub_release.classify.runs import Run
from hub_release.core.bundled import bundled, find, is_bundled
from hub_release.core.errors import InputError, suggest
from hub_release.core.migrations import FORMER_GENERATORS, FORMER_KEYWORD_FILTERS
from hub_release.core.records import MANIFEST
from hub_release.core.settings import load
from hub_release.core.steps import Step, finished_settings
from hub_release.corpus.settings import CorpusSettings
from hub_release.corpus.steps import CorpusContext, corpus_step
from hub_release.evaluation.scoring import Scoring
from hub_release.evaluation.steps import StudyContext, classifier_folders, evaluate_step, heads_step
from hub_release.hub.steps import card_step
from hub_release.merge.recipes import BASE, MergeRecipe, load_merge_recipe
from hub_release.merge.steps import merge_step
from hub_release.pretrain.settings import Phase
from hub_release.pretrain.steps import pretrain_step, recipe_of_run, tokenize_step, variant_name
from hub_release.study.base import base_repo, base_step, located
from hub_release.study.questions import check_questions
from hub_release.study.settings import Base, Study
from hub_release.study.verdicts import verdict_step
from hub_release.tasks.task import Task, load_tasks

STUDIES = "training/studies"
_PHASES: tuple[Phase, ...] = ("cx", "lrd")


class Graph:
    """A study's steps. `steps` lists them in an order in which they can run."""

    def __init__(
        self, study: str | Path, out: Path | None = None, data: Path | None = None, extras: bool = False
    ) -> None:
        self.file = find("study", study, STUDIES)
        self.study = load(Study, self.file)
        self.base_dir, self.extras = self.file.parent, extras
        self.layout = Layout((out or Path("runs", self.study.name)).expanduser().resolve())
        self.data = self._data_folder(data)
        self.loader = TaskLoader(self.data)
        self._context = StudyContext(self.layout, self.loader, self.study.compute.runtime, self.study.demo)
        # A study without corpora does not use it.
        self.recipe = recipe_of_run(self.study.pretrain or "paper", self.layout, self.base_dir)
        self.protocol = load_protocol(self.study.evaluate.protocol, self.base_dir)
        self.tasks = load_tasks(self.study.evaluate.tasks, self.base_dir)

        self.variants = {BASE: Variant(kind="base")}
        pretrains = bool(self.study.corpora)
        self.models = {
            BASE: base_step(self.study.base, self.base_dir, self.layout.checkpoint(BASE), BASE, pretrains)
        }
        self._skipped: list[str] = []  # extras that were not asked for, which other keys may still name
        self.merge_recipes: dict[str, MergeRecipe] = {}
        self.corpora = self._corpus_steps()
        self.tokens = {
            name: tokenize_step(name, corpus, self.models[BASE], self.recipe, self.layout)
            for name, corpus in self.corpora.items()
        }
        self._add_pretraining()
        self._add_checkpoints()
        self._add_merges()
        self._check_variant_names()
        self._head_tasks: list[Task] = []
        scoring, heads = self._evaluate_steps(), self._heads_steps()
        check_questions(self.file, self.study.questions, [*scoring, *self._skipped], self.tasks)
        self.record = self._record(list(scoring), heads)
        verdicts = self._verdict_steps(scoring)
        report = report_step(self.layout, self.record, [*scoring.values(), *verdicts.values()])
        cards = [
            card_step(
                self.layout,
                self.record,
                name,
                [*(of[name] for of in (self.models, scoring, verdicts) if name in of), report],
            )
            for name in self.models
        ]
        base, *trained = self.models.values()
        self.steps = [
            base,
            *self.corpora.values(),
            *self.tokens.values(),
            *trained,
            *scoring.values(),
            *(step for step, _ in heads.values()),
            *verdicts.values(),
            report,
            *cards,
        ]

    def until(self, target: str | None) -> list[Step]:
        """One step by its name, or all of one kind, with the steps that they need."""
        if target is None:
            return self.steps
        wanted = {step for step in self.steps if target in (step.name, step.kind)}
        if not wanted:
            kinds = dict.fromkeys(step.kind for step in self.steps)
            known = [step.name for step in self.steps] if ":" in target else kinds
            raise InputError(f"--until: the study has no step '{target}'. {suggest(target, known)}")
        for step in reversed(self.steps):
            if step in wanted:
                wanted.update(step.needs)
        return [step for step in self.steps if step in wanted]

    def _data_folder(self, data: Path | None) -> Path | None:
        if data is None and self.study.data is None:
            return None
        folder = (data or self.base_dir / Path(self.study.data or "").expanduser()).resolve()
        if not folder.is_dir():
            raise InputError(
                f"{folder} is not a folder. Give --data the one that holds corpus/ and benchmarks/."
            )
        return folder

    @property
    def every_task(self) -> list[Task]:
        """The tasks that are scored, and those that have heads."""
        scored = [task for group in fitted_together(self.tasks, self.protocol) for task in group]
        return [*scored, *(task for task in self._head_tasks if task not in scored)]

    @property
    def sources_root(self) -> Path:
        """A user's study finds its documents beside itself, and a bundled one in the current folder."""
        return self.data or (Path.cwd() if self.base_dir == bundled(STUDIES) else self.base_dir)

    def _corpus_steps(self) -> dict[str, Step]:
        benchmarks = load_tasks(self.study.decontaminate_against, self.base_dir)
        context = CorpusContext(self.sources_root, self.base_dir, benchmarks, self.data)
        steps: dict[str, Step] = {}
        for name, corpus in sorted(self.study.corpora.items(), key=lambda item: bool(item[1].seeds_from)):
            settings = self._with_former_settings(name, corpus)
            seeds = steps[corpus.seeds_from] if corpus.seeds_from else None
            steps[name] = corpus_step(name, settings, self.layout.corpus(name), context, seeds)
        return steps

    def _with_former_settings(self, name: str, corpus: CorpusSettings) -> CorpusSettings:
        """Keep a bundled study's former generator or keyword filter, if the corpus was finished with it."""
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
        every = (subset for size in range(len(names)) for subset in combinations(names, size + 1))
        for mixture in self.study.mixtures or every:
            self._add_mixture(mixture, replicate=False)
        for mixture in self.study.replicates:
            self._add_mixture(mixture, replicate=True)

    def _add_mixture(self, mixture: Collection[str], replicate: bool) -> None:
        """Add both phases of pretraining on one mixture of corpora."""
        corpora = [name for name in self.study.corpora if name in mixture]
        tokens = {name: self.tokens[name] for name in corpora}
        parent = BASE
        for phase in _PHASES:
            original = variant_name(corpora, phase) if replicate else None
            if original:
                self._require_variants([original], "'replicates'", self.models)
            start = self.models[parent]
            step = pretrain_step(start, tokens, self.recipe, self.study.compute, self.layout, replicate)
            name = variant_name(corpora, phase, replicate)
            self._add(
                name, step, Variant(kind=phase, corpora=corpora, parents=[parent], replicate_of=original)
            )
            parent = name

    def _add_checkpoints(self) -> None:
        for name, model in self.study.checkpoints.items():
            given = Base(model=model)
            step = base_step(given, self.base_dir, self.layout.checkpoint(name), f"checkpoint:{name}", False)
            self._add(name, step, Variant(kind="outside", source=base_repo(given, self.base_dir)))

    def _add_merges(self) -> None:
        for index, entry in enumerate([*self.study.merges, *self.study.extras]):
            extra = index >= len(self.study.merges)
            for name, recipe in self._expanded(*load_merge_recipe(entry, self.base_dir)):
                # A finished extra stays in the report and the release, whether or not it is asked for again.
                if extra and not self.extras and not (self.layout.checkpoint(name) / MANIFEST).is_file():
                    self._skipped.append(name)
                    continue
                if recipe.searches and not self.tasks:
                    self._refuse(
                        f"the merge '{name}' searches for weights that suit 'evaluate.tasks'. Add one."
                    )
                sources = [entry.model for entry in recipe.models]
                needed = dict.fromkeys([*sources, recipe.base_model or BASE])
                self._require_variants(needed, f"the merge '{name}'", self.models)
                models = {model: self.models[model] for model in needed}
                step = merge_step(name, recipe, models, self.layout.checkpoint(name), self.tasks, self.data)
                seen = {corpus for source in sources for corpus in self.variants[source].corpora}
                corpora = [corpus for corpus in self.study.corpora if corpus in seen]
                self._add(name, step, Variant(kind="merge", corpora=corpora, parents=sources, extra=extra))
                self.merge_recipes[name] = recipe

    def _expanded(self, name: str, recipe: MergeRecipe) -> Iterator[tuple[str, MergeRecipe]]:
        if recipe.sources is None:
            yield name, recipe
            return
        singles = {corpus: variant_name([corpus], recipe.sources.phase) for corpus in self.study.corpora}
        singles |= {name: name for name in self.study.checkpoints}
        fewest = recipe.fewest_models
        if len(singles) < fewest:
            self._refuse(
                f"the merge '{name}' needs {fewest} or more corpora or checkpoints. Add one, or remove it."
            )
        if not recipe.sources.leave_one_out:
            yield name, recipe.with_models(singles)
            return
        for dropped in singles:
            yield f"{name}-{dropped}", recipe.with_models({c: v for c, v in singles.items() if c != dropped})

    def _add(self, name: str, step: Step, variant: Variant) -> None:
        if name in self.models:
            self._refuse(f"it makes '{name}' twice. Remove one, or rename the merge's file.")
        if not re.fullmatch(r"\w+([.-]\w+)*", name, re.ASCII):
            self._refuse(
                f"'{name}' cannot name a repository. Name the merge's file with letters, digits and -."
            )
        self.models[name], self.variants[name] = step, variant

    def _check_variant_names(self) -> None:
        known, recommended = [*self.models, *self._skipped], self.study.release.recommended
        self._require_variants(
            self.study.evaluate.seeds_for, "'evaluate.seeds_for'", [*known, *self.study.baselines]
        )
        self._require_variants(self.study.heads, "'heads'", known)
        self._require_variants([recommended] if recommended else [], "'release.recommended'", known)

    def _require_variants(self, names: Iterable[str], where: str, known: Iterable[str]) -> None:
        for name in names:
            if name not in known:
                self._refuse(f"{where} names '{name}', which the study does not make. {suggest(name, known)}")

    def _evaluate_steps(self) -> dict[str, Step]:
        evaluation = self.study.evaluate
        models: dict[str, tuple[Step | str, str]] = {name: (step, name) for name, step in self.models.items()}
        for baseline in self.study.baselines:
            model = located(baseline, self.base_dir)
            name = Path(model).name if Path(model).is_absolute() else baseline
            if name in models:
                self._refuse(f"the baseline '{name}' has the name of another model. Give its Hub id instead.")
            models[name] = (model, baseline)
        return {
            name: evaluate_step(
                name,
                model,
                self._context,
                tasks=self.tasks,
                protocol=self.protocol,
                seeds=len(seed_list(self.protocol, evaluation.seeds_for.get(written, evaluation.seeds))),
            )
            for name, (model, written) in models.items()
            if self.tasks
        }

    def _verdict_steps(self, scoring: dict[str, Step]) -> dict[str, Step]:
        return {
            name: verdict_step(
                self.layout,
                name,
                [self.models[BASE], step],
                {corpus: self.tokens[corpus] for corpus in self.variants[name].corpora},
                [scoring[BASE], scoring[name]] if scoring else [],
                self.record,
                self._baseline_results,
                self.recipe.phase("cx"),
                self.study.compute.runtime,
            )
            for name, step in self.models.items()
            if name != BASE
        }

    def _baseline_results(self) -> list[Result]:
        rows = [self.loader.rows(own, self.protocol) for own in fitted_together(self.tasks, self.protocol)]
        seeds = seed_list(self.protocol, self.study.evaluate.seeds)
        plans = [
            [Run(baseline, own, self.protocol, seed, self.study.demo) for own in rows for seed in seeds]
            for baseline in map(Baseline, BASELINES)
        ]
        return [result for runs in plans for result in Scoring(runs, self.layout.baselines).run()]

    def _heads_steps(self) -> dict[str, tuple[Step, list[str]]]:
        steps = {}
        for name, entries in self.study.heads.items():
            tasks = load_tasks(entries, self.base_dir)
            self._head_tasks += tasks
            if name in self.models and tasks:
                step = heads_step(name, self.models[name], self._context, tasks=tasks)
                steps[name] = (step, classifier_folders(step, tasks))
        return steps

    def _record(self, scored: list[str], heads: dict[str, tuple[Step, list[str]]]) -> StudyRecord:
        study = self.study
        return StudyRecord(
            name=study.name,
            demo=study.demo,
            base=base_repo(study.base, self.base_dir),
            base_converted=study.base.composer is not None,
            corpora={
                name: CorpusRecord(kind=corpus.kind, description=corpus.description)
                for name, corpus in study.corpora.items()
            },
            variants=self.variants,
            baselines=[name for name in scored if name not in self.models],
            tasks=[task.name for task in self.tasks],
            protocol=self.protocol.name,
            heads={name: tasks for name, (_, tasks) in heads.items()},
            release=study.release,
            questions=study.questions,
        )

    def _refuse(self, problem: str) -> NoReturn:
        raise InputError(f"{self.file}: {problem}")
