"""The step that compares one of a study's models with the base, by held-out loss and by score."""

from pathlib import Path
from typing import TYPE_CHECKING

from hub_release.artifacts.facts import CheckpointFacts, TokenFacts
from hub_release.artifacts.results import BASELINES, Result, read_step_results
from hub_release.artifacts.verdicts import VERDICT
from hub_release.classify.baselines import Baseline
from hub_release.classify.protocols import seed_list
from hub_release.classify.runs import Run
from hub_release.core.steps import Facts, Step
from hub_release.evaluation.scoring import Scoring
from hub_release.merge.recipes import BASE

if TYPE_CHECKING:
    from hub_release.analysis.verdicts import Losses
    from hub_release.study.graph import Graph

_MAX_HELDOUT_TOKENS = 100_000  # of each corpus; longer held-out text is sampled evenly


def verdict_step(graph: "Graph", name: str) -> Step:
    """Build the step that compares the variant `name` with the base."""
    tokens = [graph.tokens[corpus] for corpus in graph.variants[name].corpora]
    evaluations = [graph.evaluations[BASE], graph.evaluations[name]] if graph.tasks else []
    # Only the averages that the study's questions ask about get a verdict.
    asked_averages = [
        question.tasks
        for question in graph.record.questions_or_default
        if question.model == name and question.against == BASE and isinstance(question.tasks, str)
    ]

    def run(out: Path) -> Facts:
        from hub_release.analysis.scores import build_rankings
        from hub_release.analysis.verdicts import compare_with_base

        losses = _measure_heldout_losses(graph, name) if tokens else {}
        results = read_step_results(step.folder for step in evaluations)
        ranking = (
            build_rankings(results + _score_baselines(graph), graph.record.tasks)[0] if evaluations else None
        )
        weights_hash = CheckpointFacts.of(graph.models[name].folder).weights
        verdict = compare_with_base(name, weights_hash, BASE, losses, ranking, asked_averages)
        verdict.write(out / VERDICT)
        return {"is_better": verdict.is_better}

    masking = graph.recipe.phase("cx").model_dump(include={"heldout_mask_rate", "seed"}) if tokens else {}
    return Step(
        name=f"verdict:{name}",
        version=4,
        folder=graph.layout.verdict(name),
        run=run,
        settings=masking | {"asked": asked_averages},
        needs=[graph.models[BASE], graph.models[name], *tokens, *evaluations],
    )


def _measure_heldout_losses(graph: "Graph", name: str) -> "dict[str, Losses]":
    """Return the base's and the variant's losses on the held-out text of each of the variant's corpora."""
    from hub_release.analysis.verdicts import Losses
    from hub_release.encoder.checkpoints import load_masked_lm
    from hub_release.encoder.engine import Engine
    from hub_release.encoder.masked_loss import summed_losses, target_counts
    from hub_release.pretrain.batches import heldout_batches

    base = Engine(load_masked_lm(graph.models[BASE].folder), graph.study.compute.runtime)
    adapted = Engine(load_masked_lm(graph.models[name].folder), graph.study.compute.runtime)
    losses = {}
    for corpus in graph.variants[name].corpora:
        folder = graph.tokens[corpus].folder
        stride = 1 + TokenFacts.of(folder).heldout_tokens // _MAX_HELDOUT_TOKENS
        heldout = [
            example for batch in heldout_batches(folder, graph.recipe.phase("cx")) for example in batch
        ]
        if examples := [example for example in heldout[::stride] if len(example.targets)]:
            losses[corpus] = Losses(
                summed_losses(base, examples), summed_losses(adapted, examples), target_counts(examples)
            )
    return losses


def _score_baselines(graph: "Graph") -> list[Result]:
    """Score the majority and TF-IDF baselines on the study's tasks, or read their stored results."""
    groups = graph.load_task_groups()
    seeds = seed_list(graph.protocol, graph.study.evaluate.seeds)
    results = []
    for baseline in map(Baseline, BASELINES):
        runs = [
            Run(baseline, group, graph.protocol, seed, graph.study.demo) for group in groups for seed in seeds
        ]
        results += Scoring(runs, graph.layout.baselines).run()
    return results
