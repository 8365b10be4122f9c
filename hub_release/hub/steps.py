"""The step of a study that writes a checkpoint's card."""

from collections.abc import Sequence
from pathlib import Path

from hub_release.artifacts.layout import Layout
from hub_release.artifacts.release import RepoNames, check_license
from hub_release.artifacts.results import model_folder, read_step_results
from hub_release.artifacts.study import MASK, StudyRecord
from hub_release.core.bundled import bundled
from hub_release.core.errors import InputError
from hub_release.core.steps import Facts, Step

_TEMPLATES = ("model_cards/model.md.jinja", "model_cards/parts")


def card_step(layout: Layout, study: StudyRecord, variant: str, needs: Sequence[Step]) -> Step:
    """Build the step that writes a variant's card.

    `needs` are the steps that make, score and judge the checkpoint, and the report with its claims.
    """

    def check() -> None:
        check_license(study.release.license, "The study's 'release.license'")
        if study.release.example.count(MASK) != 1:
            raise InputError(
                f"The study's 'release.example' must hold {MASK} once, or the cards' snippet cannot run."
            )

    def run(work: Path) -> Facts:
        from hub_release.hub.cards import model_card
        from hub_release.hub.model_release import ModelRelease
        from hub_release.public.names import PublicNames
        from hub_release.public.records import public_study

        result_folders = [model_folder(layout.results, model) for model in (variant, *study.baselines)]
        public_names = PublicNames.of_study(layout, study, read_step_results(result_folders))
        repo_names = RepoNames.of(layout, public_study(study, public_names))
        model = ModelRelease.of_variant(layout, repo_names, public_names, variant)
        (work / "README.md").write_text(model_card(model), encoding="utf-8")
        return {"weights": model.checkpoint.facts.weights}

    keys_on_card = {"name", "demo", "base", "base_converted", "tasks", "release"}
    settings = study.identity(include=keys_on_card) | {
        "corpora": {name: study.corpora[name].identity() for name in study.variants[variant].corpora},
        "heads": study.heads.get(variant, []),
    }
    return Step(
        name=f"card:{variant}",
        version=5,
        folder=layout.card(variant),
        run=run,
        settings=settings,
        needs=needs,
        inputs={name: bundled(name) for name in _TEMPLATES},
        check=check,
    )
