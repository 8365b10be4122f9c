"""Loads stock transformers checkpoints in fp32, and saves them. What is saved is read back and checked."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

from hub_release.artifacts.models import T5_FAMILY, base_folder, model_kind, read_config
from hub_release.core.errors import HubReleaseError, InputError, StepError, first_line
from hub_release.core.progress import say_once
from hub_release.encoder.adapters import without_adapter
from hub_release.encoder.read_back import model_difference, tokenizer_difference

_HEAD_NAMES = ("classifier", "classification_head", "score", "logits_proj")  # as the families name it

transformers.logging.disable_progress_bar()


@contextmanager
def loading(folder: Path, description: str) -> Iterator[None]:
    """Turn a library's failure to load `folder` as, say, "a tokenizer" into an InputError."""
    try:
        yield
    except (HubReleaseError, MemoryError):
        raise
    except Exception as error:  # a damaged file raises anything, down to a bare Exception
        if "trust_remote_code" in str(error):
            raise InputError(
                f"{folder} needs to run its own code. If you trust it, pass --trust-remote-code."
            ) from error
        raise InputError(
            f"{folder} cannot be loaded as {description}: {first_line(error)}. Save it again."
        ) from error


@contextmanager
def _without_load_report() -> Iterator[None]:
    """Silence transformers' warning about every unused head. What matters in it is checked here."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)


def load_tokenizer(folder: Path, trust_remote_code: bool = False) -> Any:
    """Load a checkpoint's tokenizer. An adapter without one gets that of its base model."""
    source = folder if any(folder.glob("tokenizer*")) else base_folder(folder)
    file = source / "tokenizer.json"
    with loading(file if file.is_file() else source, "a tokenizer"):
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=trust_remote_code)
    # Without tokenizer files, transformers makes a tokenizer that knows only its special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise InputError(f"{folder} has no tokenizer files. Save the model's tokenizer beside its weights.")
    return tokenizer


def _load_model(
    auto_class: Any,
    folder: Path,
    description: str,
    trust_remote_code: bool,
    new_head: bool = False,
    **config_overrides: Any,
) -> tuple[Any, set[str]]:
    """Return the model, and the names of the weights that were initialised because the checkpoint lacks them.

    transformers initialises any missing weight at random. Here only a pooler or a `new_head` may be missing.
    """
    with (
        loading(folder, description),
        _without_load_report(),
        without_adapter(folder, trust_remote_code) as plain_folder,
    ):
        model, loading_info = auto_class.from_pretrained(
            plain_folder,
            dtype=torch.float32,
            trust_remote_code=trust_remote_code,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
            **config_overrides,
        )
    if any("distance_embedding" in key for key in loading_info["unexpected_keys"]):
        raise InputError(
            f"{folder} has relative position embeddings, which transformers 5 drops, so it would give other "
            "answers. Choose a model with absolute or rotary positions."
        )

    new_weights = {*loading_info["missing_keys"], *(key for key, *_ in loading_info["mismatched_keys"])}
    missing = new_weights
    if new_head:
        missing = {key for key in missing if key.startswith(f"{model.base_model_prefix}.")}
    if new_head or model.base_model is model:
        missing = {key for key in missing if "pooler." not in key}
    if missing:
        raise InputError(
            f"{folder} cannot be loaded as {description}: {len(missing)} weights are missing or of another "
            f"shape, such as {min(missing)}. Check that it is that kind of model, and complete."
        )

    dropped_pooler = any("pooler." in key for key in loading_info["unexpected_keys"])
    if auto_class is transformers.AutoModelForMaskedLM and dropped_pooler:
        # A masked language model has no use for the trained pooler, but a later classifier starts from it.
        for name, module in load_encoder(folder, trust_remote_code).named_children():
            if name.startswith("pooler"):
                setattr(model.base_model, name, module.requires_grad_(False))
    return model, new_weights


def _encoder_class(folder: Path) -> Any:
    is_t5 = read_config(folder).get("model_type") in T5_FAMILY
    return transformers.AutoModelForTextEncoding if is_t5 else transformers.AutoModel


def load_encoder(folder: Path, trust_remote_code: bool = False) -> Any:
    """Load a checkpoint's encoder, without any head."""
    return _load_model(_encoder_class(folder), folder, "an encoder", trust_remote_code)[0]


def load_masked_lm(folder: Path, trust_remote_code: bool = False) -> Any:
    """Load a masked language model, with its stored head."""
    auto_class = transformers.AutoModelForMaskedLM
    return _load_model(auto_class, folder, "a masked language model", trust_remote_code)[0]


def load_for_pretraining(folder: Path) -> tuple[Any, Any]:
    """Return a masked language model and its tokenizer, completed as transformers' `run_mlm` does.

    A missing head is drawn at random, and so are the embeddings of tokens that were added to the tokenizer.
    """
    _require_head(folder, transformers.MODEL_FOR_MASKED_LM_MAPPING, "masked language model", "pretrained")
    tokenizer = load_tokenizer(folder)
    if tokenizer.mask_token_id is None:
        raise InputError(f"{folder} cannot be pretrained: its tokenizer has no mask token. Add one.")
    if not tokenizer.is_fast:
        raise InputError(
            f"{folder} cannot be pretrained: it has no fast tokenizer, which is needed to cut documents "
            "between sentences. Choose a model that has a tokenizer.json."
        )
    with torch.random.fork_rng(devices=[]), _without_load_report():
        torch.manual_seed(0)
        model, new_weights = _load_model(
            transformers.AutoModelForMaskedLM,
            folder,
            "a masked language model",
            trust_remote_code=False,
            new_head=True,
        )
        added_tokens = len(tokenizer) - model.config.vocab_size
        if added_tokens > 0:
            model.resize_token_embeddings(len(tokenizer))
    if any("pooler." not in name for name in new_weights):
        say_once(
            f"{folder} has no head for masked words, so it gets a new one. Its loss starts near chance and "
            "will fall on any corpus: judge the result by its scores on tasks."
        )
    if added_tokens > 0:
        say_once(f"{folder} has no embeddings for {added_tokens:,} of its tokens, so they are added.")
    return model, tokenizer


def _require_head(folder: Path, model_classes: Any, head: str, action: str) -> None:
    """Refuse a stock family that is not among `model_classes`, one of transformers' mappings."""
    config = read_config(folder)
    family = config.get("model_type")
    is_stock = "auto_map" not in config and family in transformers.CONFIG_MAPPING
    if is_stock and transformers.CONFIG_MAPPING[family] not in model_classes:
        raise InputError(
            f"{folder} cannot be {action}: transformers has no {head} of the family {family}. "
            "Choose an encoder such as BERT, RoBERTa or ModernBERT."
        )


def load_sequence_classifier(
    folder: Path,
    labels: Sequence[str] | None = None,
    problem_type: str = "single_label_classification",
    trust_remote_code: bool = False,
) -> Any:
    """Load the stored classifier or, given `labels`, the encoder under a new head for them.

    The new head is drawn from torch's global random state.
    """
    auto_class = transformers.AutoModelForSequenceClassification
    if labels is None:
        return _load_model(auto_class, folder, "a sequence classifier", trust_remote_code)[0]
    _require_head(folder, transformers.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING, "classifier", "fine-tuned")
    if any(name.endswith("T5EncoderModel") for name in read_config(folder).get("architectures") or ()):
        raise InputError(
            f"{folder} cannot be fine-tuned: it is T5's encoder alone, and T5's classifier also needs the "
            "decoder. Choose the whole T5, or score this one with `evaluate --protocol probe`."
        )
    model, _ = _load_model(
        auto_class,
        folder,
        "an encoder",
        trust_remote_code,
        new_head=True,
        id2label=dict(enumerate(labels)),
        label2id={label: index for index, label in enumerate(labels)},
        problem_type=problem_type,
    )
    if any("Classification" in name for name in model.config.architectures or ()):
        _reinitialize_head(model)  # a stored head of the same shape must not carry over to another task
    if getattr(model.config, "pad_token_id", None) is None:
        model.config.pad_token_id = _choose_pad_token_id(folder, trust_remote_code)
    return model


def _choose_pad_token_id(folder: Path, trust_remote_code: bool) -> int:
    """Choose the token to pad with. A decoder's classifier needs it to find each text's last token."""
    tokenizer = load_tokenizer(folder, trust_remote_code)
    for token_id in (tokenizer.pad_token_id, tokenizer.eos_token_id):
        if token_id is not None:
            return token_id
    raise InputError(
        f"{folder} cannot be fine-tuned: its tokenizer has no token to pad with. "
        "Set its pad_token, and save it again."
    )


def _reinitialize_head(model: Any) -> None:
    """Draw the linear layers of a classifier's head again, with the family's own standard deviation."""
    std = getattr(model.config, "initializer_range", 0.02)
    if model.config.model_type == "modernbert":
        std = model.config.hidden_size**-0.5
    for name, module in model.named_modules():
        is_in_head = name.partition(".")[0].endswith(_HEAD_NAMES)
        if is_in_head and isinstance(module, torch.nn.Linear):
            torch.nn.init.normal_(module.weight, std=std)
            if module.bias is not None:
                torch.nn.init.zeros_(module.bias)


def load_as_saved(folder: Path, trust_remote_code: bool = False) -> Any:
    """Load the classifier or the masked language model that the checkpoint is, or else its bare encoder."""
    loaders: dict[str, Any] = {"classifier": load_sequence_classifier, "masked-lm": load_masked_lm}
    return loaders.get(model_kind(folder), load_encoder)(folder, trust_remote_code=trust_remote_code)


def load_model_and_tokenizer(folder: Path, trust_remote_code: bool = False) -> tuple[Any, Any]:
    """Return the model as it was saved, in evaluation mode, and its tokenizer."""
    return load_as_saved(folder, trust_remote_code).eval(), load_tokenizer(folder, trust_remote_code)


def save_checkpoint(model: Any, tokenizer: Any, folder: Path) -> None:
    """Save a checkpoint that transformers 4.57 reads too, and read it back as a user of transformers would.

    Raises:
        StepError: Its tokens, weights or outputs are not those of the model in memory.
    """
    pad_token_id = getattr(model.config, "pad_token_id", None)
    if tokenizer.pad_token is None and pad_token_id in tokenizer.all_special_ids:
        tokenizer.pad_token = tokenizer.convert_ids_to_tokens(pad_token_id)
    with disk_errors():
        model.save_pretrained(folder)
    _rewrite_config_for_transformers_4(folder / "config.json")
    if difference := save_tokenizer(tokenizer, folder):
        raise _read_back_error(tokenizer, difference)

    auto_classes = {
        "classifier": transformers.AutoModelForSequenceClassification,
        "masked-lm": transformers.AutoModelForMaskedLM,
    }
    auto_class = auto_classes.get(model_kind(folder), _encoder_class(folder))
    if difference := _read_back(auto_class, model, folder, model_difference):
        raise _read_back_error(model, difference)


def save_tokenizer(tokenizer: Any, folder: Path) -> str | None:
    """Save a tokenizer beside its model's config.json. Return how it differs when read back, or None."""
    with disk_errors():
        tokenizer.save_pretrained(folder)
    _rewrite_tokenizer_for_transformers_4(folder / "tokenizer_config.json", tokenizer.model_input_names)
    if _read_back(transformers.AutoTokenizer, tokenizer, folder, tokenizer_difference) is None:
        return None
    _copy_vocabulary(tokenizer, folder)  # some, such as BERTweet's, write files that they then misread
    return _read_back(transformers.AutoTokenizer, tokenizer, folder, tokenizer_difference)


def _read_back(
    auto_class: Any, original: Any, folder: Path, compare: Callable[[Any, Any], str | None]
) -> str | None:
    """Load a model or a tokenizer from `folder`, and describe how it differs from `original`, if it does."""
    runs_own_code = type(original).__module__.startswith("transformers_modules.")  # so it is trusted already
    with _without_load_report():
        try:
            with torch.random.fork_rng(devices=[]):
                reloaded = auto_class.from_pretrained(folder, trust_remote_code=runs_own_code)
        except MemoryError:
            raise
        except Exception as error:  # a damaged file raises anything, down to a bare Exception
            return f"it cannot be loaded ({first_line(error)})"
        return compare(original, reloaded)


def _copy_vocabulary(tokenizer: Any, folder: Path) -> None:
    """Replace the saved vocabulary files with those that the tokenizer was loaded from."""
    if not tokenizer.name_or_path:
        return
    for name in tokenizer.vocab_files_names.values():
        source = Path(tokenizer.name_or_path, name)
        if source.is_file() and source.parent.resolve() != folder.resolve():
            shutil.copyfile(source, folder / name)


def _read_back_error(original: Any, difference: str) -> StepError:
    return StepError(
        f"transformers does not read this {type(original).__name__} back as it was saved: {difference}. "
        "The saved model would give other answers, so it is not kept. Choose another model."
    )


@contextmanager
def disk_errors() -> Iterator[None]:
    """Raise the system's error in place of those that safetensors and tokenizers have for a full disk."""
    try:
        yield
    except Exception as error:
        if match := re.search(r"os error (\d+)", str(error)):
            raise OSError(int(match[1]), os.strerror(int(match[1]))) from error
        raise


def _rewrite_config_for_transformers_4(path: Path) -> None:
    """Add the keys without which 4.57 silently gives ModernBERT its default RoPE thetas and layer pattern."""
    config = json.loads(path.read_text(encoding="utf-8"))
    if config["model_type"] == "modernbert":
        config["global_rope_theta"] = config["rope_parameters"]["full_attention"]["rope_theta"]
        config["local_rope_theta"] = config["rope_parameters"]["sliding_attention"]["rope_theta"]
        # The first layer is global, so the period is the index of the next global one.
        layer_types = [*config["layer_types"], "full_attention"]
        config["global_attn_every_n_layers"] = layer_types.index("full_attention", 1)
    if "id2label" in config:  # as text, 10 would be sorted before 2
        config["id2label"] = {int(index): label for index, label in config["id2label"].items()}
    path.write_text(json.dumps(config, indent=2, sort_keys=True) + "\n", encoding="utf-8")


def _rewrite_tokenizer_for_transformers_4(path: Path, input_names: list[str]) -> None:
    """Use the class and key names that 4.57 knows, and leave out the keys that describe this machine."""
    config = json.loads(path.read_text(encoding="utf-8"))
    if config.get("tokenizer_class") == "TokenizersBackend":
        config["tokenizer_class"] = "PreTrainedTokenizerFast"
    config["model_input_names"] = input_names
    if isinstance(config.get("extra_special_tokens"), list):
        config["additional_special_tokens"] = config.pop("extra_special_tokens")
    for key in ("is_local", "local_files_only", "name_or_path"):
        config.pop(key, None)
    path.write_text(json.dumps(config, indent=2, sort_keys=True) + "\n", encoding="utf-8")
