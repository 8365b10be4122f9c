"""Read any document by its suffix, and split plain text and Markdown into paragraphs."""

import math
import re
from pathlib import Path

from hub_release.core.errors import InputError
from hub_release.core.text import read_text
from hub_release.readers.documents.articles import read_articles
from hub_release.readers.documents.blocks import DocumentText, TextBlock
from hub_release.readers.documents.markup import read_markup
from hub_release.readers.documents.pdf import read_pdf
from hub_release.readers.documents.word import word_to_html
from hub_release.readers.repair import replace_surrogates
from hub_release.readers.tables.table import MAX_TEXT_CHARACTERS

XML_SUFFIXES = (".xml", ".nxml")
_HTML_SUFFIXES = (".html", ".htm", ".xhtml")
LAID_OUT_SUFFIXES = (".pdf", ".docx", *_HTML_SUFFIXES)  # their readers give the blocks roles
PROSE_SUFFIXES = (*LAID_OUT_SUFFIXES, *XML_SUFFIXES, ".txt", ".md")
MAX_FILE_MB = 200

_ISO_CHARSET = re.compile(rb"(?:charset|encoding)=[\"']?(iso-8859-(?:[2-9]|1[013-6]))\b", re.IGNORECASE)
_CHARSET_SEARCH_BYTES = 2000
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n\s*")
_HEADING = re.compile(r"(?P<hashes>#{1,6}) (?P<title>.*)")
_LIST_ITEM = re.compile(r"(?P<indent> {0,12})(?:[-*•▪●]|(?P<number>\d{1,2}[.)]))[ \t]")
_BEFORE_HEADING_OR_ITEM = re.compile(r"\n(?=#{1,6} | {0,12}(?:[-*•▪●]|\d{1,2}[.)])[ \t])")
_UNSEEN_IN_MARKDOWN = re.compile(  # struck text, which ends within its paragraph, and comments
    r"(?<!~)~~(?![~\s])(?:[^~\n]|\n(?!\s*\n))+(?<!\s)~~|<(del|s)>[^<]*</\1>|<!--(?:(?!<!--).)*?-->", re.DOTALL
)
_SENTENCE_ENDINGS = (".", "!", "?", '."', ".”")


class ParagraphTooLongError(ValueError):
    """A paragraph that is over the limit on a model's input. The message gives its length."""


def read_document_text(
    path: Path, max_file_mb: float = MAX_FILE_MB, max_pages: float = math.inf
) -> list[DocumentText]:
    """Read the documents in a file. Only XML can hold several, which are then named `FILE#N`."""
    suffix = path.suffix.lower()
    if suffix not in PROSE_SUFFIXES:
        raise InputError(
            f"{path} has an unknown format. Convert it to PDF, .docx, HTML, XML, text or a table."
        )
    try:
        _check_size(path, max_file_mb)
        if suffix == ".pdf":
            return [read_pdf(path, max_pages)]
        if suffix == ".docx":
            return [read_markup(path.name, word_to_html(path), is_from_word=True)]
        if suffix in _HTML_SUFFIXES:
            return [read_markup(path.name, _read_html(path))]
        articles = read_articles(path) if suffix in XML_SUFFIXES else [_read_plain_text(path)]
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    return [
        DocumentText(
            f"{path.name}#{number}" if len(articles) > 1 else path.name, [TextBlock(text) for text in texts]
        )
        for number, texts in enumerate(articles, 1)
    ]


def _check_size(path: Path, max_file_mb: float) -> None:
    size = path.stat().st_size
    if not size:
        raise InputError(f"{path} is empty.")
    if size > max_file_mb * 1e6:
        raise InputError(
            f"{path} is too large: {size / 1e6:.1f} MB, over the limit of {max_file_mb:g}. Split it."
        )


def _read_html(path: Path) -> str:
    """Decode a page, by the encoding that it declares if that one is too rare to be guessed."""
    content = path.read_bytes()
    if charset := _ISO_CHARSET.search(content[:_CHARSET_SEARCH_BYTES]):
        return content.decode(charset[1].decode(), errors="replace")
    return read_text(path)


def _read_plain_text(path: Path) -> list[str]:
    text = read_text(path)
    if path.suffix.lower() == ".md":
        text = _UNSEEN_IN_MARKDOWN.sub("", text)
    return _split_at_blank_lines(text)


def _split_at_blank_lines(text: str) -> list[str]:
    passages = _BLANK_LINE.split("\n".join(text.splitlines()))
    return [passage.strip() for passage in passages if passage.strip()]


def split_into_blocks(text: str) -> list[TextBlock]:
    """Split plain text into paragraphs, Markdown headings and list items."""
    blocks = []
    for part in _BEFORE_HEADING_OR_ITEM.split(text):
        if heading := _HEADING.match(part):
            rank = -len(heading["hashes"])
            blocks += [
                TextBlock(title, role="heading", rank=rank) for title in split_paragraphs(heading["title"])
            ]
            part = part[heading.end() :]
        marker = ""
        if list_item := _LIST_ITEM.match(part):
            marker = f"{len(list_item['indent'])}{'1' if list_item['number'] else '-'}"
            if not list_item["number"]:  # a bullet is removed, and a number stays
                part = part[list_item.end() :]
            part = " ".join(part.split())  # an item is one paragraph, however its lines end
        blocks += [TextBlock(paragraph, marker=marker) for paragraph in split_paragraphs(part)]
    return blocks


def split_paragraphs(text: str) -> list[str]:
    """Split text at blank lines. Where most lines of a passage end a sentence, each line is a paragraph."""
    paragraphs = []
    for passage in _split_at_blank_lines(replace_surrogates(text).replace("\0", "")):
        lines = passage.split("\n")
        sentence_ends = [line.rstrip().endswith(_SENTENCE_ENDINGS) for line in lines[:-1]]
        paragraphs += lines if sum(sentence_ends) > len(sentence_ends) / 2 else [passage]
    longest = max(map(len, paragraphs), default=0)
    if longest > MAX_TEXT_CHARACTERS:
        raise ParagraphTooLongError(
            f"a paragraph of {longest:,} characters, over the limit of {MAX_TEXT_CHARACTERS:,}"
        )
    return [" ".join(paragraph.split()) for paragraph in paragraphs]
