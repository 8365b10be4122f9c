"""A PDF's blocks as pieces: each block's role, and the halves of a paragraph joined."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from hub_release.readers.pdf_blocks import (
    DASH_AND_WORD,
    Block,
    drop_running_lines,
    first_word_width,
    has_ended,
    in_reading_order,
    is_figures,
    marker_kind,
    same_size,
    stack_lines,
)
from hub_release.readers.pdf_lines import UNREADABLE, Layer, Line
from hub_release.readers.pieces import LEGAL_TEXT, SENTENCE_END, Piece, Role, is_prose
from hub_release.readers.repair import LINE_END_HYPHEN, dehyphenator, repair

_CAPTION = re.compile(r"(?:Fig|Figure|Table|Chart|Exhibit)\.? \d[\d.]*[a-z]?(?:[.:|]| [–—|-]| [A-Z]|$)")
_NOTE = re.compile(r"(?:\(?\d{1,3}[.)]? ?[A-Z‘“]|\(?[a-z]\) |[*†‡#^]|(?:Source|Note)s?:)")
_LEADER = re.compile(r"(?:[.…·] ?){4}\s*\d+(?: |$)")
_BOLD = re.compile(r"bold|black|heavy|medium|semi|demi|-(?:bd|md)", re.IGNORECASE)
_OPEN_END = re.compile(
    r"(?:[,–-]|\b(?:the|an?|of|to|in|on|at|by|for|from|with|and|or|as|that|our|its|their|is|are|than))$"
)
_NO_SENTENCE_START = re.compile(r"\(|[A-Z]{2}|(?:[$€£]|US\$)?\d")
_MID_SENTENCE = re.compile(rf"(?!www\.|https?:)[a-zß-öø-ÿα-ωа-я](?![\dA-Z])|{DASH_AND_WORD.pattern}")
_BULLET_TEXT = re.compile(r"^[^\w\s(“\"‘$€£] ?|^o ")
_LATIN_WORD = re.compile(r"[a-zà-ž]{3,}", re.IGNORECASE)
_CONSONANT = re.compile("[b-df-hj-np-tv-xz]", re.IGNORECASE)
_BROKEN_WORD = re.compile(rf"[^\W\d]{UNREADABLE}|{UNREADABLE}[^\W\d]|{UNREADABLE}{{3}}")
_SMALL = 0.93  # of the body's type size
# In languages of the Latin script, a third or more of the letters are vowels.
_FEWEST_VOWELS, _LETTERS_TO_JUDGE, _MOST_BROKEN_WORDS = 0.27, 60, 0.1


def page_pieces(pages: Sequence[Sequence[Layer]]) -> list[Piece]:
    """In reading order. A page's tables and footnotes come after its text."""
    drop_running_lines(pages)
    layers = [stack_lines(number, layer.lines) for number, page in enumerate(pages, 1) for layer in page]
    size, font = _body_style([block for blocks in layers for block in blocks])
    blocks = _rejoined([block for layer in layers for block in _arranged(layer, size)])
    # Repair first, so that a word with a ligature is known in its plain spelling.
    texts = [LINE_END_HYPHEN.join(map(repair, _plain(block).split(LINE_END_HYPHEN))) for block in blocks]
    mend = dehyphenator(" ".join(texts), use_dictionary=True)
    pieces = [
        Piece(
            text, block.page, block.role or _role(block, text, size, font), round(block.size, 1), _list(block)
        )
        for block, text in zip(blocks, map(mend, texts), strict=True)
        if text
    ]
    small_print = [piece for piece in pieces if piece.role == "body" and piece.rank < _SMALL * size]
    legal_pages = {piece.page for piece in small_print if LEGAL_TEXT.search(piece.text)}
    for piece in small_print:
        piece.role = "legal" if piece.page in legal_pages else "body"
    return pieces


def has_broken_words(layers: Sequence[Layer]) -> bool:
    return any(_BROKEN_WORD.search(line.text) for layer in layers for line in layer.lines)


def _plain(block: Block) -> str:
    """Without its bullet, and with a sign for each letter that cannot be read."""
    text = _BULLET_TEXT.sub("", block.text, 1) if block.marker and block.role is None else block.text
    return _BROKEN_WORD.sub(lambda found: found[0].replace(UNREADABLE, "□"), text)


def _list(block: Block) -> str:
    return "" if block.marker.isdigit() else marker_kind(block.marker)


def _body_style(blocks: Sequence[Block]) -> tuple[float, str]:
    """The size and the font of most of the running text. Notes and tables in small type do not decide it."""
    sizes, fonts = Counter[float](), Counter[str]()
    for block in blocks:
        weight = 1 + len(block.text) * (is_prose(block.text) and not _NOTE.match(block.text))
        sizes[round(block.size, 1)] += weight
        fonts.update(dict.fromkeys(block.lines[len(block.lines) // 2].fonts, weight))
    return max(sizes, key=sizes.__getitem__, default=0), max(fonts, key=fonts.__getitem__, default="")


def _arranged(blocks: list[Block], body_size: float) -> list[Block]:
    for block in blocks:
        if _LEADER.search(block.text):
            block.role = "contents"
        elif _CAPTION.match(block.text):
            block.role = "caption"
        elif block.size < _SMALL * body_size and _is_note(block):
            block.role = "footnote"
    cells = _table_cells([block for block in blocks if block.role is None])
    text = in_reading_order([block for block in blocks if block not in cells and block.role != "footnote"])
    notes = in_reading_order([block for block in blocks if block.role == "footnote"])
    return [*text, *_table_rows([block for block in blocks if block in cells]), *notes]


def _is_note(block: Block) -> bool:
    is_marked = block.marker.isdigit() or _NOTE.match(block.text)
    return bool(is_marked) and not is_figures(block.lines[0]) and len(block.text.split()) > 2


def _table_cells(blocks: Sequence[Block]) -> set[Block]:
    """Lone figures that share a baseline with other text, and the labels to their left."""
    figures = [block for block in blocks if all(map(is_figures, block.lines))]
    places = sorted((line.baseline, line.left) for block in figures for line in block.lines)

    def beside(line: Line) -> list[float]:
        low, high = line.baseline - 0.2 * line.size, line.baseline + 0.2 * line.size
        return [left for _, left in places[bisect_left(places, (low,)) : bisect_right(places, (high,))]]

    cells = {block for block in figures if len(beside(block.lines[0])) > 1}
    for block in set(blocks).difference(figures):
        rows = sum(any(left > line.right for left in beside(line)) for line in block.lines)
        is_sentence = has_ended(block.lines[-1]) or sum(line.text[0].islower() for line in block.lines) > 1
        if 2 * rows > len(block.lines) and not is_sentence and marker_kind(block.marker) in ("", "1", "1."):
            cells.add(block)
    baselines = {round(line.baseline) for block in cells for line in block.lines}
    return cells | {block for block in figures if round(block.lines[0].baseline) in baselines}


def _table_rows(cells: Sequence[Block]) -> Iterator[Block]:
    lines = sorted((line for block in cells for line in block.lines), key=lambda line: -line.baseline)
    for _, row in groupby(lines, lambda line: round(line.baseline / 2)):
        yield Block(cells[0].page, sorted(row, key=lambda line: line.left), "table")


def _role(block: Block, text: str, body_size: float, body_font: str) -> Role:
    words, fonts = len(text.split()), frozenset().union(*(line.fonts for line in block.lines))
    if _is_garbled(text):
        return "garbled"
    is_larger = block.size > 1.08 * body_size
    is_bold = body_font not in fonts and all(map(_BOLD.search, fonts))
    is_item = _list(block) and not (is_larger or (is_bold and block.marker[0].isdigit()))
    if all(map(is_figures, block.lines)):
        return "fragment"
    if (is_larger or is_bold or text.isupper()) and words <= 16 and not text.endswith(".") and not is_item:
        return "heading"
    return "body" if is_item or is_prose(text) else "fragment"


def _is_garbled(text: str) -> bool:
    """Words with letters missing, or a font whose glyphs are mapped to the wrong letters."""
    words = text.split()
    if sum("□" in word for word in words) > max(1, _MOST_BROKEN_WORDS * len(words)):
        return True
    letters = "".join(_LATIN_WORD.findall(text))
    vowels = len(_CONSONANT.sub("", letters))
    return len(letters) >= _LETTERS_TO_JUDGE and vowels < _FEWEST_VOWELS * len(letters)


def _rejoined(blocks: Sequence[Block]) -> list[Block]:
    """Join a paragraph that a column, a page or a figure has parted. Only its nearest neighbour may go on."""
    joined: list[Block] = []
    latest: dict[float, tuple[Block, Block]] = {}  # by type size: a paragraph, and its last part
    for block in blocks:
        size = round(block.size * 2)
        whole, end = latest.get(size, (None, None))
        if block.role is None and whole and end and runs_on(end, block, adjacent=joined[-1] is whole):
            latest[size] = whole, Block(block.page, list(block.lines))
            whole.lines += block.lines
            continue
        joined.append(block)
        if block.role is None and (
            block.marker or len(block.text.split()) >= 5 or has_ended(block.lines[-1])
        ):
            latest[size] = block, Block(block.page, list(block.lines))
    return joined


def runs_on(start: Block, rest: Block, adjacent: bool) -> bool:
    """Whether style, place and wording all show that `rest` goes on with `start`."""
    last, first = start.lines[-1], rest.lines[0]
    if has_ended(last) or rest.marker or not same_size(last, first) or not last.fonts & first.fonts:
        return False
    is_lower, is_open = bool(_MID_SENTENCE.match(first.text)), bool(_OPEN_END.search(last.text))
    if not _is_one_column(start, rest) or not (_ends_full(start, rest) or (is_lower and is_open)):
        return False
    if rest.page == start.page and not (rest.left >= start.right and rest.top > start.bottom):
        return is_lower and abs(rest.left - start.left) < 2 * last.size and rest.top < start.bottom
    if rest.page > start.page + 1 or not (len(rest.lines) > 1 or has_ended(first)):
        return False
    if is_lower or first.left > rest.left + 0.6 * first.size:  # an indent starts a paragraph
        return is_lower
    is_near = adjacent or rest.page > start.page
    is_sentences = len(start.lines) > 1 and SENTENCE_END.search(rest.text)
    return is_open or bool(is_near and is_sentences and _NO_SENTENCE_START.match(first.text))


def _is_one_column(start: Block, rest: Block) -> bool:
    width = start.right - start.left
    return width > 10 * start.size and (len(rest.lines) == 1 or 0.75 < (rest.right - rest.left) / width < 1.3)


def _ends_full(start: Block, rest: Block) -> bool:
    """The next word would not have fitted on the last line."""
    right = start.right if len(start.lines) > 1 else max(start.right, start.left + rest.right - rest.left)
    return start.lines[-1].right + first_word_width(rest.lines[0]) + 2 * start.size > right
