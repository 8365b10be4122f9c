"""The study file. `make docs` puts the keys' comments into docs/reference.md."""

from typing import Annotated, Any, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from hub_release.artifacts.study import Question, Release
from hub_release.core.errors import suggest
from hub_release.core.settings import Settings
from hub_release.core.slurm import Resources
from hub_release.corpus.settings import CorpusSettings
from hub_release.encoder.tiny import TinyModel
from hub_release.pretrain.settings import Compute

# A hyphen would make mixtures' names ambiguous: is a-s-cx of one corpus or two?
CorpusName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,19}$")]
MAX_CORPORA_IN_EVERY_MIXTURE = 6
_RESOURCES_OF = {"card": "report", "checkpoint": "base", "verdict": "evaluate"}


class Composer(Settings):
    file: str  # the Composer checkpoint, in `repo` or else on disk
    repo: str | None = None  # where it is on the Hub
    revision: str | None = None  # where it is on the Hub
    like: str  # a stock model of the same shape, which lends its tokenizer


class Base(Settings):
    """The model that pretraining starts from. `base: NAME` is short for `base: {model: NAME}`."""

    model: str | None = None  # the same as `base: NAME`
    composer: Composer | None = None  # a checkpoint to convert
    tiny: TinyModel | None = None  # an untrained ModernBERT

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
    protocol: str = "paper"  # a protocol's name or file
    tasks: list[str] = []  # names or files
    seeds: PositiveInt | None = None  # how many to run, in place of the protocol's number
    seeds_for: dict[str, PositiveInt] = {}  # the same, by model


class Slurm(Settings):
    """Each kind of step takes its own keys over those of `default`. The cards share the report's job."""

    default: Resources = Resources()  # for every job
    base: Resources = Resources()  # what differs for that kind of step
    curate: Resources = Resources()  # what differs for that kind of step
    synthesize: Resources = Resources()  # what differs for that kind of step
    tokenize: Resources = Resources()  # what differs for that kind of step
    pretrain: Resources = Resources()  # what differs for that kind of step
    merge: Resources = Resources()  # what differs for that kind of step
    evaluate: Resources = Resources()  # what differs for that kind of step
    heads: Resources = Resources()  # what differs for that kind of step
    report: Resources = Resources()  # what differs for that kind of step

    def resources(self, kind: str) -> Resources:
        own: Resources = getattr(self, _RESOURCES_OF.get(kind, kind))
        return self.default.model_copy(update=own.model_dump(exclude_unset=True))

    @model_validator(mode="after")
    def _only_pretraining_spans_nodes(self) -> Self:
        if any(resources.nodes > 1 for kind, resources in self if kind != "pretrain"):
            raise ValueError("only 'pretrain' can use more than one node")
        return self


class Study(Settings):
    # Names the run's folder and the repositories.
    name: str = Field(pattern=r"^[A-Za-z0-9]+([._-][A-Za-z0-9]+)*$", max_length=50)
    demo: bool = False  # marks every figure as a demo
    data: str | None = None  # the default of `--data`
    base: Base  # a masked language model's Hub id or folder, or one of these keys
    baselines: list[str] = []  # models that are scored but not trained
    corpora: dict[CorpusName, CorpusSettings] = {}  # each corpus, under a short lower-case name
    checkpoints: dict[CorpusName, str] = {}  # finished models by name, in place of `corpora` and `pretrain`
    expected_tokens: dict[str, PositiveFloat] = {}  # each corpus's size for `plan`, until it is built
    expected_gb: dict[str, PositiveFloat] = {}  # downloads' sizes for `plan`, by Hub id or task's name
    # The sets of corpora to pretrain on; by default every subset of up to six corpora.
    mixtures: list[Annotated[list[str], Field(min_length=1)]] | None = Field(None, min_length=1)
    # Mixtures to pretrain a second time, under another seed. Their gaps show the noise of pretraining.
    replicates: list[Annotated[list[str], Field(min_length=1)]] = []
    decontaminate_against: list[str] = []  # the tasks whose texts are removed from the corpora
    pretrain: str | None = None  # a pretraining recipe's name or file
    merges: list[str] = []  # merge recipes' names or files
    extras: list[str] = []  # further merges, made under `--extras`
    evaluate: Evaluation = Evaluation()  # how every model is scored
    questions: list[Question] = []  # the comparisons that get a verdict; write them before you see a score
    heads: dict[str, list[str]] = {}  # by variant, the tasks for which a classifier is released
    release: Release = Release()  # what the cards and the leaderboard say
    compute: Compute = Compute()  # how models are run
    slurm: Slurm = Slurm()  # the resources of Slurm jobs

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
            "replicates": [name for mixture in self.replicates for name in mixture],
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
