"""The keys of a study file. `make docs` puts their comments into docs/reference.md."""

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
_MAX_CORPORA_FOR_ALL_MIXTURES = 6
# These kinds of step have no key under `slurm`, and take another kind's resources.
_SHARED_RESOURCES = {"card": "report", "checkpoint": "base", "verdict": "evaluate"}


class Composer(Settings):
    """A checkpoint that MosaicML's Composer wrote, to be converted for transformers."""

    file: str  # the Composer checkpoint, in `repo` or else on disk
    repo: str | None = None  # where it is on the Hub
    revision: str | None = None  # where it is on the Hub
    like: str  # a stock model of the same shape, which lends its tokenizer


class Base(Settings):
    """The model that pretraining starts from. `base: NAME` is short for `base: {model: NAME}`."""

    model: str | None = None  # the same as `base: NAME`
    composer: Composer | None = None  # a MosaicML Composer checkpoint to convert
    tiny: TinyModel | None = None  # an untrained ModernBERT

    @model_validator(mode="before")
    @classmethod
    def _expand_model_name(cls, content: Any) -> Any:
        return {"model": content} if isinstance(content, str) else content

    @model_validator(mode="after")
    def _check_one_origin(self) -> Self:
        if sum(origin is not None for origin in (self.model, self.composer, self.tiny)) != 1:
            raise ValueError("give a model's name, or exactly one of 'model', 'composer' and 'tiny'")
        return self


class Evaluation(Settings):
    """How every model of the study is scored."""

    protocol: str = "paper"  # a protocol's name or file
    tasks: list[str] = []  # tasks' names or files
    seeds: PositiveInt | None = None  # how many seeds to run, in place of the protocol's number
    seeds_for: dict[str, PositiveInt] = {}  # the number of seeds for particular models


class Slurm(Settings):
    """What the Slurm job of each kind of step asks for."""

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
        """Return the resources of a kind of step: the keys that are set for it, over those of `default`."""
        overrides: Resources = getattr(self, _SHARED_RESOURCES.get(kind, kind))
        return self.default.model_copy(update=overrides.model_dump(exclude_unset=True))

    @model_validator(mode="after")
    def _check_only_pretraining_spans_nodes(self) -> Self:
        if any(resources.nodes > 1 for kind, resources in self if kind != "pretrain"):
            raise ValueError("only 'pretrain' can use more than one node")
        return self


class Study(Settings):
    """A study file: the models to make from one base, and how to score and release them."""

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
    heads: dict[str, list[str]] = {}  # for a model of the study, the tasks of its released classifier
    release: Release = Release()  # what the cards and the leaderboard say
    compute: Compute = Compute()  # how models are run
    slurm: Slurm = Slurm()  # the resources of Slurm jobs

    @model_validator(mode="after")
    def _check_corpora_or_checkpoints(self) -> Self:
        if bool(self.corpora) == bool(self.checkpoints):
            raise ValueError("give exactly one of 'corpora' and 'checkpoints'")
        if self.corpora and not self.pretrain:
            raise ValueError("the key 'pretrain' is missing")
        if self.checkpoints and self.pretrain:
            raise ValueError("'pretrain' has no effect without 'corpora'. Remove it")
        return self

    @model_validator(mode="after")
    def _check_corpus_names(self) -> Self:
        names_by_key = {
            "expected_tokens": list(self.expected_tokens),
            "mixtures": [name for mixture in self.mixtures or () for name in mixture],
            "replicates": [name for mixture in self.replicates for name in mixture],
            "seeds_from": [corpus.seeds_from for corpus in self.corpora.values() if corpus.seeds_from],
        }
        for key, names in names_by_key.items():
            for name in names:
                if name not in self.corpora:
                    raise ValueError(
                        f"'{key}' names the unknown corpus '{name}'. {suggest(name, self.corpora)}"
                    )
        for name in names_by_key["seeds_from"]:
            if self.corpora[name].seeds_from:
                raise ValueError(
                    f"'seeds_from' names '{name}', which is itself generated. Name a curated corpus"
                )
        if self.mixtures is None and len(self.corpora) > _MAX_CORPORA_FOR_ALL_MIXTURES:
            raise ValueError(
                f"{len(self.corpora)} corpora have {2 ** len(self.corpora) - 1:,} mixtures. "
                "List those that you want under 'mixtures'"
            )
        return self
