"""Language identification. The model is slow, so text that is plainly English never reaches it."""

from functools import cache
from typing import Any

from hub_release.core.errors import InputError, suggest
from hub_release.readers.repair import join_lines

_SLICE = 1000
_SHORTEST_JUDGED_LINE = 150
_CHARACTERS_PER_THE = 250  # English prose has one in about 100; Nigerian Pidgin, far fewer
_ENGLISH_WORDS = (" the ", " and ", " of ", " that ", " with ", " this ", " from ", " are ", " you", "The ")
_SURE = 0.9


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def check_language(code: str) -> None:
    if code != "en" and code not in _identifier().labels:
        raise InputError(f"'{code}' is not a language code. {suggest(code, sorted(_identifier().labels))}")


def language_of(text: str) -> str:
    if text.count(" the ") * _CHARACTERS_PER_THE >= len(text):
        return "en"
    return _identifier().classify(_sample(text))[0]


def without_foreign_lines(text: str, language: str) -> str:
    """Drop paragraphs that are surely in another language, such as a translated abstract."""
    lines = text.split("\n")
    kept = [line for line in lines if len(line) < _SHORTEST_JUDGED_LINE or not _is_foreign(line, language)]
    return text if len(kept) == len(lines) else join_lines(kept)


def _is_foreign(line: str, language: str) -> bool:
    if language == "en" and any(word in line for word in _ENGLISH_WORDS):
        return False
    found, confidence = _identifier().classify(_sample(line))
    return found != language and confidence >= _SURE


def _sample(text: str) -> str:
    """The start, the middle and the end."""
    if len(text) <= 3 * _SLICE:
        return text
    middle = (len(text) - _SLICE) // 2
    return " ".join((text[:_SLICE], text[middle : middle + _SLICE], text[-_SLICE:]))
