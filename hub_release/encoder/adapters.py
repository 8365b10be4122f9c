"""PEFT adapters, such as LoRA. One is merged into its base, so that all other code sees a plain model."""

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
    """The folder itself or, if it has an adapter, a temporary checkpoint with that merged in."""
    if not has_adapter(folder):
        yield folder
        return
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        base, merged = Path(scratch, "base"), Path(scratch, "merged")
        # Beside an adapter, transformers would apply it on its own, and ignore what does not fit.
        shutil.copytree(
            base_folder(folder), base, ignore=shutil.ignore_patterns("adapter_*", "checkpoint-*", ".*")
        )
        _merged(folder, base, trust_remote_code).save_pretrained(merged)
        yield merged


def _merged(folder: Path, base: Path, trust_remote_code: bool) -> Any:
    import peft

    settings, weights = peft.PeftConfig.from_pretrained(folder), peft.load_peft_weights(str(folder), "cpu")
    options = {"trust_remote_code": trust_remote_code}
    config = transformers.AutoConfig.from_pretrained(base, **options)
    # The adapter's keys name modules of the class that it was trained in.
    with torch.device("meta"):
        prefix = transformers.AutoModel.from_config(config, **options).base_model_prefix
    auto_class = transformers.AutoModel
    if is_classifier(folder):
        auto_class = transformers.AutoModelForSequenceClassification
        sizes = [len(tensor) for key, tensor in weights.items() if "classifier" in key]
        config.num_labels = min(sizes, default=config.num_labels)
    elif any(key.startswith(f"base_model.model.{prefix}.") for key in weights):
        auto_class = transformers.AutoModelForMaskedLM
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)  # for a head that neither holds, so that one folder is always one model
        model = auto_class.from_pretrained(
            base, config=config, dtype=torch.float32, ignore_mismatched_sizes=True, **options
        )
        adapted = peft.get_peft_model(model, settings)
    if unused := peft.set_peft_model_state_dict(adapted, weights).unexpected_keys:
        raise InputError(
            f"The adapter in {folder} does not fit its base, which has no place for {unused[0]}."
        )
    return adapted.merge_and_unload()
