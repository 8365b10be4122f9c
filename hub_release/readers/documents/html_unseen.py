"""HTML step 1: find the text that a page does not show its reader, as it is hidden, deleted or struck."""

import re

from lxml.html import HtmlElement

from hub_release.readers.documents.html_runs import Style, StyleSheet

NON_TEXT_XPATH = (  # scripts, controls, and the marks that link to footnotes
    "//title | //script | //style | //template | //noscript | //svg | //select | //rt"
    " | //button[not(@aria-expanded)] | //sup[.//a] | //a[sup and not(text()[normalize-space()])]"
)
_WHOLE_PAGE_SHARE = 0.9  # of its text
_STRUCK_TAGS = ("del", "s", "strike")
_PANEL_NAME = re.compile(
    r"until-found|region|\btabs?\b|tab-?pan|accordion|collaps|expand|toggle|faq|more", re.IGNORECASE
)
_HIDING_CSS = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_SHOWING_CSS = re.compile(r"display\s*:\s*(?!none|\s)|visibility\s*:\s*visible", re.IGNORECASE)
_HIDING_CLASS = re.compile(r"\S*hid(e|den)\S*", re.IGNORECASE)
_CLASS_OR_ID = re.compile(r"[.#]([\w-]+)")


def find_unseen_elements(root: HtmlElement, styles: StyleSheet) -> list[HtmlElement]:
    """List the hidden and struck elements, and open each tab or accordion, which a click would show."""
    showable_names = _find_showable_names(root)
    page_length = _text_length(root)
    unseen = []
    for element in root.iterdescendants():
        style = styles.style_of(element)
        decoration = style.get("text-decoration", "") + style.get("text-decoration-line", "")
        if element.tag in _STRUCK_TAGS or "line-through" in decoration:
            unseen.append(element)
        elif "hidden" in element.attrib or _is_hiding(style):
            # A script shows a page that is hidden while it loads.
            is_whole_page = _text_length(element) >= _WHOLE_PAGE_SHARE * page_length
            if is_whole_page or _is_panel(element, showable_names):
                _unhide(element)
            else:
                unseen.append(element)
    return unseen


def _text_length(element: HtmlElement) -> int:
    return sum(len(text.strip()) for text in element.xpath(".//text()[not(parent::script or parent::style)]"))


def _is_hiding(style: Style) -> bool:
    return style.get("display", "").startswith("none") or style.get("visibility", "").startswith("hidden")


def _find_showable_names(root: HtmlElement) -> set[str]:
    """Collect the ids that a control opens, and the classes and ids that some CSS rule shows."""
    names = set(" ".join(root.xpath("//@aria-controls")).split())
    for rule in "".join(root.xpath("//style/text()")).split("}"):
        selectors, _, declarations = rule.rpartition("{")
        if _SHOWING_CSS.search(declarations):
            names.update(_CLASS_OR_ID.findall(selectors))
    return names


def _is_panel(element: HtmlElement, showable_names: set[str]) -> bool:
    """Return whether a hidden element is a tab, a slide or the like, which the reader can open."""
    description = " ".join(element.get(name, "") for name in ("hidden", "role", "class", "id"))
    if _PANEL_NAME.search(description) or element.get("id") in showable_names:
        return True
    is_hidden_inline = "hidden" in element.attrib or _HIDING_CSS.search(element.get("style", ""))
    return not is_hidden_inline and not showable_names.isdisjoint(element.classes)


def _unhide(element: HtmlElement) -> None:
    """Remove the signs by which trafilatura would take an element for hidden."""
    element.attrib.pop("hidden", None)
    element.attrib.pop("aria-hidden", None)
    element.set("style", _HIDING_CSS.sub("", element.get("style", "")))
    element.set("class", _HIDING_CLASS.sub("", element.get("class", "")))
