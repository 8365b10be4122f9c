"""Passages ranked for a question: by BM25, and then by a cross-encoder or with an embedding model."""

import logging
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hub_release.artifacts.models import is_classifier, read_config, resolve_model
from hub_release.core.errors import InputError, first_line
from hub_release.core.files import files_under, hash_file, hash_value
from hub_release.encoder.model import Model
from hub_release.encoder.runtime import Runtime

Ranking = list[tuple[int, bool]]  # the best passages' places, and whether each clearly answers

BEST = 10
_RERANKED, _MAX_LENGTH = 30, 512
_CLEAR, _NOT_FOUND = 0, -6  # the cross-encoder's logits; benchmarks/README.md says how they were chosen
_LEAST_COVERAGE = 0.28  # of a question's words, weighted by their IDF, where no model reads the passages
_FUSION = 60  # the constant of reciprocal rank fusion
_TOKEN = re.compile(r"\d+(?:\.\d+)+|\w+")  # so that "Scope 1" and "1.5°C" count
_IN_ANY_QUESTION = ("company", "report", "organization")


def terms(texts: Sequence[str], language: str | None = None) -> list[list[str]]:
    """The stems of each text's words, without stop words."""
    import Stemmer
    from bm25s.stopwords import STOPWORDS_EN_PLUS

    try:
        stemmer = Stemmer.Stemmer(language or "en")
    except KeyError:  # Snowball lacks the language
        stemmer = Stemmer.Stemmer("en")
    common = set(STOPWORDS_EN_PLUS)
    return [
        stemmer.stemWords([word for word in _TOKEN.findall(text.lower()) if word not in common])
        for text in texts
    ]


class WordRanker:
    """BM25 alone. It needs no model, and calls no answer clear."""

    identity = "words"

    def rank(
        self, questions: Sequence[str], passages: Sequence[str], language: str | None
    ) -> Iterator[Ranking]:
        """A ranking for each question. It is empty if nothing answers."""
        for scores, coverage in _word_scores(questions, passages, language):
            yield [(at, False) for at in _best(scores, BEST) if coverage >= _LEAST_COVERAGE]


class Reranker:
    """BM25's best passages, ordered by a cross-encoder that is loaded when it is first needed."""

    def __init__(self, model: Model) -> None:
        self._model, self.identity = model, _identity(model)

    def rank(
        self, questions: Sequence[str], passages: Sequence[str], language: str | None
    ) -> Iterator[Ranking]:
        for question, (scores, _) in zip(questions, _word_scores(questions, passages, language), strict=True):
            # A short document is read whole, so that an answer in other words is found too.
            places = _best(scores, _RERANKED) if len(passages) > _RERANKED else range(len(passages))
            tokenizer = self._model.tokenizer(_MAX_LENGTH)
            pairs = tokenizer([(question, passages[at]) for at in places])
            tokenizer.known.clear()
            logits = self._engine.classify(pairs)[:, 0] if pairs else np.array([_NOT_FOUND])
            order = np.argsort(-logits, kind="stable")[:BEST] if logits.max() > _NOT_FOUND else ()
            yield [(places[at], bool(logits[at] > _CLEAR)) for at in order]

    @cached_property
    def _engine(self) -> Any:
        from hub_release.encoder.checkpoints import load_classifier
        from hub_release.encoder.engine import Engine

        network = load_classifier(self._model.folder, trust_remote_code=self._model.trust_remote_code)
        return Engine(network, self._model.runtime.repeatable())


class EmbeddingRanker:
    """BM25 and an embedding model, fused by reciprocal rank. It cannot tell that nothing answers."""

    def __init__(self, model: Model) -> None:
        from sentence_transformers import SentenceTransformer

        self.identity = _identity(model)
        device = None if model.runtime.device == "auto" else model.runtime.device
        try:
            self._model = SentenceTransformer(
                str(model.folder), device=device, trust_remote_code=model.trust_remote_code
            )
        except Exception as error:  # a damaged file raises anything
            raise InputError(f"{model.name} is no embedding model: {first_line(error)}.") from error

    def rank(
        self, questions: Sequence[str], passages: Sequence[str], language: str | None
    ) -> Iterator[Ranking]:
        vectors = self._model.encode_query(list(questions)), self._model.encode_document(list(passages))
        similarities = self._model.similarity(*vectors).numpy()
        for (scores, _), own in zip(_word_scores(questions, passages, language), similarities, strict=True):
            fused = _reciprocal_ranks(own) + np.where(scores > 0, _reciprocal_ranks(scores), 0)
            yield [(at, False) for at in _best(fused, BEST)]


Ranker = WordRanker | Reranker | EmbeddingRanker


def load_ranker(name: str | Path, runtime: Runtime | None = None, trust_remote_code: bool = False) -> Ranker:
    if name == "none":
        return WordRanker()
    model = Model(resolve_model(name), runtime, trust_remote_code)
    if not is_classifier(model.folder):
        return EmbeddingRanker(model)
    if len(read_config(model.folder).get("id2label", ())) != 1:
        raise InputError(f"{model.name} classifies texts. Give --ask-model a reranker or an embedding model.")
    return Reranker(model)


def _identity(model: Model) -> str:
    """The whole folder counts, since it declares the pooling and the prompts."""
    return model.source or hash_value(list(map(hash_file, files_under(model.folder))))


def _word_scores(
    questions: Sequence[str], passages: Sequence[str], language: str | None
) -> Iterator[tuple[np.ndarray, float]]:
    """Each question's BM25 scores, and the largest share of its words that one passage has."""
    import bm25s

    logging.getLogger("bm25s").setLevel(logging.WARNING)
    index, [generic] = bm25s.BM25(), terms([" ".join(_IN_ANY_QUESTION)], language)
    index.index([each or [""] for each in terms(passages, language)], show_progress=False)
    for asked in terms(questions, language):
        words = sorted(set(asked) - set(generic)) or generic
        scores = np.array([index.get_scores([word]) for word in words])
        rarity = np.log((len(passages) + 1) / ((scores > 0).sum(1) + 0.5))
        yield scores.sum(0), (rarity @ (scores > 0)).max() / rarity.sum()


def _best(scores: np.ndarray, count: int) -> list[int]:
    return [at for at in np.argsort(-scores, kind="stable")[:count].tolist() if scores[at] > 0]


def _reciprocal_ranks(scores: np.ndarray) -> np.ndarray:
    return 1 / (_FUSION + 1 + np.argsort(np.argsort(-scores, kind="stable")))
