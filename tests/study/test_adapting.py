"""Studies of one folder of documents and of finished checkpoints, and their verdicts."""

import numpy as np
import pandas
import pytest
from scipy import stats
from typer.testing import CliRunner

from hub_release import InputError, publish_study, run_study
from hub_release.analysis.scores import build_rankings
from hub_release.analysis.verdicts import Losses, compare_with_base
from hub_release.cli.main import app
from hub_release.core.bundled import bundled
from hub_release.core.records import Manifest
from hub_release.study import adapting
from hub_release.study.graph import Graph
from hub_release.tasks.suites import suite_tasks
from tests.analysis.made_up import result
from tests.corpus.samples import prose
from tests.evaluation.made_up import write_rows, write_task, write_yaml
from tests.merge.test_merges import family


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.mark.long
def test_one_document_and_no_task_run_to_a_release_within_the_budget(tiny_model, tmp_path, monkeypatch):
    assert adapting._measure_tokens_per_second(tiny_model, adapting._load_recipe_for(tiny_model)) > 0
    monkeypatch.setattr(adapting, "_measure_tokens_per_second", lambda *_: 1000)
    corpus = tmp_path / "my: docs"
    corpus.mkdir()
    (corpus / "a.txt").write_text("\n\n".join(prose(seed, 20) for seed in range(200)))
    command("init", "adapt", tmp_path / "mine", "--corpus", corpus, "--base", tiny_model, "--hours", 0.01)
    out = tmp_path / "run"
    printed = command("run", tmp_path / "mine/study.yaml", "--out", out)
    facts = [Manifest.of(out / "checkpoints" / name).facts for name in ("docs-cx", "docs-lrd")]
    assert sum(phase["tokens_seen"] for phase in facts) == pytest.approx(36_000, rel=0.1)

    verdict = run_study(tmp_path / "mine/study.yaml", out=out).verdicts[-1]
    [loss] = verdict.losses
    assert (loss.base, loss.adapted) == pytest.approx(
        (facts[0]["heldout_loss"]["docs"]["before"], facts[1]["heldout_loss"]["docs"]["after"]), abs=1e-4
    )
    for page in (
        printed,
        (out / "report/README.md").read_text(),
        (out / "cards/docs-lrd/README.md").read_text(),
    ):
        assert verdict.sentence in page
    assert "lab/mine-docs-lrd" in [repo.repo_id for repo in publish_study(out, "lab", dry_run=True).repos]


def test_a_corpus_of_sixty_examples_holds_out_enough_for_an_interval(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(adapting, "_measure_tokens_per_second", lambda *_: 1000)
    monkeypatch.setattr("hub_release.pretrain.tokenizing.example_lengths", lambda *_: [10] * 60)
    corpus = tmp_path / "docs"
    corpus.mkdir()
    (corpus / "a.txt").write_text(prose(0, 600))
    file = adapting.write_adaptation(tmp_path / "mine", corpus, str(tiny_model), 0.01, [])
    run_study(file, out=tmp_path / "run", until="tokenize")
    assert Manifest.of(tmp_path / "run/tokens/docs").facts["heldout_examples"] >= 10


def test_adapting_keeps_a_bundled_tasks_name_and_finds_a_task_file(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(adapting, "_measure_tokens_per_second", lambda *_: 1000)
    corpus = tmp_path / "docs"
    corpus.mkdir()
    (corpus / "a.txt").write_text(prose(0, 3000))
    tasks = ["disclosure/sentiment", str(write_task(tmp_path, name="own"))]
    file = adapting.write_adaptation(tmp_path / "mine", corpus, str(tiny_model), 0.01, tasks)
    assert [task.name for task in Graph(file, tmp_path / "run").tasks] == ["sentiment", "own"]


@pytest.fixture
def init_adapt(tiny_model, tmp_path, monkeypatch):
    """Runs `init adapt` without its timing, and returns the study's graph."""
    monkeypatch.setattr(adapting, "_measure_tokens_per_second", lambda *_: 1000)

    def init(corpus, *options):
        command("init", "adapt", tmp_path / "mine", "--corpus", corpus, "--base", tiny_model, *options)
        return Graph(tmp_path / "mine/study.yaml", tmp_path / "run")

    return init


def remarks_table(folder):
    rows = [[prose(row, 30), prose(-row - 1, 5), "ab"[row % 2], f"firm {row // 3}"] for row in range(90)]
    write_rows(folder / "remarks.csv", [["remark", "title", "verdict", "firm"], *rows])
    return folder / "remarks.csv"


@pytest.mark.parametrize(("documents", "hold_out"), [(1, "examples"), (2, "documents"), (6, "documents")])
def test_whole_documents_are_held_out_where_there_are_two(init_adapt, tmp_path, documents, hold_out):
    corpus = tmp_path / "docs"
    corpus.mkdir()
    for seed in range(documents):
        (corpus / f"{seed}.txt").write_text(prose(seed, 3000))
    graph = init_adapt(corpus)
    assert graph.recipe.tokens.hold_out == hold_out
    assert bool(graph.study.release.limits) == (hold_out == "examples")


def test_what_run_would_refuse_is_refused_before_a_study_is_written(init_adapt, tmp_path):
    table = remarks_table(tmp_path)
    with pytest.raises(InputError, match=r"no obvious text column.*--text-column"):
        init_adapt(table)
    with pytest.raises(InputError, match=r"fewer than one batch.*a task scores their text: 90"):
        init_adapt(
            table, "--task", table, "--text-column", "remark", "--label-column", "verdict", "--folds", 3
        )
    (tmp_path / "short.txt").write_text(prose(0, 20))
    with pytest.raises(InputError, match="fewer than one batch"):
        init_adapt(tmp_path / "short.txt")
    assert not (tmp_path / "mine").exists()


def test_every_row_of_a_table_is_scored_and_kept_from_the_corpus(init_adapt, tmp_path):
    table = remarks_table(tmp_path)
    remarks = list(pandas.read_csv(table).remark)
    corpus = tmp_path / "docs"
    corpus.mkdir()
    for seed in range(3):
        (corpus / f"{seed}.txt").write_text(f"{prose(1000 + seed, 3000)}\n\n{remarks[seed][:150]}")
    graph = init_adapt(corpus, "--task", table, "--text-column", "remark", "--label-column", "verdict")
    [rows] = graph.loader.task_data(graph.tasks, graph.protocol)
    assert rows.cross_validated and sorted(rows.test.texts) == sorted(remarks)
    run_study(graph.file, out=tmp_path / "run", until="curate")
    curated = pandas.concat(map(pandas.read_parquet, graph.layout.corpus("docs").glob("*.parquet")))
    assert len(curated) == 3 and not any(remark[:150] in text for remark in remarks for text in curated.text)


def test_a_task_s_own_table_loses_only_the_scored_rows_as_a_corpus(init_adapt, tmp_path):
    table = remarks_table(tmp_path)
    options = ["--text-column", "remark", "--label-column", "verdict", "--group-column", "firm"]
    graph = init_adapt(table, "--task", table, *options)
    [rows] = graph.loader.task_data(graph.tasks, graph.protocol)
    assert rows.task.group == "firm"
    run_study(graph.file, out=tmp_path / "run", until="curate")
    curated = pandas.concat(map(pandas.read_parquet, graph.layout.corpus("docs").glob("*.parquet")))
    assert sorted(curated.text) == sorted(rows.train.texts)


@pytest.mark.parametrize(
    ("options", "cause"), [([], "needs --corpus"), (["--corpus", "nowhere"], "holds no PDF")]
)
def test_adapting_needs_documents(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        command("init", "adapt", tmp_path / "mine", *options)


@pytest.mark.long
def test_a_verdict_averages_a_task_beside_a_whole_suite(tiny_model, tmp_path):
    study = write_yaml(
        tmp_path / "study.yaml",
        name="given",
        base=str(tiny_model),
        demo=True,
        checkpoints={"other": family(tiny_model, tmp_path)[0].name},
        evaluate={"protocol": "probe", "tasks": [*suite_tasks(), write_task(tmp_path, name="own").name]},
    )
    outcome = run_study(study, out=tmp_path / "run", data=bundled("training/demo"), until="verdict:other")
    *tasks, average = outcome.verdicts[0].scores
    assert len(tasks) == 10 and average.adapted == pytest.approx(np.mean([task.adapted for task in tasks]))


@pytest.mark.long
def test_a_study_merges_scores_and_releases_finished_checkpoints(tiny_model, tmp_path):
    study = write_yaml(
        tmp_path / "study.yaml",
        name="given",
        base=str(tiny_model),
        checkpoints={folder.name: folder.name for folder in family(tiny_model, tmp_path)[:2]},
        merges=["soup", "ta-1.0"],
        evaluate={"protocol": "probe", "tasks": [write_task(tmp_path, noise=0.5).name]},
        release={"recommended": "soup"},
    )
    outcome = run_study(study, out=tmp_path / "run", until="verdict:soup")
    assert [
        (verdict.model, verdict.is_better, verdict.scores[0].tfidf > 0) for verdict in outcome.verdicts
    ] == [("soup", False, True)]
    assert "merge:ta-1.0" in run_study(study, out=tmp_path / "run").ran
    assert "not shown to be better than the base" in (tmp_path / "run/cards/soup/README.md").read_text()
    assert "lab/given-soup" in [
        repo.repo_id for repo in publish_study(tmp_path / "run", "lab", dry_run=True).repos
    ]


@pytest.mark.parametrize(
    ("skill", "seeds", "expected"),
    [(0.9, 3, "better"), (0.1, 3, "worse"), (0.5, 3, "unclear"), (0.9, 1, "untested")],
)
def test_only_a_clear_gain_is_called_one(skill, seeds, expected):
    runs = [
        result(name, task, seed, skill=model_skill)
        for name, model_skill in (("base", 0.5), ("new", skill))
        for task in "xy"
        for seed in range(seeds)
    ]
    verdict = compare_with_base("new", "", "base", {}, build_rankings(runs)[0])
    assert (verdict.scores[-1].verdict, verdict.is_better) == (expected, expected == "better")
    assert ("seed" in verdict.sentence) == (seeds == 1)


def test_the_interval_of_a_loss_is_scipys_paired_bootstrap():
    random = np.random.default_rng(0)
    counts = random.integers(5, 40, 200)
    base = counts * random.uniform(1, 4, 200)
    adapted = base + counts * random.normal(-0.1, 0.3, 200)
    expected = stats.bootstrap(
        (adapted - base, counts),
        lambda gaps, sizes: gaps.sum() / sizes.sum(),
        paired=True,
        method="percentile",
        n_resamples=2000,
        rng=0,
    ).confidence_interval
    verdict = compare_with_base("new", "", "base", {"a": Losses(base, adapted, counts)}, None)
    assert verdict.losses[0].interval == pytest.approx(tuple(expected), abs=0.005) and verdict.is_better
