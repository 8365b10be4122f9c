import hashlib
import json
import shutil
import subprocess
import sys

import pytest
from transformers import AutoTokenizer
from typer.testing import CliRunner

from hub_release.artifacts.layout import Layout
from hub_release.artifacts.results import load_results
from hub_release.classify import probe, timing
from hub_release.cli.main import app
from hub_release.core.bundled import bundled
from hub_release.core.errors import InputError, StepError
from hub_release.core.files import file_lock
from hub_release.evaluation import evaluation
from hub_release.evaluation.evaluation import evaluate_models
from tests.analysis.made_up import study
from tests.evaluation.made_up import (
    altered_copy,
    brief_finetuning,
    rows_of,
    write_rows,
    write_task,
    write_yaml,
)


@pytest.fixture
def mine(tiny_model, tmp_path):
    return shutil.copytree(tiny_model, tmp_path / "mine")


@pytest.fixture
def task(tmp_path):
    return write_task(tmp_path, train=20, test=10)


@pytest.fixture
def count_new_runs(mine, task, tmp_path, monkeypatch):
    """Evaluate once, and return a function that evaluates again and counts the runs that were not reused."""
    fits = []
    fit_probe = probe.fit_probe
    monkeypatch.setattr(probe, "fit_probe", lambda *arguments: fits.append(1) or fit_probe(*arguments))

    def evaluate(protocol="probe"):
        fits.clear()
        evaluate_models([mine], tmp_path / "out", tasks=[task], protocol=protocol)
        return len(fits)

    assert evaluate() == 1
    return evaluate


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_what_cannot_change_a_score_is_reused(count_new_runs, mine, tmp_path):
    (mine / "README.md").write_text("A card.")
    write_rows(tmp_path / "binary-train.csv", rows_of("binary", 20, 1), delimiter=";")
    assert count_new_runs() == 0
    assert count_new_runs(write_yaml(tmp_path / "renamed.yaml", extends="probe")) == 0
    assert [result.protocol.name for result in load_results(tmp_path / "out")] == ["renamed"]


def test_new_weights_at_an_old_path_are_run_again_and_the_old_are_kept(
    count_new_runs, mine, tiny_model, tmp_path
):
    [old] = load_results(tmp_path / "out")
    altered_copy(tiny_model, mine)
    assert count_new_runs() == 1
    [new] = load_results(tmp_path / "out")
    assert new.weights != old.weights
    shutil.copytree(tiny_model, mine, dirs_exist_ok=True)
    assert count_new_runs() == 0
    assert load_results(tmp_path / "out") == [old]


@pytest.mark.parametrize(
    ("file", "change"),
    [("config.json", {"local_attention": 4}), ("tokenizer_config.json", {"model_max_length": 9})],
)
def test_another_configuration_or_tokenizer_replaces_the_run(count_new_runs, mine, tmp_path, file, change):
    edit_json(mine / file, **change)
    assert count_new_runs() == 1
    assert len(load_results(tmp_path / "out")) == 1


def test_other_rows_or_settings_are_run_again(count_new_runs, tmp_path):
    assert count_new_runs(write_yaml(tmp_path / "short.yaml", extends="probe", max_length=9)) == 1
    write_rows(tmp_path / "binary-test.csv", rows_of("binary", 10, seed=7))
    assert count_new_runs() == 1


@pytest.mark.parametrize("harm", [lambda path: path.write_text("{"), lambda path: edit_json(path, score=1.5)])
def test_a_damaged_or_edited_result_is_made_again(count_new_runs, tmp_path, harm):
    [before] = load_results(tmp_path / "out")
    harm(next((tmp_path / "out" / "results").glob("mine/binary/*.json")))
    assert count_new_runs() == 1
    assert load_results(tmp_path / "out")[0].score == before.score


def test_reuse_imports_no_torch(count_new_runs, mine, task, tmp_path):
    code = (
        "import sys; from hub_release.evaluation import evaluation, steps;"
        "evaluation.evaluate_models(sys.argv[1:2], sys.argv[2], tasks=sys.argv[3:], protocol='probe');"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, mine, tmp_path / "out", task], check=True)


def test_folders_of_one_name_are_told_apart(tiny_model, task, tmp_path):
    first = shutil.copytree(tiny_model, tmp_path / "a" / "final" / "model")
    second = altered_copy(tiny_model, tmp_path / "b" / "final" / "model")
    results = evaluate_models([first, second, str(first)], tmp_path / "out", tasks=[task], protocol="probe")[
        :-2
    ]
    assert [result.model for result in results] == ["a/final/model", "b/final/model"]
    assert load_results(tmp_path / "out") == results


def test_over_an_hour_needs_yes(mine, task, tmp_path, monkeypatch):
    monkeypatch.setattr(timing, "measure_pace", lambda *_: timing.Pace(10.0, 0.0, 0.0))
    options = {"tasks": [task], "protocol": brief_finetuning(tmp_path, epochs=3)}
    with pytest.raises(InputError, match=r"1 run will take about 1\.\d h.*--yes.*--protocol fast"):
        evaluate_models([mine], tmp_path / "out", **options)
    assert not (tmp_path / "out" / "results").exists()
    results = evaluate_models([mine], tmp_path / "out", yes=True, **options)
    assert evaluate_models([mine], tmp_path / "out", **options) == results  # what is stored costs nothing


def test_a_model_that_does_not_load_stops_all_before_any_is_run(mine, tiny_model, task, tmp_path):
    (mine / "model.safetensors").write_bytes(b"not weights")
    with pytest.raises(InputError, match="mine cannot be loaded"):
        evaluate_models([tiny_model, mine], tmp_path / "out", tasks=[task], protocol="probe")
    assert not (tmp_path / "out" / "results").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protocol": "probe", "epochs": 2}, "Leave out --epochs"),
        ({"protocol": "probe", "save_model": True}, "Leave out --save-model"),
        ({"seeds": 11}, "lists 10"),
        ({"seeds": 0}, "1 or more"),
        ({"epochs": 0}, "epochs"),
        ({"splits": "stricter"}, "Did you mean 'strict'"),
    ],
)
def test_bad_options_are_explained(mine, task, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        evaluate_models([mine], tmp_path / "out", tasks=[task], **options)


def test_two_tasks_may_not_share_a_name(mine, task, tmp_path):
    with pytest.raises(InputError, match="also called 'binary'"):
        evaluate_models([mine], tmp_path / "out", tasks=[task, write_task(tmp_path / "other")])


def test_a_second_run_of_a_model_in_one_folder_is_refused(mine, task, tmp_path):
    lock = tmp_path / "out" / ".work" / "evaluate-mine.lock"
    with file_lock(lock, ""), pytest.raises(InputError, match="Another run"):
        evaluate_models([mine], tmp_path / "out", tasks=[task], protocol="probe")


def test_the_command_ends_with_a_table_standings_and_latex_or_with_json(mine, tiny_model, task, tmp_path):
    protocol = brief_finetuning(tmp_path)
    command = [
        "evaluate",
        mine,
        tiny_model,
        "--task",
        task,
        "--protocol",
        protocol,
        "--out",
        tmp_path / "out",
    ]
    command = [*map(str, command), "--seeds", "2", "--epochs", "1", "--splits", "strict"]
    shown = CliRunner().invoke(app, command, catch_exceptions=False).stdout
    assert "\nmine\n  average" in shown and "\ntiny\n  average" in shown and "\\\\" in shown

    rows = json.loads(CliRunner().invoke(app, [*command, "--json"], catch_exceptions=False).stdout)["results"]
    stored = load_results(tmp_path / "out")
    assert {(r["model"], r["task"], r["seed"], r["score"]) for r in rows} == {
        (r.model, r.task, r.seed, r.score) for r in stored
    }
    assert len(rows) == 4 and {result.data.splits for result in stored} == {"strict"}


@pytest.mark.parametrize("finetunes", [False, True])
def test_weights_that_change_before_they_are_loaded_get_no_score(
    mine, tiny_model, task, tmp_path, monkeypatch, finetunes
):
    monkeypatch.setattr(evaluation, "announce_cost", lambda *_: altered_copy(tiny_model, mine))
    protocol = brief_finetuning(tmp_path) if finetunes else "probe"
    with pytest.raises(StepError, match="changed while it was being scored"):
        evaluate_models([mine], tmp_path / "out", tasks=[task], protocol=protocol)
    assert load_results(tmp_path / "out") == []


def test_test_rows_that_are_in_training_are_dropped_or_else_counted(mine, task, tmp_path):
    write_rows(tmp_path / "binary-test.csv", rows_of("binary", 10, 2) + rows_of("binary", 20, 1)[1:4])
    command = ["evaluate", str(mine), f"--task={task}", "--protocol=probe", f"--out={tmp_path / 'out'}"]
    assert "rows dropped from train: 3" in CliRunner().invoke(app, command).stdout
    task.write_text(task.read_text() + "as_published: true")
    assert "3 of 13 test rows are also in training" in CliRunner().invoke(app, command).stdout
    assert "also in training" not in CliRunner().invoke(app, [*command, "--splits=strict"]).stdout


def negatives(count, seed):
    return [row for row in rows_of("binary", count, seed) if row[1] != 1]


def test_a_test_split_on_which_every_model_scores_zero_is_refused(mine, task, tmp_path):
    write_rows(tmp_path / "binary-test.csv", negatives(10, 2))
    with pytest.raises(InputError, match="has no positive row"):
        evaluate_models([mine], tmp_path / "out", tasks=[task], protocol="probe")


def test_validation_without_a_positive_row_does_not_choose_the_first_epoch(mine, tmp_path):
    write_rows(tmp_path / "validation.csv", negatives(10, 3))
    task = write_task(tmp_path, train=20, test=10, validation="validation.csv")
    result, *_ = evaluate_models([mine], tmp_path / "out", tasks=[task], protocol=brief_finetuning(tmp_path))
    assert result.details["best_epoch"] == 2
    assert "scores its last epoch" in result.data.notes[0].text


def test_a_saved_classifier_cuts_texts_where_its_score_did(mine, task, tmp_path):
    protocol = brief_finetuning(tmp_path, max_length=9, epochs=1)
    evaluate_models([mine], tmp_path / "out", tasks=[task], protocol=protocol, save_model=True)
    [saved] = (tmp_path / "out" / "classifiers").glob("*/*/*")
    assert len(AutoTokenizer.from_pretrained(saved)("a " * 50, truncation=True)["input_ids"]) == 9


def test_other_weights_do_not_take_the_place_of_a_studys_variant(tiny_model, task, tmp_path):
    layout = Layout(tmp_path / "study")
    study({"a": "academic"}, ["binary"]).write(layout.study_file)
    variant = shutil.copytree(tiny_model, layout.checkpoint("base"))
    assert evaluate_models([variant], layout.root, tasks=[task], protocol="probe")
    other = altered_copy(tiny_model, tmp_path / "base")
    with pytest.raises(InputError, match="has its own 'base'"):
        evaluate_models([other], layout.root, tasks=[task], protocol="probe")


def test_weights_are_hashed_once_and_each_text_is_tokenised_once(mine, task, tmp_path, monkeypatch):
    opened = []
    texts = []
    digest = hashlib.file_digest
    tokenize = type(AutoTokenizer.from_pretrained(mine)).__call__
    monkeypatch.setattr(
        hashlib, "file_digest", lambda file, name: opened.append(file.name) or digest(file, name)
    )
    monkeypatch.setattr(
        "transformers.PreTrainedTokenizerBase.__call__",
        lambda self, batch, *rest, **options: texts.extend(batch) or tokenize(self, batch, *rest, **options),
    )
    evaluate_models([mine], tmp_path / "out", tasks=[task], protocol=brief_finetuning(tmp_path), seeds=3)
    assert opened.count(str(mine / "model.safetensors")) == 1
    assert len(texts) == len(set(texts)) == 30


def test_a_tokenizer_file_that_is_no_tokenizer_is_named(mine, task, tmp_path):
    (mine / "tokenizer.json").write_text('{"added_tokens": []}')
    with pytest.raises(InputError, match=r"tokenizer\.json cannot be loaded"):
        evaluate_models([mine], tmp_path / "out", tasks=[task], protocol="probe")


def test_a_tilde_means_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").symlink_to(bundled("training/demo"))
    results = evaluate_models(["majority"], "~/out", tasks=["tcfd"], data="~/data", seeds=1, baselines=False)
    assert load_results("~/out") == load_results(tmp_path / "out") == results
