"""The pieces of an HTML page, and of a Word file by way of HTML."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hub_release.core.errors import InputError, first_line
from hub_release.core.text import read_text
from hub_release.readers.html_tables import labelled_rows
from hub_release.readers.pieces import SENTENCE_END, Piece, Role, is_prose

MAX_WORD_XML_MB = 50
_UNSEEN = (
    "//head | //script | //style | //template | //noscript | //svg | //select | //button | //*[@hidden]"
    " | //*[contains(translate(@style, ' ', ''), 'display:none')] | //sup[.//a] | //a[sup]"
    " | //a[starts-with(@href, '#footnote-ref') or starts-with(@href, '#endnote-ref')]"
)
_ROLES: dict[Role, str] = {  # a later one wins
    "heading": "//h1 | //h2 | //h3 | //h4 | //h5 | //h6",
    "table": "//tr[not(.//table or .//h1 or .//h2 or .//h3)]",
    "caption": "//caption | //figcaption",
    "footnote": "//*[starts-with(@id, 'footnote') or starts-with(@id, 'endnote') or @class='footnotes'"
    " or @role='doc-footnote' or @role='doc-endnotes']",
    "navigation": "//nav | //footer | //header[not(ancestor::article or ancestor::main or ancestor::section)]"
    " | //*[@role='navigation' or @role='banner' or @role='contentinfo']",
    "contents": "//*[@id='toc' or @class='toc']",
}
_BLOCKS = {
    "p",
    "div",
    "li",
    "ul",
    "ol",
    "dl",
    "dd",
    "dt",
    "tr",
    "table",
    "section",
    "article",
    "main",
    "aside",
}
_BLOCKS |= {"blockquote", "pre", "figure", "header", "address", "details", "summary", "form", "hr", "body"}
_WORD_STYLES = """
p[style-name='Title'] => h1:fresh
p[style-name='Subtitle'] => h2:fresh
p[style-name='Caption'] => figcaption:fresh
p[style-name^='toc '] => p.toc:fresh
p[style-name='List Bullet'] => ul > li:fresh
p[style-name='List Number'] => ol > li:fresh
"""


def read_html(path: Path) -> list[Piece]:
    return _pieces(read_text(path), path)


def read_word(path: Path) -> list[Piece]:
    import mammoth

    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(
                part.file_size for part in archive.infolist() if part.filename.endswith((".xml", ".rels"))
            )
        if size <= MAX_WORD_XML_MB * 1e6:
            with path.open("rb") as file:
                html = mammoth.convert_to_html(
                    file, style_map=_WORD_STYLES, include_embedded_style_map=False, convert_image=lambda _: []
                )
            return _pieces(html.value, path)
    except Exception as error:  # mammoth passes on whatever its zip and XML readers raise
        raise InputError(
            f"{path} is not a readable Word file ({first_line(error)}). Save it as .docx without a password."
        ) from error
    raise InputError(
        f"{path} holds {size / 1e6:.0f} MB of text and markup, over the limit of {MAX_WORD_XML_MB}. Split it."
    )


def _pieces(html: str, path: Path) -> list[Piece]:
    import lxml.etree
    import lxml.html

    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    try:
        page = lxml.html.document_fromstring(html.encode(errors="replace"), parser)
    except lxml.etree.ParserError:  # it is empty
        return []
    for element in page.xpath(_UNSEEN):
        if element.getparent() is not None:
            element.drop_tree()
    roles = {element: role for role, query in _ROLES.items() for element in page.xpath(query)}
    for element in page.xpath("//td//p | //th//p | //td//br | //th//br"):
        element.tail = f" {element.tail or ''}"
    rows = {row: cells for table in page.iter("table") for row, cells in labelled_rows(table) if row in roles}
    for row in rows:
        if not any(is_prose(text) for _, text in rows[row]):
            lxml.etree.strip_tags(row, "p", "div")
    return [piece for piece in map(_finished, _walk(page, roles, rows)) if piece.text]


def _walk(page: Any, roles: dict[Any, Role], rows: dict[Any, Any]) -> Iterator[Piece]:
    """A piece for each stretch of text between the starts and ends of blocks."""
    from lxml.etree import iterwalk

    open_blocks, parts, depth = [Piece("")], list[str](), 0
    for event, element in iterwalk(page, ("start", "end")):
        if element.tag in _BLOCKS or element in roles:
            outer = open_blocks[-1]
            yield Piece(
                "".join(parts), None, outer.role, outer.rank, outer.marker, cells=rows.get(element, ())
            )
            parts = []
            depth += (element.tag in ("ul", "ol")) * (1 if event == "start" else -1)
            if event == "end":
                open_blocks.pop()
            else:
                role = roles.get(element, "body") if outer.role in ("body", "table") else outer.role
                role = "table" if (outer.role, role) == ("table", "body") else role
                rank = -int(element.tag[1]) if roles.get(element) == "heading" else outer.rank
                open_blocks.append(
                    Piece("", None, role, rank, str(depth) if element.tag == "li" else outer.marker)
                )
        gap = " " * (element.tag in ("br", "td", "th"))
        parts.append(gap + ((element.text if event == "start" else element.tail) or ""))


def _finished(piece: Piece) -> Piece:
    piece.text = " ".join(piece.text.split())
    is_sentence = bool(SENTENCE_END.search(piece.text))
    if piece.role == "table" and is_sentence and is_prose(piece.text):
        piece.role = "body"
    elif piece.role == "body" and not (piece.marker or is_sentence or is_prose(piece.text)):
        piece.role = "fragment"
    return piece
