import json
import shutil

import pytest

from hub_release.analysis.build import report_folder
from hub_release.analysis.claims import claims_table, study_claims
from hub_release.analysis.compare import compare_models
from hub_release.analysis.scores import build_rankings
from hub_release.artifacts.results import load_results
from hub_release.artifacts.study import Question, StudyRecord
from tests.analysis.made_up import finished_run, result, study

CORPORA = {"a": "academic", "s": "synthetic", "f": "web"}
QUESTIONS = [
    Question(ask="Does web text help?", model="f-lrd"),
    Question(ask="Does academic text help?", model="a-lrd"),
    Question(ask="Does the soup beat joint training?", model="soup", against="a-s-f-lrd"),
    Question(ask="Does it help on x?", model="f-cx", tasks=["x"]),
]


@pytest.fixture(scope="module")
def tested():
    """Return claims.csv's rows and the runs, where only the corpus f helps and the soup has half its gain."""
    record = study(CORPORA, ["x", "y"], questions=QUESTIONS)
    skills = {name: 0.5 + 0.3 * ("f" in variant.corpora) for name, variant in record.variants.items()}
    runs = [
        result(name, task, seed, skill=skill, rows=1000)
        for name, skill in (skills | {"soup": 0.65}).items()
        for task in record.tasks
        for seed in range(5 if name == "base" else 3)
    ]
    return claims_table(study_claims(record, build_rankings(runs)[0], None)).records, runs


def test_the_questions_come_first_and_only_they_have_a_verdict(tested):
    rows, _ = tested
    assert [row["question"] for row in rows[:4]] == [question.ask for question in QUESTIONS]
    assert [row["verdict"] for row in rows[:4]] == ["better", "unclear", "worse", "better"]
    assert {(row["verdict"], row["planned"]) for row in rows[4:]} == {(None, False)}


@pytest.mark.parametrize(
    ("comparison", "sign"),
    [
        (("source", "f-lrd", "soup"), -1),
        (("decay", "mean of CX", "mean of LRD"), 0),
        (("drop", "soup", "soup-drop-f"), -1),
        (("drop", "soup", "soup-drop-a"), 1),
    ],
)
def test_each_exploratory_interval_shows_what_was_put_in(tested, comparison, sign):
    [row] = [row for row in tested[0] if (row["claim"], row["model_a"], row["model_b"]) == comparison]
    assert (row["low"] > 0) - (row["high"] < 0) == sign


def test_a_merge_is_shown_beside_its_best_source_alone(tested):
    sources = {(row["model_a"], row["model_b"]) for row in tested[0] if row["claim"] == "source"}
    assert sources == {("f-lrd", "soup"), ("f-cx", "soup-cx")}


def test_a_claim_has_the_gap_and_the_interval_of_compare(tested):
    rows, runs = tested
    for row in rows[:8]:
        comparison = compare_models(row["model_a"], row["model_b"], runs)
        gap = comparison.average if row["on"] == "average" else comparison.tasks[0]
        assert (row["delta"], row["low"], row["high"]) == pytest.approx((gap.delta, *gap.interval))


def test_a_study_without_questions_asks_about_its_fullest_model_and_not_the_recommended_one():
    record = study(CORPORA, ["x"], release={"recommended": "a-cx"})
    assert [(question.against, question.model) for question in record.questions_or_default] == [
        ("base", "a-s-f-lrd")
    ]


def test_the_models_that_an_earlier_study_planned_become_its_questions(tmp_path):
    content = study(CORPORA, ["x"]).model_dump(exclude={"questions"})
    (tmp_path / "study.json").write_text(json.dumps(content | {"format": 1, "planned": ["base", "soup"]}))
    [question] = StudyRecord.read(tmp_path / "study.json").questions
    assert (question.against, question.model) == ("base", "soup")


def test_results_without_weights_give_the_same_claims(tmp_path):
    run = finished_run(tmp_path / "run", study(CORPORA, ["x"], name="small", base="maker/tiny"))
    report_folder(run.root)
    small = shutil.copytree(
        run.root, tmp_path / "small", ignore=shutil.ignore_patterns("checkpoints", "manifest.json")
    )

    report_folder(small)
    for file in run.report.iterdir():
        assert (small / "report" / file.name).read_bytes() == file.read_bytes(), file.name
    assert load_results(small) == load_results(run.root)
    assert compare_models("base", "soup", small) == compare_models("base", "soup", run.root)
