"""Quick trials that refuse an unsuitable model before hours of training are spent on it."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from hub_release.artifacts.models import read_config
from hub_release.core.errors import InputError, first_line
from hub_release.encoder.checkpoints import load_sequence_classifier, load_tokenizer, save_tokenizer
from hub_release.encoder.padded import PaddedForward, pad_inputs
from hub_release.encoder.tokens import dummy_input

_LENGTH = 24
_TOLERANCE = 1e-3


@torch.no_grad()
def try_pretraining(model: Any) -> None:
    """Refuse a masked language model whose head cannot be run on the masked tokens alone."""
    document = dummy_input(model.config, _LENGTH)
    positions = np.arange(1, len(document), 3)
    refusal = f"{model.name_or_path} cannot be pretrained"
    try:
        with torch.random.fork_rng(devices=[]):
            expected = model(**pad_inputs(model, [document])).logits
        with torch.random.fork_rng(devices=[]):
            actual = PaddedForward(model).masked_logits([document], [positions])
        is_same = torch.allclose(actual, expected[0, positions], rtol=_TOLERANCE, atol=_TOLERANCE)
    except (ValueError, TypeError, AttributeError, IndexError, RuntimeError) as error:
        raise InputError(f"{refusal}: {first_line(error)}. Choose another model.") from error
    if not is_same:
        raise InputError(f"{refusal}: its head does not work token by token. Choose another model.")


def try_fine_tuning(folder: Path) -> None:
    """Refuse a checkpoint that cannot be given a classifier's head, or cannot be run under one."""
    with torch.random.fork_rng(devices=[]):
        PaddedForward(
            load_sequence_classifier(folder, labels=["no", "yes"])
        )  # building it runs the model once


def try_saving_tokenizer(folder: Path, trust_remote_code: bool = False) -> None:
    """Refuse a checkpoint whose tokenizer would be damaged when the trained model is saved."""
    with TemporaryDirectory() as scratch:
        Path(scratch, "config.json").write_text(json.dumps(read_config(folder)), encoding="utf-8")
        difference = save_tokenizer(load_tokenizer(folder, trust_remote_code), Path(scratch))
    if difference:
        raise InputError(
            f"{folder} cannot be trained: transformers does not read its tokenizer back as it saves it "
            f"({difference}). Choose another model."
        )
