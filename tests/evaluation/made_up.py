"""Tasks that any encoder can learn: among random letters, a digit gives the class away."""

import csv
import random
import shutil
import string

import torch
import yaml
from safetensors.torch import load_file, save_file

from hub_release.encoder.loss import TaskLoss

LABELS = {
    "binary": ["no", "yes"],
    "multiclass": ["low", "middle", "high"],
    "multilabel": ["water", "forest", "soil"],
    "retrieval": ["irrelevant", "relevant"],
}


def text_of(classes, draw):
    words = (
        draw.choices(string.ascii_lowercase, k=draw.randint(4, 12)) + [str(index) for index in classes] * 2
    )
    draw.shuffle(words)
    return " ".join(words)


def rows_of(kind, count, seed, noise=0.0):
    """Make a header and rows. With `noise`, that share of the texts gives a random class away."""
    draw = random.Random(seed)
    labels = LABELS[kind]
    if kind == "multilabel":
        flags = [[draw.randint(0, 1) for _ in labels] for _ in range(count)]
        return [["text", *labels]] + [[text_of([i for i, on in enumerate(f) if on], draw), *f] for f in flags]
    rows = [["text", "label", "question"]]
    for row in range(count):
        label = row % len(labels)
        shown = draw.randrange(len(labels)) if draw.random() < noise else label
        rows.append([text_of([shown], draw), label, text_of([], draw)])
    return rows


def write_rows(path, rows, encoding="utf-8", delimiter=","):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)


def write_yaml(path, **content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(content))
    return path


def write_task(folder, kind="binary", name=None, train=60, test=30, noise=0.0, **keys):
    name = name or kind
    folder.mkdir(parents=True, exist_ok=True)
    write_rows(folder / f"{name}-train.csv", rows_of(kind, train, 1, noise))
    write_rows(folder / f"{name}-test.csv", rows_of(kind, test, 2, noise))
    files = {"train": f"{name}-train.csv", "test": f"{name}-test.csv"}
    columns = {"text": "question", "pair": "text"} if kind == "retrieval" else {}
    return write_yaml(
        folder / f"{name}.yaml", name=name, kind=kind, labels=LABELS[kind], **files | columns | keys
    )


def brief_finetuning(folder, **changes):
    settings = {"extends": "paper", "epochs": 2, "batch_size": 16, "learning_rate": 1e-3, "default_seeds": 1}
    return write_yaml(folder / "brief.yaml", **settings | changes)


def altered_copy(model, folder, change=lambda weight: weight * 1.1):
    """Copy the checkpoint, with `change` applied to its word embeddings."""
    shutil.copytree(model, folder, dirs_exist_ok=True)
    weights = load_file(model / "model.safetensors")
    key = next(key for key in weights if "tok_embeddings" in key)
    save_file(weights | {key: change(weights[key])}, folder / "model.safetensors", {"format": "pt"})
    return folder


def make_bert(folder, tokenizer_from, architecture="Bert", positions=64, layers=1):
    """Save another family of encoder, with dropout, whose tokenizer does not know its few positions."""
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer_from)
    config = getattr(transformers, f"{architecture}Config")(
        vocab_size=len(tokenizer),
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=layers,
        num_attention_heads=2,
        max_position_embeddings=positions,
        pad_token_id=tokenizer.pad_token_id,
    )
    torch.manual_seed(0)
    transformers.AutoModelForMaskedLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def stock_logits(folder, texts, pairs=None, max_length=512):
    """Return what someone who has only transformers gets from a saved classifier."""
    import transformers

    model, report = transformers.AutoModelForSequenceClassification.from_pretrained(
        folder, output_loading_info=True
    )
    assert not report["missing_keys"] and not report["unexpected_keys"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    batch = tokenizer(texts, pairs, padding=True, truncation=True, max_length=max_length, return_tensors="pt")
    with torch.no_grad():
        return model(**batch).logits.numpy()


def unweighted(classes, is_multilabel=False):
    return [TaskLoss(is_multilabel, torch.ones(classes))]
