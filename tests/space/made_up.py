"""A study whose scores sort differently as numbers and as text, with a gap and a submission."""

from hub_release.artifacts.layout import Layout
from hub_release.artifacts.results import BASELINES, result_path
from hub_release.artifacts.study import Release
from tests.analysis.made_up import evaluation, result, scoring, store, study

MARKUP = "=<b>bold</b> ${1+1} {{x}}"
LONG = "a-lab-with-a-long-name/an-encoder-whose-name-goes-on-and-on-for-many-more-words-than-fit"
SUBMITTED = f"{MARKUP} (self-reported)"
VERDICT = {"base": 9.5, "soup": 100, "acts-lrd": 76.3, "blogs-lrd": None}
COURT = {"base": 0.9, "soup": 0.3, "acts-lrd": 0.88, "blogs-lrd": 0.1}  # skills
COSTS = {
    name: {"parameters": 10**power, "cpu_seconds": 6 * power, "losses": [1.0]}
    for name, power in (("base", 6), ("soup", 8))
}
REPOS = {"soup": "lab/statutes-soup", "acts-lrd": "lab/statutes-gone"}


def scored_study(root):
    release = Release(
        title="Statute encoders",
        recommended="soup",
        limits=["Made-up scores <i>only</i>."],
        example="the court is [MASK].",
    )
    record = study(
        {"acts": "academic", "blogs": "web"},
        ["verdict", "court"],
        protocol="probe",
        release=release,
        heads={"soup": ["verdict"], "acts-lrd": ["verdict"]},
    )
    layout = Layout(root)
    record.write(layout.study_file)
    results = [result(name, "court", protocol="probe", skill=skill) for name, skill in COURT.items()]
    results += [scoring(result(name, "verdict", protocol="probe"), f1) for name, f1 in VERDICT.items() if f1]
    results.append(
        scoring(result(MARKUP, "verdict", protocol="probe", self_reported=True, source="a/b@c"), 50)
    )
    results.append(scoring(result(LONG, "verdict", protocol="probe", self_reported=True, source=LONG), 30))
    results += [scoring(result("base", "court", seed), 40 + seed) for seed in (1, 2, 3)]
    store(root, [run.model_copy(update={"details": COSTS.get(run.model, {})}) for run in results])
    for task in ("verdict", "court"):
        run = scoring(result("tfidf", task, protocol="probe", weights=BASELINES["tfidf"]), 20)
        run.write(result_path(layout.baselines, "tfidf", task, run.fingerprint, run.seed))
    for name in COURT:
        evaluation(layout, name)
    return layout
