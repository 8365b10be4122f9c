"""Small corpora of generated sentences, for tests that only need some text."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from hub_release.encoder.tiny import VOCABULARY

WORDS = VOCABULARY.read_text().split()


def sentences(seed, count, words=WORDS[::20]):
    draw = random.Random(seed)
    return [" ".join(draw.choices(words, k=draw.randint(5, 40))).capitalize() + "." for _ in range(count)]


def write_corpus(folder, texts):
    folder.mkdir(parents=True)
    table = pa.table(
        {"id": list(map(str, range(len(texts)))), "text": texts, "source": ["test"] * len(texts)}
    )
    pq.write_table(table, folder / "part-0.parquet", row_group_size=500)
    return folder


def write_recipe(path, **changes):
    recipe = {
        "tokens": {"max_length": 32, "heldout_share": 0.2},
        "batch_size": 8,
        "learning_rate": 2e-3,
        "cx": {"epochs": 1, "save_every_steps": 2},
        "lrd": {"epochs": 1, "save_every_steps": 2},
    }
    path.write_text(yaml.safe_dump(recipe | changes))
    return path
