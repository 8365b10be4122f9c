"""The step that brings the base, or another finished model, into a run as a stock fp32 checkpoint."""

from functools import partial
from pathlib import Path
from typing import Any

from hub_release.artifacts.facts import CheckpointFacts
from hub_release.artifacts.lineage import hub_ancestors
from hub_release.artifacts.models import model_inputs, read_config, resolve_model, weights_hash
from hub_release.artifacts.registry import load_registry
from hub_release.core.errors import InputError
from hub_release.core.hub_errors import hub_errors, retry
from hub_release.core.progress import say
from hub_release.core.steps import Facts, Step
from hub_release.encoder.sentence_modules import MODULES, copy_modules, module_inputs
from hub_release.encoder.tiny import VOCABULARY, make_tiny_model
from hub_release.study.settings import Base, Composer


def locate_model(model: str, config_dir: Path) -> str:
    """Turn a folder that a study file names into an absolute path. Released names and Hub ids are kept."""
    folder = config_dir / Path(model).expanduser()
    return str(folder.resolve()) if model not in load_registry().models and folder.is_dir() else model


def local_folder(model: str, config_dir: Path) -> Path | None:
    """Return the folder of a model that a study file names, or None if the model is on the Hub."""
    path = Path(locate_model(model, config_dir))
    return path if path.is_absolute() else None


def base_repo(base: Base, config_dir: Path) -> str | None:
    """Return the id of the Hub repository that a model comes from, if it has one."""
    if base.composer:
        return base.composer.repo
    if base.model is None or local_folder(base.model, config_dir):
        return None
    return hub_repo(base.model.partition("@")[0])


def hub_repo(name: str) -> str | None:
    """Turn a released checkpoint's name into its Hub id, if it has one. Any other name is kept."""
    released = load_registry().models.get(name)
    return released.repo_id if released else name


def read_hidden_size(model: Path) -> int:
    """Return a model's hidden size, under any family's name for it. By default it is BERT-base's."""
    config = read_config(model)
    return next((config[key] for key in ("hidden_size", "dim", "d_model") if key in config), 768)


def base_step(base: Base, config_dir: Path, folder: Path, name: str = "base", pretrains: bool = True) -> Step:
    """Build the step that copies a model into `folder`, as a masked language model if the run `pretrains`."""
    # Local files count by their content and never by their path, so they are inputs and not settings.
    settings = base.identity()
    inputs = {"vocabulary": VOCABULARY} if base.tiny else {}
    if base.model and (model := local_folder(base.model, config_dir)):
        settings["model"] = None
        inputs |= model_inputs("model", model)
        if not pretrains:
            inputs |= module_inputs("model", model)
    if base.composer and (like := local_folder(base.composer.like, config_dir)):
        settings["composer"]["like"] = None
        inputs |= model_inputs("like", like)
    if base.composer and not base.composer.repo:
        settings["composer"]["file"] = None
        inputs["file"] = config_dir / base.composer.file
    run = partial(_write_checkpoint, base, config_dir, pretrains)
    return Step(name=name, version=1, folder=folder, run=run, settings=settings, inputs=inputs)


def load_for_run(folder: Path, pretrains: bool) -> tuple[Any, Any]:
    """Load a model and its tokenizer as a run will hold them. If the run `pretrains`, try that it can."""
    from hub_release.encoder.checkpoints import load_for_pretraining, load_model_and_tokenizer
    from hub_release.encoder.trials import try_pretraining

    if not pretrains:
        return load_model_and_tokenizer(folder)
    model, tokenizer = load_for_pretraining(folder)
    try_pretraining(model)
    return model, tokenizer


def fetch_composer(composer: Composer, config_dir: Path) -> tuple[Path, str | None]:
    """Find or download a Composer checkpoint. Return its file and, if from the Hub, `owner/name@commit`."""
    from huggingface_hub import hf_hub_download

    if not composer.repo:
        if not (config_dir / composer.file).is_file():
            raise InputError(f"The base's file {config_dir / composer.file} does not exist. Correct `file`.")
        return config_dir / composer.file, None
    with hub_errors(f"the base model's file {composer.repo}/{composer.file}"):
        download = partial(hf_hub_download, composer.repo, composer.file, revision=composer.revision)
        file = Path(retry(download))
    commit = file.parents[composer.file.count("/")].name  # the cache keeps it at snapshots/<commit>/<file>
    return file, f"{composer.repo}@{commit}"


def _write_checkpoint(base: Base, config_dir: Path, pretrains: bool, out: Path) -> Facts:
    """Create, convert or copy the model into `out`, and return the facts for its manifest."""
    from hub_release.encoder.checkpoints import load_as_saved, save_checkpoint
    from hub_release.encoder.composer import convert_composer

    source = None
    ancestors = []
    if base.tiny:
        make_tiny_model(base.tiny, out)
    elif base.composer:
        file, source = fetch_composer(base.composer, config_dir)
        convert_composer(file, resolve_model(locate_model(base.composer.like, config_dir)).folder, out)
    elif base.model:
        original = resolve_model(locate_model(base.model, config_dir))
        model, tokenizer = load_for_run(original.folder, pretrains)
        save_checkpoint(model, tokenizer, out)
        if not pretrains:
            copy_modules(original.folder, out)
        elif (original.folder / MODULES).is_file():
            say(
                f"  Pretraining changes what {original.name} embeds, so its pooling and prompts are left out."
            )
        source = original.source
        ancestors = [] if source else hub_ancestors(original.folder)
    return CheckpointFacts(
        weights=weights_hash(out),
        parameters=load_as_saved(out).num_parameters(),
        source=source,
        ancestors=ancestors,
        converted=base.composer is not None,
    ).stored()
