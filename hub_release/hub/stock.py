"""A checkpoint as a user meets it: in stock transformers. This is the only module here that needs torch."""

from pathlib import Path
from typing import Any

import torch

from hub_release.encoder.checkpoints import load_classifier, load_masked_lm, load_tokenizer
from hub_release.harness.subject import is_classifier


def load_stock(folder: Path, trust_remote_code: bool = False) -> tuple[Any, Any]:
    loader = load_classifier if is_classifier(folder) else load_masked_lm
    model = loader(folder, trust_remote_code=trust_remote_code)
    return model.eval(), load_tokenizer(folder, trust_remote_code)


def logits_differ(ours: Path, theirs: Path, text: str) -> str | None:
    """How the logits that the checkpoint in `theirs` gives `text` fall short of those in `ours`, if so."""
    expected, found = (_logits(folder, text) for folder in (ours, theirs))
    if not found.isfinite().all():
        return "its logits are not all finite"
    if expected.shape != found.shape:
        return "its logits have another shape than the run's"
    if not torch.allclose(found, expected, rtol=0, atol=1e-4):
        return f"its logits differ from the run's by up to {(found - expected).abs().max():.2g}"
    return None


def _logits(folder: Path, text: str) -> torch.Tensor:
    model, tokenizer = load_stock(folder)
    with torch.inference_mode():
        return model(**tokenizer(text, truncation=True, return_tensors="pt")).logits
