"""Read HTML: a web page, a filing, or what `word` made of a Word file.

1. `html_unseen` finds the text that a browser does not show, which is dropped.
2. `html_runs` flattens the tree into runs of styled text.
3. `html_blocks` makes text blocks of the runs, with `html_tables` for the rows of tables.
   HTML that was converted from a PDF goes to `html_positioned` instead.
4. `pages` joins a filing's pages, or `web_pages` marks a site's menus and notices.
"""

from copy import deepcopy

import lxml.html
from lxml.html import HtmlElement

from hub_release.readers.documents.blocks import DocumentText
from hub_release.readers.documents.html_blocks import build_html_blocks
from hub_release.readers.documents.html_positioned import is_positioned, read_positioned
from hub_release.readers.documents.html_runs import (
    BLOCK_TAGS,
    StyleSheet,
    group_by_block,
    link_share,
    read_runs,
)
from hub_release.readers.documents.html_unseen import NON_TEXT_XPATH, find_unseen_elements
from hub_release.readers.documents.pages import join_pages
from hub_release.readers.documents.web_pages import is_web_page, mark_boilerplate

_UNREAD_XPATHS = {"picture": "//img", "embedded document": "//iframe | //frame | //object | //embed"}
_MAX_FILING_LINK_SHARE = 0.15  # with more, it is a web page that has page breaks for printing


def read_markup(name: str, html: str, is_from_word: bool = False) -> DocumentText:
    """Read the text blocks of an HTML document. A converted Word file has no pages and no menus."""
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    # The added <p> keeps the parser from refusing an empty page.
    root = lxml.html.document_fromstring(f"{html}<p>".encode(errors="replace"), parser)
    styles = StyleSheet(root)
    unseen = find_unseen_elements(root, styles)
    _drop([element for element in unseen if element.tag not in BLOCK_TAGS])
    is_xbrl_filing = "xmlns:ix" in html
    # trafilatura judges a page by its whole structure, so its copy keeps the hidden blocks and the scripts.
    web_page = deepcopy(root) if not is_from_word and not is_xbrl_filing and is_web_page(root) else None
    _drop([element for element in unseen if element.tag in BLOCK_TAGS])
    _drop(root.xpath(NON_TEXT_XPATH))

    unread = _count_unread_elements(root)
    if parser.error_log.filter_from_fatals():
        unread.append("the rest of the page, from where its tags nest too deeply")

    runs = list(read_runs(root, styles))
    run_groups = group_by_block(runs)
    if is_positioned(run_groups):
        return read_positioned(name, root, run_groups, styles)._replace(unread=unread)
    blocks = build_html_blocks(root, run_groups)
    has_page_breaks = bool(run_groups) and runs[-1].page > 1
    if has_page_breaks and not is_from_word and link_share(runs) < _MAX_FILING_LINK_SHARE:
        return DocumentText(name, join_pages(blocks), pages=runs[-1].page, unread=unread)
    for block in blocks:
        block.page = None
    if web_page is not None:
        mark_boilerplate(web_page, blocks)
    return DocumentText(name, blocks, unread=unread)


def _drop(elements: list[HtmlElement]) -> None:
    for element in elements:
        element.drop_tree()


def _count_unread_elements(root: HtmlElement) -> list[str]:
    """Count the elements whose content cannot be read, as in ["2 pictures", "1 embedded document"]."""
    counts = {kind: len(root.xpath(xpath)) for kind, xpath in _UNREAD_XPATHS.items()}
    return [f"{count} {kind}{'s' if count > 1 else ''}" for kind, count in counts.items() if count]
