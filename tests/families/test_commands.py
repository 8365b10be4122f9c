"""Each family through each command. It works as the stock libraries do, or is refused before any work."""

import functools
import random
import re

import numpy as np
import onnxruntime
import pytest
import torch
import transformers as hf
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

from hub_release import (
    InputError,
    Runtime,
    export_classifier,
    load_classifier,
    load_results,
    merge_models,
    pretrain_model,
    publish_model,
    train_classifier,
    verify_model,
)
from hub_release.core.records import Manifest
from hub_release.pretrain.batches import heldout_batches
from hub_release.pretrain.settings import load_recipe
from tests.corpora import write_corpus, write_recipe
from tests.evaluation.made_up import brief_finetuning, write_rows, write_yaml
from tests.families.catalog import FAMILIES, PAGE, with_table
from tests.families.tiny import WORDS, save_model
from tests.hub.stand_in import StandIn
from tests.hub.support import pointed_at, snippet_of

pytestmark = pytest.mark.filterwarnings("ignore")
EXACT = Runtime(device="cpu", precision="fp32")
LABELS = ["no", "yes"]


def texts(count, seed):
    """Texts of 3 to 40 words, the longest first: stock BigBird stays dense after its first short input."""
    rng = random.Random(seed)
    return [" ".join(rng.choices(WORDS, k=length)) for length in np.linspace(40, 3, count, dtype=int)]


TEST_TEXTS = texts(8, seed=1)


class Trial:
    """One family's checkpoint, and what the commands make of it."""

    def __init__(self, family, folder):
        self.family = family
        self.folder = folder
        self.model = save_model(family, folder / "model")

    def is_refused(self, command, work):
        """If the family's entry says that the command refuses it, check that it does, and saves nothing."""
        if command not in self.family.refusals:
            return False
        before = self._saved_files()
        with pytest.raises(InputError, match=re.escape(self.family.refusals[command])):
            work()
        assert self._saved_files() == before
        return True

    def _saved_files(self):
        suffixes = (".safetensors", ".onnx", ".pt", ".bin")
        return {file for file in self.folder.rglob("*") if file.suffix in suffixes}

    @functools.cached_property
    def classifier(self):
        for split, rows in (("train", texts(16, seed=0)), ("test", TEST_TEXTS)):
            labelled = [(text, LABELS[index % 2]) for index, text in enumerate(rows)]
            write_rows(self.folder / f"{split}.csv", [("text", "label"), *labelled])
        files = {"train": "train.csv", "test": "test.csv"}
        task = write_yaml(self.folder / "task.yaml", name="task", kind="binary", labels=LABELS, **files)
        protocol = brief_finetuning(self.folder, epochs=1, batch_size=4)
        train_classifier(self.model, self.folder / "classifier", tasks=[task], protocol=protocol)
        return self.folder / "classifier"

    @functools.cached_property
    def stock_logits(self):
        """The saved classifier's logits for the test texts, from the original model's tokens."""
        model = load_whole(hf.AutoModelForSequenceClassification, self.classifier)
        tokenizer = hf.AutoTokenizer.from_pretrained(self.model)
        with torch.no_grad():
            return torch.cat([model(**tokenizer(text, return_tensors="pt")).logits for text in TEST_TEXTS])


@pytest.fixture(scope="module", params=FAMILIES, ids=lambda family: family.name)
def trial(request, tmp_path_factory):
    return Trial(request.param, tmp_path_factory.mktemp("family"))


def load_whole(auto_class, folder):
    model, report = auto_class.from_pretrained(folder, output_loading_info=True)
    assert not report["missing_keys"] and not report["mismatched_keys"]
    return model


def token_ids(folder):
    return hf.AutoTokenizer.from_pretrained(folder)(TEST_TEXTS)["input_ids"]


def test_the_manual_has_the_current_table():
    page = PAGE.read_text(encoding="utf-8")
    assert page == with_table(page), "run `make docs`"


@pytest.mark.long
def test_train(trial):
    if trial.is_refused("train", lambda: trial.classifier):
        return
    assert token_ids(trial.classifier) == token_ids(trial.model)
    [result] = [result for result in load_results(trial.classifier) if not result.is_baseline]
    assert result.predictions == trial.stock_logits.argmax(1).tolist()
    answers = load_classifier(trial.classifier, runtime=EXACT).predict(TEST_TEXTS)
    probabilities = [[row["task"].probabilities[label] for label in LABELS] for row in answers]
    np.testing.assert_allclose(probabilities, trial.stock_logits.softmax(1), atol=1e-4)
    padded = hf.AutoTokenizer.from_pretrained(trial.classifier)(TEST_TEXTS, padding=True, return_tensors="pt")
    model = hf.AutoModelForSequenceClassification.from_pretrained(trial.classifier)
    assert model(**padded).logits.shape == (len(TEST_TEXTS), len(LABELS))


@pytest.mark.long
def test_export(trial):
    folder = trial.model if "train" in trial.family.refusals else trial.classifier
    if trial.is_refused("export", lambda: export_classifier(folder)):
        return
    export_classifier(folder)
    session = onnxruntime.InferenceSession(folder / "onnx/model.onnx")
    tokenizer = Tokenizer.from_file(str(folder / "onnx/tokenizer.json"))
    for tokens, expected in zip(tokenizer.encode_batch(TEST_TEXTS), trial.stock_logits, strict=True):
        inputs = {
            "input_ids": tokens.ids,
            "attention_mask": tokens.attention_mask,
            "token_type_ids": tokens.type_ids,
        }
        [logits] = session.run(None, {node.name: [inputs[node.name]] for node in session.get_inputs()})
        np.testing.assert_allclose(logits[0], expected, atol=1e-3, rtol=1e-3)


@pytest.mark.long
def test_pretrain(trial):
    corpus = write_corpus(trial.folder / "corpus", texts(20, seed=2))
    recipe = write_recipe(trial.folder / "recipe.yaml", tokens={"max_length": 64, "heldout_share": 0.3})
    run = trial.folder / "run"
    pretrain = functools.partial(pretrain_model, trial.model, [corpus], out=run, recipe=recipe, decay=False)
    if trial.is_refused("pretrain", pretrain):
        return
    trained = pretrain()
    assert token_ids(trained) == token_ids(trial.model)

    model = load_whole(hf.AutoModelForMaskedLM, trained)
    [examples] = heldout_batches(run / "tokens/corpus", load_recipe(recipe).phase("cx"))
    logits = []
    for example in examples:
        input_ids = torch.tensor(example.tokens.ids)[None]
        output = model(input_ids=input_ids, attention_mask=torch.ones_like(input_ids))
        logits.append(output.logits[0, example.positions])
    targets = torch.tensor(np.concatenate([example.targets for example in examples]))
    stock_loss = torch.nn.functional.cross_entropy(torch.cat(logits), targets).item()
    loss = Manifest.of(trained).facts["heldout_loss"]["corpus"]
    assert loss["after"] == pytest.approx(stock_loss, abs=1e-4)
    assert loss["after"] < loss["before"]


@pytest.mark.long
def test_merge(trial):
    sources = [trial.model, save_model(trial.family, trial.folder / "other", seed=1)]
    merge = functools.partial(merge_models, "soup", sources, out=trial.folder / "merged")
    if trial.is_refused("merge", merge):
        return
    merged = merge()
    assert token_ids(merged) == token_ids(trial.model)

    if trial.family.has_modules:
        from sentence_transformers import SentenceTransformer

        actual, first, second = (SentenceTransformer(str(folder)) for folder in (merged, *sources))
    else:
        model_class = getattr(hf, hf.AutoConfig.from_pretrained(merged).architectures[0])
        actual, first, second = (load_whole(model_class, folder) for folder in (merged, *sources))
    means = {name: (weight + second.state_dict()[name]) / 2 for name, weight in first.named_parameters()}
    torch.testing.assert_close(dict(actual.named_parameters()), means)  # a tied weight is listed once
    if trial.family.has_modules:
        first.load_state_dict(means, strict=False)
        embeddings = [model.encode(TEST_TEXTS, prompt_name="query") for model in (actual, first)]
        np.testing.assert_allclose(*embeddings, atol=1e-5)


@pytest.mark.long
def test_publish(trial, tmp_path, monkeypatch):
    with StandIn() as hub, pointed_at(hub, tmp_path):
        publish = functools.partial(publish_model, trial.model, "lab/model")
        if trial.is_refused("publish", publish):
            assert not hub.repos
            return
        card = publish().repos[0].card
        assert verify_model(trial.model, "lab/model")[0].problems == []
        # transformers keeps its first Hub's address for good, so it is given a download under the same name.
        snapshot_download("lab/model", local_dir=tmp_path / "lab/model")
    monkeypatch.chdir(tmp_path)
    assert token_ids("lab/model") == token_ids(trial.model)
    exec(snippet_of(card), {})
