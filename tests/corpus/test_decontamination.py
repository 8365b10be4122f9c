import random
import re
import textwrap

import pytest

from hub_release.classify.data import task_passages
from hub_release.corpus.filters.chain import clean
from hub_release.corpus.filters.decontamination import BenchmarkIndex
from hub_release.tasks.loading import load_task
from hub_release.tasks.suites import suite_tasks
from tests.corpus.samples import curate, dropped, prose, texts_of, write_jsonl

DISGUISES = [
    str,
    str.upper,
    lambda text: text.replace(" ", "  \t"),
    lambda text: text.replace(" ", "\xa0"),
    lambda text: text.replace(" ", ""),
    lambda text: textwrap.fill(text, 30),
    lambda text: text.replace("'", "’").replace(",", " ;"),
]
SLOGAN = "We will reach the net zero goal by 2041."
PASSAGE = prose("passage", 80, "the firm's target, café")


def letters(text):
    return re.sub(r"[\W_]", "", text.lower())


@pytest.fixture(scope="module")
def index():
    return BenchmarkIndex({"claims": [SLOGAN, PASSAGE, "Too short."]})


@pytest.mark.parametrize("disguise", DISGUISES)
def test_a_quotation_costs_the_document_and_a_phrase_its_paragraph(index, disguise):
    assert (
        index.find_overlap(clean(f"{prose(1)}\n\n{prose(2)} {disguise(PASSAGE)} {prose(3)}")).remaining == ""
    )
    overlap = index.find_overlap(clean(f"{prose(1)}\n\n{disguise(SLOGAN)}\n\n{prose(2)}"))
    assert (overlap.task, overlap.remaining) == ("claims", f"{prose(1)}\n\n{prose(2)}")


def test_any_run_of_150_letters_is_found_and_none_under_100(index):
    passage = letters(PASSAGE)
    for start in range(len(passage) - 150):
        assert index.find_overlap(f"0 {passage[start : start + 150]} 0")
        assert not index.find_overlap(f"0 {passage[start : start + 99]} 0")
    assert not index.find_overlap("Too short.")
    assert index.too_short == 1


def test_every_split_of_a_task_file_counts(tmp_path):
    (tmp_path / "train.csv").write_text(f"text,label\n{prose('a', 60)},yes\n")
    (tmp_path / "test.csv").write_text(f"text,label\n{prose('b', 60)},no\n")
    task = tmp_path / "claims.yaml"
    task.write_text(
        "name: claims\nkind: binary\ntrain: train.csv\ntest: test.csv\ntext: text\nlabel: label\n"
        'labels: ["no", "yes"]'
    )
    source = write_jsonl(
        tmp_path / "a.jsonl", [prose(1) + prose("a", 60), prose(2), prose("b", 60) + prose(3)]
    )
    sheet = curate(source, tmp_path / "out", tasks=[task])
    assert (texts_of(tmp_path / "out"), dropped(sheet)) == ([prose(2)], {"benchmarks": 2})
    (tmp_path / "test.csv").write_text(f"text,label\n{prose('c', 60)},no\n")
    assert curate(source, tmp_path / "out", tasks=[task]).documents == 2


@pytest.mark.long
def test_planted_passages_of_every_real_benchmark_are_removed(real_data, tmp_path):
    rng = random.Random(0)
    planted = [
        passage
        for name in [*suite_tasks(), "climate/pledges", "climate/climate_stance"]
        for passage in rng.sample(
            [p for p in task_passages(load_task(name), real_data) if len(letters(p)) >= 24], 42
        )
    ]
    hosts = [
        f"{prose(n)}\n\n{prose(-n - 1, 20)} {DISGUISES[n % len(DISGUISES)](passage)} And so on."
        for n, passage in enumerate(planted)
    ]
    innocent = [prose(f"innocent {n}") for n in range(50)]
    curate(write_jsonl(tmp_path / "a.jsonl", hosts + innocent), tmp_path / "out", tasks=None, data=real_data)
    curated_texts = texts_of(tmp_path / "out")
    everything = letters("".join(curated_texts))
    assert [passage for passage in planted if letters(passage) in everything] == []
    assert curated_texts[-50:] == innocent
