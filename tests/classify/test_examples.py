import random
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from hub_release import evaluate_models
from hub_release.classify.examples import TaskLoader, pool_examples
from hub_release.classify.protocols import load_protocol
from hub_release.core.errors import InputError
from hub_release.tasks.leakage import linked_rows
from hub_release.tasks.loading import load_requested_tasks, load_task, load_tasks
from hub_release.tasks.options import TableOptions
from hub_release.tasks.sources import find_source
from hub_release.tasks.suites import suite_tasks
from tests.evaluation.made_up import rows_of, write_rows, write_task, write_yaml


def rows_for(tasks, folds=None, data=None, splits="paper"):
    return TaskLoader(data, splits, folds).task_data(tasks, load_protocol("fast"))


def task_of(folder, name, train, test=None, **columns):
    for split, texts in (("train", train), ("test", test or ())):
        rows = [[text, row % 2, row % 4] for row, text in enumerate(texts)]
        write_rows(folder / f"{name}-{split}.csv", [["text", "label", "part"], *rows])
    test_option = {"test": folder / f"{name}-test.csv"} if test else {}
    return load_requested_tasks([folder / f"{name}-train.csv"], TableOptions(**test_option, **columns))[0]


def versions(draw, families):
    """Make texts in one to four versions each, as reports repeat them. The first word names the family."""
    edits = [
        lambda text: text.replace("2020", str(draw.randint(2021, 2030))),
        lambda text: f"{text} {draw.choice(['Thanks', 'Source: ours'])}",
        str.upper,
        lambda text: text.replace(" ", "  ").replace("é", "e"),
    ]
    texts = []
    for family in families:
        wording = random.Random(family)
        text = f"f{family} café in 2020 " + " ".join(
            f"w{wording.randrange(500)}" for _ in range(wording.randint(25, 60))
        )
        texts += [text, *(edit(text) for edit in draw.sample(edits, draw.randint(0, 3)))]
    return draw.sample(texts, len(texts))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("count", [1, 2], ids=["alone", "together"])
@pytest.mark.parametrize(
    "way", ["drawn", "strict", "test file", "folds", "folds and test file", "fold column"]
)
def test_no_split_parts_near_duplicates(tmp_path, seed, count, way):
    draw = random.Random(seed)
    tasks = [
        task_of(
            tmp_path,
            name,
            versions(draw, draw.sample(range(90), 70)),
            versions(draw, draw.sample(range(90), 12)) if "test file" in way else None,
            fold_column="part" if way == "fold column" else None,
        )
        for name in "ab"[:count]
    ]
    loaded = rows_for(tasks, 3 if "folds" in way else None, splits="strict" if way == "strict" else "paper")
    sides = {
        (text.split()[0].lower(), split.folds[row] if split.folds else name)
        for data in loaded
        for name, split in data.splits.items()
        for row, text in enumerate(split.texts)
    }
    assert len(sides) == len({family for family, _ in sides}) > 50
    assert len({side for _, side in sides}) >= 3


@pytest.mark.parametrize("seed", range(5))
def test_rows_are_linked_as_comparing_every_pair_links_them(seed):
    draw = random.Random(seed)
    texts = []
    for _ in range(120):
        words = draw.choice(texts).split() if texts and draw.random() < 0.7 else []
        words = words or [f"w{draw.randrange(30)}" for _ in range(draw.randint(1, 70))]
        start = draw.randrange(len(words))
        words[start : start + draw.randint(0, 2)] = [f"w{draw.randrange(30)}"]
        texts.append(" ".join(words))
    shingles = [{tuple(w[at : at + 3]) for at in range(max(1, len(w) - 2))} for w in map(str.split, texts)]
    near = np.zeros((len(texts),) * 2)
    for (a, ours), (b, theirs) in combinations(enumerate(shingles), 2):
        near[a, b] = len(ours & theirs) / len(ours | theirs) >= 0.8
    components = connected_components(near, directed=False)[1].tolist()
    assert linked_rows([(text, None) for text in texts]) == list(map(components.index, components))
    assert 10 < len(set(components)) < 110


@pytest.mark.parametrize("folds", [None, 3])
def test_random_labels_on_yearly_versions_score_as_chance(tmp_path, folds):
    draw = random.Random(0)
    texts = [(" ".join(f"w{draw.randrange(300)}" for _ in range(9)), draw.choice("ab")) for _ in range(300)]
    rows = [[f"In {year}, {text}", label] for text, label in texts for year in (2021, 2022, 2023)]
    write_rows(tmp_path / "t.csv", [["text", "label"], *rows])
    [result] = evaluate_models(
        ["tfidf"], tmp_path, tasks=[tmp_path / "t.csv"], seeds=1, folds=folds, baselines=False
    )
    assert result.score < 70
    assert 3 * len(set(result.details["examples"])) == len(result.gold)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("folds", [None, 3])
def test_no_copy_of_any_tasks_test_text_is_an_example(tmp_path, seed, folds):
    draw = random.Random(seed)
    cleanings = [str, str.upper, lambda text: text.replace("é", "e"), lambda text: text.replace(", ", " - ")]
    tasks = []
    tested = set()
    offered = set()
    for name, clean in zip("abcd", cleanings, strict=True):
        numbers = draw.sample(range(120), 70)
        texts = [clean(f"Café {number}, report") for number in numbers]
        tasks.append(task_of(tmp_path, name, texts[10:], texts[:10]))
        tested |= set(numbers[:10])
        offered |= set(numbers[10:])

    def numbers_in(rows):
        return [int("".join(filter(str.isdigit, text))) for text, _ in rows]

    loaded = rows_for(tasks, folds)
    fitted_numbers = []
    for name in ("train", "validation"):
        splits = [data.splits[name] for data in loaded]
        inputs, indices_by_task = pool_examples(splits)
        for split, indices in zip(splits, indices_by_task, strict=True):
            assert numbers_in(inputs[index] for index in indices) == numbers_in(split.inputs)
        fitted_numbers += numbers_in(inputs)
    assert sorted(fitted_numbers) == sorted(offered - tested)
    assert bool(len(loaded[0].validation)) == (folds is None)


@pytest.mark.long
def test_the_disclosure_tasks_share_their_examples_and_no_test_paragraph(real_data):
    tasks = rows_for(load_tasks(suite_tasks("disclosure")), data=real_data)
    inputs = pool_examples([data.train for data in tasks])[0]

    def letters(text):
        return "".join(filter(str.isalpha, text)).lower()

    assert not {letters(text) for data in tasks for text in data.test.texts} & {letters(t) for t, _ in inputs}
    assert 1140 < len(inputs) < 1180
    assert [len(data.test) for data in tasks] == [400, 320, 320, 320, 400]


def test_a_transliterated_copy_is_the_same_example_and_a_changed_word_is_not(tmp_path):
    shared = [" ".join(f"w{row}x{word}" for word in range(40)) for row in range(20)]
    endings = {"a": "rose by €5m", "b": "rose by EUR5m", "c": "fell by €5m"}
    tasks = [task_of(tmp_path, name, [f"{text} {end}" for text in shared]) for name, end in endings.items()]
    a, b, c = (data.train for data in rows_for(tasks, 2))
    assert [len(pool_examples([a, other])[0]) for other in (b, c)] == [20, 40]


def test_folds_keep_groups_and_copies_together_and_spread_a_rare_class(tmp_path):
    rows = [[f"text {row % 90}", int(row % 90 < 15), f"report {row % 90 // 3}"] for row in range(100)]
    write_rows(tmp_path / "rows.csv", [["text", "label", "report"], *rows])
    task = write_yaml(
        tmp_path / "t.yaml", name="t", kind="binary", labels=["no", "yes"], train="rows.csv", group="report"
    )
    [data] = rows_for([load_task(task)], 5)
    assert data.cross_validated and data.test.texts == [row[0] for row in rows]
    assert len(set(zip(data.test.groups, data.test.folds, strict=True))) == 30
    assert set(data.test.where(data.test.labels).folds) == set(range(5))


def test_given_folds_are_kept_but_for_a_near_duplicate_which_is_counted(tmp_path):
    task = task_of(tmp_path, "a", [*(f"text {n}" for n in range(41)), "TEXT 0"], fold_column="part")
    [data] = rows_for([task])
    assert data.test.folds == [*(row % 4 for row in range(41)), 0]
    assert any(
        note.text.startswith("Rows moved") and note.text.endswith(": 1.") for note in data.record.notes
    )
    with pytest.raises(InputError, match="Leave out --folds"):
        rows_for([task], 3)


def test_a_task_that_is_all_test_text_is_refused(tmp_path):
    texts = [row[0] for row in rows_of("binary", 30, 1)[1:]]
    tasks = [load_task(write_task(tmp_path, train=30)), task_of(tmp_path, "a", list("abcdefgh"), texts)]
    with pytest.raises(InputError, match="binary has too few texts"):
        rows_for(tasks)


def test_a_class_too_rare_for_a_test_split_is_scored_by_folds(tmp_path):
    write_rows(tmp_path / "t.csv", [["text", "label"], *([f"text {n}", int(n < 2)] for n in range(100))])
    with pytest.raises(InputError, match="--folds 5"):
        rows_for([load_task(tmp_path / "t.csv")])
    assert sum(rows_for([load_task(tmp_path / "t.csv")], 5)[0].test.labels) == 2


@pytest.mark.parametrize(("rows", "rare", "warned"), [(430, 215, True), (2000, 20, True), (2000, 200, False)])
def test_a_small_test_split_or_class_gets_a_warning_that_names_folds(tmp_path, rows, rare, warned):
    write_rows(
        tmp_path / "t.csv", [["text", "label"], *([f"text n{n}x", "ab"[n < rare]] for n in range(rows))]
    )
    task = load_task(tmp_path / "t.csv")
    assert any("--folds" in note.advice for note in rows_for([task])[0].record.notes) == warned
    assert not rows_for([task], 5)[0].warnings


def test_the_refusal_of_a_single_class_names_no_password(tmp_path, monkeypatch):
    write_rows(tmp_path / "t.csv", [["text", "label"], *([f"text n{n}x", "no"] for n in range(40))])
    task = load_task(
        write_yaml(tmp_path / "t.yaml", name="t", kind="binary", labels=["no", "yes"], train="t.csv")
    )
    source = replace(find_source(task, None), origin="https://me:SECRET@127.0.0.1/t.csv?sig=SECRET")
    monkeypatch.setattr("hub_release.classify.data.find_source", lambda *_: source)
    with pytest.raises(InputError, match=r"task t \(t\.csv\) has the same label"):
        rows_for([task])


def test_more_folds_than_texts_are_refused(tmp_path):
    with pytest.raises(InputError, match="too few texts to fill 10 folds"):
        rows_for([task_of(tmp_path, "a", list("abcdefgh"), ["y", "z"])], 10)
