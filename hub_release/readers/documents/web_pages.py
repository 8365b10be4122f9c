"""HTML step 4 for a site's page: tell its main text from its menus and notices, as trafilatura does."""

import re
import warnings
from collections.abc import Sequence
from statistics import fmean

from lxml.html import HtmlElement

from hub_release.readers.documents.blocks import TextBlock
from hub_release.readers.repair import repair_characters

_MIN_SITE_LINKS = 5
_CHUNK_LETTERS = 30  # a block is looked up in the main text in chunks of this length
_MIN_CHUNK_SHARE = 0.5
_MIN_DISTINCTIVE_LETTERS = 20  # a shorter block may occur inside another by chance
_MIN_BODY_WORDS = 4  # on the web, a line that states a target often has no full stop


def is_web_page(root: HtmlElement) -> bool:
    """Return whether the HTML is a site's page, and not a saved document, which has no menus to remove."""
    return root.xpath("count(//a[@href and not(starts-with(@href, '#'))])") >= _MIN_SITE_LINKS


def mark_boilerplate(root: HtmlElement, blocks: Sequence[TextBlock]) -> None:
    """Give the role `navigation` to each block that is not in trafilatura's main text."""
    with warnings.catch_warnings(action="ignore"):  # about proxies, which are not used
        import trafilatura

    # Its text only selects our blocks, as it loses a table's headers and joins footnote marks to figures.
    extracted = trafilatura.extract(root, include_comments=False) or ""
    main_lines = [_only_letters(line) for line in extracted.split("\n")]
    main_text = "".join(main_lines)
    for block in blocks:
        letters = _only_letters(block.text)
        is_short = len(letters) < _MIN_DISTINCTIVE_LETTERS and not block.cells
        is_main_text = letters in main_lines if is_short else _occurs_mostly_in(letters, main_text)
        if not is_main_text:
            block.role = "navigation"
        elif block.role == "navigation":  # a line that is all a link
            block.role = "fragment"
        elif block.role == "fragment" and len(block.text.split()) >= _MIN_BODY_WORDS:
            block.role = "body"


def _only_letters(text: str) -> str:
    return re.sub(r"[\W\d_]+", "", repair_characters(text))


def _occurs_mostly_in(letters: str, main_text: str) -> bool:
    starts = range(0, max(1, len(letters) - _CHUNK_LETTERS + 1), _CHUNK_LETTERS)
    return fmean(letters[start : start + _CHUNK_LETTERS] in main_text for start in starts) >= _MIN_CHUNK_SHARE
