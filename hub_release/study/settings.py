"""The study file. docs/studies.md explains each key."""

from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from hub_release.artifacts.study import Release
from hub_release.core.errors import suggest
from hub_release.core.settings import Settings
from hub_release.corpus.settings import CorpusSettings
from hub_release.encoder.tiny import TinyModel
from hub_release.pretrain.settings import Compute

# A hyphen would make mixtures' names ambiguous: is a-s-cx of one corpus or two?
CorpusName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,19}$")]
MAX_CORPORA_IN_EVERY_MIXTURE = 6
_RESOURCES_OF = {"card": "report", "checkpoint": "base", "verdict": "evaluate"}


class Composer(Settings):
    file: str  # in `repo`, or else a path
    repo: str | None = None
    revision: str | None = None
    like: str  # the stock model of the same shape, which lends its tokenizer


class Base(Settings):
    """The model that pretraining starts from. `base: NAME` is short for `base: {model: NAME}`."""

    model: str | None = None
    composer: Composer | None = None
    tiny: TinyModel | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, content: Any) -> Any:
        return {"model": content} if isinstance(content, str) else content

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if sum(origin is not None for origin in (self.model, self.composer, self.tiny)) != 1:
            raise ValueError("give a model's name, or exactly one of 'model', 'composer' and 'tiny'")
        return self


class Evaluation(Settings):
    protocol: str = "paper"
    tasks: list[str] = []
    seeds: PositiveInt | None = None  # default: the protocol's
    seeds_for: dict[str, PositiveInt] = {}
    heads_protocol: str | None = None  # default: train


class Resources(Settings):
    hours: PositiveFloat = 4
    gpus: NonNegativeInt = 0  # on each node
    nodes: PositiveInt = 1
    cpus: PositiveInt = 1
    memory_gb: PositiveFloat | None = None
    partition: str | None = None
    account: str | None = None
    qos: str | None = None
    constraint: str | None = None
    warning_seconds: PositiveInt = 120  # before the time limit, to save and requeue
    setup: list[str] = []  # shell lines, such as `module load cuda`


class Slurm(Settings):
    """Each kind of step takes its own keys over those of `default`."""

    default: Resources = Resources()
    base: Resources = Resources()
    curate: Resources = Resources()
    synthesize: Resources = Resources()
    tokenize: Resources = Resources()
    pretrain: Resources = Resources()
    merge: Resources = Resources()
    evaluate: Resources = Resources()
    heads: Resources = Resources()
    report: Resources = Resources()  # and the cards

    def resources(self, kind: str) -> Resources:
        own: Resources = getattr(self, _RESOURCES_OF.get(kind, kind))
        return self.default.model_copy(update=own.model_dump(exclude_unset=True))

    @model_validator(mode="after")
    def _only_pretraining_spans_nodes(self) -> Self:
        if any(resources.nodes > 1 for kind, resources in self if kind != "pretrain"):
            raise ValueError("only 'pretrain' can use more than one node")
        return self


class Study(Settings):
    name: str = Field(pattern=r"^[A-Za-z0-9]+([._-][A-Za-z0-9]+)*$", max_length=50)
    demo: bool = False
    data: str | None = None  # the default of --data, from this file's folder
    base: Base
    baselines: list[str] = []
    corpora: dict[CorpusName, CorpusSettings] = {}
    checkpoints: dict[CorpusName, str] = {}  # finished models, in place of corpora
    expected_tokens: dict[str, PositiveFloat] = {}  # for `plan`, until a corpus is built
    mixtures: list[Annotated[list[str], Field(min_length=1)]] | None = Field(None, min_length=1)
    decontaminate_against: list[str] = []
    pretrain: str | None = None
    merges: list[str] = []
    extras: list[str] = []
    evaluate: Evaluation = Evaluation()
    heads: dict[str, list[str]] = {}
    release: Release = Release()
    compute: Compute = Compute()
    slurm: Slurm = Slurm()

    @model_validator(mode="after")
    def _has_corpora_or_checkpoints(self) -> Self:
        if bool(self.corpora) == bool(self.checkpoints):
            raise ValueError("give exactly one of 'corpora' and 'checkpoints'")
        if self.corpora and not self.pretrain:
            raise ValueError("the key 'pretrain' is missing")
        if self.checkpoints and self.pretrain:
            raise ValueError("'pretrain' has no effect without 'corpora'. Remove it")
        return self

    @model_validator(mode="after")
    def _names_known_corpora(self) -> Self:
        named = {
            "expected_tokens": list(self.expected_tokens),
            "mixtures": [name for mixture in self.mixtures or () for name in mixture],
            "seeds_from": [corpus.seeds_from for corpus in self.corpora.values() if corpus.seeds_from],
        }
        for key, names in named.items():
            for name in names:
                if name not in self.corpora:
                    raise ValueError(
                        f"'{key}' names the unknown corpus '{name}'. {suggest(name, self.corpora)}"
                    )
        for name in named["seeds_from"]:
            if self.corpora[name].seeds_from:
                raise ValueError(
                    f"'seeds_from' names '{name}', which is itself generated. Name a curated corpus"
                )
        if self.mixtures is None and len(self.corpora) > MAX_CORPORA_IN_EVERY_MIXTURE:
            raise ValueError(
                f"{len(self.corpora)} corpora have {2 ** len(self.corpora) - 1:,} mixtures. "
                "List those that you want under 'mixtures'"
            )
        return self
