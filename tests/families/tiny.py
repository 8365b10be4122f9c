"""Tiny random checkpoints of each family, with that family's own kind of tokenizer."""

import string

import torch
import transformers as hf
from tokenizers.pre_tokenizers import ByteLevel

WORDS = ["river", "flood", "solar", "wind", "plan", "risk", "the", "of"]
_SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
_BERT_SPECIALS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
_ROBERTA_SPECIALS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
_WORD_PIECE = {
    "BertTokenizer": _BERT_SPECIALS,
    "DistilBertTokenizer": _BERT_SPECIALS,
    "MPNetTokenizer": [*_ROBERTA_SPECIALS, "[UNK]"],
}
_BYTE_LEVEL = {
    "RobertaTokenizer": _ROBERTA_SPECIALS,
    "DebertaTokenizer": _BERT_SPECIALS,
    "GPT2Tokenizer": ["<|endoftext|>"],
    "Qwen2Tokenizer": ["<|endoftext|>"],
}
_UNIGRAM = {
    "AlbertTokenizer": ["<pad>", "<unk>", "[CLS]", "[SEP]", "[MASK]"],
    "BigBirdTokenizer": ["<pad>", "</s>", "<s>", "<unk>", "[CLS]", "[SEP]", "[MASK]"],
    "CamembertTokenizer": _ROBERTA_SPECIALS,
    "DebertaV2Tokenizer": _BERT_SPECIALS,
    "T5Tokenizer": ["<pad>", "</s>", "<unk>"],
    "XLMRobertaTokenizer": _ROBERTA_SPECIALS,
    "XLNetTokenizer": ["<unk>", "<s>", "</s>", "<cls>", "<sep>", "<pad>", "<mask>", "<eop>", "<eod>"],
}
_LETTERS = [*string.ascii_lowercase, "."]


def save_model(family, folder, seed=0, **config_changes):
    """Save a random model of the family in `folder`, using nothing of hub-release."""
    folder.mkdir(parents=True)
    tokenizer = _save_tokenizer(family.tokenizer_class, folder)
    model_class = getattr(hf, family.model_class)
    defaults = model_class.config_class()
    token_ids = {
        key: getattr(tokenizer, key, None) for key in defaults.to_dict() if key.endswith("_token_id")
    }
    if family.tokenizer_class in ("GPT2Tokenizer", "Qwen2Tokenizer"):
        token_ids["pad_token_id"] = None  # as they are released
    settings = _SIZES | token_ids | family.config | config_changes
    if getattr(defaults, "max_position_embeddings", -1) > 0:
        settings["max_position_embeddings"] = 128
    config = model_class.config_class(vocab_size=len(tokenizer), **settings)
    config.tokenizer_class = family.tokenizer_class

    torch.manual_seed(seed)
    model = model_class(config)
    for parameter in model.parameters():  # large weights and uneven norms, so that every mistake shows
        parameter.data += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    if family.has_modules:
        _add_modules(folder)
    return folder


def _save_tokenizer(name, folder):
    if name == "BertweetTokenizer":
        return _save_bertweet_tokenizer(folder)
    if name in _WORD_PIECE:
        tokens = [*_WORD_PIECE[name], *WORDS, *_LETTERS, *(f"##{letter}" for letter in _LETTERS)]
        options = {"vocab": {token: index for index, token in enumerate(tokens)}}
    elif name in _BYTE_LEVEL:
        merges = list(
            dict.fromkeys((f"Ġ{word[:end]}", word[end]) for word in WORDS for end in range(len(word)))
        )
        tokens = [*_BYTE_LEVEL[name], *sorted(ByteLevel.alphabet()), *map("".join, merges)]
        options = {"vocab": {token: index for index, token in enumerate(tokens)}, "merges": merges}
    else:
        tokens = [*_UNIGRAM[name], "▁", *(f"▁{word}" for word in WORDS), *_LETTERS]
        options = {"vocab": [(token, 0.0 if token in _UNIGRAM[name] else -1.0) for token in tokens]}
    tokenizer = getattr(hf, name)(**options)
    tokenizer.save_pretrained(folder)
    return tokenizer


def _save_bertweet_tokenizer(folder):
    """Write fastBPE's files as BERTweet ships them, with a count after each merge."""
    merges = {}
    for word in WORDS:
        letters = [*word[:-1], f"{word[-1]}</w>"]
        merges |= {f"{word[:end]} {letters[end]} 1\n": None for end in range(1, len(word))}
    tokens = [*WORDS, *_LETTERS, *(f"{letter}@@" for letter in _LETTERS)]
    (folder / "bpe.codes").write_text("".join(merges))
    (folder / "vocab.txt").write_text("".join(f"{token} 1\n" for token in tokens))
    return hf.BertweetTokenizer(str(folder / "vocab.txt"), str(folder / "bpe.codes"))


def _add_modules(folder):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, Normalize, Pooling, Transformer

    modules = [Transformer(str(folder), max_seq_length=100), Pooling(16, "cls"), Dense(16, 4), Normalize()]
    model = SentenceTransformer(modules=modules, device="cpu", prompts={"query": "the plan of "})
    model.save(str(folder), create_model_card=False)
