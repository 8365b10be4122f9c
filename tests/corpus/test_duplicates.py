import random

import numpy as np
import pytest

from hub_release.corpus import minhash as minhash_module
from hub_release.corpus.minhash import DuplicateFinder, compute_signature, signature_type
from hub_release.corpus.settings import MinHash
from tests.corpus.samples import WORDS, curate, dropped, prose, texts_of, write_jsonl


def jaccard(one, other, width=24):
    a, b = (
        {text[i : i + width] for i in range(len(text) - width + 1)} for text in (one.lower(), other.lower())
    )
    return len(a & b) / len(a | b)


def edited(text, edits, seed):
    rng = random.Random(seed)
    words = text.split()
    for index in rng.sample(range(len(words)), edits):
        words[index] = rng.choice(WORDS)
    return " ".join(words)


def with_other_ending(text, target, seed):
    """A copy whose Jaccard index with `text` is just over `target`."""
    shared = int((len(text) - 23) * 2 * target / (1 + target)) + 24
    return (text[:shared] + prose(f"ending {seed}", 400)[11:])[: len(text)]


def finder_for(texts, tmp_path, minhash):
    signatures = b"".join(compute_signature(text, minhash) for text in texts)
    return DuplicateFinder(
        np.frombuffer(signatures, signature_type(minhash)), texts.__getitem__, minhash, tmp_path
    )


def duplicates_in(texts, tmp_path, minhash=None):
    return finder_for(texts, tmp_path, minhash or MinHash()).find(range(len(texts)))


def test_planted_pairs(tmp_path):
    originals = [prose(seed, random.Random(seed).randint(60, 300)) for seed in range(1500)]
    close = [with_other_ending(text, 0.9, seed) for seed, text in enumerate(originals[:1000])]
    far = [with_other_ending(text, 0.49, seed) for seed, text in enumerate(originals[1000:])]
    assert all(0.9 <= jaccard(*pair) < 0.92 for pair in zip(originals[:1000:10], close[::10], strict=True))
    assert all(0.48 < jaccard(*pair) <= 0.5 for pair in zip(originals[1000::10], far[::10], strict=True))
    duplicates = duplicates_in(originals + close + far, tmp_path)
    print(f"caught {len(duplicates)} of {len(close)}")
    assert len(duplicates) >= 990
    assert all(duplicate.original == duplicate.number - 1500 < 1000 for duplicate in duplicates)


def test_every_candidate_is_verified_exactly(tmp_path):
    """With one hash a band, nearly every pair is a candidate, so the verdict is the threshold's alone."""
    pairs = [(prose(seed), edited(prose(seed), 1 + seed % 12, seed)) for seed in range(60)]
    duplicates = duplicates_in([text for pair in pairs for text in pair], tmp_path, MinHash(rows=1))
    expected = {2 * index + 1: jaccard(*pair) for index, pair in enumerate(pairs) if jaccard(*pair) >= 0.8}
    assert 5 < len(expected) < 55
    assert {duplicate.number: duplicate.similarity for duplicate in duplicates} == pytest.approx(expected)


def test_a_document_is_not_dropped_for_resembling_a_dropped_one(tmp_path):
    first = prose(0, 300)
    second = first[170:] + prose(1)[:170]
    third = first[340:] + prose(1)[:340]
    assert jaccard(first, second) > 0.8 < jaccard(second, third) and jaccard(first, third) < 0.8
    assert [d.number for d in duplicates_in([first, second, third], tmp_path, MinHash(rows=1))] == [1]


@pytest.mark.parametrize("stop", [1, 25, 70])
def test_stored_duplicates_hold_when_more_documents_follow(tmp_path, stop):
    texts = [edited(prose(seed % 10), seed % 7, seed) for seed in range(100)]
    stored = duplicates_in(texts[:stop], tmp_path)
    finder = finder_for(texts, tmp_path, MinHash())
    finder.restore(range(stop), stored)
    unbroken = duplicates_in(texts, tmp_path)
    assert 20 < len(unbroken) < 90
    assert sorted(stored + finder.find(range(stop, 100))) == sorted(unbroken)


@pytest.mark.parametrize(("edits", "max_per_text"), [(1, 1), (6, 8)])
def test_comparisons_grow_with_the_documents_not_their_square(tmp_path, monkeypatch, edits, max_per_text):
    compared = []
    measure = minhash_module._jaccard
    monkeypatch.setattr(minhash_module, "_jaccard", lambda *pair: compared.append(1) or measure(*pair))
    texts = [prose(0, 200)] + [edited(prose(0, 200), edits, seed) for seed in range(1000)]
    duplicates_in(texts, tmp_path)
    assert 500 < len(compared) <= max_per_text * len(texts)


def test_the_first_of_several_copies_stays(tmp_path):
    texts = [prose(1), prose(2), prose(1).replace(" the ", "  The\n"), edited(prose(2), 1, 0), "climate"]
    sheet = curate(write_jsonl(tmp_path / "a.jsonl", texts), tmp_path / "out", language=None)
    assert texts_of(tmp_path / "out") == [prose(1), prose(2), "climate"]
    assert dropped(sheet) == {"exact duplicates": 1, "near duplicates": 1}
    assert sheet.filters[-1].sample[0].reason.endswith("with a.jsonl#2")
