"""The bundled studies."""

import json
import shutil
import subprocess
import sys
from collections import Counter

import pytest
import yaml

from hub_release import InputError, load_results, plan_study, run_study
from hub_release.artifacts.layout import Layout
from hub_release.core.files import hash_file
from hub_release.hub.contents import release_contents
from hub_release.study import copying
from hub_release.study.copying import copy_study
from hub_release.study.graph import Graph
from tests.support import run_cli

MIXTURES = ["a", "s", "f", "a-s", "a-f", "s-f", "a-s-f"]
MERGES = ["soup", "ta-0.5", "ta-1.0", "ties-0.5", "ties-0.7", "dare-0.5", "dare-0.7"]
VARIANTS = ["base", *(f"{mixture}-{phase}" for mixture in MIXTURES for phase in ("cx", "lrd")), *MERGES]


def test_21_different_checkpoints_and_the_base_have_nine_scores_and_a_card(demo_run):
    from mergekit.config import MergeConfiguration
    from transformers import AutoModelForMaskedLM

    results = load_results(demo_run)
    hashes = set()
    assert len(results) == 22 * 9 and all(result.demo for result in results)
    for variant in VARIANTS:
        checkpoint = demo_run / "checkpoints" / variant
        weights = hash_file(checkpoint / "model.safetensors")
        hashes.add(weights)
        assert len({r.task for r in results if (r.model, r.weights) == (variant, weights)}) == 9
        assert "> **Demo.**" in (demo_run / "cards" / variant / "README.md").read_text()
        _, report = AutoModelForMaskedLM.from_pretrained(checkpoint, output_loading_info=True)
        assert not any(report.values())
        if variant in MERGES:
            MergeConfiguration.model_validate(
                yaml.safe_load((checkpoint / "mergekit_config.yml").read_text())
            )
    assert len(hashes) == 22


def test_a_moved_run_has_nothing_to_do_and_says_so_without_torch(demo_run, tmp_path):
    out = shutil.copytree(demo_run, tmp_path / "moved")
    script = (
        "import sys, hub_release; out = sys.argv[1];"
        "assert hub_release.run_study('demo', out=out).ran == [];"
        "assert all(step.done for step in hub_release.plan_study('demo', out=out).steps);"
        "assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script, out]).returncode == 0


def test_changing_one_corpus_makes_stale_only_what_depends_on_it(demo_run, tmp_path):
    study = copy_study("demo", tmp_path / "demo")
    out = shutil.copytree(demo_run, tmp_path / "run")
    assert all(step.done for step in plan_study(study, out=out).steps)
    (tmp_path / "demo/data/corpus/web/new.txt").write_text("The climate of the valley is warming quickly.")
    plan = {step.name: step for step in plan_study(study, out=out).steps}
    affected = [name for name in VARIANTS if "f" in name.split("-") or name in MERGES]
    expected = {f"{kind}:{name}" for name in affected for kind in ("evaluate", "verdict")}
    expected |= {f"card:{name}" for name in VARIANTS}  # Holm's correction is over all scores
    expected |= {f"{'merge' if name in MERGES else 'pretrain'}:{name}" for name in affected}
    expected |= {"curate:f", "tokenize:f", "heads:soup", "report"}
    assert {name for name, step in plan.items() if not step.done} == expected
    assert plan["curate:f"].reason == "the input sources/web/new.txt is new"
    with pytest.raises(InputError, match=r"new\.txt is new\. Pass --redo"):
        run_study(study, out=out)


def test_a_licence_redoes_no_training_and_extras_add_seven_merges(demo_run, tmp_path):
    study = copy_study("demo", tmp_path / "demo")
    study.write_text(study.read_text().replace("apache-2.0", "mit"))
    assert {step.name for step in plan_study(study, out=demo_run).steps if not step.done} == {
        f"card:{name}" for name in VARIANTS
    }
    new = [step.name for step in plan_study("demo", out=demo_run, extras=True).steps if not step.done]
    extras = ["norm", "soup-cx", "ta-0.5-cx", "norm-cx", "soup-drop-a", "soup-drop-s", "soup-drop-f"]
    assert [name for name in new if name.startswith(("merge", "pretrain"))] == [
        f"merge:{name}" for name in extras
    ]


def test_the_paper_s_plan_needs_no_download_and_writes_nothing(tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "cache")}
    plan = json.loads(run_cli("plan", "paper", "--json", env=offline, cwd=tmp_path).stdout)
    steps = {step["name"]: step for step in plan["steps"]}
    assert {f"card:{name}" for name in VARIANTS} <= steps.keys() and "synthesize:s" in steps
    assert steps["pretrain:a-f-cx"]["tokens"] == 3 * (1.28e9 + 5e9)
    assert not any(step["done"] for step in steps.values()) and not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["demo", "small", "paper"])
def test_a_copied_study_has_the_steps_of_the_bundled_one(name, tmp_path):
    copied = plan_study(copy_study(name, tmp_path), out=tmp_path / "run")
    assert [step.name for step in copied.steps] == [
        step.name for step in plan_study(name, out=tmp_path / "run").steps
    ]
    with pytest.raises(InputError, match="would be overwritten"):
        copy_study(name, tmp_path)


def test_a_wider_base_gets_the_same_study_at_a_lower_rate(tiny_model, tmp_path, monkeypatch):
    wide = shutil.copytree(tiny_model, tmp_path / "my model: 2")
    config = json.loads((wide / "config.json").read_text())
    (wide / "config.json").write_text(json.dumps(config | {"hidden_size": 4 * config["hidden_size"]}))
    resolve = copying.resolve_model
    small = Graph("small", tmp_path / "run")
    monkeypatch.setattr(
        copying,
        "resolve_model",
        lambda model: resolve(tiny_model if model == small.study.base.model else model),
    )
    copied = Graph(copy_study("small", tmp_path / "mine", str(wide)), tmp_path / "run")
    assert copied.study.base.model == str(wide) and copied.variants == small.variants
    assert copied.recipe.learning_rate == pytest.approx(small.recipe.learning_rate / 4, rel=0.05)


def test_in_the_small_study_every_corpus_has_the_same_budget(tmp_path):
    steps = plan_study("small", out=tmp_path).steps
    planned_tokens = {
        step.name.removeprefix("pretrain:"): step.tokens for step in steps if "pretrain:" in step.name
    }
    assert len([name for name in planned_tokens if not name.endswith("-replicate")]) == 2 * len(MIXTURES)
    assert {f"merge:{name}" for name in MERGES} <= {step.name for step in steps}
    for phase in ("cx", "lrd"):
        assert {planned_tokens[f"{corpus}-{phase}"] for corpus in "asd"} == {
            planned_tokens[f"a-s-d-{phase}"] / 3
        }


def test_a_copied_study_is_named_after_its_folder(tmp_path):
    assert plan_study(copy_study("demo", tmp_path / "My 2026 study")).out.name == "My-2026-study"


@pytest.mark.parametrize(
    "command",
    [
        lambda out: plan_study("demo", out=out),
        lambda out: release_contents(Layout(out), "lab", "v1.0", "gradio"),
    ],
    ids=["plan", "publish"],
)
def test_each_stored_file_is_parsed_once(demo_run, monkeypatch, command):
    parsed = Counter()
    loads = json.loads
    monkeypatch.setattr(
        json, "loads", lambda text, **options: parsed.update([text]) or loads(text, **options)
    )
    command(demo_run)
    ours = [count for text, count in parsed.items() if isinstance(text, bytes) and b'"format"' in text[:20]]
    assert len(ours) > 40 and set(ours) == {1}
