"""An untrained ModernBERT, small enough for the demo and for trying a study in seconds."""

import string
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from hub_release.core.bundled import bundled
from hub_release.core.settings import Settings

VOCABULARY = bundled("training/tiny-vocabulary.txt")
_SPECIAL_TOKENS = {name: f"[{name.upper()}]" for name in ("pad", "unk", "cls", "sep", "mask")}
_MAX_LENGTH = 1024


class TinyModel(Settings):
    """The size of an untrained ModernBERT, and the seed of its weights."""

    layers: PositiveInt = 4
    heads: PositiveInt = 2
    head_size: PositiveInt = 32
    window: PositiveInt = 32
    seed: int = 0


def make_tiny_model(settings: TinyModel, folder: Path) -> None:
    """Save an untrained masked language model and its tokenizer in `folder`."""
    import torch
    from transformers import ModernBertConfig, ModernBertForMaskedLM

    from hub_release.encoder.checkpoints import save_checkpoint

    tokenizer = _build_tokenizer()
    hidden_size = settings.heads * settings.head_size
    config = ModernBertConfig(
        vocab_size=len(tokenizer),
        hidden_size=hidden_size,
        intermediate_size=hidden_size * 3 // 2,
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


def _build_tokenizer() -> Any:
    """Build a WordPiece tokenizer that needs no corpus: it has a fixed list of words, and spells the rest."""
    from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    letters = string.ascii_lowercase + string.digits
    tokens = [
        *_SPECIAL_TOKENS.values(),
        *letters,
        *string.punctuation,
        *(f"##{letter}" for letter in letters),
    ]
    tokens += VOCABULARY.read_text(encoding="utf-8").split()
    vocabulary = {token: index for index, token in enumerate(dict.fromkeys(tokens))}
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
        **{f"{name}_token": token for name, token in _SPECIAL_TOKENS.items()},
    )
