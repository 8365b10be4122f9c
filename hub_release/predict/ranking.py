"""Ranks texts for a question: by BM25 alone, or together with a cross-encoder or an embedding model."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from hub_release.artifacts.models import is_classifier, read_config, resolve_model
from hub_release.core.errors import InputError, first_line
from hub_release.core.files import files_under, hash_file, hash_value
from hub_release.encoder.model import Model
from hub_release.encoder.runtime import Runtime

Ranking = list[
    tuple[int, bool]
]  # the nearest texts first: each one's index, and whether it is a strong match

_RERANKED_TEXTS = 30
_MAX_TOKENS = 512
_STRONG_LOGIT = 0  # above it, the cross-encoder takes a text for an answer
_FUSION_CONSTANT = 60  # the usual k of reciprocal rank fusion
_WORD_OR_NUMBER = re.compile(r"\d+(?:\.\d+)+|\w+")  # so that "Scope 1" and "1.5°C" keep their numbers
_GENERIC_WORDS = "company report organization"  # may be in any question, and say nothing about it


@dataclass(eq=False)
class SearchIndex:
    """Texts to rank. Their BM25 index is built when they are first searched."""

    texts: Sequence[str]
    language: str | None = None

    def word_scores(self, question: str) -> np.ndarray:
        """Score each text by BM25. Generic words count only in a question that has no others."""
        question_stems, generic_stems = self._stem([question, _GENERIC_WORDS])
        return self._bm25.get_scores(sorted(set(question_stems) - set(generic_stems)) or generic_stems)

    @cached_property
    def _bm25(self) -> Any:
        import bm25s

        logging.getLogger("bm25s").setLevel(logging.WARNING)
        bm25 = bm25s.BM25()
        bm25.index([stems or [""] for stems in self._stem(self.texts)], show_progress=False)
        return bm25

    def _stem(self, texts: Sequence[str]) -> list[list[str]]:
        """Return the stems of each text's words, without English stop words."""
        import Stemmer
        from bm25s.stopwords import STOPWORDS_EN_PLUS

        try:
            stemmer = Stemmer.Stemmer(self.language or "en")
        except KeyError:  # Snowball lacks the language
            stemmer = Stemmer.Stemmer("en")
        stop_words = set(STOPWORDS_EN_PLUS)
        return [
            stemmer.stemWords(
                [word for word in _WORD_OR_NUMBER.findall(text.lower()) if word not in stop_words]
            )
            for text in texts
        ]


class WordRanker:
    """BM25 alone, which needs no model."""

    def rank(self, question: str, search_index: SearchIndex, count: int) -> Ranking:
        """Return up to `count` texts that share a word with the question. No match is strong."""
        scores = search_index.word_scores(question)
        return [(index, False) for index in _top_indices(scores, count) if scores[index] > 0]


class Reranker:
    """BM25 followed by a cross-encoder, whose weights are loaded when they are first needed."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.identity = _identify(model)

    def rank(self, question: str, search_index: SearchIndex, count: int) -> Ranking:
        """Return the `count` texts with the highest logits, among the best of BM25."""
        candidates = _top_indices(search_index.word_scores(question), max(count, _RERANKED_TEXTS))
        logits = self.logits(question, [search_index.texts[index] for index in candidates])
        return [
            (candidates[best], bool(logits[best] > _STRONG_LOGIT)) for best in _top_indices(logits, count)
        ]

    def logits(self, question: str, texts: Sequence[str]) -> np.ndarray:
        """Return the cross-encoder's logit for each text as an answer to the question."""
        tokenizer = self._model.tokenizer(_MAX_TOKENS)
        tokenizer.cache.clear()  # its cache would otherwise grow with every question and file
        return self._engine.classify(tokenizer([(question, text) for text in texts]))[:, 0]

    @cached_property
    def _engine(self) -> Any:
        from hub_release.encoder.checkpoints import load_sequence_classifier
        from hub_release.encoder.engine import Engine

        network = load_sequence_classifier(
            self._model.folder, trust_remote_code=self._model.trust_remote_code
        )
        return Engine(network, self._model.runtime.repeatable())


class EmbeddingRanker:
    """BM25 and an embedding model, combined by reciprocal rank fusion."""

    def __init__(self, model: Model) -> None:
        from sentence_transformers import SentenceTransformer

        self.identity = _identify(model)
        device = None if model.runtime.device == "auto" else model.runtime.device
        try:
            self._model = SentenceTransformer(
                str(model.folder), device=device, trust_remote_code=model.trust_remote_code
            )
        except Exception as error:  # a damaged file can raise any type of error
            raise InputError(f"{model.name} is not an embedding model: {first_line(error)}.") from error
        # Two are kept, since a file's paragraphs and one paragraph's sentences are ranked in turn.
        self._embed = lru_cache(2)(lambda search_index: self._model.encode_document(list(search_index.texts)))

    def rank(self, question: str, search_index: SearchIndex, count: int) -> Ranking:
        """Return the `count` texts with the best fused ranks. No match is strong."""
        [similarities] = self._model.similarity(
            self._model.encode_query([question]), self._embed(search_index)
        )
        word_scores = search_index.word_scores(question)
        by_words = np.where(word_scores > 0, _reciprocal_ranks(word_scores), 0)
        fused_scores = _reciprocal_ranks(similarities.numpy()) + by_words
        return [(index, False) for index in _top_indices(fused_scores, count)]


Ranker = WordRanker | Reranker | EmbeddingRanker


def load_ranker(name: str | Path, runtime: Runtime | None = None, trust_remote_code: bool = False) -> Ranker:
    """Load a cross-encoder or an embedding model by its Hub id or folder. "none" is BM25 alone."""
    if name == "none":
        return WordRanker()
    model = Model(resolve_model(name), runtime, trust_remote_code)
    if not is_classifier(model.folder):
        return EmbeddingRanker(model)
    if len(read_config(model.folder).get("id2label", ())) != 1:  # a cross-encoder has one output
        raise InputError(f"{model.name} classifies texts. Give --ask-model a reranker or an embedding model.")
    return Reranker(model)


def _identify(model: Model) -> str:
    """Return a model's key in the cache. It covers the whole folder, which declares pooling and prompts."""
    return model.source or hash_value([hash_file(path) for path in files_under(model.folder)])


def _top_indices(scores: np.ndarray, count: int) -> list[int]:
    return np.argsort(-scores, kind="stable")[:count].tolist()


def _reciprocal_ranks(scores: np.ndarray) -> np.ndarray:
    ranks = 1 + np.argsort(np.argsort(-scores, kind="stable"))
    return 1 / (_FUSION_CONSTANT + ranks)
