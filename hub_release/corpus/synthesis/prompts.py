"""What a language model is asked: a file of prompts, and a reproducible sample of seed excerpts."""

import hashlib
import heapq
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from hub_release.core.errors import InputError
from hub_release.core.progress import say
from hub_release.core.settings import Settings
from hub_release.corpus.settings import CorpusSettings
from hub_release.readers.tables.formats import open_table


class Prompts(Settings):
    """A prompt file: the system message, and a template for each style of text."""

    system: str
    styles: dict[str, str] = Field(min_length=1)
    genres: dict[str, str] = {"*": "document"}  # what {genre} stands for, by pattern of the seed's source

    @model_validator(mode="after")
    def _check_placeholders(self) -> Self:
        for name, template in self.styles.items():
            if "{excerpt}" not in template:
                raise ValueError(f"the style '{name}' has no {{excerpt}}. Put it where the seed belongs")
        if list(self.genres)[-1:] != ["*"]:
            raise ValueError("'genres' must end with the pattern \"*\", for every other source")
        return self

    def render(self, style: str, excerpt: str, source: str) -> str:
        """Fill in a style's template for one excerpt."""
        genre = next(genre for pattern, genre in self.genres.items() if _matches(source, pattern))
        # Not str.format: other braces, in the template or in the excerpt, are just text.
        return self.styles[style].replace("{genre}", genre).replace("{excerpt}", excerpt).strip()


class Seed(NamedTuple):
    """The start of a document, from which the generator writes."""

    id: str
    source: str
    excerpt: str


def sample_seeds(corpus: Path, settings: CorpusSettings) -> list[Seed]:
    """Draw as many seeds for each pattern of sources as `settings.seeds` asks for, sorted by id.

    A document belongs to the first pattern that its source matches. Those with the highest hashes are drawn.
    """
    quotas = {"*": settings.seeds} if isinstance(settings.seeds, int) else settings.seeds
    heaps: dict[str, list[tuple[bytes, Seed]]] = {pattern: [] for pattern in quotas}
    example_source = None
    for seed in _read_excerpts(corpus, settings.excerpt_characters):
        example_source = seed.source
        pattern = next((pattern for pattern in quotas if _matches(seed.source, pattern)), None)
        if pattern is not None:
            rank = hashlib.sha256(f"{settings.sampling.seed}:{seed.id}".encode()).digest()
            heapq.heappush(heaps[pattern], (rank, seed))
            if len(heaps[pattern]) > quotas[pattern]:
                heapq.heappop(heaps[pattern])
    if example_source is None:
        raise InputError(f"{corpus} holds no corpus. Give the --out of `hub-release curate`.")
    for pattern, heap in heaps.items():
        if not heap:
            raise InputError(
                f"'seeds': no source in {corpus} is left for the pattern '{pattern}'. "
                f"Match sources such as '{example_source}'."
            )
        if len(heap) < quotas[pattern]:
            sources = corpus if pattern == "*" else f"the sources '{pattern}'"
            say(f"'seeds' asks for {quotas[pattern]:,} documents from {sources}, and gets {len(heap):,}.")
    seeds = sorted(seed for heap in heaps.values() for _, seed in heap)
    if len({seed.id for seed in seeds}) < len(seeds):
        raise InputError(f"{corpus} has documents with the same id. Run `hub-release curate` on it first.")
    return seeds


def _matches(source: str, pattern: str) -> bool:
    return fnmatchcase(source.lower(), pattern.lower())


def _read_excerpts(corpus: Path, characters: int) -> Iterator[Seed]:
    for path in sorted(corpus.glob("*.parquet")):
        table = open_table(path)
        id_column, source_column, text_column = map(table.column, ("id", "source", "text"))
        for _, cells in table.rows():
            if text := cells[text_column]:
                yield Seed(str(cells[id_column]), str(cells[source_column]), str(text)[:characters])
