import math
import random
import threading

import numpy as np
import pytest

from hub_release.core.errors import InputError
from hub_release.encoder.checkpoints import load_tokenizer
from hub_release.pretrain import tokenizing
from hub_release.pretrain.batches import Mixture, mask
from hub_release.pretrain.settings import TokenSettings, load_recipe
from hub_release.pretrain.tokenizing import Examples, TokenHeader, tokenize_corpus
from hub_release.pretrain.trainer import learning_rate
from tests.corpora import sentences, write_corpus
from tests.corpus.samples import bytes_of, stop_at_call

PAPER = load_recipe("paper")


def tokenized(folder, model, texts, **settings):
    (folder / "tokens").mkdir(parents=True)
    settings = TokenSettings(**{"max_length": 64, "heldout_share": 0.1} | settings)
    tokenize_corpus(write_corpus(folder / "corpus", texts), model, settings, folder / "tokens")
    return folder / "tokens"


def examples(folder, split):
    stored = Examples(folder, split)
    with stored.open() as file:
        return [stored.read(file, row).tolist() for row in range(len(stored))]


def test_the_paper_recipe_is_table_8():
    for phase in ("cx", "lrd"):
        s = PAPER.phase(phase)
        assert (s.epochs, s.batch_size, s.learning_rate, s.mask_rate) == (3, 576, 3e-4, 0.3)
        assert (s.betas, s.epsilon, s.weight_decay, s.seed) == ((0.9, 0.98), 1e-6, 1e-5, 17)
    assert PAPER.tokens.max_length == 8192


def test_cx_is_constant_after_its_warm_up_and_lrd_falls_as_one_minus_the_root():
    assert learning_rate(PAPER.phase("cx"), 0, 100) == pytest.approx(5e-5)
    assert {learning_rate(PAPER.phase("cx"), step, 100) for step in range(5, 100)} == {3e-4}
    for step in range(101):
        expected = 3e-7 + (3e-4 - 3e-7) * (1 - math.sqrt(step / 100))
        assert learning_rate(PAPER.phase("lrd"), step, 100) == pytest.approx(expected)


def test_a_warm_up_rises_to_the_rate():
    settings = PAPER.phase("cx").model_copy(update={"warmup_share": 0.3})
    rates = [learning_rate(settings, step, 10) / 3e-4 for step in range(5)]
    assert rates == pytest.approx([0.25, 0.5, 0.75, 1, 1])


def test_masking_is_30_percent_then_80_10_10_and_spares_special_tokens():
    header = TokenHeader(dtype="<u2", vocabulary=50_000, mask_id=4, prefix=[2], suffix=[3])
    ids = np.random.default_rng(0).integers(10, 50_000, 200_000)
    masked = mask(ids, header, PAPER.mask_rate, np.random.default_rng(1))
    original = np.concatenate([[2], ids, [3]])
    masked_ids = masked.tokens.ids
    assert len(masked.positions) / len(ids) == pytest.approx(0.3, abs=0.005)
    assert (masked.targets == original[masked.positions]).all()
    assert (masked_ids[masked.positions] == 4).mean() == pytest.approx(0.8, abs=0.005)
    assert (masked_ids[masked.positions] == masked.targets).mean() == pytest.approx(0.1, abs=0.005)
    assert (np.delete(masked_ids, masked.positions) == np.delete(original, masked.positions)).all()
    assert mask(ids[:3], header, 0.999, np.random.default_rng(1)).positions.tolist() == [1, 2, 3]


@pytest.mark.parametrize("seed", range(3))
def test_long_documents_are_split_at_paragraph_ends_and_lose_nothing(tmp_path, tiny_model, seed):
    tokenizer = load_tokenizer(tiny_model)
    draw = random.Random(seed)
    paragraphs = [sentences(f"{seed}-{n}", draw.randint(1, 6)) for n in range(20)]
    texts = ["\n\n".join(text) for text in paragraphs] + [
        " ".join(sentences(seed, 9)).lower().replace(".", "")
    ]
    folder = tokenized(tmp_path, tiny_model, texts)
    stored = examples(folder, "train") + examples(folder, "heldout")
    expected = tokenizer(texts, add_special_tokens=False)["input_ids"]
    assert np.fromfile(folder / "ids.bin", "<u2").tolist() == [token for ids in expected for token in ids]
    assert sum(map(len, stored)) == sum(map(len, expected))
    assert max(map(len, stored)) == 62
    full_stop = tokenizer.convert_tokens_to_ids(".")
    assert sum(ids[-1] != full_stop for ids in stored) == math.ceil(len(expected[-1]) / 62)


def test_a_text_is_held_out_whatever_its_corpus_or_position(tmp_path, tiny_model):
    texts = sentences(0, 200)
    whole = tokenized(tmp_path / "whole", tiny_model, texts)
    part = tokenized(tmp_path / "part", tiny_model, texts[::-2])
    assert 10 < len(examples(whole, "heldout")) < 30
    assert all(ids in examples(whole, "heldout") for ids in examples(part, "heldout"))
    assert not any(ids in examples(whole, "heldout") for ids in examples(part, "train"))


@pytest.mark.parametrize(("are_ids_lost", "documents_again"), [(False, 100), (True, 1100)])
def test_stopped_tokenising_repeats_only_the_row_group_in_flight(
    tmp_path, tiny_model, monkeypatch, are_ids_lost, documents_again
):
    whole = tokenized(tmp_path, tiny_model, sentences(0, 1700))  # in row groups of 500
    out = tmp_path / "resumed"
    out.mkdir()
    arguments = (tmp_path / "corpus", tiny_model, TokenSettings(max_length=64, heldout_share=0.1), out)
    calls = stop_at_call(monkeypatch, tokenizing, "example_lengths", 1100)
    with pytest.raises(KeyboardInterrupt):
        tokenize_corpus(*arguments)
    if are_ids_lost:
        (out / "ids.bin").unlink()
    assert tokenize_corpus(*arguments)["documents"] == 1700
    assert len(calls) == 1700 + documents_again
    assert bytes_of(out) == bytes_of(whole)


def test_a_mask_token_in_a_document_is_text(tmp_path, tiny_model):
    folder = tokenized(tmp_path, tiny_model, ["a [MASK] b", "c [MASK] d", "e [MASK] f"])
    assert load_tokenizer(tiny_model).mask_token_id not in np.fromfile(folder / "ids.bin", "<u2")


def test_max_tokens_caps_the_training_sample(tmp_path, tiny_model):
    folder = tokenized(tmp_path, tiny_model, sentences(0, 200), max_tokens=1000)
    assert 1000 - 64 < sum(len(ids) + 2 for ids in examples(folder, "train")) <= 1000


def test_an_epoch_is_the_shuffled_union_less_the_last_short_batch(tmp_path, tiny_model):
    folders = {
        n: tokenized(tmp_path / n, tiny_model, sentences(n, size)) for n, size in (("a", 40), ("b", 15))
    }
    union = {tuple(ids) for folder in folders.values() for ids in examples(folder, "train")}
    settings = PAPER.phase("cx").model_copy(update={"batch_size": 7, "epochs": 2})
    mixture = Mixture(folders, settings)
    assert mixture.steps == 2 * (len(union) // 7)

    def restored(example):
        ids = example.tokens.ids.copy()
        ids[example.positions] = example.targets
        return tuple(ids[1:-1])

    examples_seen = [
        restored(example) for step in range(mixture.steps) for example in mixture.read_batch(step).examples
    ]
    first = examples_seen[: len(examples_seen) // 2]
    second = examples_seen[len(examples_seen) // 2 :]
    assert len(set(first)) == len(first) and set(first) <= union and first != second
    again = Mixture(folders, settings).read_batch(3).examples
    assert [e.tokens.ids.tolist() for e in again] == [
        e.tokens.ids.tolist() for e in mixture.read_batch(3).examples
    ]
    with pytest.raises(InputError, match="fewer than one batch of 576"):
        Mixture(folders, PAPER.phase("cx"))


def test_each_process_reads_only_its_share_and_together_they_have_the_batch(
    tmp_path, tiny_model, monkeypatch
):
    folders = {name: tokenized(tmp_path / name, tiny_model, sentences(name, 30)) for name in "ab"}
    mixture = Mixture(folders, PAPER.phase("cx").model_copy(update={"batch_size": 12}))
    whole = mixture.read_batch(1)
    assert whole.global_tokens == sum(len(example.tokens) for example in whole.examples)
    assert whole.global_targets == sum(len(example.targets) for example in whole.examples)

    reads = []
    read = Examples.read
    monkeypatch.setattr(Examples, "read", lambda *arguments: reads.append(1) or read(*arguments))
    batches = [mixture.read_batch(1, process, 3) for process in range(3)]
    assert len(reads) == 12 and [len(batch.examples) for batch in batches] == [4, 4, 4]
    assert {(batch.global_tokens, batch.global_targets) for batch in batches} == {
        (whole.global_tokens, whole.global_targets)
    }
    dealt = sorted(example.tokens.ids.tolist() for batch in batches for example in batch.examples)
    assert dealt == sorted(example.tokens.ids.tolist() for example in whole.examples)


def test_a_batch_is_read_by_several_threads_at_once(tmp_path, tiny_model, monkeypatch):
    folders = {"a": tokenized(tmp_path, tiny_model, sentences(0, 30))}
    mixture = Mixture(folders, PAPER.phase("cx").model_copy(update={"batch_size": 8, "mask_rate": 0.99}))
    all_reading = threading.Barrier(8, timeout=30)
    read = Examples.read

    def read_together(*arguments):
        all_reading.wait()
        return read(*arguments)

    monkeypatch.setattr(Examples, "read", read_together)
    assert len(mixture.read_batch(0).examples) == 8


def test_the_next_batch_is_read_before_it_is_asked_for(tmp_path, tiny_model, monkeypatch):
    folders = {"a": tokenized(tmp_path, tiny_model, sentences(0, 30))}
    mixture = Mixture(folders, PAPER.phase("cx").model_copy(update={"batch_size": 8}))
    asked = [threading.Event() for _ in range(mixture.steps)]
    monkeypatch.setattr(mixture, "read_batch", lambda step, *_: asked[step].set() or step)
    batches = mixture.batches(2, 0, 1)
    assert next(batches) == 2 and asked[3].wait(30) and not asked[4].is_set()
    assert list(batches) == list(range(3, mixture.steps))
