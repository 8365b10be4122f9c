"""What a later release may add or improve without making finished work stale."""

import shutil

import pytest

from hub_release import plan_study, run_study
from hub_release.core.migrations import FORMER_DEFAULTS
from hub_release.core.steps import Step, execute, is_done
from hub_release.corpus.filters import chain
from hub_release.corpus.settings import CorpusSettings
from hub_release.corpus.steps import CorpusContext, corpus_step
from hub_release.pretrain.settings import Recipe
from hub_release.tasks.loading import load_task
from tests.study.legal import legal_study


@pytest.mark.parametrize(
    ("then", "now", "stays_done"),
    [
        ({"sample_seed": None}, {}, True),
        ({"sample_seed": 17}, {}, True),
        ({"sample_seed": None}, {"sample_seed": 17}, False),
        ({"sample_seed": 5}, {}, False),
    ],
)
def test_a_corpus_that_was_read_in_order_stays_done_until_a_seed_is_asked_for(
    tmp_path, then, now, stays_done
):
    def step(keys):
        settings = CorpusSettings(kind="web", dataset="lab/pages", max_documents=9, **keys)
        return corpus_step("web", settings, tmp_path / "web", CorpusContext())

    finished = step(then)
    finished.run = lambda work: {}
    execute(finished, tmp_path / "work")
    assert is_done(step(now)) == stays_done


@pytest.mark.parametrize(("text_then", "stays_done"), [("text", True), ("text_pair", False)])
def test_a_corpus_stays_done_when_more_is_inferred_from_a_benchmarks_table(tmp_path, text_then, stays_done):
    table = tmp_path / "mine.csv"
    table.write_text("text,text_pair,label,label_text\nIt rained.,Did it?,0,wet\nIt shone.,Was it?,1,dry\n")
    task = load_task(table)
    as_read_then = task.model_copy(update={"text": text_then, "pair": None, "labels": ["0", "1"]})

    def step(benchmark):
        settings = CorpusSettings(kind="web", dataset="lab/pages")
        return corpus_step("web", settings, tmp_path / "web", CorpusContext(benchmarks=[benchmark]))

    finished = step(as_read_then)
    finished.run = lambda work: {}
    execute(finished, tmp_path / "work")
    assert (task.pair, task.labels) == ("text_pair", ["wet", "dry"])
    assert is_done(step(task)) == stays_done
    table.write_text(table.read_text() + "It snowed.,Has it?,0,wet\n")
    assert not is_done(step(task))


def test_a_corrected_default_leaves_finished_pretraining_done(tmp_path, monkeypatch):
    class Corrected(Recipe):
        weight_decay: float = 0.5

    study = legal_study(tmp_path)
    out = tmp_path / "run"
    run_study(study, out=out, until="pretrain:cases-lrd")
    monkeypatch.setattr("hub_release.pretrain.settings.Recipe", Corrected)
    assert not any(step.done for step in plan_study(study, out=out).steps if "pretrain" in step.name)
    monkeypatch.setitem(FORMER_DEFAULTS, "Optimisation", {"weight_decay": 1e-5})
    assert run_study(study, out=out, until="pretrain:cases-lrd").ran == []


def test_a_corpus_made_again_by_a_better_reader_leaves_pretraining_done(tmp_path, monkeypatch):
    study = legal_study(tmp_path)
    out = tmp_path / "run"
    run_study(study, out=out, until="pretrain:cases-lrd")
    before = (out / "tokens/cases/ids.bin").read_bytes()
    for folder in ("corpora", "tokens"):
        shutil.rmtree(out / folder)
    monkeypatch.setattr(chain, "repair", lambda text: f"{text} It was signed.")
    assert run_study(study, out=out, until="pretrain:cases-lrd").ran == ["curate:cases", "tokenize:cases"]
    assert (out / "tokens/cases/ids.bin").read_bytes() != before
    assert [step.done for step in plan_study(study, out=out).steps if "pretrain:cases-lrd" in step.name] == [
        True
    ]


def test_a_file_that_was_recorded_under_two_names_keeps_its_step_done(tmp_path, monkeypatch):
    (tmp_path / "in/real").mkdir(parents=True)
    (tmp_path / "in/real/a.txt").write_text("a")
    (tmp_path / "in/link").symlink_to("real")

    def step():
        return Step("curate:a", 1, tmp_path / "out", lambda _: {}, inputs={"sources/in": tmp_path / "in"})

    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(
            "hub_release.core.steps.files_under", lambda path: sorted(path.glob("*/a.txt"))
        )
        assert len(execute(step(), tmp_path / "work").inputs) == 2
    assert is_done(step())
