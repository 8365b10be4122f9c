"""Checks the models that a study starts from: that its steps support them, and that they have not changed.

Pretraining and merging keep a model's family. So a variant that is yet to be made is tried through its
origin: the base, or the entry of `checkpoints`, that it descends from.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from hub_release.artifacts.lineage import checkpoint_facts
from hub_release.artifacts.models import resolve_model
from hub_release.core.errors import HubReleaseError
from hub_release.core.hub_errors import hub_errors
from hub_release.core.progress import say
from hub_release.core.steps import Step, is_done
from hub_release.encoder.sentence_modules import MODULES, SentenceModules
from hub_release.encoder.tiny import make_tiny_model
from hub_release.merge.recipes import BASE
from hub_release.study.base import load_for_run, locate_model
from hub_release.study.graph import Graph

_HUB_TIMEOUT_SECONDS = 5


def check_models(graph: Graph, pending: Sequence[Step]) -> None:
    """Refuse a study whose pretraining, merges or classifiers would fail on its base or its checkpoints."""
    if graph.study.base.tiny and not graph.study.checkpoints:  # our own model, which every step supports
        return
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        if any(step.kind == "pretrain" for step in pending):
            load_for_run(_origin_folder(graph, BASE, Path(scratch)), pretrains=True)
        for origins, base in _origins_to_merge(graph, pending):
            _try_merge(graph, origins, base, Path(scratch))
        for origin in _origins_to_fine_tune(graph, pending):
            from hub_release.encoder.trials import try_fine_tuning

            try_fine_tuning(_origin_folder(graph, origin, Path(scratch)))


def _find_origin(graph: Graph, variant: str) -> str:
    parents = graph.variants[variant].parents
    return _find_origin(graph, parents[0]) if parents else variant


def _origin_folder(graph: Graph, origin: str, scratch: Path) -> Path:
    """Return the run's copy of an origin or, until there is one, a folder with the same kind of model."""
    base = graph.study.base
    if is_done(graph.models[origin]):
        return graph.models[origin].folder
    if origin != BASE:
        model = graph.study.checkpoints[origin]
    elif base.tiny:
        if not (scratch / BASE).exists():
            make_tiny_model(base.tiny, scratch / BASE)
        return scratch / BASE
    else:
        model = base.composer.like if base.composer else str(base.model)
    return resolve_model(locate_model(model, graph.config_dir)).folder


def _origins_to_merge(graph: Graph, pending: Sequence[Step]) -> list[tuple[tuple[str, ...], str | None]]:
    """List each distinct set of origins that a pending merge combines, with the base if it needs one."""
    merges = []
    for name, recipe in graph.merge_recipes.items():
        if graph.models[name] in pending:
            origins = dict.fromkeys(_find_origin(graph, entry.model) for entry in recipe.models)
            base = _find_origin(graph, recipe.base_model or BASE) if recipe.needs_base else None
            merges.append((tuple(origins), base))
    return list(dict.fromkeys(merges))


def _try_merge(graph: Graph, origins: Sequence[str], base: str | None, scratch: Path) -> None:
    from hub_release.merge.sources import LoadedModel, check_mergeable

    models = {}
    for name in dict.fromkeys([*origins, base] if base else origins):
        folder = _origin_folder(graph, name, scratch)
        pretrains = name == BASE and bool(graph.study.corpora)
        model, tokenizer = load_for_run(folder, pretrains)
        has_modules = not pretrains and (folder / MODULES).is_file()
        models[name] = LoadedModel(name, model, tokenizer, SentenceModules(folder) if has_modules else None)
    check_mergeable([models[name] for name in origins], models[base] if base else None)


def _origins_to_fine_tune(graph: Graph, pending: Sequence[Step]) -> list[str]:
    """List the origins of the variants that a pending step gives a classification head."""
    kinds = {"heads"} if graph.protocol.deterministic else {"heads", "evaluate"}
    fine_tuned = {need for step in pending if step.kind in kinds for need in step.needs}
    origins = (_find_origin(graph, name) for name, step in graph.models.items() if step in fine_tuned)
    return list(dict.fromkeys(origins))


def report_changed_hub_models(finished_steps: Iterable[Step]) -> None:
    """Name each Hub model whose id now means another commit than the one that a finished step used."""
    for step in finished_steps:
        model = step.settings.get("model")
        # A step that scores a Hub model has a `source` among its facts too.
        source = checkpoint_facts(step.folder).source if model else None
        if not (model and source):
            continue
        repo_id, _, used_commit = source.partition("@")
        revision = model.partition("@")[2]
        if revision and used_commit.startswith(revision):  # a commit cannot move
            continue
        from huggingface_hub import HfApi

        # Without an answer from the Hub, there is nothing to say.
        with suppress(HubReleaseError), hub_errors(f"the model {repo_id}"):
            commit = HfApi().model_info(repo_id, revision=revision or None, timeout=_HUB_TIMEOUT_SECONDS).sha
            if commit and commit != used_commit:
                say(
                    f"{model} has changed on the Hub. The step {step.name} keeps what it made from the "
                    f"commit {used_commit[:12]}. To use the new one, write {repo_id}@{commit} in the study's "
                    "file."
                )
