"""A document on its way through curation, and how its tokens are counted."""

import math
from typing import NamedTuple

# An estimate needs no tokenizer to be downloaded, and costs nothing on the terabytes that keywords reject.
CHARACTERS_PER_TOKEN = 4.5


class Document(NamedTuple):
    id: str
    text: str
    source: str
    from_table: bool = True


def count_tokens(text: str) -> int:
    return math.ceil(len(text) / CHARACTERS_PER_TOKEN)
