"""Reads the user's questions, and finds each file's passages that are nearest to them."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

from pydantic import TypeAdapter

from hub_release.core.errors import HubReleaseError, InputError
from hub_release.core.progress import say, stage
from hub_release.core.text import read_text
from hub_release.encoder.runtime import Runtime
from hub_release.predict.cache import OutputCache
from hub_release.predict.documents import Paragraph
from hub_release.predict.labelling import LabelledFile
from hub_release.predict.ranking import Ranker, Ranking, SearchIndex, WordRanker, load_ranker
from hub_release.predict.record import Passage
from hub_release.readers.documents.paragraphs import split_paragraphs
from hub_release.readers.repair import remove_invisible
from hub_release.readers.tables.formats import is_table, open_table
from hub_release.readers.tables.table import UnusedRows, table_texts

MAX_QUESTIONS = 200
PASSAGES_PER_QUESTION = 10
DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
_RANKING_SCHEMA = TypeAdapter(Ranking)
_SEARCHED_ROLES = ("body", "footnote", "assurance")
_MAX_CELL_CHARACTERS = 2000  # a longer cell is searched by its paragraphs
# A questionnaire's prompt, as in a TCFD index, is nearer to a question than any answer is.
_QUESTIONNAIRE_PROMPT = re.compile(r"(\S{1,6} )?(Describe|Disclose|Explain)\b[^.]*\.?|[^.]*\?")

_EXCERPT_CHARACTERS = 320  # within which an excerpt's last sentence starts
_REFERS_BACK = re.compile(r"\b(this|these|they|them)\b(?! (year|report))|^It\b", re.IGNORECASE)
_QUANTITY = re.compile(r"\d ?(%|per ?cent|[mb]illion|,\d{3})")

# One or two capitalised words before 's, "has", "is" or "will".
_NAME_AS_SUBJECT = re.compile(r"\b(?:The |At )?((?:[A-Z][\w&]+ )?[A-Z][\w&]+)(?: ?['’]s| has| is| will)\b")
_NOT_NAMES = {
    "Bank", "Board", "Committee", "Company", "Corporation", "Directors", "Firm", "Group", "Our", "We",
}  # fmt: skip
_MIN_USES_AS_SUBJECT = 3
_CAPITALISED_PER_LOWER_CASE = 5  # a word is a name if it is capitalised this much more often than not


class PassageSearch:
    """Finds passages with the user's `--ask-model`, or else with the default reranker."""

    def __init__(
        self, cache: OutputCache, model: str | Path | None, runtime: Runtime | None, trust_remote_code: bool
    ) -> None:
        self._cache = cache
        self._runtime = runtime
        # The user's model is loaded now, so that a bad one is refused before any long work.
        self._user_ranker = load_ranker(model, runtime, trust_remote_code) if model else None
        self.notes: list[str] = []

    def answer(self, file: LabelledFile, questions: Sequence[str]) -> dict[str, list[Passage]]:
        """Return each question's nearest passages, the best first."""
        # The default reranker reads only English.
        is_english = file.facts.language in ("en", None)
        ranker = self._user_ranker or (self._default_ranker if is_english else WordRanker())
        paragraphs_by_text = _searchable_paragraphs(file)
        search_index = SearchIndex(list(paragraphs_by_text), file.facts.language)
        author = None if is_table(file.path) else find_author(" ".join(paragraphs_by_text))  # rows have many
        answers: dict[str, list[Passage]] = {question: [] for question in questions}
        for number, question in enumerate(questions):
            query = replace_author(question, author)
            with stage(f"Asking {file.name} “{question}”", number, number + 1, len(questions)):
                ranking = self._rank(ranker, query, search_index, PASSAGES_PER_QUESTION)
                for rank, (index, is_strong) in enumerate(ranking):
                    paragraph, row = paragraphs_by_text[search_index.texts[index]]
                    # Only the first passage is shown by its excerpt, so only it is worth the model's time.
                    offset, excerpt = self._find_excerpt(WordRanker() if rank else ranker, query, paragraph)
                    passage = Passage(
                        text=paragraph.text,
                        # On a page, a side box's title cannot be told from a section's.
                        headings="" if paragraph.page else " › ".join(paragraph.headings),
                        excerpt=excerpt,
                        page=paragraph.page_at(offset),
                        row=row,
                        is_clear=is_strong,
                    )
                    answers[question].append(passage)
        return answers

    def _find_excerpt(self, ranker: Ranker, query: str, paragraph: Paragraph) -> tuple[int, str]:
        """Return the offset and the text of a few whole sentences, starting at the query's best match."""
        offsets, sentences = zip(*paragraph.sentences(), strict=True)
        ranking = self._rank(ranker, query, SearchIndex(sentences), 1) if len(sentences) > 1 else []
        nearest = ranking[0][0] if ranking else 0
        # "This target is modest" needs the sentence before it, unless it has a figure of its own.
        refers_back = _REFERS_BACK.search(sentences[nearest]) and not _QUANTITY.search(sentences[nearest])
        start = offsets[nearest - 1] if refers_back and nearest > 0 else offsets[nearest]
        end = next(
            (offset for offset in offsets[nearest + 1 :] if offset > start + _EXCERPT_CHARACTERS), None
        )
        excerpt = paragraph.text[start:end].strip()
        return start, f"… {excerpt}" if start else excerpt

    def _rank(self, ranker: Ranker, query: str, search_index: SearchIndex, count: int) -> Ranking:
        """Rank the texts. A model's ranking is cached, and one by words is cheap enough to repeat."""
        rank = partial(ranker.rank, query, search_index, count)
        if isinstance(ranker, WordRanker):
            return rank()
        return self._cache.get([ranker.identity, query, search_index.texts, count], _RANKING_SCHEMA, rank)

    @cached_property
    def _default_ranker(self) -> Ranker:
        try:
            return load_ranker(DEFAULT_RERANKER, self._runtime)
        except HubReleaseError as error:  # all the rest of `predict` works without a network
            say(str(error))  # it may name a path, so it stays out of the report
            self.notes.append(
                "The reranker could not be loaded, so passages are ranked by their words alone."
            )
            return WordRanker()


def _searchable_paragraphs(file: LabelledFile) -> dict[str, tuple[Paragraph, int | None]]:
    """Return each paragraph that may answer a question, and its row, by the text that is searched."""
    paragraphs_by_text: dict[str, tuple[Paragraph, int | None]] = {}
    for document in file.documents():
        for paragraph in document.paragraphs:
            if not document.row and _QUESTIONNAIRE_PROMPT.fullmatch(paragraph.text):
                continue
            is_row_with_headers = paragraph.role == "table" and ": " in paragraph.text
            if document.row and len(paragraph.text) > _MAX_CELL_CHARACTERS:
                for text in split_paragraphs(paragraph.text):
                    paragraphs_by_text.setdefault(text, (Paragraph(text), document.row))
            elif is_row_with_headers or (paragraph.role in _SEARCHED_ROLES and paragraph.text.strip()):
                paragraphs_by_text.setdefault(paragraph.with_headings, (paragraph, document.row))
    return paragraphs_by_text


def find_author(text: str) -> str | None:
    """Guess the name of the company that wrote a text which says "we".

    It is the name that is used most, both as the subject of a sentence and in all.
    """
    word_counts = Counter(re.findall(r"[\w&]+", text))
    scores = {}
    for name, uses_as_subject in Counter(_NAME_AS_SUBJECT.findall(text)).items():
        first_word = name.split()[0]
        is_name = word_counts[first_word] > _CAPITALISED_PER_LOWER_CASE * word_counts[first_word.lower()]
        if is_name and first_word not in _NOT_NAMES and uses_as_subject >= _MIN_USES_AS_SUBJECT:
            scores[name] = uses_as_subject * word_counts[first_word]
    says_we = word_counts["We"] or word_counts["we"]
    return max(scores, key=lambda name: scores[name]) if scores and says_we else None


def replace_author(question: str, author: str | None) -> str:
    """Put "the company" for the author's name, which would favour the paragraphs that do not say "we"."""
    if not author:
        return question
    first_word, _, second_word = author.partition(" ")
    name = rf"\b(the )?{re.escape(first_word)}( {re.escape(second_word)})?\b(?<! )"
    return re.sub(name, "the company", question, flags=re.IGNORECASE)


def all_questions(typed_questions: Sequence[str], file: str | Path | None) -> list[str]:
    """List the user's questions, each once. A file has one on each line, or a column `question`."""
    if isinstance(typed_questions, str):
        raise InputError("Give a list of questions.")
    questions = [_clean_question(question) for question in typed_questions]
    if "" in questions:
        raise InputError("A question is empty. Write it after --ask, in quotes.")
    if file:
        questions += _read_questions(Path(file))
    questions = list(dict.fromkeys(questions))
    if len(questions) > MAX_QUESTIONS:
        raise InputError(f"There are {len(questions):,} questions, over the limit of {MAX_QUESTIONS}.")
    return questions


def _clean_question(question: str) -> str:
    return " ".join(remove_invisible(question).split())


def _read_questions(path: Path) -> list[str]:
    if is_table(path):
        table = open_table(path, ["question"])
        lines = [text for _, text in table_texts(table, ["question", "questions"], UnusedRows())]
    else:
        lines = read_text(path).splitlines()
    questions = [question for question in map(_clean_question, lines) if question]
    if not questions:
        raise InputError(f"{path} holds no question. Write one on each line.")
    return questions
