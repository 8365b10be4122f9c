"""Read journal articles in JATS or Elsevier XML: title, abstract, headings, paragraphs and captions.

Each set of element names below holds those of both formats.
"""

from collections.abc import Iterator
from html.entities import html5
from pathlib import Path

from lxml import etree

from hub_release.core.errors import InputError
from hub_release.readers.documents.back_matter import is_back_matter

_SECTIONS = {"sec", "section", "abstract", "abstract-sec", "app"}
_TITLES = {"title", "section-title"}
_FLOATS = {"fig", "figure", "table-wrap", "table", "boxed-text", "textbox"}
_BLOCKS = {"p", "para", "simple-para", "list-item", "caption", "def-item", *_TITLES, *_SECTIONS, *_FLOATS}
_SPACES = {"hsp", "vsp", "br", "break"}
_SKIPPED_ELEMENTS = {
    "ref-list", "bibliography", "further-reading", "ack", "acknowledgment", "conflict-of-interest",
    "fn", "fn-group", "footnote", "table-wrap-foot", "table-footnote", "legend", "permissions", "copyright",
    "supplementary-material", "e-component", "media", "graphic", "inline-graphic", "alt-text", "object-id",
    "tgroup", "thead", "tbody", "tr", "disp-formula", "formula", "tex-math", "annotation", "label",
    "data-availability", "sec-meta", "kwd-group",
}  # fmt: skip
_SKIPPED_SECTION_TYPES = {
    "ref-list", "ack", "fn-group", "supplementary-material", "associated-data", "contrib-info", "kwd-group",
}  # fmt: skip
_SKIPPED_ABSTRACT_TYPES = {"web-summary", "teaser", "toc", "graphical"}
_PARAGRAPH_BREAK = "\0"  # XML cannot hold it
_SEPARATORS = dict.fromkeys(_BLOCKS, _PARAGRAPH_BREAK) | dict.fromkeys(_SPACES, " ")


def read_articles(path: Path) -> list[list[str]]:
    """Return the paragraphs of each article in a file. PubMed Central exports many articles to one file."""
    elements = _parse(path).iter("{*}article", "{*}simple-article", "{*}converted-article", "{*}chapter")
    articles = [
        _read_paragraphs(article, body) for article in elements for body in article.findall("{*}body")
    ]
    if not articles:
        raise InputError(f"{path} has no article body. Give the full text, in JATS or Elsevier XML.")
    return articles


def _parse(path: Path) -> etree._Element:
    parser = etree.XMLParser(
        resolve_entities=False, load_dtd=False, no_network=True, remove_comments=True, remove_pis=True
    )
    try:
        return etree.fromstring(path.read_bytes().lstrip(b" \t\r\n"), parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"{path} is broken XML: {error.msg}. Export it again.") from error


def _read_paragraphs(article: etree._Element, body: etree._Element) -> list[str]:
    elements = []
    for front_matter in ("{*}front/{*}article-meta", "{*}head", "{*}simple-head"):
        for title_or_abstract in ("{*}title-group/{*}article-title", "{*}title", "{*}abstract"):
            elements += article.findall(f"{front_matter}/{title_or_abstract}")
    elements += [body, *article.findall("{*}floats"), *article.findall("{*}floats-group")]
    text = _PARAGRAPH_BREAK.join("".join(_iter_text(element)) for element in elements)
    return [" ".join(paragraph.split()) for paragraph in text.split(_PARAGRAPH_BREAK) if paragraph.strip()]


def _local_name(element: etree._Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _iter_text(element: etree._Element) -> Iterator[str]:
    """Yield an element's text bit by bit, with `_PARAGRAPH_BREAK` around each block."""
    if isinstance(element, etree._Entity):
        # The usual DTDs take their character names from HTML's set. An unknown entity stays as written.
        declared = etree.tostring(element, method="text", encoding="unicode", with_tail=False)
        yield declared or html5.get(f"{element.name};", element.text)
        return
    name = _local_name(element)
    if name in _SKIPPED_ELEMENTS or (name in _SECTIONS and _is_skipped_section(element)):
        return
    if name == "math":  # white space in MathML is only indentation
        yield "".join(token.strip() for child in element for token in _iter_text(child))
        return

    separator = _SEPARATORS.get(name, "")
    yield separator
    if name in _TITLES or name == "caption":
        yield _read_label(element)
    yield element.text or ""
    floats = [child for child in element if name in ("p", "para") and _local_name(child) in _FLOATS]
    for child in element:
        if name == "caption":  # its title and paragraphs read as one paragraph
            yield from (text.replace(_PARAGRAPH_BREAK, " ") for text in _iter_text(child))
        elif child not in floats:
            yield from _iter_text(child)
        yield child.tail or ""
    for child in floats:  # after the paragraph that they interrupt
        yield from _iter_text(child)
    yield separator


def _read_label(heading: etree._Element) -> str:
    """Return the "2.1 " or "Fig. 3 " that stands before a title or a caption, if there is one."""
    label = heading.getprevious()
    return "".join(label.itertext()) + " " if label is not None and _local_name(label) == "label" else ""


def _is_skipped_section(section: etree._Element) -> bool:
    return (
        section.get("sec-type") in _SKIPPED_SECTION_TYPES
        or section.get("abstract-type") in _SKIPPED_ABSTRACT_TYPES
        or any(
            is_back_matter("".join(child.itertext())) for child in section if _local_name(child) in _TITLES
        )
    )
