"""What a release stored opens whole. stored/ holds one file of each kind, as commit 7e26436 wrote it."""

import json
from pathlib import Path

import pytest

from hub_release.artifacts.classifiers import TaskRecord
from hub_release.artifacts.release import Benchmarks, ReleaseRecord
from hub_release.artifacts.results import CurrentWeights, Result
from hub_release.artifacts.study import StudyRecord
from hub_release.core.errors import InputError
from hub_release.core.records import Manifest
from hub_release.core.slurm import SubmittedJobs
from hub_release.corpus.datasheet import DataSheet
from hub_release.corpus.synthesis.generation import Generation
from hub_release.predict.record import PredictRecord
from hub_release.pretrain.state import TrainingPosition
from hub_release.pretrain.tokenizing import TokenHeader
from hub_release.space.snapshot import Snapshot

STORED = Path(__file__).with_name("stored")
KINDS = {
    "benchmarks.json": Benchmarks,
    "current.json": CurrentWeights,
    "datasheet.json": DataSheet,
    "generations.jsonl": Generation,
    "head.json": TaskRecord,
    "jobs.json": SubmittedJobs,
    "manifest.json": Manifest,
    "predict.json": PredictRecord,
    "release.json": ReleaseRecord,
    "result.json": Result,
    "snapshot.json": Snapshot,
    "state.json": TrainingPosition,
    "study.json": StudyRecord,
    "tokens.json": TokenHeader,
}
RENAMED = {"analysts": "classifiers"}


def holds(opened, stored):
    """Every stored value is there, at any depth, beside any new keys."""
    if isinstance(stored, dict):
        return all(holds(opened[RENAMED.get(key, key)], stored[key]) for key in stored.keys() - {"format"})
    if isinstance(stored, list):
        return len(opened) == len(stored) and all(map(holds, opened, stored))
    if isinstance(opened, dict):  # a note, which was stored as its sentences
        return f"{opened['text']} {opened['advice']}".strip() == stored
    return opened == stored


@pytest.mark.parametrize("path", sorted(STORED.glob("*.*")), ids=lambda path: path.name)
def test_a_file_of_format_1_opens_whole(path):
    kind = KINDS[path.name]
    stored = json.loads(path.read_bytes())
    opened = kind.read(path).model_dump(mode="json")
    assert holds(opened, stored) and opened["format"] == kind.FORMAT
    assert opened.keys() == stored.keys() or kind.FORMAT > 1


def test_a_snapshot_of_format_2_opens_whole():
    added = {"format": 2, "parameters": {"soup": 5}, "dataset": "lab/results", "analysts": ["soup"]}
    stored = json.loads((STORED / "snapshot.json").read_bytes()) | added
    assert holds(Snapshot.model_validate(stored).model_dump(mode="json"), stored)


def test_a_prediction_of_format_3_keeps_its_parsed_targets_and_corrected_shares():
    path = STORED / "format-3/predict.json"  # as commit c1521e9 wrote it
    stored = json.loads(path.read_bytes())
    opened = PredictRecord.read(path).model_dump(mode="json")
    assert stored["results"]["a.md"]["targets"] and stored["results"]["a.md"]["possible_targets"]
    for finding in stored["findings"]["a.md"]:
        finding["corrected_share"] = finding.pop("share")
    assert holds(opened, stored)
    for finding in opened["findings"]["a.md"]:
        assert finding["share"] == pytest.approx(finding["count"] / finding["of"], abs=1e-4)


def test_a_raised_format_is_written_and_an_earlier_one_migrated(tmp_path):
    class Second(CurrentWeights):
        FORMAT = 2
        algorithm: str

        @classmethod
        def migrated(cls, content, version):
            return content | {"algorithm": "sha256"}

    path = tmp_path / "current.json"
    Second(weights="w", algorithm="md5").write(path)
    assert json.loads(path.read_bytes()) == {"format": 2, "weights": "w", "algorithm": "md5"}
    with pytest.raises(InputError, match="Upgrade hub-release"):
        CurrentWeights.read(path)
    migrated = Second.read(STORED / "current.json")
    assert (migrated.format, migrated.algorithm) == (2, "sha256")
