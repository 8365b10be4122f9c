"""A prompt file: one system prompt, and a template for each style."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from hub_release.core.settings import Settings, load


class Prompts(Settings):
    system: str
    styles: dict[str, str] = Field(min_length=1)
    genres: dict[str, str] = {"*": "document"}  # what {genre} stands for, by pattern of the seed's source

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        for name, template in self.styles.items():
            if "{excerpt}" not in template:
                raise ValueError(f"the style '{name}' has no {{excerpt}}. Put it where the seed belongs")
        if list(self.genres)[-1:] != ["*"]:
            raise ValueError("'genres' must end with the pattern \"*\", for every other source")
        return self

    def render(self, style: str, excerpt: str, source: str) -> str:
        genre = next(genre for pattern, genre in self.genres.items() if matches(source, pattern))
        # Not str.format: other braces, in the template or in the excerpt, are just text.
        return self.styles[style].replace("{genre}", genre).replace("{excerpt}", excerpt).strip()


def matches(source: str, pattern: str) -> bool:
    return fnmatchcase(source.lower(), pattern.lower())


def load_prompts(path: Path) -> Prompts:
    return load(Prompts, path)
