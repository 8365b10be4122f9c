"""Stock transformers checkpoints, loaded in fp32 and saved so that transformers 4.57 reads them too."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

from hub_release.artifacts.models import base_folder, model_kind, read_config
from hub_release.core.errors import HubReleaseError, InputError, first_line
from hub_release.encoder.adapters import without_adapter

transformers.logging.disable_progress_bar()
_T5_FAMILY = ("t5", "mt5", "umt5")  # whose encoder is used, and often saved, without the decoder


@contextmanager
def loading(folder: Path, what: str) -> Iterator[None]:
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
            f"{folder} cannot be loaded as {what}: {first_line(error)}. Save it again."
        ) from error


@contextmanager
def _without_load_report() -> Iterator[None]:
    """It warns of every unused head. What matters in it is checked here instead."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)


def load_tokenizer(folder: Path, trust_remote_code: bool = False) -> Any:
    home = folder if any(folder.glob("tokenizer*")) else base_folder(folder)
    file = home / "tokenizer.json"
    with loading(file if file.is_file() else home, "a tokenizer"):
        tokenizer = transformers.AutoTokenizer.from_pretrained(home, trust_remote_code=trust_remote_code)
    # Without tokenizer files, transformers makes one that knows only its special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise InputError(f"{folder} has no tokenizer files. Save the model's tokenizer beside its weights.")
    return tokenizer


def _load(
    auto_class: Any, folder: Path, what: str, trust_remote_code: bool, new_head: bool = False, **config: Any
) -> Any:
    """transformers fills a missing weight with noise. Only a pooler or a new head may be missing."""
    with loading(folder, what), _without_load_report(), without_adapter(folder, trust_remote_code) as plain:
        model, report = auto_class.from_pretrained(
            plain,
            dtype=torch.float32,
            trust_remote_code=trust_remote_code,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
            **config,
        )
    if any("distance_embedding" in key for key in report["unexpected_keys"]):
        raise InputError(
            f"{folder} has relative position embeddings, which transformers 5 drops, so it would give other "
            "answers. Choose a model with absolute or rotary positions."
        )
    absent = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
    if new_head:
        absent = {key for key in absent if key.startswith(f"{model.base_model_prefix}.")}
    if new_head or model.base_model is model:
        absent = {key for key in absent if "pooler." not in key}
    if absent:
        raise InputError(
            f"{folder} cannot be loaded as {what}: {len(absent)} weights are missing or of another shape, "
            f"such as {min(absent)}. Check that it is that kind of model, and complete."
        )
    if auto_class is transformers.AutoModelForMaskedLM and any(
        ".pooler." in key for key in report["unexpected_keys"]
    ):
        _keep_pooler(model, load_encoder(folder, trust_remote_code))
    return model


def _keep_pooler(model: Any, encoder: Any) -> None:
    """A masked language model has no use for BERT's trained pooler, but a classifier starts from it."""
    for name, module in encoder.named_children():
        if name.startswith("pooler"):
            setattr(model.base_model, name, module.requires_grad_(False))


def load_encoder(folder: Path, trust_remote_code: bool = False) -> Any:
    family = read_config(folder).get("model_type")
    auto_class = transformers.AutoModelForTextEncoding if family in _T5_FAMILY else transformers.AutoModel
    return _load(auto_class, folder, "an encoder", trust_remote_code)


def load_masked_lm(folder: Path, trust_remote_code: bool = False) -> Any:
    return _load(transformers.AutoModelForMaskedLM, folder, "a masked language model", trust_remote_code)


def load_classifier(
    folder: Path,
    labels: Sequence[str] | None = None,
    problem_type: str = "single_label_classification",
    trust_remote_code: bool = False,
) -> Any:
    """The stored classifier or, given `labels`, the encoder under a new head from torch's random state."""
    auto_class = transformers.AutoModelForSequenceClassification
    if labels is None:
        return _load(auto_class, folder, "a sequence classifier", trust_remote_code)
    ids = {label: index for index, label in enumerate(labels)}
    classes = {"id2label": dict(enumerate(labels)), "label2id": ids, "problem_type": problem_type}
    model = _load(auto_class, folder, "an encoder", trust_remote_code, new_head=True, **classes)
    # A stored head of the same shape was loaded, and must not carry over to another task.
    if any("Classification" in name for name in model.config.architectures or ()):
        for name, head in model.named_children():
            if name.endswith("classifier"):
                _reset(model, head)
    return model


def _reset(model: Any, head: torch.nn.Module) -> None:
    modernbert = model.config.model_type == "modernbert"
    spread = (
        model.config.hidden_size**-0.5 if modernbert else getattr(model.config, "initializer_range", 0.02)
    )
    for module in head.modules():
        if isinstance(module, torch.nn.Linear):
            torch.nn.init.normal_(module.weight, std=spread)
            if module.bias is not None:
                torch.nn.init.zeros_(module.bias)


def load_as_saved(folder: Path, trust_remote_code: bool = False) -> Any:
    """The classifier or the masked language model that the checkpoint is, or else its bare encoder."""
    loaders: dict[str, Any] = {"classifier": load_classifier, "masked-lm": load_masked_lm}
    return loaders.get(model_kind(folder), load_encoder)(folder, trust_remote_code=trust_remote_code)


def load_stock(folder: Path, trust_remote_code: bool = False) -> tuple[Any, Any]:
    """The model, ready to be used, and its tokenizer."""
    return load_as_saved(folder, trust_remote_code).eval(), load_tokenizer(folder, trust_remote_code)


def save_checkpoint(model: Any, tokenizer: Any, folder: Path) -> None:
    with disk_errors():
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    _rewrite(folder / "config.json", _config_for_transformers_4)
    _rewrite(folder / "tokenizer_config.json", _tokenizer_for_transformers_4, tokenizer.model_input_names)


@contextmanager
def disk_errors() -> Iterator[None]:
    """safetensors and tokenizers have their own errors for a full disk. Callers expect the system's."""
    try:
        yield
    except Exception as error:
        if code := re.search(r"os error (\d+)", str(error)):
            raise OSError(int(code[1]), os.strerror(int(code[1]))) from error
        raise


def _rewrite(path: Path, change: Any, *arguments: Any) -> None:
    content = json.loads(path.read_text(encoding="utf-8"))
    change(content, *arguments)
    if "id2label" in content:  # as text, 10 would be sorted before 2
        content["id2label"] = {int(index): label for index, label in content["id2label"].items()}
    path.write_text(json.dumps(content, indent=2, sort_keys=True) + "\n", encoding="utf-8")


def _config_for_transformers_4(config: dict[str, Any]) -> None:
    """Without these keys, 4.57 silently uses its default thetas and layer pattern."""
    if config["model_type"] != "modernbert":
        return
    config["global_rope_theta"] = config["rope_parameters"]["full_attention"]["rope_theta"]
    config["local_rope_theta"] = config["rope_parameters"]["sliding_attention"]["rope_theta"]
    later_layers = [*config["layer_types"][1:], "full_attention"]
    config["global_attn_every_n_layers"] = later_layers.index("full_attention") + 1


def _tokenizer_for_transformers_4(config: dict[str, Any], input_names: list[str]) -> None:
    if config.get("tokenizer_class") == "TokenizersBackend":
        config["tokenizer_class"] = "PreTrainedTokenizerFast"
    config["model_input_names"] = input_names
    if isinstance(config.get("extra_special_tokens"), list):
        config["additional_special_tokens"] = config.pop("extra_special_tokens")
    for about_this_machine in ("is_local", "local_files_only", "name_or_path"):
        config.pop(about_this_machine, None)
