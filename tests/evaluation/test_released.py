import json

import pytest
from typer.testing import CliRunner

from hub_release import InputError
from hub_release.artifacts.registry import load_registry
from hub_release.cli import scoring
from tests.evaluation.made_up import write_task
from tests.hub.stand_in import StandIn
from tests.hub.support import pointed_at


def evaluate(*arguments):
    return CliRunner().invoke(scoring.app, ["evaluate", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.long
def test_every_released_checkpoint_is_scored(tiny_model, tmp_path):
    released = {name: entry.repo_id for name, entry in load_registry().models.items() if entry.repo_id}
    files = {file.name: file.read_bytes() for file in tiny_model.iterdir()}
    options = ["--task", write_task(tmp_path), "--protocol", "probe", "--out", tmp_path / "out", "--json"]
    with StandIn() as hub, pointed_at(hub, tmp_path / "hf-home"):
        for repo in released.values():
            hub.add("model", repo, files)
        command = evaluate("soup", "--released", *options)
    assert "The 25 released checkpoints" in command.stderr
    assert sorted(result["model"] for result in json.loads(command.stdout)["results"]) == sorted(released)


def test_no_model_is_refused():
    with pytest.raises(InputError, match="or pass --released"):
        evaluate()
