"""Tokenisation and the two phases of pretraining, as steps."""

import importlib.util
import math
import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from hub_release.artifacts.facts import TokenFacts
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.models import read_config
from hub_release.core.errors import InputError
from hub_release.core.migrations import FORMER_WARMUPS
from hub_release.core.steps import Facts, Step, finished_settings, is_done
from hub_release.encoder.model import max_positions
from hub_release.pretrain.settings import (
    Compute,
    Phase,
    PretrainConfig,
    Recipe,
    check_batch_fits,
    load_recipe,
)
from hub_release.pretrain.tracking import LOG, PLOT


def load_recipe_for_run(name: str | Path, layout: Layout, config_dir: Path = Path()) -> Recipe:
    """Load a recipe. A run that began under a bundled recipe's former warm-up keeps it for all mixtures."""
    recipe = load_recipe(name, config_dir)
    if str(name) not in FORMER_WARMUPS:
        return recipe
    former_cx = recipe.cx.model_copy(update={"warmup_share": FORMER_WARMUPS[str(name)]})
    former_recipe = recipe.model_copy(update={"cx": former_cx})
    finished = [finished_settings(folder) for folder in layout.checkpoint("*").parent.glob("*-cx")]
    return former_recipe if former_recipe.phase("cx").identity() in finished else recipe


def tokenize_step(name: str, corpus: Step | Path, base: Step, recipe: Recipe, layout: Layout) -> Step:
    """Make the step that tokenises a corpus, which is given as its step or as a finished folder."""
    settings = recipe.tokens.as_finished(finished_settings(layout.tokens(name)))

    def run(out: Path) -> Facts:
        from hub_release.pretrain.tokenizing import tokenize_corpus

        corpus_folder = corpus.folder if isinstance(corpus, Step) else corpus
        return tokenize_corpus(corpus_folder, base.folder, settings, out)

    return Step(
        name=f"tokenize:{name}",
        version=1,
        folder=layout.tokens(name),
        run=run,
        settings=settings.identity(),
        resumable=True,
        ignore_content_changes=isinstance(corpus, Step) and corpus.ignore_content_changes,
        check=partial(_check_max_length, base, recipe.tokens.max_length),
        needs=[base, corpus] if isinstance(corpus, Step) else [base],
        inputs={} if isinstance(corpus, Step) else {file.name: file for file in corpus.glob("*.parquet")},
    )


def pretrain_step(
    start: Step,
    tokens: Mapping[str, Step],
    recipe: Recipe,
    compute: Compute,
    layout: Layout,
    replicate: bool = False,
) -> Step:
    """Make the step for a mixture's next phase: CX if `start` is the base, and LRD if it is the CX step.

    A replicate takes the seed after the recipe's.
    """
    phase: Phase = "lrd" if start.kind == "pretrain" else "cx"
    variant = variant_name(list(tokens), phase, replicate)
    recipe = recipe.as_finished(finished_settings(layout.checkpoint(variant)))
    if replicate:
        recipe = recipe.model_copy(update={"seed": recipe.seed + 1})

    def check() -> None:
        _check_trackers(compute)
        if all(map(is_done, tokens.values())):
            examples = sum(TokenFacts.of(step.folder).examples for step in tokens.values())
            check_batch_fits(list(tokens), examples, recipe.batch_size)

    def run(out: Path) -> Facts:
        from hub_release.pretrain.launch import launch_phase

        return launch_phase(
            PretrainConfig(
                variant=variant,
                phase=phase,
                recipe=recipe,
                compute=compute,
                start=start.folder,
                start_state=layout.state(start.folder.name) if phase == "lrd" else None,
                tokens={name: step.folder for name, step in tokens.items()},
                state=layout.state(variant),
                out=out,
            )
        )

    return Step(
        name=f"pretrain:{variant}",
        version=1,
        folder=layout.checkpoint(variant),
        run=run,
        settings=recipe.phase(phase).identity(),
        needs=[start, *tokens.values()],
        protected=True,
        untracked=(LOG, PLOT),
        check=check,
        cleanup=partial(_delete_saved_steps, layout.state(variant)),
    )


def variant_name(corpora: list[str], phase: Phase, replicate: bool = False) -> str:
    """Return the name of a mixture's checkpoint after a phase, such as `a-s-lrd`."""
    name = "-".join([*corpora, phase])
    return f"{name}-replicate" if replicate else name


def _check_max_length(base: Step, max_length: int) -> None:
    if not is_done(base):
        return
    model_limit = max_positions(read_config(base.folder)) or math.inf
    tokenizer_limit = read_config(base.folder, "tokenizer_config.json").get("model_max_length", math.inf)
    limit = min(model_limit, tokenizer_limit)
    if max_length > limit:
        raise InputError(
            f"The recipe's tokens.max_length is {max_length}, and the base model reads at most {limit} "
            "tokens. Lower it."
        )


def _check_trackers(compute: Compute) -> None:
    for tracker in compute.trackers:
        if not importlib.util.find_spec(tracker):
            raise InputError(f"The tracker {tracker} is not installed. Run `pip install {tracker}`.")


def _delete_saved_steps(state: Path) -> None:
    """Delete the states from which a finished phase would have resumed."""
    for saved in state.glob("step-*"):
        shutil.rmtree(saved)
