"""A study whose scores sort differently as numbers and as text, with a gap and a submission."""

from hub_release.artifacts.layout import Layout
from hub_release.artifacts.study import Release
from tests.report.made_up import evaluation, result, scoring, store, study

MARKUP = "=<b>bold</b> ${1+1} {{x}}"
SUBMITTED = f"{MARKUP} (self-reported)"
VERDICT = {"base": 9.5, "soup": 100, "acts-lrd": 76.3, "blogs-lrd": None}
COURT = {"base": 0.9, "soup": 0.3, "acts-lrd": 0.88, "blogs-lrd": 0.1}  # skills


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
        heads={"soup": ["verdict"]},
    )
    layout = Layout(root)
    record.write(layout.study_file)
    results = [result(name, "court", protocol="probe", skill=skill) for name, skill in COURT.items()]
    results += [scoring(result(name, "verdict", protocol="probe"), f1) for name, f1 in VERDICT.items() if f1]
    results.append(
        scoring(result(MARKUP, "verdict", protocol="probe", self_reported=True, source="a/b@c"), 50)
    )
    results += [scoring(result("base", "court", seed), 40 + seed) for seed in (1, 2, 3)]
    store(root, results)
    for name in COURT:
        evaluation(layout, name)
    return layout
