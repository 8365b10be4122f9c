"""Converts a FlexBERT checkpoint of MosaicML Composer, such as ModernBERT's stable phase, to a stock one."""

import re
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from transformers import AutoConfig, ModernBertForMaskedLM

from hub_release.core.errors import InputError
from hub_release.encoder.checkpoints import load_tokenizer, save_checkpoint

_EMBEDDINGS = "model.embeddings.tok_embeddings.weight"
_DECODER = "decoder.weight"


class _Placeholder:
    """Stands in for every class that the pickle names beside its tensors, so that none of its code runs."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


def convert_composer(file: Path, like: Path, out: Path) -> None:
    """Save a Composer checkpoint's model in `out`, as a stock ModernBERT.

    `like` is a stock ModernBERT of the same size. It supplies the tokenizer and the heads' settings.
    """
    weights, flexbert_config = _read_checkpoint(file)
    model = ModernBertForMaskedLM(_stock_config(like, flexbert_config))
    expected = model.state_dict()
    state_dict = {}
    for key, tensor in weights.items():
        name = re.sub(r"_orig_mod\.|^(module\.)?model\.", "", key)  # torch.compile's, DDP's and Composer's
        name = re.sub(r"^bert\.(encoder\.)?", "model.", name)
        if name not in expected or name in state_dict:
            raise InputError(f"{file}: '{key}' is not a weight of ModernBERT. Is it another architecture?")
        if tensor.shape != expected[name].shape:
            raise InputError(
                f"{file}: '{key}' is {list(tensor.shape)}, not {list(expected[name].shape)}. "
                "Set `like` to the stock model of the same size."
            )
        if not tensor.isfinite().all():
            raise InputError(f"{file}: '{key}' holds NaN or infinity. Use an earlier checkpoint.")
        state_dict[name] = tensor
    if missing := sorted(expected.keys() - state_dict.keys() - {_DECODER}):
        raise InputError(f"{file} lacks {len(missing)} weights, such as '{missing[0]}'. Is it one shard?")
    state_dict.setdefault(_DECODER, state_dict[_EMBEDDINGS])
    if not torch.equal(state_dict[_DECODER], state_dict[_EMBEDDINGS]):
        raise InputError(f"{file}: the decoder is not tied to the embeddings, and ModernBERT's is.")
    model.load_state_dict(state_dict)
    save_checkpoint(model, load_tokenizer(like), out)


def _read_checkpoint(file: Path) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    """Return the checkpoint's weights and its FlexBERT config."""
    try:
        unsafe_names = torch.serialization.get_unsafe_globals_in_checkpoint(file)
        with torch.serialization.safe_globals([(_Placeholder, name) for name in unsafe_names]):
            state = torch.load(file, map_location="cpu", weights_only=True, mmap=True)["state"]
        return state["model"], state["integrations"]["huggingface"]["model"]["config"]["content"]
    except (KeyError, TypeError) as error:
        raise InputError(
            f"{file} is not a Composer checkpoint of a Hugging Face model: no {error}."
        ) from error
    except (OSError, RuntimeError, ValueError, UnpicklingError) as error:
        raise InputError(f"{file} is damaged, or cannot be read safely. Download it again.") from error


def _stock_config(like: Path, flexbert_config: dict[str, Any]) -> Any:
    """Return the config of `like`, with the checkpoint's settings that its weights' shapes cannot show."""
    config = AutoConfig.from_pretrained(like).to_dict()
    del config["rope_parameters"], config["layer_types"]  # transformers derives them from the keys below
    try:
        global_theta = flexbert_config["rotary_emb_base"]
        local_theta = flexbert_config.get("local_attn_rotary_emb_base")
        config |= {
            "global_rope_theta": float(global_theta),
            "local_rope_theta": float(global_theta if local_theta in (-1, None) else local_theta),
            "local_attention": flexbert_config["sliding_window"],
            "global_attn_every_n_layers": flexbert_config["global_attn_every_n_layers"],
            "num_attention_heads": flexbert_config["num_attention_heads"],
            "classifier_activation": "gelu",
            "classifier_pooling": "mean",
        }
        return ModernBertForMaskedLM.config_class.from_dict(config)
    except KeyError as error:
        raise InputError(
            f"The checkpoint's configuration has no {error}, so it is not FlexBERT's."
        ) from error
