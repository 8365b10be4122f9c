"""A program written against a release keeps working, and its finished steps stay done."""

import json
from pathlib import Path

import pytest

from hub_release.study.copying import copy_study
from tests.promises import interface

RELEASED = json.loads(Path(__file__).with_name("released.json").read_text())


@pytest.mark.parametrize("name", RELEASED["signatures"])
def test_a_public_name_takes_and_gives_what_it_did(name):
    then, now = RELEASED["signatures"][name], interface.signatures()[name]
    assert [parameter for parameter in now["parameters"] if parameter in then["parameters"]] == then[
        "parameters"
    ]
    for added in set(now["parameters"]) - set(then["parameters"]):
        assert added.startswith("KEYWORD_ONLY") and "=" in added
    assert set(then["attributes"]) <= set(now["attributes"])


@pytest.mark.parametrize("command", RELEASED["options"])
def test_a_command_keeps_its_options_and_requires_no_new_one(command):
    then, now = set(RELEASED["options"][command]), set(interface.options()[command])
    assert {option.removesuffix(" required") for option in then - now} <= now
    assert not any(option.endswith("required") for option in now - then)


def test_json_output_keeps_its_keys(demo_run, tmp_path):
    now = interface.json_keys(demo_run, tmp_path)
    lost = {command: set(keys) - set(now[command]) for command, keys in RELEASED["json_keys"].items()}
    assert not any(lost.values()), lost


def test_steps_keep_their_fingerprints():
    assert interface.fingerprints("demo").items() >= RELEASED["fingerprints"]["demo"].items()


def test_the_paper_study_without_its_sample_keeps_them_too(tmp_path):
    """The released study read the first crawls of FineWeb-Edu alone, which was a wrong result."""
    study = copy_study("paper", tmp_path)
    study.write_text(study.read_text().replace("sample_seed: 17", ""))
    assert interface.fingerprints(study).items() >= RELEASED["fingerprints"]["paper"].items()


def test_protocols_and_tasks_keep_their_hashes():
    assert RELEASED["protocols"].items() <= interface.protocol_hashes().items()
    assert interface.task_hashes(RELEASED["tasks"]) == RELEASED["tasks"]
