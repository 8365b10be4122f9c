"""What steps measure and store under `facts` in their manifests, for later steps and for the cards."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

from hub_release.core.records import Manifest
from hub_release.core.steps import Facts


class _StepFacts(BaseModel):
    """The facts of one kind of step."""

    @classmethod
    def of(cls, folder: Path) -> Self:
        """Read the facts of the finished step in `folder`."""
        return cls.model_validate(Manifest.of(folder).facts)

    def stored(self) -> Facts:
        """Return the facts that were given, as a manifest holds them."""
        return self.model_dump(exclude_unset=True)


class CorpusFacts(_StepFacts):
    """The facts of a curated or generated corpus."""

    documents: int
    tokens: int  # estimated from its characters
    skipped_files: int = 0
    workers: int = 1


class TokenFacts(_StepFacts):
    """The facts of a tokenised corpus."""

    documents: int
    corpus_tokens: int  # before any are held out or sampled
    examples: int  # these two are of the training split
    tokens: int
    heldout_examples: int
    heldout_tokens: int


class CorpusSize(BaseModel):
    """The size of a corpus's training split."""

    examples: int
    tokens: int


class HeldoutLoss(BaseModel):
    """The loss on a corpus's held-out text, at the start and at the end of a phase."""

    before: float
    after: float


class WeightSearch(BaseModel):
    """How release 0.1.0 searched for a merge's weights. The card of such a checkpoint must still say so."""

    weights: list[float]  # one for each source
    measure: str  # what chose them
    tasks: list[str]


class CheckpointFacts(_StepFacts):
    """The facts of a step that made a checkpoint. A checkpoint from elsewhere has only the defaults."""

    weights: str = ""  # their SHA-256
    parameters: int = 0

    # Of a model that was brought into a run.
    source: str | None = None  # `owner/name@commit`, if it was copied from the Hub
    ancestors: list[str] = []  # the nearest models on the Hub, if it was made from local ones
    converted: bool = False  # it was a Composer file

    # Of one phase of pretraining, without the phases before it.
    phase: Literal["cx", "lrd"] | None = None
    corpora: dict[str, CorpusSize] = {}
    steps: int = 0
    tokens_seen: int = 0
    heldout_loss: dict[str, HeldoutLoss] = {}  # by corpus
    processes: int = 1
    train_seconds: float = 0
    device: str = ""
    precision: str = ""
    engine: str = ""

    # Of a merge.
    method: str = ""
    formula: str = ""
    sources: list[str] = []  # the names of the merged models
    origins: dict[str, str] = {}  # `owner/name@commit`, for those that came from the Hub
    recipe: dict[str, Any] | None = None  # as mergekit reads it
    delta_norms: dict[str, float] = {}  # the length of each source's task vector
    search: WeightSearch | None = None

    @property
    def device_seconds(self) -> float:
        """The training time, summed over all devices."""
        return self.train_seconds * self.processes
