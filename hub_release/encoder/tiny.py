"""An untrained ModernBERT, small enough for the demo and for trying a study in seconds."""

import string
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from hub_release.core.bundled import bundled
from hub_release.core.settings import Settings

VOCABULARY = bundled("training/tiny-vocabulary.txt")
_SPECIAL = {name: f"[{name.upper()}]" for name in ("pad", "unk", "cls", "sep", "mask")}
_MAX_LENGTH = 1024


class TinyModel(Settings):
    layers: PositiveInt = 4
    heads: PositiveInt = 2
    head_size: PositiveInt = 32
    window: PositiveInt = 32
    seed: int = 0


def make_tiny_model(settings: TinyModel, folder: Path) -> None:
    import torch
    from transformers import ModernBertConfig, ModernBertForMaskedLM

    from hub_release.encoder.checkpoints import save_checkpoint

    tokenizer = _tokenizer()
    width = settings.heads * settings.head_size
    config = ModernBertConfig(
        vocab_size=len(tokenizer),
        hidden_size=width,
        intermediate_size=width * 3 // 2,
        num_hidden_layers=settings.layers,
        num_attention_heads=settings.heads,
        local_attention=settings.window,
        max_position_embeddings=_MAX_LENGTH,
        classifier_pooling="mean",
        pad_token_id=tokenizer.pad_token_id,
        cls_token_id=tokenizer.cls_token_id,
        bos_token_id=tokenizer.cls_token_id,
        sep_token_id=tokenizer.sep_token_id,
        eos_token_id=tokenizer.sep_token_id,
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        save_checkpoint(ModernBertForMaskedLM(config), tokenizer, folder)


def _tokenizer() -> Any:
    """Whole words from a fixed list, and letters for the rest: it depends on no corpus."""
    from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    letters = string.ascii_lowercase + string.digits
    pieces = [*_SPECIAL.values(), *letters, *string.punctuation, *(f"##{letter}" for letter in letters)]
    pieces += VOCABULARY.read_text(encoding="utf-8").split()
    vocabulary = {piece: index for index, piece in enumerate(dict.fromkeys(pieces))}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    tokenizer.post_processor = processors.TemplateProcessing(
        single="[CLS] $A [SEP]",
        pair="[CLS] $A [SEP] $B [SEP]",
        special_tokens=[(token, vocabulary[token]) for token in ("[CLS]", "[SEP]")],
    )
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        model_max_length=_MAX_LENGTH,
        model_input_names=["input_ids", "attention_mask"],
        **{f"{name}_token": token for name, token in _SPECIAL.items()},
    )
