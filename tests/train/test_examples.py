import random

import numpy as np
import pytest

from hub_release.core.errors import InputError
from hub_release.tasks.data import load_task_data
from hub_release.tasks.task import load_task, table_task
from hub_release.train.examples import pool_examples
from tests.harness.made_up import rows_of, write_rows, write_task, write_yaml


def task_of(folder, name, train, test):
    for split, texts in (("train", train), ("test", test)):
        rows = [[text, row % 2] for row, text in enumerate(texts)]
        write_rows(folder / f"{name}-{split}.csv", [["text", "label"], *rows])
    return load_task_data(table_task(folder / f"{name}-train.csv", folder / f"{name}-test.csv"), None)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("folds", [None, 3])
def test_no_copy_of_any_tasks_test_text_is_an_example(tmp_path, seed, folds):
    draw = random.Random(seed)
    cleanings = [str, str.upper, lambda text: text.replace("é", "e"), lambda text: text.replace(", ", " - ")]
    tasks, tested, offered = [], set(), set()
    for name, clean in zip("abcd", cleanings, strict=True):
        numbers = draw.sample(range(120), 70)
        texts = [clean(f"Café {number}, report") for number in numbers]
        tasks.append(task_of(tmp_path, name, texts[10:], texts[:10]))
        tested |= set(numbers[:10])
        offered |= set(numbers[10:])

    examples = pool_examples(tasks, folds)

    def number(text):
        return int("".join(filter(str.isdigit, text)))

    assert sorted(number(text) for text, _ in examples.inputs) == sorted(offered - tested)
    for part in examples.parts:
        assert [number(examples.inputs[own][0]) for own in part.examples] == list(
            map(number, part.rows.texts)
        )
    validated, trained = (
        {number(text) for part in examples.parts for text in part.data.splits[split].texts}
        for split in ("validation", "train")
    )
    assert not validated & trained
    assert bool(validated) == (folds is None)


def test_the_real_tasks_share_their_examples_and_no_test_paragraph(real_data):
    names = ["detection", "sentiment", "specificity", "commitments", "tcfd"]
    tasks = [load_task_data(load_task(name), real_data) for name in names]
    examples = pool_examples(tasks, None)

    def letters(text):
        return "".join(filter(str.isalpha, text)).lower()

    tested = {letters(text) for data in tasks for text in data.test.texts}
    assert not tested & {letters(text) for text, _ in examples.inputs}
    assert 1280 < len(examples.inputs) < 1330


def test_a_transliterated_copy_is_the_same_example_and_a_changed_word_is_not(tmp_path):
    shared = [" ".join(f"w{row}x{word}" for word in range(40)) for row in range(20)]
    endings = {"a": "rose by €5m", "b": "rose by EUR5m", "c": "fell by €5m"}
    a, b, c = (
        task_of(tmp_path, name, [f"{text} {ending}" for text in shared], ["one", "two"])
        for name, ending in endings.items()
    )
    assert [len(pool_examples([a, other], None).inputs) for other in (b, c)] == [20, 40]


def test_folds_keep_groups_and_copies_together_and_spread_a_rare_class(tmp_path):
    rows = [[f"text {row % 90}", int(row % 90 < 15), f"report {row % 90 // 3}"] for row in range(100)]
    write_rows(tmp_path / "rows.csv", [["text", "label", "report"], *rows])
    task = write_yaml(
        tmp_path / "t.yaml", name="t", kind="binary", labels=["no", "yes"], train="rows.csv", group="report"
    )
    examples = pool_examples([load_task_data(load_task(task), None)], 5)
    [part] = examples.parts
    folds = examples.folds[part.examples]
    assert part.cross_validated and len(part.data.test) == 100
    assert len(set(zip(part.rows.groups, folds, strict=True))) == 30
    assert set(folds[np.array(part.rows.labels) == 1]) == set(range(5))


def test_a_task_that_is_all_test_text_is_refused(tmp_path):
    texts = [row[0] for row in rows_of("binary", 30, 1)[1:]]
    other = load_task_data(load_task(write_task(tmp_path, train=30)), None)
    with pytest.raises(InputError, match="binary has too few texts"):
        pool_examples([other, task_of(tmp_path, "a", [f"text {n}" for n in range(30)], texts)], None)


def test_a_class_too_rare_for_a_test_split_is_scored_by_folds(tmp_path):
    write_rows(tmp_path / "t.csv", [["text", "label"], *([f"text {n}", int(n < 2)] for n in range(100))])
    data = load_task_data(load_task(tmp_path / "t.csv"), None)
    with pytest.raises(InputError, match="--folds 5"):
        pool_examples([data], None)
    assert sum(pool_examples([data], 5).parts[0].data.test.labels) == 2


def test_more_folds_than_texts_are_refused(tmp_path):
    with pytest.raises(InputError, match="cannot fill 10 folds"):
        pool_examples([task_of(tmp_path, "a", list("abcdefgh"), ["y", "z"])], 10)
