import pytest

from hub_release.classify.data import load_task_data
from hub_release.core.errors import InputError
from hub_release.tasks.loading import load_task
from tests.evaluation.made_up import write_rows


def table(folder, header, cells, name="my rows.csv", **saving):
    rows = [[row, f"This is the text of row {row}.", cells[row % len(cells)]] for row in range(60)]
    write_rows(folder / name, [header, *rows], **saving)
    return folder / name


@pytest.mark.parametrize(
    ("cells", "kind", "labels"),
    [
        (["yes", "no", "yes", "no", "YES "], "binary", ["no", "yes"]),
        (["1", "0.0", "0"], "binary", ["0", "1"]),
        (["1", "no", "TRUE", "0"], "binary", ["no", "yes"]),
        (["spam", "ham", ""], "multiclass", ["ham", "spam"]),
        (["10", "2", "1"], "multiclass", ["1", "2", "10"]),
        (["1_1", "0_0", "None"], "multiclass", ["0_0", "1_1", "None"]),
        (["water; soil", "soil", "air"], "multilabel", ["air", "soil", "water"]),
    ],
)
def test_the_labels_and_the_kind_follow_from_the_cells(tmp_path, cells, kind, labels):
    task = load_task(table(tmp_path, ["id", "Statement", "Verdict"], cells))
    assert (task.name, task.kind, task.labels) == ("my_rows", kind, labels)
    record = load_task_data(task, None).record
    assert sum(record.rows.values()) + record.dropped_unlabelled == 60


def test_a_table_saved_another_way_gives_the_same_rows(tmp_path):
    clean = table(tmp_path, ["id", "text", "label"], ["é", "b"])
    other = table(tmp_path, ["ID", "Text", "LABEL"], ["é", "b"], "o.csv", encoding="utf-16", delimiter=";")
    assert len({load_task_data(load_task(path), None).record.hash for path in (clean, other)}) == 1


def test_doubtful_columns_are_listed(tmp_path):
    rows = [[f"This is the text of row {row}.", row % 2, row % 3] for row in range(30)]
    write_rows(tmp_path / "t.csv", [["text", "first", "second"], *rows])
    with pytest.raises(InputError, match=r"no obvious label column.*'first', 'second'.*--label-column"):
        load_task(tmp_path / "t.csv")
    with pytest.raises(InputError, match="fewer than two labels"):
        load_task(table(tmp_path, ["id", "text", "label"], ["a"]))
