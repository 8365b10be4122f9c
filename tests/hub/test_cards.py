import ast
import html
import re
import shutil
import statistics
from dataclasses import replace

import pytest
from huggingface_hub import ModelCard
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from hub_release import publish_model
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.markdown import escape
from hub_release.artifacts.release import RepoNames
from hub_release.artifacts.results import Result, load_results
from hub_release.artifacts.study import CorpusRecord, Release
from hub_release.core.bundled import bundled
from hub_release.core.errors import InputError
from hub_release.core.records import Manifest
from hub_release.hub.cards import model_card
from hub_release.hub.model_release import CardOptions, ModelRelease
from hub_release.hub.steps import card_step
from hub_release.public.records import PRIVATE_DATA
from hub_release.public.study import PublicStudy
from tests.analysis.made_up import rescored
from tests.hub.support import edit_json, edit_study, snippet_of

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
MARKUP = '<img src=x onerror=alert(1)> [a](http://b) *c* | `d` "e"\n```\n# f {{ g }}'


def card_of(run, variant):
    public = PublicStudy.of(Layout(run))
    return model_card(ModelRelease.of_variant(Layout(run), RepoNames(public.record), public.names, variant))


def test_every_card_of_the_demo_has_its_own_scores_and_says_demo(demo_run):
    layout = Layout(demo_run)
    results = load_results(demo_run)
    for variant in layout.study().variants:
        card = ModelCard((layout.card(variant) / "README.md").read_text())
        scores = {result.task: result.score for result in results if result.model == variant}
        indexed = {
            eval_result.dataset_name: eval_result.metric_value for eval_result in card.data.eval_results
        }
        assert indexed == pytest.approx(
            {f"{task} (demo)": score for task, score in scores.items()}, abs=0.006
        )
        for task, score in scores.items():
            assert re.search(rf"\| {task} \| \S+ \| {score:.1f} \| [\d.]+–[\d.]+ \|", card.text)
        assert "**Demo.**" in card.text and str(demo_run) not in card.content


def test_a_merges_card_tells_how_it_was_made(demo_run):
    layout = Layout(demo_run)
    card = card_of(demo_run, "ties-0.7")
    assert Manifest.of(layout.checkpoint("ties-0.7")).facts["formula"] in html.unescape(MARKDOWN.render(card))
    for corpus in layout.study().corpora:
        assert f"| {Manifest.of(layout.tokens(corpus)).facts['tokens']:,} |" in card
        assert f"| `{corpus}-lrd` | LRD on {corpus} | `{corpus}-cx` |" in card
    assert all(limit in card for limit in layout.study().release.limits)


def test_a_card_counts_the_tokens_that_the_log_shows_and_not_the_corpus(demo_run, tmp_path):
    layout = Layout(demo_run)
    cx, lrd = (Manifest.of(layout.checkpoint(name)).facts for name in ("a-cx", "a-lrd"))
    tokens_seen = cx["tokens_seen"] + lrd["tokens_seen"]
    assert tokens_seen != lrd["corpora"]["a"]["tokens"]
    assert f"saw {tokens_seen:,} tokens" in card_of(demo_run, "a-lrd") and "academic" not in card_of(
        demo_run, "a-lrd"
    )
    assert (
        f"saw {tokens_seen:,} tokens"
        in publish_model(layout.checkpoint("a-lrd"), "a/b", dry_run=True).repos[0].card
    )
    moved = shutil.copytree(layout.checkpoint("a-lrd"), tmp_path / "moved")
    card = publish_model(moved, "a/b", dry_run=True).repos[0].card
    assert f"{lrd['tokens_seen']:,} tokens in the recorded part" in card


@pytest.mark.parametrize(("frozen", "whole"), [({}, True), ({"frozen_layer_share": 0.5}, False)])
def test_the_whole_model_is_called_fine_tuned_only_if_nothing_was_frozen(small_run, frozen, whole):
    settings = {"method": "finetune", "freeze_embeddings": False, "frozen_layer_share": 0} | frozen
    protocol = {"name": "own", "hash": "0" * 64, "deterministic": False, "settings": settings}
    for path in small_run.glob("results/a-cx/*/*.json"):
        edit_json(path, protocol=protocol)
    card = ModelCard(card_of(small_run, "a-cx"))
    assert ("whole model" in card.text) == whole
    assert {eval_result.dataset_split for eval_result in card.data.eval_results} == {None}


def test_a_classifiers_scores_on_other_private_rows_are_not_credited_to_its_training_data(demo_run):
    public = PublicStudy.of(Layout(demo_run))
    repo_names = RepoNames(public.record.model_copy(update={"demo": False}))
    model = ModelRelease.of_classifier(Layout(demo_run), repo_names, public.names, "soup", "classifier")
    private_data = public.results[0].data.model_copy(update={"origin": PRIVATE_DATA})
    result = public.results[0].model_copy(update={"data": private_data})
    card = model_card(replace(model, results=[result], options=CardOptions(dataset="lab/training-rows")))
    assert "| private data |" in card and "lab/training-rows" not in card


def test_only_a_replicates_card_names_the_variant_that_it_repeats(small_run):
    variants = Layout(small_run).study().variants
    variants["a-lrd"] = variants["a-lrd"].model_copy(update={"replicate_of": "a-cx"})
    edit_study(small_run, variants=variants)
    assert "It is a replicate of `a-cx`" in card_of(small_run, "a-lrd")
    assert "replicate" not in card_of(small_run, "a-cx")


def test_a_score_of_other_weights_is_left_off(small_run):
    edit_json(next(small_run.glob("results/a-cx/tcfd/*.json")), weights="0" * 64)
    card = card_of(small_run, "a-cx")
    assert "| sentiment |" in card and "| tcfd |" not in card and "average" not in card


def test_seeds_bring_their_spread(small_run):
    folder = small_run / "results/a-cx"
    manifest = Manifest.of(folder)
    first = next(folder.glob("tcfd/*.json"))
    protocol = load_results(small_run)[0].protocol.model_dump() | {"deterministic": False}
    outputs = {}
    stored = Result.read(first)
    runs = [rescored(stored, [0] * wrong + stored.gold[wrong:]) for wrong in (5, 10, 20)]
    scores = [run.score for run in runs]
    for seed, run in enumerate(runs):
        run.write(path := first.with_name(f"x-{seed}.json"))
        edit_json(path, seed=seed, protocol=protocol)
        outputs[f"tcfd/{path.name}"] = manifest.outputs[f"tcfd/{first.name}"]
    manifest.model_copy(update={"outputs": outputs}).write(folder / "manifest.json")
    mean = statistics.mean(scores)
    sd = statistics.stdev(scores)
    assert re.search(
        rf"\| tcfd \| macro-F1 \| {mean:.1f} \| \S+ \| {sd:.1f} \| 3 \|", card_of(small_run, "a-cx")
    )


def test_another_domain_hears_nothing_of_the_climate_or_of_a_demo(small_run):
    corpora = {"a": CorpusRecord(kind="academic", description="Court rulings")}
    edit_study(small_run, name="law", demo=False, base="lab/bert", corpora=corpora, release=dict(Release()))
    for path in small_run.glob("results/a-lrd/*/*.json"):
        path.write_text(path.read_text().replace("benchmarks/climate", "benchmarks/law"))
    templates = "".join(path.read_text() for path in bundled("model_cards").rglob("*.jinja"))
    assert "climate" not in (card_of(small_run, "a-lrd") + templates).lower()
    assert "**Demo.**" not in card_of(small_run, "a-lrd")
    card = ModelCard(card_of(small_run, "a-cx"))
    assert card.data.base_model == ["lab/bert"] and "pretraining of [`lab/bert`](" in card.text


def test_a_users_text_stays_text(small_run):
    release = dict.fromkeys(("title", "description", "citation"), MARKUP)
    release |= {"limits": [MARKUP], "tags": [MARKUP], "example": f"{MARKUP} [MASK]"}
    edit_study(small_run, release=release, corpora={"a": CorpusRecord(kind="web", description=MARKUP)})
    card = ModelCard(card_of(small_run, "a-lrd"))
    page = MARKDOWN.render(card.text)
    assert MARKUP in card.data.tags and not re.search('<img|<a href="http|<em>|<h1>f', page)
    assert html.unescape(page).count(" ".join(MARKUP.split())) == 4
    strings = [
        node.value for node in ast.walk(ast.parse(snippet_of(card.text))) if isinstance(node, ast.Constant)
    ]
    assert release["example"] in strings


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("a1 \n_*`~[]()<>&;#!|\\-+=.:$", min_size=1))
@example("1. a")
def test_escaped_text_renders_as_itself(text):
    line = " ".join(text.split())
    page = MARKDOWN.render(escape(text)).strip()
    assert page == (f"<p>{html.escape(line)}</p>" if line else "")


def test_the_step_follows_the_release_block_and_checks_the_example(small_run):
    def step(**release):
        edit_study(small_run, release=release)
        return card_step(Layout(small_run), Layout(small_run).study(), "a-cx", [])

    assert step().fingerprint == step().fingerprint != step(license="mit").fingerprint
    assert "model_cards/parts/scores.md.jinja" in step().input_records
    with pytest.raises(InputError, match=r"release\.example"):
        step(example="Nothing is masked.").check()
