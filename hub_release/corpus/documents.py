"""A document on its way through curation, and how its tokens are counted."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

# An estimate needs no tokenizer to be downloaded, and costs nothing on the terabytes that keywords reject.
CHARACTERS_PER_TOKEN = 4.5


class Document(NamedTuple):
    """One text of a corpus."""

    id: str
    text: str
    source: str  # the file that it came from, or the style in which it was generated
    from_table: bool = True


def count_tokens(text: str) -> int:
    """Estimate the number of tokens in a text."""
    return math.ceil(len(text) / CHARACTERS_PER_TOKEN)


def group_by_size(documents: Iterable[Document], characters: int) -> Iterator[list[Document]]:
    """Yield consecutive documents in groups. A group ends once it has `characters` characters of text."""
    group = []
    size = 0
    for document in documents:
        group.append(document)
        size += len(document.text)
        if size >= characters:
            yield group
            group = []
            size = 0
    if group:
        yield group
