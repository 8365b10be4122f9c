"""Made-up studies, and made-up results in the place of the shipped ones."""

from hub_release.analysis.claims import study_claims
from hub_release.analysis.scores import build_rankings
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.packing import add_to_board
from hub_release.artifacts.results import BASELINES, load_results, result_path
from hub_release.artifacts.study import Release
from hub_release.artifacts.verdicts import CLAIMS
from hub_release.tasks.suites import suites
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
DISCLOSURE = suites()["disclosure"]
CLIMATE = suites()["climate"]
# Skills and CPU minutes. Seven of the points lie close together.
ENCODERS = {
    "FacebookAI/roberta-base": (0.8, 62),
    "answerdotai/ModernBERT-base": (0.795, 70),
    "google-bert/bert-base-uncased": (0.79, 60),
    "distilbert/distilroberta-base": (0.79, 52),
    "distilbert/distilbert-base-uncased": (0.785, 50),
    "intfloat/e5-small-v2": (0.78, 55),
    LONG: (0.78, 58),
    "google/bert_uncased_L-2_H-128_A-2": (0.68, 3),
}
QUESTIONS = [
    {"ask": "Does adaptation help?", "model": "acts-blogs-lrd"},
    {"ask": "Does it help on policy texts?", "model": "acts-blogs-lrd", "tasks": "policy"},
    {
        "ask": "Does the soup beat joint training?",
        "model": "soup",
        "against": "acts-blogs-lrd",
        "reported": "In the paper, the soup is ahead.",
    },
]
REPOS = {"soup": "lab/statutes-soup", "acts-lrd": "lab/statutes-gone"}


def scored_study(root):
    """Its scores sort differently as numbers and as text, and it has a gap and submissions."""
    release = Release(
        title="Statute encoders",
        recommended="soup",
        license="apache-2.0",
        limits=["Made-up scores <i>only</i>."],
        example="the court is [MASK].",
    )
    record = study(
        {"acts": "academic", "blogs": "web"},
        ["verdict", "court"],
        protocol="probe",
        release=release,
        questions=[{"ask": "Does the soup help?", "model": "soup"}],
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


def fine_tuned(name, skill, minutes, tasks=DISCLOSURE, seeds=(1, 2, 3), **fields):
    """One fit of all the tasks for each seed. Models of one skill give the same answers."""
    details = {"cpu_seconds": 60 * minutes / len(tasks), "fitted_together": list(tasks), "parameters": 10**6}
    runs = [result(str(skill), task, seed, skill=skill, protocol="fast") for task in tasks for seed in seeds]
    changes = {"model": name, "weights": BASELINES.get(name, name), "details": details}
    changes["suite"] = "disclosure" if set(tasks) <= set(DISCLOSURE) else None
    return [run.model_copy(update=changes | fields) for run in runs]


def on_climate(name, skill, minutes, **fields):
    """One seed on the suite climate, in two folds. A slower model is a larger one."""
    details = {
        "cpu_seconds": 60 * minutes / len(CLIMATE),
        "parameters": int(minutes * 10**6),
        "folds": 2,
        "fold_of_row": [0, 1] * 60,
    }
    if name in BASELINES:
        fields["weights"] = BASELINES[name]
    fields |= {"skill": skill, "protocol": "fast", "suite": "climate", "details": details}
    return [result(name, task, **fields) for task in CLIMATE]


def tuned_study(root, models, tasks=("verdict", "court"), make_runs=fine_tuned, **fields):
    """`models` maps variants to the arguments of `make_runs`."""
    layout = Layout(root)
    study({"acts": "academic", "blogs": "web"}, tasks, protocol="fast", **fields).write(layout.study_file)
    for name, arguments in models.items():
        store(root, make_runs(name, *arguments))
        evaluation(layout, name)
    return layout


def ship(root):
    """As eval/measured: encoders and a baseline on a suite, a lone check, and a study without weights."""
    runs = on_climate("tfidf", 0.6, 0.2)
    for name, (skill, minutes) in ENCODERS.items():
        runs += on_climate(name, skill, minutes, source=f"{name}@abc")
    runs.append(result("maker/checked", "sentiment", source="maker/checked@abc", data="hub"))
    home = root / "eval/measured"
    add_to_board(store(root / "runs", runs), home)
    models = {"base": (0.4, 1), "acts-lrd": (0.41, 1), "acts-blogs-lrd": (0.58, 1), "soup": (0.6, 1)}
    small = tuned_study(
        home / "small", models, CLIMATE, on_climate, name="small", base="maker/tiny", questions=QUESTIONS
    )
    [ranking] = build_rankings(load_results(small.root), CLIMATE)
    study_claims(small.study(), ranking, small).write(small.report / CLAIMS)
    return root
