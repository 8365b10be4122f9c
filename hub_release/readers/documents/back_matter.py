"""Remove a paper's references, declarations and publisher's notices, where no markup identifies them."""

import re
from collections.abc import Iterable, Iterator

_SECTION_NUMBER = r"[#\s]*(?:(?:\d+|[ivx]+|appendix \w)[.:]?\s+)?"
REFERENCES_HEADING = re.compile(
    _SECTION_NUMBER
    + r"(?:references?(?: cited| and notes| list)?|bibliography|(?:literature|works) cited)[.:]?",
    re.IGNORECASE,
)
_DECLARATION_HEADING = re.compile(
    _SECTION_NUMBER
    + r"(?:acknowledge?ments?|funding(?: statement| information| sources?)?|declarations?(?: of .*)?"
    r"|(?:credit )?author(?:ship|s|s?['’]s?)? (?:contributions?|information)(?: statement)?"
    r"|(?:competing (?:financial )?interests?|conflicts? of interests?)(?: statement| declaration)?"
    r"|(?:data|code|data and code|data, materials, and software) (?:availability|accessibility)"
    r"(?: statement)?"
    r"|availability of data.*|(?:supplementary|supporting|additional) (?:information|materials?|data)"
    r"|peer review|publisher['’]s note|ethic(?:s|al) (?:statement|approval|declarations)|online content"
    r"|(?:institutional review board|informed consent|generative ai) statement|reporting summary"
    r"|open access|orcid(?: ids?)?)[.:]?",
    re.IGNORECASE,
)
_PUBLISHER_NOTICE = re.compile(
    r"(?:citation|editor|received|accepted|published|copyright|funding|competing interests|correspondence"
    r"|data availability statement|key ?words|e-?mail)\s?:|open access (?:this|citation)"
    r"|this is an open.access|©|(?:open|copyright|citation)$"
    r"|(?:received|revised|accepted|published) \d+ \w+ \d{4}|s\d+ (?:fig|table)\.",
    re.IGNORECASE,
)
_AFFILIATION = re.compile(
    r"[1a*] ?[A-Z].{0,200}(?:Universit|Institut|Department|School|Laborator|Cent(?:er|re))"
)
_MAX_WORDS_PER_COMMA_IN_ADDRESS = 4
# Initials, years, page ranges and the like.
_CITATION_MARK = re.compile(r"\b[A-Z]\.|\b[A-Z]{1,3}[,.]|\b(?:19|20)\d\d\b|\d[–-]\d|\bdoi\b|\bet al\b")
# A cited report of an organisation has no initials, and its title may be as long as a paragraph.
_REFERENCE_ENTRY = re.compile(r"^.{2,300}?, (?:19|20)\d\d[a-z]?\s?:|\bdoi:|https?://\S+[\s.]*$")
_MAX_HEADING_CHARACTERS = 100
_MIN_BODY_CHARACTERS = 300
_MIN_WORDS_PER_CITATION_MARK = 16  # in body text


def is_back_matter(heading: str) -> bool:
    """Return whether a heading starts the references, or a declaration such as "Funding"."""
    heading = " ".join(heading.split())
    return bool(REFERENCES_HEADING.fullmatch(heading) or _DECLARATION_HEADING.fullmatch(heading))


def without_back_matter(paragraphs: Iterable[str]) -> Iterator[str]:
    """Yield the paragraphs of a paper's body.

    The body may resume after back matter, with the methods, an appendix or a book's next chapter.
    After references, any body text resumes it. After a declaration, a heading must come first.
    """
    section = "body"
    pending_heading = None  # kept only if body text follows it
    for paragraph in paragraphs:
        first_line = paragraph.partition("\n")[0].strip()
        if len(first_line) <= _MAX_HEADING_CHARACTERS and is_back_matter(first_line):
            section = "references" if REFERENCES_HEADING.fullmatch(first_line) else "declaration"
            pending_heading = None
        elif _PUBLISHER_NOTICE.match(paragraph) or _is_affiliation(paragraph):
            continue
        elif section == "body":
            yield paragraph
        elif len(paragraph) <= _MAX_HEADING_CHARACTERS and not paragraph.endswith("."):
            pending_heading = paragraph
        elif (section == "references" or pending_heading) and _is_body_text(paragraph):
            section = "body"
            if pending_heading:
                yield pending_heading
            yield paragraph
        else:
            pending_heading = None


def _is_affiliation(paragraph: str) -> bool:
    is_address = paragraph.count(",") * _MAX_WORDS_PER_COMMA_IN_ADDRESS >= len(paragraph.split())
    return is_address and bool(_AFFILIATION.match(paragraph))


def _is_body_text(paragraph: str) -> bool:
    """Return whether a paragraph is long, and does not read like an entry in a list of references."""
    if len(paragraph) < _MIN_BODY_CHARACTERS or _REFERENCE_ENTRY.search(paragraph):
        return False
    return len(_CITATION_MARK.findall(paragraph)) * _MIN_WORDS_PER_CITATION_MARK < len(paragraph.split())
