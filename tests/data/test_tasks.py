import json
import shutil
import subprocess
import sys
import unicodedata

import pytest

from hub_release.classify.data import load_task_data, task_identity, task_passages
from hub_release.core.bundled import bundled, bundled_names
from hub_release.core.errors import InputError
from hub_release.tasks.loading import load_task
from hub_release.tasks.sources import task_inputs
from hub_release.tasks.suites import suite_tasks
from tests.data.saving import WAYS, as_parquet, labelled, make_task, save, write

DEMO = bundled("training/demo")
ROWS = [(f'Café {index} said "yes, it’s warm";\nthen left', int(index % 3 == 0)) for index in range(40)]


def load_claims(folder, way="clean", spell=int, respell=str):
    tables = {
        split: [["text", "label"], *([respell(text), spell(label)] for text, label in rows)]
        for split, rows in (("train", ROWS[:30]), ("test", ROWS[30:]))
    }
    return load_task_data(make_task(folder, tables, way), None)


def assert_same(data, clean):
    assert data.splits == clean.splits
    assert data.record.model_dump(exclude={"origin"}) == clean.record.model_dump(exclude={"origin"})


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    data = load_claims(tmp_path_factory.mktemp("clean"))
    assert list(zip(data.test.texts, data.test.labels, strict=True)) == ROWS[30:]
    return data


@pytest.mark.parametrize("way", WAYS)
def test_a_task_saved_another_way_has_the_same_rows_and_hash(tmp_path, clean, way):
    assert_same(load_claims(tmp_path, way), clean)


@pytest.mark.parametrize("way", ["semicolons", "excel", "json lines", "parquet"])
@pytest.mark.parametrize(
    "spelling",
    [("no", "yes"), ("No ", " YES"), (0.0, 1.0), ("0.0", "1.00"), ("0,0", "1,0"), (False, True)],
    ids=str,
)
def test_labels_spelt_another_way_give_the_same_rows_and_hash(tmp_path, clean, way, spelling):
    assert_same(load_claims(tmp_path, way, spelling.__getitem__), clean)


def test_the_hash_follows_the_content(tmp_path, clean):
    assert_same(load_claims(tmp_path, respell=lambda text: unicodedata.normalize("NFD", text)), clean)
    assert load_claims(tmp_path, respell=str.upper).record.hash != clean.record.hash
    assert load_claims(tmp_path, spell=lambda label: 1 - label).record.hash != clean.record.hash


def labels_read(folder, cells, train=None, **keys):
    task = make_task(folder, {"train": labelled((train or cells) * 10), "test": labelled(cells)}, **keys)
    return load_task_data(task, None).test.labels


@pytest.mark.parametrize("cell", ["maybe", "2", "-1", "0.5", "None", "NA", "1,000"])
def test_an_unknown_label_names_its_file_and_row(tmp_path, cell):
    with pytest.raises(InputError, match=rf"test\.csv, row 4: unknown label '{cell}'.*no, yes"):
        labels_read(tmp_path, [0, 1, cell], train=[0, 1], drop_unlabelled=True)


def test_names_that_look_like_something_else(tmp_path):
    several = {"kind": "multiclass"}
    assert labels_read(
        tmp_path, ["None", "NA", "net_zero"], labels=["none", "NA", "net-zero"], **several
    ) == [0, 1, 2]
    assert labels_read(tmp_path, [1, "2.0", 3], labels=[1, 2, 3], **several) == [0, 1, 2]
    assert labels_read(tmp_path, [-1, 0, 1], labels=[-1, 0, 1], **several) == [0, 1, 2]
    assert labels_read(tmp_path, [True, False], labels=["yes", "no"]) == [0, 1]
    with pytest.raises(InputError, match="unknown label '0'"):
        labels_read(tmp_path, [0, 1, 2], labels=[1, 2, 3], **several)


@pytest.mark.parametrize("names", ["no, yes", "off, on", "False, True", "01, 02"])
def test_unquoted_yaml_labels_stay_as_written(tmp_path, names):
    path = write(tmp_path / "t.yaml", f"name: t\nkind: binary\ntrain: t.csv\nlabels: [{names}]\n")
    assert load_task(path).labels == names.split(", ")


def test_ids_follow_the_names_that_a_parquet_file_stores(tmp_path):
    stored = {"huggingface": json.dumps({"info": {"features": {"label": {"names": ["yes", "no"]}}}})}
    write(tmp_path / "test.parquet", as_parquet(labelled([0, 0, 1]), stored))
    task = make_task(tmp_path, {"train": labelled([0, 1] * 10)}, test="test.parquet")
    assert load_task_data(task, None).test.labels == [1, 1, 0]


@pytest.mark.parametrize("form", [lambda label: [label], lambda label: {"feature": label, "_type": "List"}])
def test_a_list_of_ids_follows_those_names_too(tmp_path, form):
    features = {"label": form({"names": ["sea", "air"], "_type": "ClassLabel"})}
    stored = {"huggingface": json.dumps({"info": {"features": features}})}
    write(tmp_path / "test.parquet", as_parquet(labelled([[0], [1]]), stored))
    keys = {"kind": "multilabel", "labels": ["air", "sea"], "label": "label", "test": "test.parquet"}
    task = make_task(tmp_path, {"train": labelled(["air", "sea"] * 10)}, **keys)
    assert load_task_data(task, None).test.labels == [[0, 1], [1, 0]]


def test_an_id_that_could_mean_two_classes_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"unknown label '1'.*'yes' comes first"):
        labels_read(tmp_path, [1, 0], labels=["yes", "no"])
    stored = {"huggingface": json.dumps({"info": {"features": {"label": {"names": ["yes", "nope"]}}}})}
    write(tmp_path / "test.parquet", as_parquet(labelled([0, 1]), stored))
    with pytest.raises(InputError, match="The file calls its ids yes, nope"):
        load_task_data(make_task(tmp_path, {"train": labelled([0, 1] * 10)}, test="test.parquet"), None)


def test_a_result_says_when_f1_is_that_of_no(tmp_path):
    task = make_task(tmp_path, {"train": labelled(["yes", "no"] * 10)}, labels=["yes", "no"])
    assert "F1 is that of the class 'no'" in load_task_data(task, None).record.notes[0].text


def test_a_task_cannot_extend_a_table(tmp_path):
    table = save(tmp_path, "train", labelled([0, 1]), "clean")
    (tmp_path / "task.yaml").write_text(f"extends: {table.name}")
    with pytest.raises(InputError, match="is a table"):
        load_task(tmp_path / "task.yaml")


def test_an_empty_label_is_an_error_unless_it_is_dropped_and_counted(tmp_path):
    tables = {"train": labelled([0, 1] * 10 + [""]), "test": labelled([1, " ", 0])}
    with pytest.raises(InputError, match=r"train\.csv, row 22: 'label' is empty.*drop_unlabelled"):
        load_task_data(make_task(tmp_path, tables), None)
    data = load_task_data(make_task(tmp_path, tables, drop_unlabelled=True), None)
    assert (data.test.labels, data.record.dropped_unlabelled) == ([1, 0], 2)


def test_several_labels_as_columns_names_or_lists(tmp_path):
    keys = {"kind": "multilabel", "labels": ["air", "sea"]}
    expected = [[1, 0], [1, 1], [0, 0]]
    assert labels_read(tmp_path, ["air", "Sea; air", ""], label="label", **keys) == expected
    assert labels_read(tmp_path, [[0], [1, 0], []], label="label", way="parquet", **keys) == expected
    flags = [["text", "Air", "Sea"], ["a", "1.0", 0], ["b", "TRUE", "yes"], ["c", 0, "no"]]
    assert (
        load_task_data(
            make_task(tmp_path, {"train": flags, "test": flags}, as_published=True, **keys), None
        ).test.labels
        == expected
    )
    with pytest.raises(InputError, match=r"row 2: unknown label '2' in column 'Sea'\. Write 0 or 1"):
        load_task_data(make_task(tmp_path, {"train": [flags[0], ["a", 0, 2]]}, **keys), None)


@pytest.mark.parametrize(
    "keys, message",
    [
        ({"lable": "y"}, "unknown key 'lable'. Did you mean 'label'"),
        ({"labels": ["a", "b", "c"]}, "a binary task has two"),
        ({"labels": ["a", "A"]}, "same name twice"),
        ({"name": "../up"}, "names a folder"),
        ({"dataset": "a/b"}, "exactly one of"),
        ({"train": None}, "exactly one of"),
        ({"sha256": "0" * 64}, "'sha256' goes with 'url'"),
        ({"train": None, "url": "file:///table.csv"}, "must start with https"),
        ({"kind": "retrieval"}, "needs 'pair'"),
        ({"label": "text"}, "both the model's input and the label"),
        ({"extends": "task.yaml"}, "extends itself"),
        ({"extends": "sentimant"}, "Did you mean 'sentiment'"),
        ({"test": "gone.csv"}, "there is no file .*gone.csv"),
        ({"text": "words"}, "no column 'words'"),
        ({"group": "label", "held_out": 0.5}, "too few values of 'label'"),
    ],
    ids=lambda value: "" if isinstance(value, dict) else value,
)
def test_a_bad_task_file_gets_a_message(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        load_task_data(make_task(tmp_path, {"train": labelled([0, 1] * 10)}, **keys), None)


@pytest.mark.parametrize(
    "labels, message", [([], "no labelled rows"), ([0, 1], "too few"), ([1] * 20, "same label")]
)
def test_too_little_data_gets_a_message(tmp_path, labels, message):
    with pytest.raises(InputError, match=message):
        load_task_data(make_task(tmp_path, {"train": labelled(labels)}), None)


def test_extending_a_task_replaces_keys_and_a_new_source_replaces_the_old(tmp_path):
    pairs = load_task(write(tmp_path / "a.yaml", "extends: retrieval\nlocal: other.csv\n"))
    assert pairs == load_task("retrieval").model_copy(update={"local": "other.csv", "local_note": None})
    write(tmp_path / "inner/b.yaml", "extends: sentiment\ntrain: mine.csv\n")
    mine = load_task(write(tmp_path / "c.yaml", "extends: inner/b.yaml\nname: mine\n"))
    assert (mine.name, mine.train, mine.dataset, mine.local) == (
        "mine",
        tmp_path / "inner/mine.csv",
        None,
        None,
    )


def test_identity_has_what_decides_the_rows_and_no_path(tmp_path):
    tables = {"train": labelled([0, 1] * 10)}
    first = task_identity(make_task(tmp_path / "a", tables), None)
    assert task_identity(make_task(tmp_path / "b", tables, title="Other", license="MIT"), None) == first
    assert task_identity(make_task(tmp_path / "a", tables, held_out=0.3), None) != first
    assert task_inputs(load_task("sentiment"), None) == {}
    assert task_identity(load_task("sentiment"), None)["dataset"] == "climatebert/climate_sentiment"


def test_a_local_copy_may_have_any_suffix_but_only_one(tmp_path):
    task = load_task("sentiment")
    folder = tmp_path / "benchmarks/climate_sentiment"
    with pytest.raises(InputError, match="misspelt is not a folder"):
        task_inputs(task, tmp_path / "misspelt")
    assert task_identity(task, tmp_path) == task_identity(task, None)
    folder.mkdir(parents=True)
    with pytest.raises(InputError, match="climate_sentiment, which has no table called train"):
        task_inputs(task, tmp_path)
    train = save(folder, "Train", labelled([0, 1, 2] * 10), "gzip")
    test = save(folder, "test", labelled([2, 1], "unseen"), "excel")
    assert task_inputs(task, tmp_path) == {"sentiment/train": train, "sentiment/test": test}
    data = load_task_data(task, tmp_path)
    assert not data.demo
    assert list(map(str, data.record.notes)) == ["The test split has no row of the class 'risk'."]
    assert str(tmp_path) not in data.record.model_dump_json()
    save(folder, "test", labelled([2, 1]))
    with pytest.raises(InputError, match=r"both test\.csv and test\.xlsx"):
        task_inputs(task, tmp_path)


def test_the_marker_file_makes_data_demo_data(tmp_path):
    shutil.copytree(DEMO / "benchmarks", tmp_path / "benchmarks")
    task = load_task("sentiment")
    assert not load_task_data(task, tmp_path).demo
    write(tmp_path / "DEMO.md", "")
    assert load_task_data(task, tmp_path).demo
    assert not load_task_data(make_task(tmp_path / "mine", {"train": labelled([0, 1] * 10)}), tmp_path).demo


@pytest.mark.parametrize("name", [*suite_tasks(), "environmental_claims"])
def test_each_task_of_the_paper_has_demo_data_with_every_class_and_something_to_learn(name):
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.linear_model import RidgeClassifier
    from sklearn.metrics import f1_score
    from sklearn.pipeline import make_pipeline

    task = load_task(name)
    data = load_task_data(task, DEMO)
    assert task.name == name and data.demo and len(data.record.notes) == 1 + (name == "retrieval")
    assert set(task_passages(task, DEMO)) >= {*data.train.texts, *(data.test.pairs or data.test.texts)}
    if task.only_if:
        assert task.only_if.label in load_task(task.only_if.task).labels
    model = make_pipeline(CountVectorizer(), RidgeClassifier()).fit(
        data.train.pairs or data.train.texts, data.train.labels
    )
    assert (
        f1_score(data.test.labels, model.predict(data.test.pairs or data.test.texts), average="macro") > 0.7
    )


def test_the_default_tasks_are_bundled_and_load_nothing_heavy():
    assert set(bundled_names("eval/tasks")) == {*suite_tasks(), *suite_tasks("extended")}
    code = (
        "import sys; from hub_release.tasks.loading import load_task\n"
        "from hub_release.tasks.suites import suite_tasks\n"
        "from hub_release.classify.data import task_identity\n"
        "[task_identity(load_task(name), None) for name in suite_tasks()]\n"
        "print(*{'pyarrow', 'sklearn', 'openpyxl', 'huggingface_hub'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
