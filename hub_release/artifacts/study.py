"""The record of a study, study.json, and the parts of a study file that it keeps."""

from itertools import combinations
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from hub_release.artifacts.verdicts import AVERAGE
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
    """What a study says about one corpus."""

    kind: Literal["academic", "web", "synthetic", "corporate"]
    description: str = ""


class Variant(Settings):
    """One model of a study, and how it was made."""

    # `cx` is continued pretraining, `lrd` the learning-rate decay after it, and `outside` a finished model.
    kind: Literal["base", "cx", "lrd", "merge", "outside"]
    corpora: list[str] = []
    parents: list[str] = []  # the variants whose weights it was made from
    extra: bool = False  # it is made only under --extras
    source: str | None = Field(default=None, exclude_if=lambda source: source is None)  # its Hub id
    # The variant that this one repeats under another pretraining seed.
    replicate_of: str | None = Field(default=None, exclude_if=lambda name: name is None)


class Question(Settings):
    """A comparison that is specified before any score is seen. Only these get a verdict."""

    ask: str  # the question in words, shown as written
    model: str  # the model in question
    against: str = "base"  # the model to compare it with
    tasks: str | Annotated[list[str], Field(min_length=1)] = AVERAGE  # or a kind of text, or task names
    reported: str | None = None  # what a paper reports on this question, shown beside the answer


class StudyRecord(Stored):
    """What cards, reports and the Space know of a study."""

    FORMAT: ClassVar[int] = 2  # 2 has `questions` in place of `planned`

    name: str
    demo: bool
    base: str | None  # the Hub id of the base model, if it has one
    base_converted: bool  # the base had no stock form, so it is released with the rest
    corpora: dict[str, CorpusRecord]
    variants: dict[str, Variant]
    baselines: list[str]
    tasks: list[str]
    protocol: str
    heads: dict[str, list[str]]  # the folders of each variant's classifiers
    release: Release
    questions: list[Question] = []

    @classmethod
    def migrated(cls, content: dict[str, Any], version: int) -> dict[str, Any]:
        """Upgrade format 1, by asking about each pair of its `planned` models."""
        content = dict(content)
        planned = content.pop("planned", [])
        pairs = combinations(planned, 2) if isinstance(planned, list) else []
        questions = [{"ask": f"Is {b} better than {a}?", "model": b, "against": a} for a, b in pairs]
        return content | {"questions": questions}

    @property
    def questions_or_default(self) -> list[Question]:
        """The study's questions, or else whether the model with the most corpora is better than the base."""
        if self.questions:
            return self.questions
        variants = self.variants.items()
        lrd_models = [name for name, variant in variants if variant.kind == "lrd"]
        lrd_models.sort(key=lambda name: -len(self.variants[name].corpora))
        merges = [name for name, variant in variants if variant.kind == "merge" and not variant.extra]
        outside_models = [name for name, variant in variants if variant.kind == "outside"]
        candidates = lrd_models + merges + outside_models
        return [Question(ask=f"Is {name} better than the base?", model=name) for name in candidates[:1]]

    def qualified_name(self, model: str) -> str:
        """Name a model outside its study's folder, where a variant's name would mean the released one."""
        return f"{model} ({self.name})" if model in self.variants else model

    @property
    def title(self) -> str:
        """The release's title, or else the study's name."""
        return self.release.title or self.name
