"""Language identification. The model is slow, so text that is plainly English never reaches it."""

from functools import cache
from typing import Any

from hub_release.core.errors import InputError, suggest
from hub_release.readers.repair import join_lines

_EXCERPT_CHARACTERS = 1000
_MIN_LINE_CHARACTERS = 150  # a shorter line says too little about its language
_MAX_CHARACTERS_PER_THE = 250  # English prose has a "the" in about 100; Nigerian Pidgin has far fewer
_ENGLISH_WORDS = (" the ", " and ", " of ", " that ", " with ", " this ", " from ", " are ", " you", "The ")
_MIN_CONFIDENCE = 0.9


def check_language(code: str) -> None:
    """Refuse a language code that the identifier does not know."""
    if code != "en" and code not in _identifier().labels:
        raise InputError(f"'{code}' is not a language code. {suggest(code, sorted(_identifier().labels))}")


def identify_language(text: str) -> str:
    """Return the ISO 639 code of a text's main language."""
    if text.count(" the ") * _MAX_CHARACTERS_PER_THE >= len(text):
        return "en"
    return _identifier().classify(_excerpts(text))[0]


def remove_foreign_lines(text: str, language: str) -> str:
    """Drop paragraphs that are surely in another language, such as a translated abstract."""
    lines = text.split("\n")
    kept = [line for line in lines if len(line) < _MIN_LINE_CHARACTERS or not _is_foreign(line, language)]
    return text if len(kept) == len(lines) else join_lines(kept)


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _is_foreign(line: str, language: str) -> bool:
    if language == "en" and any(word in line for word in _ENGLISH_WORDS):
        return False
    line_language, confidence = _identifier().classify(_excerpts(line))
    return line_language != language and confidence >= _MIN_CONFIDENCE


def _excerpts(text: str) -> str:
    """Return the start, the middle and the end of a long text, or all of a short one."""
    size = _EXCERPT_CHARACTERS
    if len(text) <= 3 * size:
        return text
    middle = (len(text) - size) // 2
    return " ".join((text[:size], text[middle : middle + size], text[-size:]))
