"""study.json: what cards, reports and the Space know of a study."""

from typing import Literal

from pydantic import Field

from hub_release.core.records import Stored
from hub_release.core.settings import Settings

MASK = "[MASK]"  # as users write it, whatever a tokenizer calls it


class Release(Settings):
    """The study file's `release:` block. Changing it redoes cards and nothing else."""

    title: str | None = None  # shown as written
    description: str = ""  # shown as written
    license: str | None = None  # one of the Hub's ids
    language: str | None = "en"  # the cards' metadata
    tags: list[str] = []  # the cards' metadata
    recommended: str | None = None  # the variant to recommend
    example: str = "This document is about the [MASK]."  # a sentence for the snippets and the demo
    limits: list[str] = []  # cautions for every card and the leaderboard
    citation: str | None = None  # BibTeX


class CorpusRecord(Settings):
    kind: Literal["academic", "web", "synthetic", "corporate"]
    description: str = ""


class Variant(Settings):
    kind: Literal["base", "cx", "lrd", "merge", "outside"]
    corpora: list[str] = []
    parents: list[str] = []  # the variants whose weights it was made from
    extra: bool = False
    source: str | None = Field(default=None, exclude_if=lambda source: source is None)  # its Hub id


class StudyRecord(Stored):
    """What cards, reports and the Space know of a study."""

    name: str
    demo: bool
    base: str | None  # the Hub id of the base model, if it has one
    base_converted: bool  # the base had no stock form, so it is released with the rest
    corpora: dict[str, CorpusRecord]
    variants: dict[str, Variant]
    baselines: list[str]
    tasks: list[str]
    protocol: str
    heads: dict[str, list[str]]
    release: Release
    # Comparisons between these variants were named beforehand, and are corrected as a family of their own.
    planned: list[str] = Field(default=[], exclude_if=lambda planned: not planned)

    @property
    def title(self) -> str:
        return self.release.title or self.name
