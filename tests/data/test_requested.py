import tempfile

import datasets
import pandas
import pytest
from huggingface_hub import constants

from hub_release.core.bundled import bundled
from hub_release.core.errors import InputError
from hub_release.tasks.loading import load_requested_tasks, load_task, load_tasks
from hub_release.tasks.options import TableOptions
from hub_release.tasks.rows import read_rows
from hub_release.tasks.sources import find_source
from hub_release.tasks.suites import suite_tasks, suites

TEXTS = [f"This is the text of row {row}." for row in range(12)]


def rows_of(task, data=None):
    return read_rows(task, find_source(task, data)).rows


def frame(**columns):
    return pandas.DataFrame(
        {"text": TEXTS} | {name: cells * (12 // len(cells)) for name, cells in columns.items()}
    )


def test_a_suite_has_its_own_versions_of_bundled_tasks(tmp_path):
    for name, task in zip(suites()["disclosure"], load_tasks(suite_tasks("disclosure")), strict=True):
        plain = load_task(name)
        assert (task.name, task.labels, task.only_if) == (name, plain.labels, plain.only_if)
        assert (task.suite, task.as_published, plain.suite) == ("disclosure", False, None)
    assert all(task.as_published for task in load_tasks([*suite_tasks(), *suite_tasks("extended")]))
    for parent in ("tcfd", "disclosure/tcfd"):
        (tmp_path / "mine.yaml").write_text(f"extends: {parent}\ntrain: mine.csv\n")
        mine = load_task(tmp_path / "mine.yaml")
        assert (mine.suite, mine.as_published, mine.downloads) == (None, False, None)


def test_the_disclosure_suite_reads_its_pinned_files_or_else_the_demo(real_data, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path))
    for task in load_tasks(suite_tasks("disclosure")):
        assert find_source(task, real_data).origin == task.downloads["train"].url
        assert find_source(task, bundled("training/demo")).demo
        for rows in rows_of(task, real_data).values():
            assert {row.label for row in rows} == set(range(len(task.labels)))


def test_given_folds_are_read_however_they_are_spelt(tmp_path):
    frame(verdict=["a", "b"], part=["1", "1.0", "2"]).to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "t.yaml").write_text(
        "{name: t, kind: multiclass, labels: [a, b], label: verdict, train: t.csv}"
    )
    for name in ("t.csv", "t.yaml"):
        [task] = load_requested_tasks([tmp_path / name], TableOptions(fold_column="Part"))
        assert [row.fold for row in rows_of(task)["train"]] == ["1", "1", "2"] * 4
    with pytest.raises(InputError, match=r"^table, row 2: the fold 'part' is empty"):
        rows_of(
            *load_requested_tasks(frame(label=["a", "b"], part=[1, None]), TableOptions(fold_column="part"))
        )
    whole = frame(label=["a", "b"], part=[1, 2])
    with pytest.raises(InputError, match="splits of its own"):
        rows_of(*load_requested_tasks(whole, TableOptions(test=whole, fold_column="part")))
    with pytest.raises(InputError, match="go with a --task"):
        load_requested_tasks([], TableOptions(fold_column="part"))


def test_a_dataframe_reads_like_its_file_and_shows_no_path(tmp_path, capsys):
    mixed = frame(label=[1, "no", None, True])
    mixed.to_csv(tmp_path / "t.csv", index=False)
    first, second = load_requested_tasks([mixed, mixed])
    rows = rows_of(first)["train"]
    assert (first.name, second.name, find_source(first, None).origin) == ("table", "table-2", "table")
    assert tempfile.gettempdir() not in capsys.readouterr().err
    assert [row[:3] for row in rows] == [row[:3] for row in rows_of(load_task(tmp_path / "t.csv"))["train"]]


def test_a_dataset_keeps_its_class_names_and_splits():
    names = datasets.ClassLabel(names=["spam", "ham"])
    whole = datasets.Dataset.from_dict({"text": TEXTS, "label": [0, 1] * 6}).cast_column("label", names)
    [task] = load_requested_tasks(datasets.DatasetDict(train=whole, dev=whole.select([3, 0])))
    assert task.labels == ["spam", "ham"]
    assert [row[:3] for row in rows_of(task)["validation"]] == [(TEXTS[3], None, 1), (TEXTS[0], None, 0)]


def test_several_label_columns_are_one_multilabel_task():
    [task] = load_requested_tasks(
        frame(air=[0, 1], soil=[1, 1, 0], paid=[0, 1]), TableOptions(label_column=["Soil", "air"])
    )
    assert (task.kind, task.labels) == ("multilabel", ["soil", "air"])
    assert [row.label for row in rows_of(task)["train"]][:3] == [(1, 0), (1, 1), (0, 0)]


@pytest.mark.parametrize(
    ("requests", "options", "cause"),
    [
        ("tcfd", {}, "a list"),
        ([3], {}, "is not a task"),
        (frame().iloc[:0], {}, "is empty"),
        ({"holdout": frame()}, {}, "Give train"),
        (["tcfd"], {"test": frame()}, "--test goes with"),
        (["tcfd"], {"label_column": "x"}, "go with a --task that is a table"),
    ],
)
def test_an_invalid_request_is_refused(requests, options, cause):
    with pytest.raises(InputError, match=cause):
        load_requested_tasks(requests, TableOptions(**options))
