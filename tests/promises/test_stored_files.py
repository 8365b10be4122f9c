"""What a release stored opens whole. stored/ holds one file of each kind, as commit 7e26436 wrote it."""

import json
from pathlib import Path

import pytest

from hub_release.artifacts.heads import HeadRecord
from hub_release.artifacts.release import Benchmarks, ReleaseRecord
from hub_release.artifacts.results import CurrentWeights, Result
from hub_release.artifacts.study import StudyRecord
from hub_release.core.manifest import Manifest
from hub_release.corpus.datasheet import DataSheet
from hub_release.corpus.synthesis.generation import Generation
from hub_release.predict.documents import Prediction
from hub_release.predict.quick_fit import QuickFit
from hub_release.pretrain.state import Position
from hub_release.pretrain.token_store import TokenHeader
from hub_release.space.snapshot import Snapshot
from hub_release.study.slurm import SubmittedJobs

STORED = Path(__file__).with_name("stored")
KINDS = {
    "benchmarks.json": Benchmarks,
    "current.json": CurrentWeights,
    "datasheet.json": DataSheet,
    "generations.jsonl": Generation,
    "head.json": HeadRecord,
    "jobs.json": SubmittedJobs,
    "manifest.json": Manifest,
    "predict.json": Prediction,
    "quick-fit.json": QuickFit,
    "release.json": ReleaseRecord,
    "result.json": Result,
    "snapshot.json": Snapshot,
    "state.json": Position,
    "study.json": StudyRecord,
    "tokens.json": TokenHeader,
}


@pytest.mark.parametrize("path", sorted(STORED.iterdir()), ids=lambda path: path.name)
def test_a_file_of_format_1_opens_whole(path):
    assert KINDS[path.name].read(path).model_dump(mode="json") == json.loads(path.read_bytes())
