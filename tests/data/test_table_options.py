"""Pairs, groups, folders and a label a row, through the options that all commands share."""

import dataclasses
import json
import random

import datasets
import pandas
import pytest
import typer

from hub_release import audit_tasks, evaluate_models
from hub_release.classify.data import load_task_data
from hub_release.cli.main import app
from hub_release.core.errors import InputError
from hub_release.tasks.loading import load_requested_tasks, load_task
from hub_release.tasks.options import TableOptions
from tests.data.test_audit import tokenizer  # noqa: F401
from tests.data.test_requested import TEXTS, frame, rows_of

TOPICS = ["water", "energy", "waste"]


def task_of(request, **options):
    [task] = load_requested_tasks([request], TableOptions(**options))
    return task


def labels_of(task, split="train"):
    return [row.label for row in rows_of(task)[split]]


def companies(seed=0):
    """Each of 20 companies has a word and a label of its own, so nothing carries over to another."""
    generator = random.Random(seed)
    rows = [
        (f"firm{company} " + " ".join(generator.choices("abcdefgh", k=4)), "xy"[company % 2], f"C{company}")
        for company in range(20)
        for _ in range(6)
    ]
    return pandas.DataFrame(rows, columns=["text", "label", "company"])


@pytest.mark.parametrize("command", ["evaluate", "train", "audit", "init"])
def test_every_command_takes_every_table_option(command):
    names = {parameter.name for parameter in typer.main.get_command(app).commands[command].params}
    assert names >= {field.name for field in dataclasses.fields(TableOptions)}


def test_two_text_columns_are_a_pair_in_the_order_given():
    table = frame(reply=["one", "two"], label=["a", "b"])
    assert rows_of(task_of(table, text_column=["reply", "text"]))["train"][1].input == ("two", TEXTS[1])
    for columns in (["text", "Text"], ["text", "reply", "label"]):
        with pytest.raises(InputError, match="--text-column"):
            task_of(table, text_column=columns)


def test_a_second_text_is_read_or_named(capsys):
    assert task_of(frame(text_pair=["one", "two"], label=["a", "b"])).pair == "text_pair"
    assert "is not read" not in capsys.readouterr().err
    assert task_of(frame(evidence=TEXTS[::-1], label=["a", "b"])).pair is None
    assert "--text-column 'text' --text-column 'evidence'" in capsys.readouterr().err


def test_a_group_is_never_scored_by_a_classifier_that_saw_it(tmp_path):
    table = companies()
    options = {"tasks": table, "seeds": 1, "folds": 4, "baselines": False}
    [by_row] = evaluate_models(["tfidf"], tmp_path, **options)
    [by_group] = evaluate_models(["tfidf"], tmp_path, group_column="company", **options)
    assert by_row.score > 90 and by_group.score < 70
    assert (
        table.groupby("company")
        .apply(lambda rows: len({by_group.details["fold_of_row"][index] for index in rows.index}))
        .eq(1)
        .all()
    )


@pytest.mark.parametrize(
    ("name", "values", "is_named"),
    [
        ("Company", ["a", "b", "c"], True),
        ("doc_id", [1, 2, 3], True),
        ("supplier", [f"s{number}" for number in range(20)], True),
        ("year", list(range(2000, 2020)), False),
        ("status", ["old", "new"], False),
        ("company", [f"s{number}" for number in range(120)], False),
    ],
)
def test_an_unused_column_of_groups_is_named(tmp_path, capsys, name, values, is_named):
    table = companies().drop(columns="company").assign(**{name: values * (120 // len(values))})
    table.to_csv(tmp_path / "t.csv", index=False)
    task_of(tmp_path / "t.csv", group_column=name)
    assert "--group-column" not in capsys.readouterr().err
    task_of(tmp_path / "t.csv")
    assert (f"--group-column '{name}'" in capsys.readouterr().err) == is_named


@pytest.mark.parametrize("folds", [None, 4])
def test_audit_takes_the_options_and_finds_no_group_on_both_sides(tokenizer, folds):  # noqa: F811
    table = companies().rename(columns={"text": "words"})
    options = {"text_column": "words", "group_column": "company", "folds": folds}
    [audit] = audit_tasks([table], tokenizer=tokenizer, max_length=6, **options)
    assert (audit.rows, audit.test_rows, audit.truncation.rows) == (120, 120 if folds else 12, 120)
    assert (audit.test_rows_in_train, audit.same_group_in_train) == (0, 0)


@pytest.mark.parametrize("seed", range(3))
def test_a_label_a_row_is_united_as_pandas_does_or_else_counted(seed):
    generator = random.Random(seed)
    rows = [(f"Text number {generator.randrange(40)}", generator.choice(TOPICS)) for _ in range(80)]
    table = pandas.DataFrame(rows, columns=["text", "label"])
    truth = pandas.crosstab(table.text, table.label).clip(upper=1)
    task = task_of(table, multilabel=True)
    united = rows_of(task)["train"]
    assert sorted((row.text, row.label) for row in united) == [
        (text, tuple(flags)) for text, flags in truth[task.labels].iterrows()
    ]
    conflicting = (table.groupby("text").label.transform("nunique") > 1).sum()
    notes = load_task_data(task_of(table), None).record.notes
    assert any((note.topic, note.counts) == ("conflicting-labels", (conflicting, 80)) for note in notes)


def test_plain_copies_in_a_multilabel_table_stay():
    table = pandas.concat([frame(label=["a;b", "a"])] * 2)
    assert len(labels_of(task_of(table))) == 24


def test_ids_get_the_names_of_label_text_and_keep_their_hash(capsys):
    ids = frame(label=[0, 1, 2])
    named = task_of(ids.assign(label_text=TOPICS * 4))
    assert (named.labels, labels_of(named)) == (TOPICS, [0, 1, 2] * 4)
    assert load_task_data(named, None).record.hash == load_task_data(task_of(ids), None).record.hash
    binary = task_of(frame(label=[0, 1], label_text=["sound", "broken"]))
    assert (binary.kind, binary.labels) == ("binary", ["sound", "broken"])
    assert task_of(frame(label=[0, 1], label_text=TEXTS)).labels == ["0", "1"]
    assert "row 3: 'label_text' gives the id 0 a second name" in capsys.readouterr().err


def test_a_word_among_ids_is_named(capsys):
    assert "n/a" in task_of(frame(label=["0", "1", "n/a"])).labels
    assert "'n/a' is a class among numbers" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("columns", "labels", "row_count"),
    [
        ({"label": [0, 1, 2, -1]}, ["0", "1", "2"], 9),
        ({"label": [0, 1, -1], "label_text": ["a", "b", "unlabeled"]}, ["a", "b"], 8),
        ({"label": [-1, 0, 1], "label_text": ["bad", "fair", "good"]}, ["bad", "fair", "good"], 12),
        ({"label": [-1, 0, 1]}, ["-1", "0", "1"], 12),
        ({"label": [-1, 1]}, ["-1", "1"], 12),
        ({"stance": [-1, 0, 1, 2]}, ["-1", "0", "1", "2"], 12),
    ],
)
def test_minus_one_is_no_label_unless_it_may_end_a_scale(columns, labels, row_count):
    task = task_of(frame(**columns))
    assert (task.labels, len(labels_of(task))) == (labels, row_count)


def dataset(labels):
    rows = datasets.Dataset.from_dict({"text": TEXTS, "label": labels * (12 // len(labels))})
    return rows.cast_column("label", datasets.ClassLabel(names=TOPICS))


def test_a_saved_dataset_keeps_its_splits_shards_and_class_names(tmp_path):
    splits = datasets.DatasetDict(train=dataset([0, 1, 2, -1]), test=dataset([2, 1]))
    splits.save_to_disk(tmp_path / "saved.v2", num_shards={"train": 2, "test": 1})
    task = load_task(tmp_path / "saved.v2")
    assert (task.name, task.labels) == ("saved.v2", TOPICS)
    assert (labels_of(task), labels_of(task, "test")) == ([0, 1, 2] * 3, [2, 1] * 6)
    one_by_one = task_of(tmp_path / "saved.v2/train", test=tmp_path / "saved.v2/test")
    assert rows_of(one_by_one) == rows_of(task)
    with pytest.raises(InputError, match="holds the splits"):
        task_of(tmp_path / "saved.v2", test=tmp_path / "saved.v2/test")


def test_secret_test_labels_leave_the_validation_split_to_score():
    splits = datasets.DatasetDict(train=dataset([0, 1, 2]), validation=dataset([1]), test=dataset([-1]))
    assert set(rows_of(task_of(splits))) == {"train", "validation"}


def test_a_folder_of_tables_keeps_its_splits_and_a_label_called_none(tmp_path):
    frame(label=["None", "some"]).to_csv(tmp_path / "train.csv", index=False)
    frame(label=["some"]).to_csv(tmp_path / "dev.csv", index=False)
    task = task_of(tmp_path)
    assert (task.labels, labels_of(task, "validation")) == (["None", "some"], [1] * 12)


@pytest.mark.parametrize("name", ["", "notes.txt", "state.json"])
def test_another_folder_is_told_what_is_expected(tmp_path, name):
    if name:
        (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match="Give one table, a folder"):
        task_of(tmp_path)


def test_a_folder_does_not_hide_a_bundled_task(tmp_path, monkeypatch):
    (tmp_path / "sentiment").mkdir()
    monkeypatch.chdir(tmp_path)
    assert not task_of("sentiment").from_table


def test_a_json_array_is_a_table(tmp_path):
    (tmp_path / "export.json").write_text(json.dumps(frame(topic=TOPICS).to_dict("records"), indent=1))
    for task in (
        load_task(tmp_path / "export.json"),
        task_of(tmp_path / "export.json", label_column="topic"),
    ):
        assert [task.labels[label] for label in labels_of(task)] == TOPICS * 4


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_last_row_of_totals_is_named_and_left_out(tmp_path, capsys, suffix):
    rows = [["Total", 1], *frame(label=[0, 1]).values.tolist(), ["Total", 7]]
    table = pandas.DataFrame(rows, columns=["text", "label"])
    path = tmp_path / f"t.{suffix}"
    (table.to_csv if suffix == "csv" else table.to_excel)(path, index=False)
    assert labels_of(task_of(path)) == [1] + [0, 1] * 6
    assert "row 15 is taken for a row of totals" in capsys.readouterr().err


def test_the_national_pledges_are_split_by_country_as_they_are(real_data):
    path = real_data / "pinned/ndc/linkages.csv"
    task = task_of(path, label_column="goal", group_column="country", multilabel=True)
    assert (task.text, len(task.labels)) == ("ndc_text", 17)
    data = load_task_data(task, None)
    assert not set(data.train.groups) & set(data.test.groups)
