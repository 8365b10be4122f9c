"""HTML step 2: flatten the tree into runs of text, each with the style that its ancestors give it.

The runs go on to `html_blocks` or `html_positioned`. Lengths are in points.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

from lxml.etree import iterwalk
from lxml.html import HtmlElement, defs

from hub_release.readers.documents.blocks import Role

Style = dict[str, str]  # CSS values by property

DEFAULT_FONT_SIZE = 12
_HTML5_BLOCK_TAGS = {"body", "main", "article", "section", "aside", "header", "figure", "details", "summary"}
BLOCK_TAGS = (defs.block_tags | _HTML5_BLOCK_TAGS) - {"del", "ins"}
_HEADING_LEVELS = {f"h{level}": level for level in range(1, 7)}
_BOLD_WEIGHTS = ("bold", "6", "7", "8", "9")  # how "bolder" and 600 to 900 start
_MIN_SPACE_EM = 0.2  # an inline element that is wider or more padded than this starts a new word

_COMMENT_OR_MEDIA_RULE = re.compile(
    r"<!--|-->|/\*.*?\*/|@media[^{}]*\{(?:[^{}]*\{[^{}]*\})*+[^{}]*\}", re.DOTALL
)
_LENGTH = re.compile(r"(?P<number>-?\d*\.?\d+)(?P<unit>px|pt|in|mm|cm|em|%|$)")
_POINTS_PER_UNIT = {"px": 0.75, "pt": 1, "in": 72, "mm": 2.835, "cm": 28.35, "": 0.75}
_SCALE = re.compile(r"(?:matrix|scale)\((\d*\.?\d+)")

_ROLE_XPATHS: dict[Role, str] = {  # a later one wins
    "caption": "//caption | //figcaption",
    "footnote": "//*[starts-with(@id, 'footnote') or starts-with(@id, 'endnote') or @class='footnotes'"
    " or @role='doc-footnote' or @role='doc-endnotes']",
    # A <nav> or a <header> that holds most of the paragraphs was never closed.
    "navigation": "(//nav | //header[not(.//h1 or ancestor::article or ancestor::main or ancestor::section)]"
    " | //*[@role='navigation' or @role='banner'])"
    "[not(.//main or .//*[@role='main'] or .//article//h1 or 2 * count(.//p) > $paragraph_count)]"
    " | //footer | //dialog | //*[@role='contentinfo' or @role='dialog' or @role='alertdialog']",
    "contents": "//*[@id='toc' or @class='toc']",
}
_DATA_ROW_XPATH = (  # not the rows of a table that only lays out the page
    "//tr[count(td | th) > 1 and not(.//table or .//h1 or .//h2 or .//h3 or .//li)"
    " and not(*[string-length() > 300 and (count(.//p | .//div) > 1 or .//br)])]"
)


class TextRun(NamedTuple):
    """The text between two tags, with all that it inherits from the elements around it."""

    text: str = ""
    block_number: int = 0  # the same for all runs of one block element or data row
    page: int = 1
    role: Role = "body"
    heading_level: int = 0  # 0 outside a heading
    list_depth: int = 0
    size: float = 0  # of the font; 0 if none is declared
    line_height: float = 0
    is_bold: bool = False
    is_raised: bool = False
    is_link: bool = False
    is_preformatted: bool = False
    row: HtmlElement | None = None  # the data row, which is read as one block
    cell: HtmlElement | None = None
    container: HtmlElement | None = None  # what `position` is measured from
    position: complex | None = None  # x + iy of absolutely positioned text, with the y axis up
    scale: float = 1


RunGroup = Sequence[TextRun]  # the runs with one block number


class StyleSheet:
    """A page's CSS, as far as it is read: inline styles, and the rules for a single class or id."""

    def __init__(self, root: HtmlElement) -> None:
        self._rules: dict[str, Style] = defaultdict(dict)  # by selector
        css = _COMMENT_OR_MEDIA_RULE.sub("", "".join(root.xpath("//style/text()")))
        for rule in css.split("}"):
            selectors, _, declarations = rule.partition("{")
            for selector in selectors.split(","):
                class_or_id = selector.strip().removeprefix("div").removeprefix("span")
                self._rules[class_or_id] |= _parse_declarations(declarations)
        self._merge_cached = cache(self._merge)  # a filing repeats a few styles many thousand times

    def style_of(self, element: HtmlElement) -> Style:
        """Return the style that is declared for an element itself, without what it inherits."""
        return self._merge_cached(element.get("class", ""), element.get("id", ""), element.get("style", ""))

    def _merge(self, classes: str, element_id: str, inline_style: str) -> Style:
        style: Style = {}
        for name in classes.split():
            style |= self._rules.get(f".{name}", {})
        return style | self._rules.get(f"#{element_id}", {}) | _parse_declarations(inline_style)


def _parse_declarations(css: str) -> Style:
    declarations = (declaration.partition(":") for declaration in css.lower().split(";"))
    # page-break-before is the older name of break-before.
    return {name.strip().removeprefix("page-"): value.strip() for name, _, value in declarations}


def length_in_points(style: Style, name: str, font_size: float = DEFAULT_FONT_SIZE) -> float:
    """Return the length that a CSS property has, or 0 if it has none."""
    match = _LENGTH.match(style.get(name, ""))
    if not match:
        return 0
    points_per_unit = _POINTS_PER_UNIT | {"em": font_size, "%": font_size / 100}
    return float(match["number"]) * points_per_unit[match["unit"]]


def read_runs(root: HtmlElement, styles: StyleSheet) -> Iterator[TextRun]:
    """Yield a page's runs in document order. A newline in a run's text is a real line break."""
    roles = _find_roles(root)
    data_rows = set(root.xpath(_DATA_ROW_XPATH))
    stack = [TextRun()]  # a run without text for each open element, which holds the style inside it
    block_number = 0
    page = 1
    for event, element in iterwalk(root, ("start", "end")):
        is_start = event == "start"
        style = styles.style_of(element)
        before = stack[-1]
        if is_start:
            stack.append(_apply_position(_apply_style(before, element, style), element, style))
            if element in roles and before.role == "body":
                stack[-1] = stack[-1]._replace(role=roles[element])
            if element in data_rows:
                stack[-1] = stack[-1]._replace(row=element)
        else:
            stack.pop()
        after = stack[-1]

        if style.get("break-before" if is_start else "break-after") in ("always", "page"):
            page += 1
        text = (element.text if is_start else element.tail) or ""
        if not before.is_preformatted and not after.is_preformatted:
            text = text.replace("\n", " ")
        if element.tag in BLOCK_TAGS or element in roles or before.position != after.position:
            text = f" {text}"
            if before.row is None or after.row is None:  # all of a data row is one block
                block_number += 1
        elif is_start and element.tag == "br":
            text = "\n"
        elif is_start and _is_spacer(style, before.size):
            text = f" {text}"
        if text:
            yield after._replace(text=text, block_number=block_number, page=page)


def _find_roles(root: HtmlElement) -> dict[HtmlElement, Role]:
    paragraph_count = root.xpath("count(//p)") - 1  # `read_markup` adds one
    return {
        element: role
        for role, xpath in _ROLE_XPATHS.items()
        for element in root.xpath(xpath, paragraph_count=paragraph_count)
    }


def _is_spacer(style: Style, font_size: float) -> bool:
    width = length_in_points(style, "padding-left") + length_in_points(style, "width")
    return width > _MIN_SPACE_EM * font_size


def _apply_style(parent: TextRun, element: HtmlElement, style: Style) -> TextRun:
    tag = element.tag
    weight = style.get("font-weight")
    is_shifted = style.get("position") == "relative" and tag not in BLOCK_TAGS
    is_shifted_up = is_shifted and length_in_points(style, "top") < -1
    has_fixed_line_height = "p" in style.get("line-height", "")  # in px or pt
    return parent._replace(
        heading_level=_HEADING_LEVELS.get(tag, parent.heading_level),
        list_depth=parent.list_depth + 1 if tag == "li" else parent.list_depth,
        size=length_in_points(style, "font-size", parent.size or DEFAULT_FONT_SIZE) or parent.size,
        line_height=length_in_points(style, "line-height") if has_fixed_line_height else parent.line_height,
        is_bold=weight.startswith(_BOLD_WEIGHTS) if weight else (parent.is_bold or tag in ("b", "strong")),
        is_raised=parent.is_raised or tag == "sup" or style.get("vertical-align") == "super" or is_shifted_up,
        is_link=parent.is_link or (tag == "a" and "href" in element.attrib),
        is_preformatted=parent.is_preformatted or tag == "pre",
        cell=element if tag in ("td", "th") else parent.cell,
    )


def _apply_position(run: TextRun, element: HtmlElement, style: Style) -> TextRun:
    is_container = style.get("position") == "relative" and element.tag in BLOCK_TAGS
    if is_container and (run.position is None or "height" in style):
        return run._replace(container=element, position=None)
    if style.get("position") == "absolute" and "left" in style:
        x = length_in_points(style, "left")
        y = length_in_points(style, "bottom") - length_in_points(style, "top")
        match = _SCALE.match(style.get("transform", ""))
        scale = float(match[1]) if match else 0
        return run._replace(position=(run.position or 0) + complex(x, y), scale=scale or run.scale)
    return run


def group_by_block(runs: Sequence[TextRun]) -> list[RunGroup]:
    """Group the runs of each block, and leave out the blocks that are only white space."""
    groups = (list(group) for _, group in groupby(runs, key=lambda run: run.block_number))
    return [group for group in groups if text_length(group)]


def text_length(runs: Sequence[TextRun]) -> int:
    """Count the characters of runs, without the white space around each."""
    return sum(len(run.text.strip()) for run in runs)


def link_share(runs: Sequence[TextRun]) -> float:
    """Return the share of the text that is inside links."""
    return text_length([run for run in runs if run.is_link]) / max(1, text_length(runs))
