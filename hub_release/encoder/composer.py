"""Turns a FlexBERT checkpoint of MosaicML Composer, such as ModernBERT's stable phase, into a stock one."""

import re
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from transformers import AutoConfig, ModernBertForMaskedLM

from hub_release.core.errors import InputError
from hub_release.encoder.checkpoints import load_tokenizer, save_checkpoint

_EMBEDDINGS, _DECODER = "model.embeddings.tok_embeddings.weight", "decoder.weight"
_SAME_AS_GLOBAL = (-1, None)


class _Ignored:
    """Stands in for each class that the file names beside its tensors, so that none of them runs."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


def convert_composer(file: Path, like: Path, out: Path) -> None:
    """`like` is a stock ModernBERT of the same shape. It lends its tokenizer and its heads' settings."""
    weights, flexbert = _read(file)
    model = ModernBertForMaskedLM(_config(like, flexbert))
    expected = model.state_dict()
    renamed = {}
    for key, tensor in weights.items():
        name = _stock_name(key)
        if name not in expected or name in renamed:
            raise InputError(f"{file}: '{key}' has no place in ModernBERT. Is it another architecture?")
        if tensor.shape != expected[name].shape:
            raise InputError(
                f"{file}: '{key}' is {list(tensor.shape)}, not {list(expected[name].shape)}. "
                "Set `like` to the stock model of the same size."
            )
        if not tensor.isfinite().all():
            raise InputError(f"{file}: '{key}' holds NaN or infinity. Use an earlier checkpoint.")
        renamed[name] = tensor
    if missing := sorted(expected.keys() - renamed.keys() - {_DECODER}):
        raise InputError(f"{file} lacks {len(missing)} weights, such as '{missing[0]}'. Is it one shard?")
    if not torch.equal(renamed.setdefault(_DECODER, renamed[_EMBEDDINGS]), renamed[_EMBEDDINGS]):
        raise InputError(f"{file}: the decoder is not tied to the embeddings, and ModernBERT's is.")
    model.load_state_dict(renamed)
    save_checkpoint(model, load_tokenizer(like), out)


def _read(file: Path) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    try:
        others = torch.serialization.get_unsafe_globals_in_checkpoint(file)
        with torch.serialization.safe_globals([(_Ignored, name) for name in others]):
            state = torch.load(file, map_location="cpu", weights_only=True, mmap=True)["state"]
        return state["model"], state["integrations"]["huggingface"]["model"]["config"]["content"]
    except (KeyError, TypeError) as error:
        raise InputError(
            f"{file} is not a Composer checkpoint of a Hugging Face model: no {error}."
        ) from error
    except (OSError, RuntimeError, ValueError, UnpicklingError) as error:
        raise InputError(f"{file} is damaged, or cannot be read safely. Download it again.") from error


def _stock_name(key: str) -> str:
    name = re.sub(r"_orig_mod\.|^(module\.)?model\.", "", key)
    return re.sub(r"^bert\.(encoder\.)?", "model.", name)


def _config(like: Path, flexbert: dict[str, Any]) -> Any:
    """Take from the file what its weights' shapes cannot show."""
    stock = AutoConfig.from_pretrained(like).to_dict()
    for derived in ("rope_parameters", "layer_types"):
        stock.pop(derived)
    try:
        theta, local_theta = flexbert["rotary_emb_base"], flexbert.get("local_attn_rotary_emb_base")
        return ModernBertForMaskedLM.config_class.from_dict(
            stock
            | {
                "global_rope_theta": float(theta),
                "local_rope_theta": float(theta if local_theta in _SAME_AS_GLOBAL else local_theta),
                "local_attention": flexbert["sliding_window"],
                "global_attn_every_n_layers": flexbert["global_attn_every_n_layers"],
                "num_attention_heads": flexbert["num_attention_heads"],
                "classifier_activation": "gelu",
                "classifier_pooling": "mean",
            }
        )
    except KeyError as error:
        raise InputError(
            f"The checkpoint's configuration has no {error}, so it is not FlexBERT's."
        ) from error
