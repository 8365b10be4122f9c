"""Convert a Word file to HTML, which `markup` then reads.

A .docx file is a zip archive of XML parts. In them, `p` is a paragraph, `r` a run of text in one style,
`t` the run's text and `tc` a table cell. An element whose name ends in `Pr` holds its parent's properties.
An element that is not named here gives its content, so that no text is lost.
"""

import email.policy
import posixpath
import re
import zipfile
from functools import cache
from html import escape
from pathlib import Path

import chardet
from lxml import etree

from hub_release.core.errors import InputError, first_line

Properties = dict[str, str]  # by element name, such as {"sz": "24", "b": ""} for bold type of 12 points

MAX_WORD_XML_MB = 50
_TEXT_PART_SUFFIXES = (".xml", ".rels", ".htm", ".html", ".xhtml", ".mht")
_MAIN_PART = re.compile(r"word/document\d*\.xml")
_PROPERTY_PATHS = ("{*}pPr/*", "{*}pPr/{*}numPr/*", "{*}rPr/*")  # of a paragraph, its list and a run
_MAX_STYLE_DEPTH = 20  # styles may be based on each other in a circle
_BODY_OUTLINE_LEVEL = 9  # headings have the levels 0 to 8
_MAX_LIST_DEPTH = 9
_DEFAULT_HALF_POINTS = 20

# Tracked deletions, field codes, phonetic guides, the duplicate of a drawing, and text boxes,
# which are read after their paragraph.
_SKIPPED_ELEMENTS = ("del", "moveFrom", "instrText", "rt", "Fallback", "txbxContent")
_HIDING_PROPERTIES = ("vanish", "strike", "dstrike")
_FALSE_VALUES = ("0", "false", "off")
_REPLACEMENTS = {
    "tab": " ", "ptab": " ", "br": "<br>", "cr": "<br>", "noBreakHyphen": "-", "object": "<embed>",
}  # fmt: skip
_SYMBOL_FONT = {"B0": "°", "B1": "±", "A3": "≤", "B3": "≥", "B4": "×", "6D": "μ", "2D": "−", "25": "%"}
_SYMBOL_BULLET = "\uf0b7"  # stands for any other symbol
_TAG_BY_ELEMENT = {
    "tbl": "table", "tr": "tr", "footnote": "div class=footnotes", "endnote": "div class=footnotes",
}  # fmt: skip
_TAGS_BY_STYLE_NAME = {
    r"caption$": ["figcaption"],
    r"toc \d": ["p class=toc"],
    r"list (?:bullet|number)": ["ul", "li"],
    r"subtitle$": ["h2"],
    r"(?!.*(?:table|figure|chart|sub|[2-9])).*(?:title|heading|chapter ?1?$)": ["h1"],
}


def word_to_html(path: Path) -> str:
    """Return the text that Word shows, with its footnotes and endnotes, as HTML."""
    try:
        with zipfile.ZipFile(path) as archive:
            text_parts = [part for part in archive.infolist() if part.filename.endswith(_TEXT_PART_SUFFIXES)]
            size = sum(part.file_size for part in text_parts)
            if size <= MAX_WORD_XML_MB * 1e6:
                return _Converter(archive).convert_document()
    except Exception as error:  # the zip and XML readers raise many kinds
        raise InputError(
            f"{path} is not a readable Word file ({first_line(error)}). Save it as .docx without a password."
        ) from error
    raise InputError(
        f"{path} holds {size / 1e6:.0f} MB of text and markup, over the limit of {MAX_WORD_XML_MB}. Split it."
    )


class _Converter:
    """An open Word file, with its styles and the paths of its embedded parts."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._main_part = min(name for name in archive.namelist() if _MAIN_PART.fullmatch(name))
        relationships = self._parse_part(f"word/_rels/{posixpath.basename(self._main_part)}.rels")
        self._part_by_id = {
            link.get("Id"): posixpath.join("word", link.get("Target", "")).lstrip("/")
            for link in relationships
        }
        styles = self._parse_part("word/styles.xml")
        self._style_by_id = {_attribute(style, "styleId"): style for style in styles.iterfind("{*}style")}
        self._defaults = _read_properties(styles, "{*}docDefaults//{*}rPr/*")
        self._resolve_style_cached = cache(self._resolve_style)

    def convert_document(self) -> str:
        names = (self._main_part, "word/footnotes.xml", "word/endnotes.xml")
        return "".join(self._convert(self._parse_part(name), {}) for name in names)

    def _parse_part(self, name: str) -> etree._Element:
        """Parse a part of the archive. One that is missing reads as empty."""
        content = self._archive.read(name) if name in self._archive.namelist() else b"<none/>"
        return etree.fromstring(content, etree.XMLParser(resolve_entities=False, remove_comments=True))

    def _resolve_style(self, style_id: str | None, depth: int = 0) -> Properties:
        """Return a named style's properties, with those of the styles that it is based on."""
        if style_id not in self._style_by_id or depth > _MAX_STYLE_DEPTH:
            return {}
        properties = _read_properties(self._style_by_id[style_id], "*", *_PROPERTY_PATHS)
        if heading := re.fullmatch(r"heading ([1-9])", properties.get("name", "").lower()):
            properties["outlineLvl"] = str(int(heading[1]) - 1)
        return self._resolve_style_cached(properties.get("basedOn"), depth + 1) | properties

    def _convert(self, element: etree._Element, properties: Properties) -> str:
        """Return an element's HTML, given the properties that it inherits."""
        name = etree.QName(element).localname
        is_deleted_row = element.find("{*}trPr/{*}del") is not None
        if name in _SKIPPED_ELEMENTS or name.endswith("Pr") or is_deleted_row:
            return ""
        if name == "t":
            return _convert_text(element.text or "", self._defaults | properties)
        if name == "sym":
            return _SYMBOL_FONT.get(_attribute(element, "char")[-2:].upper(), _SYMBOL_BULLET)
        if name == "altChunk":
            return self._read_embedded_page(self._part_by_id[_attribute(element, "id")])

        if name in ("p", "r"):
            direct = _read_properties(element, *_PROPERTY_PATHS)
            style_id = direct.get("pStyle", "Normal") if name == "p" else direct.get("rStyle")
            properties = properties | self._resolve_style_cached(style_id) | direct
        content = "".join(self._convert(child, properties) for child in element.iterchildren("*"))
        if name == "p":
            return _wrap(content, *_choose_paragraph_tags(properties)) + self._convert_text_boxes(element)
        if name == "tc":
            column_count = int(_read_properties(element, "{*}tcPr/*").get("gridSpan", "1"))
            return _wrap(content, f"td colspan={column_count}")
        if name in ("graphicData", "imagedata") and not content and element.find(".//{*}txbxContent") is None:
            return "<img>"
        if name in _TAG_BY_ELEMENT:
            return _wrap(content, _TAG_BY_ELEMENT[name])
        return _REPLACEMENTS.get(name, content)

    def _convert_text_boxes(self, paragraph: etree._Element) -> str:
        """Convert the text boxes that are anchored in a paragraph, and would otherwise interrupt it."""
        # A box inside a nested paragraph or a skipped element is not this paragraph's.
        owner_tags = [f"{{*}}{name}" for name in ("p", *_SKIPPED_ELEMENTS)]
        boxes = [
            box
            for box in paragraph.iter("{*}txbxContent")
            if next(box.iterancestors(*owner_tags)) is paragraph
        ]
        return "".join(self._convert(child, {}) for box in boxes for child in box)

    def _read_embedded_page(self, name: str) -> str:
        """Return an embedded web page's HTML, or `<embed>` for another format, which counts as unread."""
        content = self._archive.read(name)
        if name.endswith(".mht"):
            page = email.message_from_bytes(content, policy=email.policy.default).get_body(("html",))
            return str(page.get_content()) if page else "<embed>"
        if not name.endswith(("htm", "html")):
            return "<embed>"
        return content.decode(chardet.detect(content)["encoding"] or "utf-8", errors="replace")


def _attribute(element: etree._Element, name: str) -> str:
    """Return an attribute in any namespace, or "" if there is none."""
    return next((str(value) for key, value in element.items() if key.endswith(f"}}{name}")), "")


def _read_properties(element: etree._Element, *paths: str) -> Properties:
    children = (child for path in paths for child in element.iterfind(path))
    return {etree.QName(child).localname: _attribute(child, "val") for child in children}


def _is_switched_on(properties: Properties, name: str) -> bool:
    return name in properties and properties[name] not in _FALSE_VALUES


def _wrap(html: str, *tags: str) -> str:
    """Put HTML inside nested tags, the outermost first. A tag may have attributes."""
    for tag in reversed(tags):
        html = f"<{tag}>{html}</{tag.split()[0]}>"
    return html


def _convert_text(text: str, properties: Properties) -> str:
    if any(_is_switched_on(properties, name) for name in _HIDING_PROPERTIES):
        return ""
    tag = "sup" if properties.get("vertAlign") == "superscript" else "span"
    weight = "bold" if _is_switched_on(properties, "b") else "normal"
    half_points = int(properties["sz"]) if properties.get("sz", "").isdecimal() else _DEFAULT_HALF_POINTS
    return _wrap(escape(text), f"{tag} style='font-size:{half_points / 2}pt;font-weight:{weight}'")


def _choose_paragraph_tags(properties: Properties) -> list[str]:
    outline_level = int(properties.get("outlineLvl") or _BODY_OUTLINE_LEVEL)
    if outline_level < _BODY_OUTLINE_LEVEL:
        return [f"h{min(outline_level + 1, 6)}"]
    if properties.get("numId", "0") != "0":  # it belongs to a list
        depth = min(int(properties.get("ilvl", 0)) + 1, _MAX_LIST_DEPTH)
        return ["ul", "li"] * depth
    style_name = properties.get("name", "").lower()
    return next(
        (tags for pattern, tags in _TAGS_BY_STYLE_NAME.items() if re.match(pattern, style_name)), ["p"]
    )
