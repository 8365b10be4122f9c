"""Whole-word keyword matching. Aho-Corasick finds where a term may start; a regular expression decides."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ahocorasick_rs import BytesAhoCorasick, Implementation

from hub_release.core.errors import InputError
from hub_release.core.text import read_text
from hub_release.corpus.settings import KeywordRule
from hub_release.readers.tables.formats import open_table
from hub_release.readers.tables.table import cell_text

MAX_TERMS = 20_000
_IS_REQUIRED = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False, "": False}
# For `bytes.translate`: ASCII letters become lower case, digits stay, and all else becomes a space.
_TO_SCANNED_BYTES = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in bytes(range(256)).lower())


class Term(NamedTuple):
    """A keyword or phrase, in lower case. A `*` in it stands for any letters."""

    text: str
    strong: bool = True
    required: bool = False  # if a list has such terms, a document must hold one of them


def read_terms(path: Path) -> list[Term]:
    """Read a .txt file with a term on each line, or a table.

    A table has the column `term`, and may have `strength` and `required`.
    """
    terms: dict[str, Term] = {}
    for row, cells in _read_rows(path):
        if text := " ".join(cells["term"].split()):
            terms.setdefault(text, _parse_term(text, cells, f"{path}, row {row}"))
        if len(terms) > MAX_TERMS:
            raise InputError(f"{path} has more than {MAX_TERMS:,} terms. Shorten the list.")
    if not terms:
        raise InputError(f"{path} holds no keywords. Write one term a row.")
    return list(terms.values())


def _read_rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row's number, and its cells by column, in lower case."""
    if path.suffix.lower() == ".txt":
        for row, line in enumerate(read_text(path).splitlines(), 1):
            yield row, {"term": line.lower()}
        return
    table = open_table(path, expect=("term", "strength"))
    names = ["term", *filter(table.has_column, ("strength", "required"))]
    columns = {name: table.column(name) for name in names}
    for row, cells in table.rows():
        yield row, {name: cell_text(cells[column]).lower() for name, column in columns.items()}


def _parse_term(text: str, cells: dict[str, str], location: str) -> Term:
    strength = cells.get("strength", "strong")
    required = cells.get("required", "")
    if text.startswith("*"):
        raise InputError(f"{location}: '{text}' starts with *. Start the term with a letter.")
    if strength not in ("strong", "weak"):
        raise InputError(f"{location}: the strength is '{strength}'. Write strong or weak.")
    if required not in _IS_REQUIRED:
        raise InputError(f"{location}: 'required' is '{required}'. Write yes or no.")
    return Term(text, strong=strength == "strong", required=_IS_REQUIRED[required])


class KeywordFilter:
    """A list of terms, and the rule that says how many of them a document must hold."""

    def __init__(self, terms: Sequence[Term], rule: KeywordRule) -> None:
        self._rule = rule
        self._has_required_terms = any(term.required for term in terms)
        terms_by_prefix = defaultdict(list)
        for term in terms:
            for prefix in _scanned_prefixes(term.text):
                terms_by_prefix[prefix].append((term, _compile_term(term.text)))
        self._candidates = list(terms_by_prefix.values())  # by the index of their prefix
        self._scanner = BytesAhoCorasick(terms_by_prefix, implementation=Implementation.DFA)

    def accepts(self, text: str) -> bool:
        """Return whether the text holds enough terms, and a required one if the list has any."""
        matched = set()
        has_enough = False
        has_required = not self._has_required_terms
        for term in self._find_terms(text):
            matched.add(term)
            has_enough |= self._rule == "any" or term.strong or len(matched) > 1
            has_required |= term.required
            if has_enough and has_required:
                return True
        return False

    def _find_terms(self, text: str) -> Iterator[Term]:
        if any(ligature in text for ligature in "ﬁﬂﬀﬃ"):
            text = text.casefold()  # which spells ligatures out
        # The scanned form starts with an extra space, so a prefix's position is that of its term in `text`.
        hits = self._scanner.find_matches_as_indexes(_scanned_form(text), overlapping=True)
        for prefix_index, position, _ in hits:
            for term, pattern in self._candidates[prefix_index]:
                if pattern.match(text, position):
                    yield term


def _scanned_form(text: str) -> bytes:
    """Return a space, then a byte for each character: an ASCII letter or digit in lower case, or a space."""
    return b" " + text.encode("ascii", "replace").translate(_TO_SCANNED_BYTES)


def _scanned_prefixes(term: str) -> set[bytes]:
    """Return the ways in which a match of the term can start, in the scanned form."""
    first_word, *other_words = term.partition("*")[0].split(" ")
    if not other_words:
        return {_scanned_form(first_word)}
    # The first word is followed by one space and the second word, or else by more spaces.
    return {_scanned_form(f"{first_word} {other_words[0]}"), _scanned_form(f"{first_word}  ")}


def _compile_term(term: str) -> re.Pattern[str]:
    words = [r"\w*".join(map(re.escape, re.split(r"\*+", word))) for word in term.split(" ")]
    return re.compile(r"(?<!\w)" + r"\s+".join(words) + r"(?!\w)", re.IGNORECASE)
