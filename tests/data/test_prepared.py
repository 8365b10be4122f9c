import csv
import hashlib
import random
from collections import Counter

import pytest
from huggingface_hub import constants

from hub_release.classify.data import load_task_data
from hub_release.classify.examples import TaskLoader, group_by_classifier
from hub_release.classify.protocols import load_protocol
from hub_release.core.errors import InputError
from hub_release.core.settings import parse
from hub_release.tasks.downloads import fetch_pinned
from hub_release.tasks.leakage import similar_rows
from hub_release.tasks.loading import load_task, load_tasks
from hub_release.tasks.preparation import prepare_rows
from hub_release.tasks.suites import suite_tasks, suite_text_kinds
from hub_release.tasks.task import Task


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))


def pinned(folder, name, rows, **keys):
    path = folder / "data" / f"{name}.csv"
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *rows])
    checksum = hashlib.sha256(path.read_bytes()).hexdigest()
    return {"url": f"http://127.0.0.1:9/{name}.csv", "sha256": checksum} | keys


def prepared(folder, labels, kind="multiclass", **steps):
    task = parse(Task, {"name": "t", "kind": kind, "labels": labels, "label": "label", "prepare": steps}, "t")
    data = load_task_data(task, folder / "data", draw=())
    _, note = prepare_rows(task, [fetch_pinned(file, folder / "data") for file in task.prepare.files])
    return dict(zip(data.train.texts, data.train.labels, strict=True)), note


def test_each_text_is_cleaned_and_kept_once_if_its_label_is_clear(tmp_path):
    first = [("<p>Sun&amp;wind</p><p>now</p>", "solar"), ("Two minds", "solar"), ("Unlisted", "other")]
    second = [("sun&wind, now", "wind"), ("two minds.", "dams"), ("one two three four", "dams")]
    rows, note = prepared(
        tmp_path,
        ["energy", "water"],
        files=[pinned(tmp_path, "a", first), pinned(tmp_path, "b", second)],
        classes={"energy": ["solar", "wind"], "water": ["dams"]},
        strip_html=True,
        max_words=3,
    )
    assert rows == {"Sun&wind now": 0, "one two three": 1}
    assert "6 rows with 4 distinct texts" in note and "2 without one clear label" in note


def test_files_that_flag_one_class_each_are_joined_on_their_shared_texts(tmp_path):
    water = pinned(tmp_path, "w", [("both", 1), ("none", 0), ("wood", 0), ("unshared", 1)], flags="water")
    forest = pinned(tmp_path, "f", [("wood", 1), ("none", 0), ("both", 1)], flags="forest")
    rows, note = prepared(tmp_path, ["water", "forest"], "multilabel", files=[water, forest])
    assert rows == {"both": [1, 1], "none": [0, 0], "wood": [0, 1]}
    assert note == (
        "Prepared from 7 rows with 4 distinct texts. "
        "Texts left out: 1 without one clear label among the classes."
    )


def test_a_bad_flag_names_its_file_without_the_password(tmp_path):
    file = pinned(tmp_path, "w", [("text", 2)], flags="water", url="http://me:SECRET@127.0.0.1:9/w.csv?sig=1")
    with pytest.raises(InputError, match=r"^http://127.0.0.1:9/w.csv, row 2: 'flags' needs 0 or 1"):
        prepared(tmp_path, ["water", "forest"], "multilabel", files=[file])


@pytest.mark.parametrize("seed", range(3))
def test_caps_draw_the_same_texts_in_any_order_of_rows(tmp_path, seed):
    draw = random.Random(seed)
    rows = [(f"text {number}", draw.choice("aaab")) for number in range(80)]
    kept_rows = []
    for name in ("first", "second"):
        draw.shuffle(rows)
        kept_rows.append(
            prepared(tmp_path, ["a", "b"], files=[pinned(tmp_path, name, rows)], max_texts_per_class=9)
        )
    assert kept_rows[0] == kept_rows[1] and Counter(kept_rows[0][0].values()) == {0: 9, 1: 9}
    assert "62 over the cap" in kept_rows[0][1]


def test_a_class_that_the_task_lacks_is_refused(tmp_path):
    with pytest.raises(InputError, match="the class 'c', which is not among 'labels'"):
        prepared(tmp_path, ["a", "b"], files=[pinned(tmp_path, "a", [])], classes={"c": ["x"]})


def test_a_name_means_one_set_of_rows():
    assert load_task("sentiment").suite is None
    [alone] = group_by_classifier([load_task("sentiment")], load_protocol("fast"))
    [tweets] = group_by_classifier([load_task("climate/climate_stance")], load_protocol("fast"))
    assert [task.name for task in alone + tweets] == ["sentiment", "climate_eng", "climate_stance"]


def test_every_task_of_the_suite_has_a_kind_of_text_a_credit_and_a_licence():
    tasks = load_tasks(suite_tasks("climate"))
    kinds = suite_text_kinds("climate")
    assert list(kinds) == ["company", "policy", "debate"]
    assert [task.name for task in tasks] == [name for names in kinds.values() for name in names]
    assert all(task.citation and task.license and task.prepare and task.folds == 2 for task in tasks)


@pytest.mark.long
def test_the_suite_scores_every_text_with_groups_and_near_duplicates_on_one_side(real_data):
    protocol = load_protocol("fast")
    loader = TaskLoader(real_data)
    for group in group_by_classifier(load_tasks(suite_tasks("climate")), protocol):
        tasks = loader.task_data(group, protocol)
        sides = [
            [data.test.where(row_fold == fold for row_fold in data.test.folds) for data in tasks]
            for fold in (0, 1)
        ]
        first, second = ([row for split in side for row in split.inputs] for side in sides)
        assert not similar_rows(first, second)
        for data, one, other in zip(tasks, *sides, strict=True):
            assert len(one) + len(other) == len(data.train) <= 2_000
            assert not one.rows_sharing_a_group(other)
            for fold in (one, other):
                assert min(fold.class_counts(data.task.labels).values()) > 30
