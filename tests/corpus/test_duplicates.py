import random

import numpy as np
import pytest

from hub_release.corpus import minhash as minhash_module
from hub_release.corpus.minhash import find_duplicates, signature, signature_type
from hub_release.corpus.settings import MinHash
from tests.corpus.samples import WORDS, curate, dropped, prose, texts_of, write_jsonl


def jaccard(one, other, width=24):
    a, b = (
        {text[i : i + width] for i in range(len(text) - width + 1)} for text in (one.lower(), other.lower())
    )
    return len(a & b) / len(a | b)


def edited(text, edits, seed):
    chance, words = random.Random(seed), text.split()
    for place in chance.sample(range(len(words)), edits):
        words[place] = chance.choice(WORDS)
    return " ".join(words)


def with_other_ending(text, target, seed):
    """A copy whose Jaccard index with `text` is just over `target`."""
    shared = int((len(text) - 23) * 2 * target / (1 + target)) + 24
    return (text[:shared] + prose(f"ending {seed}", 400)[11:])[: len(text)]


def found_in(texts, tmp_path, minhash=None):
    minhash = minhash or MinHash()
    signatures = np.frombuffer(b"".join(signature(text, minhash) for text in texts), signature_type(minhash))
    return list(find_duplicates(signatures, texts.__getitem__, minhash, tmp_path))


def test_planted_pairs(tmp_path):
    originals = [prose(seed, random.Random(seed).randint(60, 300)) for seed in range(1500)]
    close = [with_other_ending(text, 0.9, seed) for seed, text in enumerate(originals[:1000])]
    far = [with_other_ending(text, 0.49, seed) for seed, text in enumerate(originals[1000:])]
    assert all(0.9 <= jaccard(*pair) < 0.92 for pair in zip(originals[:1000:10], close[::10], strict=True))
    assert all(0.48 < jaccard(*pair) <= 0.5 for pair in zip(originals[1000::10], far[::10], strict=True))
    found = found_in(originals + close + far, tmp_path)
    print(f"caught {len(found)} of {len(close)}")
    assert len(found) >= 990
    assert all(duplicate.original == duplicate.number - 1500 < 1000 for duplicate in found)


def test_every_candidate_is_verified_exactly(tmp_path):
    """With one hash a band, nearly every pair is a candidate, so the verdict is the threshold's alone."""
    pairs = [(prose(seed), edited(prose(seed), 1 + seed % 12, seed)) for seed in range(60)]
    found = found_in([text for pair in pairs for text in pair], tmp_path, MinHash(rows=1))
    expected = {2 * index + 1: jaccard(*pair) for index, pair in enumerate(pairs) if jaccard(*pair) >= 0.8}
    assert 5 < len(expected) < 55
    assert {duplicate.number: duplicate.similarity for duplicate in found} == pytest.approx(expected)


def test_a_document_is_not_dropped_for_resembling_a_dropped_one(tmp_path):
    first = prose(0, 300)
    second, third = first[170:] + prose(1)[:170], first[340:] + prose(1)[:340]
    assert jaccard(first, second) > 0.8 < jaccard(second, third) and jaccard(first, third) < 0.8
    assert [d.number for d in found_in([first, second, third], tmp_path, MinHash(rows=1))] == [1]


@pytest.mark.parametrize(("edits", "most_each"), [(1, 1), (6, 8)])
def test_comparisons_grow_with_the_documents_not_their_square(tmp_path, monkeypatch, edits, most_each):
    compared = []
    measure = minhash_module._jaccard
    monkeypatch.setattr(minhash_module, "_jaccard", lambda *pair: compared.append(1) or measure(*pair))
    texts = [prose(0, 200)] + [edited(prose(0, 200), edits, seed) for seed in range(1000)]
    found_in(texts, tmp_path)
    assert 500 < len(compared) <= most_each * len(texts)


def test_the_first_of_several_copies_stays(tmp_path):
    texts = [prose(1), prose(2), prose(1).replace(" the ", "  The\n"), edited(prose(2), 1, 0), "climate"]
    sheet = curate(write_jsonl(tmp_path / "a.jsonl", texts), tmp_path / "out", language=None)
    assert texts_of(tmp_path / "out") == [prose(1), prose(2), "climate"]
    assert dropped(sheet) == {"exact duplicates": 1, "near duplicates": 1}
    assert sheet.filters[-1].sample[0].reason.endswith("with a.jsonl#2")
