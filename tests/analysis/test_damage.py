"""A damaged result is named and left out, by every reader of results."""

import json

import pytest

from hub_release import compare_models, load_results, submit_results
from hub_release.core.errors import InputError
from hub_release.space.boards import boards_of
from hub_release.space.snapshot import Snapshot
from tests.analysis.made_up import result, store

DAMAGES = {
    "score": lambda content: json.dumps(content | {"score": 12.0}),
    "key": lambda content: json.dumps({key: value for key, value in content.items() if key != "gold"}),
    "label": lambda content: json.dumps(content | {"predictions": [7] * 120}),
    "rows": lambda content: json.dumps(content | {"predictions": [1]}),
    "cut": lambda content: json.dumps(content)[:99],
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_the_other_results_are_still_used(tmp_path, capsys, damage):
    store(tmp_path, [result(model, task, protocol="probe") for model in "ab" for task in "xy"])
    [path] = tmp_path.glob("results/b/y/*.json")
    path.write_text(DAMAGES[damage](json.loads(path.read_text())))
    named = f"{path} is damaged"

    assert len(load_results(tmp_path)) == 3 and named in capsys.readouterr().err
    comparison = compare_models("a", "b", tmp_path)
    assert [row.task for row in comparison.tasks] == ["x"] and named in comparison.notes[-1]
    [board] = boards_of(Snapshot.of_folder(tmp_path))
    assert {row.name: "y" in row.entries for row in board.rows} == {"a": True, "b": False}
    assert any(named in note for note in board.notes)
    with pytest.raises(InputError, match=r"Nothing was submitted.*is damaged"):
        submit_results(tmp_path, "lab/results", dry_run=True)
