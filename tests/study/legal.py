"""A small study of another domain. Its texts are put together from model-written phrases."""

import csv
import json
import random

import yaml

from tests.corpora import write_recipe

PARTIES = ["the tenant", "the landlord", "the buyer", "the seller", "the court", "the guarantor", "the agent"]
ACTS = ["pay the rent", "give written notice", "repair the roof", "return the deposit", "hear the appeal"]
TERMS = ["within {} days", "before clause {} applies", "after {} weeks", "under section {} of the contract"]


def clause(draw, verb):
    term = draw.choice(TERMS).format(draw.randint(2, 999))
    return f"{draw.choice(PARTIES).capitalize()} {verb} {draw.choice(ACTS)} {term}."


def legal_study(folder, **changes):
    file = folder / "study.yaml"
    draw = random.Random(0)
    (folder / "recipes").mkdir(parents=True, exist_ok=True)
    for name in ("cases", "contracts"):
        texts = [" ".join(clause(draw, "agreed to") for _ in range(4)) for _ in range(30)]
        (folder / f"{name}.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    for split in ("train", "test"):
        with (folder / f"{split}.csv").open("w", newline="") as table:
            rows = [[clause(draw, verb), label] for verb, label in (("may", "no"), ("must", "yes")) * 20]
            csv.writer(table).writerows([["text", "label"], *rows])
    task = {
        "name": "duty",
        "kind": "binary",
        "train": "train.csv",
        "test": "test.csv",
        "labels": ["no", "yes"],
    }
    (folder / "duty.yaml").write_text(yaml.safe_dump(task | {"text": "text", "label": "label"}))
    (folder / "terms.txt").write_text("tenant\nlandlord\nbuyer\nseller\n")
    write_recipe(folder / "recipes/pretrain.yaml", tokens={"max_length": 128, "heldout_share": 0.1})
    study = {
        "name": "legal",
        "base": {"tiny": {"layers": 2}},
        "corpora": {
            "cases": {"kind": "academic", "sources": ["cases.jsonl"], "min_tokens": 5},
            "contracts": {"kind": "web", "sources": ["contracts.jsonl"], "keywords": "terms.txt"},
        },
        "decontaminate_against": ["duty.yaml"],
        "merges": ["soup", "dare-0.5"],
        "pretrain": "recipes/pretrain.yaml",
        "evaluate": {"protocol": "probe", "tasks": ["duty.yaml"]},
        "release": {"title": "Legal encoder", "recommended": "soup"},
    }
    file.write_text(yaml.safe_dump(study | changes))
    return file
