import random
from collections import Counter
from itertools import combinations

import pytest
from sklearn.model_selection import train_test_split

from hub_release.classify.data import cap_rows, load_task_data
from hub_release.tasks.loading import load_task
from tests.data.saving import labelled, make_task, save

THREE_CLASSES = {"kind": "multiclass", "labels": ["none", "net-zero", "reduction"]}


def row_numbers(data):
    """Return the row numbers of each split, which the texts end with."""
    return [[int(text.split()[-1]) for text in split.texts] for split in data.splits.values()]


def sklearn_split(count, strata):
    """Split row numbers 80/10/10 with scikit-learn, as the paper does."""
    train, rest = train_test_split(list(range(count)), test_size=0.2, random_state=42, stratify=strata)
    rest_strata = strata and [strata[index] for index in rest]
    return [train, *train_test_split(rest, test_size=0.5, random_state=42, stratify=rest_strata)]


def drawn(seed, choices):
    generator = random.Random(seed)
    return generator.choices(choices, k=generator.randint(90, 200))


def test_given_splits_are_used_unchanged(tmp_path):
    tables = {split: labelled([0, 1, 1], split) for split in ("train", "validation", "test")}
    data = load_task_data(make_task(tmp_path, tables), None)
    for name, split in data.splits.items():
        assert split.texts == [f"{name} {index}" for index in range(3)]


@pytest.mark.parametrize("seed", range(5))
def test_validation_is_a_stratified_tenth_of_train(tmp_path, seed):
    labels = drawn(seed, range(3))
    data = load_task_data(
        make_task(
            tmp_path, {"train": labelled(labels), "test": labelled([2, 1, 0], "test")}, **THREE_CLASSES
        ),
        None,
    )
    expected = train_test_split(list(range(len(labels))), test_size=0.1, random_state=42, stratify=labels)
    assert row_numbers(data) == [*expected, [0, 1, 2]]
    assert data.train.labels == [labels[index] for index in expected[0]]


@pytest.mark.parametrize("seed", range(5))
def test_one_table_is_split_as_scikit_learn_splits_its_raw_column(tmp_path, seed):
    ids = drawn(seed, range(3))
    assert row_numbers(
        load_task_data(make_task(tmp_path, {"train": labelled(ids)}, **THREE_CLASSES), None)
    ) == sklearn_split(len(ids), ids)

    names = [THREE_CLASSES["labels"][index] for index in ids]
    save(tmp_path / "benchmarks/netzero_reduction_data", "train", [["text", "target"], *labelled(names)[1:]])
    assert row_numbers(load_task_data(load_task("netzero"), tmp_path)) == sklearn_split(len(names), names)

    flags = [["text", "Water", "Forest", "Biodiversity", "Nature"]]
    flags += [[f"row {row}", *(int(index == column) for column in range(4))] for row, index in enumerate(ids)]
    save(tmp_path / "benchmarks/wfb_nature", "train", flags)
    assert row_numbers(load_task_data(load_task("wfb"), tmp_path)) == sklearn_split(len(ids), None)


def test_retrieval_is_stratified_by_grade_and_then_made_binary(tmp_path):
    grades = drawn(0, [0, 0, 1, 2, 3])
    rows = [[f"question {row}", f"paragraph {row // 4}", float(grade)] for row, grade in enumerate(grades)]
    table = [["question", "paragraph", "relevance"], ["unlabelled", "paragraph", ""], *rows]
    save(tmp_path / "benchmarks/climretrieve", "report_level", table)
    data = load_task_data(load_task("retrieval"), tmp_path)
    expected = sklearn_split(len(grades), grades)
    assert row_numbers(data) == expected
    assert data.test.pairs == [f"paragraph {row // 4}" for row in expected[2]]
    assert data.test.labels == [int(grades[row] >= 1) for row in expected[2]]

    strict = load_task_data(load_task("retrieval"), tmp_path, "strict")
    assert set(data.train.pairs) & set(data.test.pairs)
    assert not set(strict.train.pairs) & set(strict.test.pairs)
    assert (strict.record.splits, sum(strict.record.rows.values())) == ("strict", len(grades))


def grouped(groups, first=0):
    rows = [
        [f"row {first + row}", group % 2, group if row % 2 else float(group)]
        for row, group in enumerate(groups)
    ]
    return [["text", "label", "doc"], *rows]


def share_a_group(data):
    return any(set(one.groups) & set(other.groups) for one, other in combinations(data.splits.values(), 2))


@pytest.mark.parametrize("seed", range(10))
def test_a_group_stays_on_one_side_and_no_row_is_lost(tmp_path, seed):
    groups = drawn(seed, range(40))
    data = load_task_data(make_task(tmp_path, {"train": grouped(groups)}, group="doc"), None)
    assert not share_a_group(data)
    assert sorted(row for split in row_numbers(data) for row in split) == list(range(len(groups)))
    assert data.test.groups == [str(groups[row]) for row in row_numbers(data)[2]]


def test_given_splits_that_share_a_group_are_kept_with_a_note_unless_strict(tmp_path):
    task = make_task(tmp_path, {"train": grouped(range(40)), "test": grouped(range(9), 40)}, group="doc")
    as_published = load_task_data(task, None)
    strict = load_task_data(task, None, "strict")
    assert share_a_group(as_published) and "of 9 test rows share a 'doc'" in " ".join(
        map(str, as_published.record.notes)
    )
    assert not share_a_group(strict) and sum(strict.record.rows.values()) == 49


@pytest.mark.parametrize(("as_published", "splits"), [(True, "strict"), (False, "paper")])
def test_duplicates_are_dropped_from_training_and_the_test_rows_kept(tmp_path, as_published, splits):
    long = " ".join(f"word{index}" for index in range(40))
    tables = {
        "train": [*labelled([0, 1] * 3), ["SEEN  twice", 0], [f"{long} more", 1], ["held 0", 0]],
        "validation": [*labelled([0, 1], "held"), ["seen twice", 0]],
        "test": [["text", "label"], ["Seen twice", 0], [long, 1]],
    }
    data = load_task_data(make_task(tmp_path, tables, as_published=as_published), None, splits)
    assert data.train.texts == [f"row {index}" for index in range(6)]
    assert (data.validation.texts, data.test.texts) == (["held 0", "held 1"], ["Seen twice", long])
    assert "dropped from train: 3" in data.record.notes[1].text


def test_a_class_of_one_row_gives_a_plain_shuffle_that_says_so(tmp_path):
    data = load_task_data(make_task(tmp_path, {"train": labelled([0, 1] * 20 + [2])}, **THREE_CLASSES), None)
    assert row_numbers(data) == sklearn_split(41, None)
    assert "plain shuffle" in data.record.notes[0].text


def test_capping_keeps_proportions_and_rare_classes(tmp_path):
    labels = [0] * 300 + [1] * 97 + [2] * 3
    tables = {
        "train": labelled(labels),
        "validation": labelled([0, 1], "held"),
        "test": labelled(labels, "test"),
    }
    data = load_task_data(make_task(tmp_path, tables, **THREE_CLASSES), None)
    capped = cap_rows(data, 40, 3)
    assert Counter(capped.train.labels) == {0: 29, 1: 10, 2: 1}
    assert (capped.test.labels, capped.validation) == ([0, 1, 2], data.validation)
    assert capped.train.labels == [labels[row] for row in row_numbers(capped)[0]]
    assert capped.record.rows == {"train": 40, "validation": 2, "test": 3}
    assert capped.record.hash != data.record.hash and "train 40 of 400" in capped.record.notes[0].text
    assert cap_rows(data, 40, 3) == capped
    assert cap_rows(data, None, 400) == data


def test_the_real_copies_have_their_documented_sizes(real_data):
    sizes = {"sentiment": [900, 100, 320], "tcfd": [1170, 130, 400], "netzero": [2747, 343, 344]}
    for name, expected in sizes.items():
        assert list(load_task_data(load_task(name), real_data).record.rows.values()) == expected
    weather = load_task_data(load_task("wximpact"), real_data)
    assert not share_a_group(weather)
    assert (weather.record.dropped_unlabelled, sum(weather.record.rows.values())) == (1, 585)
    articles = [len(set(split.groups)) for split in weather.splits.values()]
    assert [round(100 * count / sum(articles)) for count in articles] == [70, 15, 15]
