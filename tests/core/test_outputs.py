"""Only recorded files are replaced, whatever stops the move."""

from pathlib import Path

import pytest

from hub_release.core import outputs
from hub_release.core.errors import InputError
from hub_release.core.outputs import names_under, replace_outputs

OLD = {"record": "old", "a": "old", "gone/b": "old"}
NEW = {"record": "new", "a": "new", "more/c": "new"}
MINE = {"notes.md": "mine"}


def filled(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def content(folder):
    return {name: (folder / name).read_text() for name in names_under(folder)}


def test_recorded_files_are_replaced_or_removed_and_others_stay(tmp_path):
    out = filled(tmp_path / "out", OLD | MINE)
    filled(tmp_path, {"outside": "mine"})
    replace_outputs(filled(tmp_path / "new", NEW), out, [*OLD, "../outside"], "record")
    assert content(out) == NEW | MINE
    assert {path.name for path in out.iterdir()} == {"record", "a", "more", "notes.md"}
    assert (tmp_path / "outside").exists()


def test_a_file_in_the_way_is_refused_and_nothing_moves(tmp_path):
    out = filled(tmp_path / "out", OLD | {"more/c": "mine"})
    with pytest.raises(InputError, match="c is not this command's output"):
        replace_outputs(filled(tmp_path / "new", NEW), out, OLD, "record")
    assert content(out) == OLD | {"more/c": "mine"}


@pytest.mark.parametrize("moves", range(6))
def test_an_error_at_any_move_leaves_the_old_files(tmp_path, monkeypatch, moves):
    out = filled(tmp_path / "out", OLD | MINE)
    replace = Path.replace
    calls = []

    def failing(source, target):
        calls.append(source)
        if len(calls) == moves + 2:  # the first is the list of the files that move
            raise PermissionError
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(PermissionError):
        replace_outputs(filled(tmp_path / "new", NEW), out, OLD, "record")
    assert content(out) == OLD | MINE


@pytest.mark.parametrize("moves", range(1, 6))
def test_after_a_kill_at_any_move_the_next_run_knows_its_files(tmp_path, monkeypatch, moves):
    out = filled(tmp_path / "out", OLD | MINE)
    move_all = outputs._move_all

    def killed(all_moves):
        move_all(all_moves[:moves])
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(outputs, "_move_all", killed)
        replace_outputs(filled(tmp_path / "new", NEW), out, OLD, "record")
    assert not (out / "record").exists()
    replace_outputs(filled(tmp_path / "again", NEW), out, [], "record")
    assert content(out) == NEW | MINE
