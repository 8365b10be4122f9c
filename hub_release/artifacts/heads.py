"""What a task head says of itself, beside its weights."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from hub_release.artifacts.results import ProtocolRecord
from hub_release.core.files import Stored
from hub_release.tasks.data import DataRecord
from hub_release.tasks.kinds import TaskKind
from hub_release.tasks.task import OnlyIf

HEAD = "head.json"


class HeadRecord(Stored):
    task: str
    title: str
    kind: TaskKind
    labels: list[str]
    only_if: OnlyIf | None = None
    metric: Literal["f1", "macro-f1"]
    score: float = Field(ge=0, le=100)  # of this very head, on the task's test rows
    protocol: ProtocolRecord
    seed: int
    max_length: int  # tokens: the protocol's, or the model's limit if that is lower
    data: DataRecord
    data_license: str | None = None
    citation: str | None = None
    weights: str  # of the encoder that it was made from; see `core.models.weights_hash`
    demo: bool = False

    @classmethod
    def of(cls, folder: Path) -> "HeadRecord":
        return cls.read(folder / HEAD)


def head_folders(folder: Path) -> list[Path]:
    """The heads directly inside a folder such as `heads/<variant>/`."""
    return sorted(path.parent for path in folder.glob(f"[!.]*/{HEAD}"))
