"""The families that are tested, and why a command refuses one. `make docs` writes the manual's table."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/models.md"
COMMANDS = ("train", "pretrain", "merge", "export", "publish")
_TABLE = re.compile(r"^\| family \|.*?\n\n", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Family:
    name: str
    model_class: str  # as its best-known checkpoints are saved
    tokenizer_class: str
    config: dict = field(default_factory=dict)  # besides the common sizes
    has_modules: bool = False  # sentence-transformers' pooling, dense layer and prompts
    refusals: dict = field(default_factory=dict)  # by command, words of the message


_NO_MASKED_LM = {"pretrain": "transformers has no masked language model"}
_GENERATOR = _NO_MASKED_LM | {"merge": "it has another kind of head"}
_T5 = {"d_kv": 8, "d_ff": 16, "decoder_start_token_id": 0}
_T5_ENCODER = _NO_MASKED_LM | {
    "train": "T5's classifier also needs the decoder",
    "export": "not a classifier",
}
_KEY_HEADS = {"num_key_value_heads": 2, "head_dim": 8}
_DEBERTA = {"relative_attention": True, "pos_att_type": ["p2c", "c2p"], "position_biased_input": False}

FAMILIES = [
    Family("ALBERT", "AlbertForMaskedLM", "AlbertTokenizer", {"embedding_size": 8}),
    Family("BERT", "BertForPreTraining", "BertTokenizer"),
    Family(
        "BERTweet",
        "RobertaForMaskedLM",
        "BertweetTokenizer",
        refusals={"pretrain": "no fast tokenizer", "export": "no fast tokenizer"},
    ),
    Family(
        "BigBird",
        "BigBirdForPreTraining",
        "BigBirdTokenizer",
        {"block_size": 4, "num_random_blocks": 1},  # so that attention is sparse beyond 28 tokens
        refusals={"export": "one graph cannot switch to sparse attention"},
    ),
    Family("CamemBERT", "CamembertForMaskedLM", "CamembertTokenizer"),
    Family("ConvBERT", "ConvBertModel", "BertTokenizer", {"embedding_size": 16}),
    Family("DeBERTa", "DebertaModel", "DebertaTokenizer", _DEBERTA),
    Family("DeBERTa-v3", "DebertaV2Model", "DebertaV2Tokenizer", _DEBERTA | {"position_buckets": 16}),
    Family("DistilBERT", "DistilBertForMaskedLM", "DistilBertTokenizer", {"hidden_dim": 16}),
    Family("ELECTRA", "ElectraForPreTraining", "BertTokenizer", {"embedding_size": 8}),
    Family("EuroBERT", "EuroBertForMaskedLM", "RobertaTokenizer", _KEY_HEADS),
    Family("GTE", "GteForMaskedLM", "XLMRobertaTokenizer"),
    Family(
        "Longformer",
        "LongformerForMaskedLM",
        "RobertaTokenizer",
        {"attention_window": 8},
        refusals={"export": "its graph fails on texts of other lengths"},
    ),
    Family("ModernBERT", "ModernBertForMaskedLM", "RobertaTokenizer", {"local_attention": 8}),
    Family("MPNet", "MPNetForMaskedLM", "MPNetTokenizer"),
    Family("NomicBERT", "NomicBertForMaskedLM", "BertTokenizer"),
    Family("RoBERTa", "RobertaForMaskedLM", "RobertaTokenizer"),
    Family("XLM-R", "XLMRobertaForMaskedLM", "XLMRobertaTokenizer"),
    Family("XLNet", "XLNetLMHeadModel", "XLNetTokenizer", {"d_inner": 16, "d_head": 8}, refusals=_GENERATOR),
    Family("sentence-transformers on BERT", "BertModel", "BertTokenizer", has_modules=True),
    Family("sentence-transformers on MPNet", "MPNetModel", "MPNetTokenizer", has_modules=True),
    Family("sentence-transformers on T5", "T5EncoderModel", "T5Tokenizer", _T5, True, _T5_ENCODER),
    Family("T5 encoder", "T5EncoderModel", "T5Tokenizer", _T5, refusals=_T5_ENCODER),
    Family("T5", "T5ForConditionalGeneration", "T5Tokenizer", _T5, refusals=_GENERATOR),
    Family("GPT-2", "GPT2LMHeadModel", "GPT2Tokenizer", refusals=_GENERATOR),
    Family("Qwen3", "Qwen3Model", "Qwen2Tokenizer", _KEY_HEADS, refusals=_NO_MASKED_LM),
]


def with_table(page: str) -> str:
    """Return the manual's page with the table of families as it should be."""
    names_by_refusals = defaultdict(list)
    for family in FAMILIES:
        refusals = "; ".join(
            f"`{command}` ({family.refusals[command]})" for command in COMMANDS if command in family.refusals
        )
        names_by_refusals[refusals or "none"].append(family.name)
    rows = [["family", "commands that refuse it"], ["---", "---"]]
    rows += [[", ".join(names), refusals] for refusals, names in names_by_refusals.items()]
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    page, replaced = _TABLE.subn(f"{table}\n", page)
    assert replaced == 1
    return page


if __name__ == "__main__":
    PAGE.write_text(with_table(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
