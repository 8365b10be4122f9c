"""Merges a PEFT adapter, such as LoRA, into its base model, so that all other code sees a plain model."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
import transformers

from hub_release.artifacts.models import base_folder, has_adapter, is_classifier
from hub_release.core.errors import InputError


@contextmanager
def without_adapter(folder: Path, trust_remote_code: bool) -> Iterator[Path]:
    """Yield the folder itself or, if it has an adapter, a temporary checkpoint with the adapter merged in."""
    if not has_adapter(folder):
        yield folder
        return
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        base = Path(scratch, "base")
        # If the adapter lay beside the base, transformers would apply it, and ignore what does not fit.
        ignored = shutil.ignore_patterns("adapter_*", "checkpoint-*", ".*")
        shutil.copytree(base_folder(folder), base, ignore=ignored)
        _merge_adapter(folder, base, trust_remote_code).save_pretrained(Path(scratch, "merged"))
        yield Path(scratch, "merged")


def _merge_adapter(adapter: Path, base: Path, trust_remote_code: bool) -> Any:
    """Load the base model in the class that the adapter was trained in, and merge the adapter into it."""
    import peft

    peft_config = peft.PeftConfig.from_pretrained(adapter)
    weights = peft.load_peft_weights(str(adapter), "cpu")
    options = {"trust_remote_code": trust_remote_code}
    config = transformers.AutoConfig.from_pretrained(base, **options)
    with torch.device("meta"):
        encoder_name = transformers.AutoModel.from_config(config, **options).base_model_prefix

    auto_class = transformers.AutoModel
    if is_classifier(adapter):
        auto_class = transformers.AutoModelForSequenceClassification
        head_sizes = [len(tensor) for key, tensor in weights.items() if "classifier" in key]
        config.num_labels = min(head_sizes, default=config.num_labels)
    elif any(key.startswith(f"base_model.model.{encoder_name}.") for key in weights):
        auto_class = transformers.AutoModelForMaskedLM  # the encoder lay under a head

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)  # if neither folder has the head, it must still be the same at every load
        model = auto_class.from_pretrained(
            base, config=config, dtype=torch.float32, ignore_mismatched_sizes=True, **options
        )
        peft_model = peft.get_peft_model(model, peft_config)
    if unexpected_keys := peft.set_peft_model_state_dict(peft_model, weights).unexpected_keys:
        raise InputError(
            f"The adapter in {adapter} does not fit its base, which has no module for {unexpected_keys[0]}."
        )
    return peft_model.merge_and_unload()
