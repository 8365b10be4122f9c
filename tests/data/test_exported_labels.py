"""Labels as annotation tools, pandas and spreadsheets write them."""

import json
import random

import numpy
import pandas
import pytest

from hub_release.core.errors import InputError
from hub_release.tasks.loading import load_requested_tasks
from hub_release.tasks.options import TableOptions
from hub_release.tasks.rows import read_rows
from hub_release.tasks.sources import find_source
from tests.data.test_requested import frame, rows_of

NAMES = ["air", "farmer's soil", "mer salée"]


def read(table, folder, suffix="csv", **options):
    path = folder / f"t.{suffix}"
    if suffix == "csv":
        table.to_csv(path, index=False)
    else:
        table.to_json(path, orient="records", lines=True)
    [task] = load_requested_tasks([path], TableOptions(**options))
    return task, [row.label for row in rows_of(task)["train"]]


def drawn_flags(seed):
    draw = random.Random(seed)
    return [(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1), *(tuple(draw.choices([0, 1], k=3)) for _ in range(8))]


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
@pytest.mark.parametrize(
    "write",
    [
        *(separator.join for separator in ("#", ",", ", ", ";", " | ")),
        list,
        tuple,
        json.dumps,
        lambda names: str(numpy.array(names)),
        lambda names: f"[{', '.join(names)}]",
        lambda names: {"choices": names},
        lambda names: names[0] if len(names) == 1 else json.dumps({"choices": names}),
    ],
)
def test_several_names_in_a_cell(tmp_path, write, suffix):
    flags = drawn_flags(1)
    cells = [write([name for name, flag in zip(NAMES, row, strict=True) if flag]) for row in flags]
    task, labels = read(frame(label=cells), tmp_path, suffix)
    assert (task.kind, task.labels, labels) == ("multilabel", NAMES, flags)


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
@pytest.mark.parametrize("flags", [drawn_flags(2), [(0, 1), (1, 0)] * 6])
@pytest.mark.parametrize(
    "write", [list, lambda row: str(numpy.array(row, float)), lambda row: list(map(bool, row))]
)
def test_flags_in_a_cell(tmp_path, write, flags, suffix):
    task, labels = read(frame(labels=list(map(write, flags))), tmp_path, suffix)
    assert (task.kind, labels) == ("multilabel", flags)


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
@pytest.mark.parametrize(
    "columns",
    [
        {"label": [{"air": 1.0, "sea": 0.0}, {"air": 0.0, "sea": 1.0}]},
        {"label": [[{"value": "air"}], [{"value": "sea"}]]},
        {"label": [[[0, 4, "air"]], [[0, 4, "sea"]]]},
        {"label": [["air"], ["sea"], None], "label.status": [["submitted"], ["discarded"], None]},
    ],
)
def test_a_tool_s_own_records_are_refused_with_the_expected_layout(tmp_path, columns, suffix):
    with pytest.raises(InputError, match=r"(?s)row [12]: 'label'.*text,label"):
        read(frame(**columns), tmp_path, suffix)


def test_missing_flags_are_never_zeros(tmp_path):
    assert read(frame(labels=[[0, 0, 1], None, [1, 1, 0]]), tmp_path)[1] == [(0, 0, 1), (1, 1, 0)] * 4
    with pytest.raises(InputError, match=r"row 4.*each of the 3 classes"):
        read(frame(labels=[[0, 0, 1], [1, 1, 0], [0, 1]]), tmp_path)


@pytest.mark.parametrize(
    "names",
    [
        ["-", "+"],
        ["-", "--", "+"],
        ["A", "A-", "A--"],
        ["[NEG]", "[POS]"],
        ["C", "C#", "F#"],
        ["food#price", "food#quality", "room#price"],
        ["No", "Yes", "Yes, partly"],
        ["1,5", "1", "5"],
        ["(0, 10]", "(10, 20]"],
    ],
)
def test_signs_that_belong_to_a_name_stay_in_it(tmp_path, names):
    task, labels = read(frame(label=names), tmp_path)
    assert (task.kind, task.labels) == ("multiclass", names)
    assert [names[label] for label in labels] == names * (12 // len(names))


def test_a_comma_inside_one_of_several_names_stays(tmp_path):
    task, labels = read(frame(label=["oil, gas; water", "water", "oil, gas"]), tmp_path)
    assert (task.labels, labels[:3]) == (["oil, gas", "water"], [(1, 1), (0, 1), (1, 0)])


def test_lookalikes_get_a_note(tmp_path, capsys):
    labels = ["energy", "energy.", "water"]
    task, _ = read(frame(label=labels), tmp_path)
    assert task.labels == labels
    assert "'energy' and 'energy.'" in capsys.readouterr().err


def test_columns_of_flags_need_no_option_unless_they_are_in_doubt(tmp_path):
    flags = drawn_flags(3)
    block = dict(zip(NAMES, zip(*flags, strict=True), strict=True))
    task, labels = read(frame(outlet=["a", "b"], **block, part=[0, 1]), tmp_path, fold_column="part")
    assert (task.kind, task.labels, labels) == ("multilabel", NAMES, flags)
    assert read(frame(air=[0, 1], sea=[1, 1, 0]), tmp_path)[0].labels == ["air", "sea"]
    assert read(frame(air=[0, 1], annotator=[1]), tmp_path)[0].kind == "binary"
    with pytest.raises(InputError, match=r"--label-column\. Repeat"):
        read(frame(mood=["glad", "sad"], verified=[0, 1], reply=[1, 1, 0]), tmp_path)
    with pytest.raises(InputError, match=r"row 13: unknown label '\?' in column 'sea'"):
        read(frame(**block, sea=[0, 1] * 5 + [1, "?"]), tmp_path)


@pytest.mark.parametrize("column", ["label", "topic"])
def test_rejected_rows_are_left_out_and_counted(column):
    answers = ["accept", "reject", "accept", "ignore"]
    [task] = load_requested_tasks(frame(**{column: ["air", "wrong", "sea", "air"]}, answer=answers))
    source_rows = read_rows(task, find_source(task, None))
    assert task.labels == ["air", "sea"]
    assert ([row.label for row in source_rows.rows["train"]], source_rows.dropped) == ([0, 1] * 3, 6)


def test_an_answer_that_is_data_rejects_nothing(tmp_path):
    assert read(frame(answer=["accept", "reject"]), tmp_path)[1] == [0, 1] * 6
    assert read(frame(label=["a", "b"], answer=["reject", "Paris"]), tmp_path)[1] == [0, 1] * 6


def test_the_narrative_frames_load_as_they_are(real_data):
    path = real_data / "long/narrative_frames.parquet"
    [task] = load_requested_tasks([path], TableOptions(fold_column="test_fold"))
    truth = pandas.read_parquet(path)
    assert task.labels == ["resolution", "human_interest", "conflict", "moral", "economic"]
    rows = rows_of(task)["train"]
    assert [[*row.label, int(row.fold)] for row in rows] == truth[[*task.labels, "test_fold"]].values.tolist()
