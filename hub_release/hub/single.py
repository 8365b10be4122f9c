"""One model's folder as a repository: the files that may leave the machine, and a card from what is known."""

import json
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from huggingface_hub.utils import validate_repo_id

from hub_release.artifacts.classifiers import (
    CLASSIFIER,
    HEAD,
    ClassifierRecord,
    check_classifier,
    record_file,
)
from hub_release.artifacts.models import (
    has_adapter,
    model_kind,
    read_config,
    resolve_model,
    weight_files,
    weights_hash,
)
from hub_release.artifacts.release import hub_id
from hub_release.artifacts.results import Result, load_results, with_baselines
from hub_release.artifacts.snippets import DESCRIPTIONS, snippet
from hub_release.artifacts.study import MASK, Release
from hub_release.artifacts.verdicts import Verdict
from hub_release.core.errors import InputError
from hub_release.core.files import files_under
from hub_release.core.hub_errors import HUB_ID, hub_errors
from hub_release.core.progress import say
from hub_release.core.records import MANIFEST, FileRecord, Manifest
from hub_release.hub.cards import PIPELINES, indexed_heads, indexed_scores, mask_token
from hub_release.hub.steps import CARD
from hub_release.hub.templates import render
from hub_release.hub.uploads import Repo, Upload, check_tag, refuse_local_paths
from hub_release.report.scores import summarize
from hub_release.report.verdicts import judge

# Besides the weights. No pattern here can match a table, a log or a file of secrets.
_ALLOWED = (
    "config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
    "vocab.txt", "vocab.json", "merges.txt", "bpe.codes", "spiece.model", "spm.model", "tokenizer.model",
    "sentencepiece*.model", "model.safetensors.index.json", "pytorch_model.bin.index.json", HEAD, CLASSIFIER,
    "LICEN[SC]E", "LICEN[SC]E.md", "LICEN[SC]E.txt", "modules.json", "sentence_bert_config.json",
    "config_sentence_transformers.json", "1_Pooling/config.json",
)  # fmt: skip
_CONFIGURATIONS = ("config.json", "tokenizer_config.json")
_OUR_CARD = b"\nWritten by hub-release from "
_MOST_NAMED = 8


def model_repo(
    folder: Path, repo_id: str, tag: str, results: Path | None = None, license: str | None = None
) -> Repo:
    """It needs no network."""
    check_tag(tag)
    if not HUB_ID.fullmatch(repo_id):
        raise InputError(f"'{repo_id}' is not a repository's name. Give --repo as OWNER/NAME.")
    with hub_errors(f"the repository {repo_id}"):
        validate_repo_id(repo_id)
    folder = resolve_model(folder).folder
    if has_adapter(folder):
        raise InputError(f"{folder} holds an adapter. Merge it into its base, and publish the whole model.")
    if record_file(folder):
        check_classifier(folder)
    files = _model_files(folder)
    own_card = folder / CARD
    if own_card.is_file() and _OUR_CARD not in own_card.read_bytes():
        unused = ", so --results and --license add nothing" if results or license else ""
        say(f"{own_card} is kept as the card{unused}.")
        files[CARD] = Upload.written(own_card.read_bytes())
    else:
        weights = weights_hash(folder, lambda file: files[file.name].sha256)
        files[CARD] = Upload.written(_card(folder, repo_id, tag, weights, results, license))
    refuse_local_paths(repo_id, files)
    return Repo(repo_id, "model", files, folder).with_record("", tag)


def files_left_out(repo: Repo) -> str:
    assert repo.checkpoint
    names = (path.relative_to(repo.checkpoint).as_posix() for path in files_under(repo.checkpoint))
    left = [name for name in names if name not in repo.files]
    return ", ".join(left[:_MOST_NAMED]) + f" and {len(left) - _MOST_NAMED:,} more" * (
        len(left) > _MOST_NAMED
    )


def _model_files(folder: Path) -> dict[str, Upload]:
    """Those that a step made must still be what its manifest says."""
    recorded = manifest.outputs if (manifest := _manifest(folder)) else {}
    classes = str(
        [read_config(folder, name).get("auto_map") for name in _CONFIGURATIONS if (folder / name).is_file()]
    )
    code = [path for path in folder.glob("*.py") if f"'{path.stem}." in classes]
    found = [path for pattern in _ALLOWED for path in folder.glob(pattern) if path.is_file()]
    if not any(
        fnmatchcase(path.name, pattern) for path in found for pattern in ("tokenizer.*", "vocab.*", "*.model")
    ):
        raise InputError(f"{folder} has no tokenizer files. Save the model's tokenizer beside its weights.")
    files = {}
    for path in (*weight_files(folder), *found, *code):
        name = path.relative_to(folder).as_posix()
        files[name] = Upload.recorded(path, recorded.get(name) or FileRecord.of(path))
        if name in _CONFIGURATIONS and (cleaned := _without_paths(read_config(folder, name))):
            files[name] = Upload.written(cleaned)
    return files


def _without_paths(config: dict[str, Any]) -> str | None:
    """Older transformers noted where a model was loaded from. None if there is no such note."""

    def is_path(value: object) -> bool:
        return (
            isinstance(value, str)
            and len(value) > 2
            and (PurePosixPath(value).is_absolute() or PureWindowsPath(value).is_absolute())
        )

    kept = {
        key: value
        for key, value in config.items()
        if not (key.endswith(("_path", "_file")) and is_path(value))
    }
    return None if kept == config else json.dumps(kept, indent=2) + "\n"


def _manifest(folder: Path) -> Manifest | None:
    """Other tools write a manifest.json too."""
    try:
        return Manifest.of(folder) if (folder / MANIFEST).is_file() else None
    except InputError:
        return None


def _card(
    folder: Path, repo_id: str, tag: str, weights: str, results: Path | None, license: str | None
) -> str:
    kind, manifest, config = model_kind(folder), _manifest(folder), read_config(folder)
    facts, heads = (
        manifest.facts if manifest else {},
        ClassifierRecord.of(folder).tasks if record_file(folder) else [],
    )
    base, base_weights = _base(folder, manifest)
    origins = facts.get("origins", {})
    homes = {name: hub_id(origins.get(name, name)) for name in facts.get("sources") or [base]}
    known = with_baselines(load_results(results), results) if results else []
    own = [result for result in known if result.weights == weights and not result.self_reported]
    own = [result.model_copy(update={"model": repo_id}) for result in own]
    if results and not own:
        say(f"{results} holds no scores of exactly these weights, so the card takes none from it.")
    rankings, metrics = summarize(own), {result.task: result.metric for result in own}
    of_base = [each for each in known if each.weights == base_weights or (base and each.source == base)]
    example = Release().example.replace(MASK, mask_token(folder)) if kind == "masked-lm" else ""
    is_demo = any(head.demo for head in heads) or any(result.demo for result in own)
    indexed, parents = (
        indexed_heads(heads) + indexed_scores(rankings, metrics),
        list(filter(None, homes.values())),
    )
    metadata = {
        "license": license,
        "tags": [*["merge", "mergekit"] * ("sources" in facts), "hub-release", *["demo"] * is_demo],
        "library_name": "transformers",
        "pipeline_tag": PIPELINES.get(kind),
        "base_model": parents,
        "base_model_relation": parents and ("merge" if "sources" in facts else "finetune"),
        "model-index": indexed and [{"name": repo_id.partition("/")[2], "results": indexed}],
    }
    return render(
        "single",
        metadata,
        name=repo_id.partition("/")[2],
        repo=repo_id,
        tag=tag,
        kind=kind,
        what=DESCRIPTIONS[kind],
        is_demo=is_demo,
        facts=facts,
        heads=heads,
        labels=list(config.get("id2label", {}).values()) if kind == "classifier" else [],
        base=base,
        homes=homes,
        verdict=_verdict(own, of_base, [each for each in known if each.is_baseline]),
        snippet=snippet(kind, repo_id, tag, example, heads),
        rankings=rankings,
        metrics=metrics,
        license=license,
        weights=weights,
    )


def _base(folder: Path, manifest: Manifest | None) -> tuple[str | None, str | None]:
    """The name and the weights' hash of the model that this one was made from, if they are known."""
    if (folder / CLASSIFIER).is_file():
        record = ClassifierRecord.of(folder)
        return record.source or record.model, None
    if manifest and "phase" in manifest.facts and (start := _manifest(folder.with_name("base"))):
        return start.facts.get("source"), start.facts.get("weights")
    given = manifest.inputs.get("base/model.safetensors") if manifest else None
    return None, given.sha256 if given else None


def _verdict(own: list[Result], of_base: list[Result], baselines: list[Result]) -> Verdict | None:
    """From the fullest ranking that has both models on the same tasks."""
    renamed = [result.model_copy(update={"model": "base", "weights": ""}) for result in of_base]
    for ranking in summarize([*own, *renamed, *baselines]) if own and of_base else ():
        pair = [ranking.models.get(name) for name in (own[0].model, "base")]
        if all(model and model.average for model in pair):
            return judge(own[0].model, own[0].weights, "base", {}, ranking)
    return None
