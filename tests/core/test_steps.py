import json
import os
import shutil

import pytest

from hub_release.core.errors import InputError
from hub_release.core.records import Manifest
from hub_release.core.steps import Step, execute, is_done, run_alone, why_stale


def shout(root, fail=False, **options):
    def run(work):
        (work / "out.txt").write_text((root / "in.txt").read_text().upper())
        if fail:
            raise ZeroDivisionError
        return {}

    return Step("shout", 1, root / "shout", run, inputs={"in": root / "in.txt"}, **options)


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    (root / "in.txt").write_text("abc")
    execute(shout(root), root / ".work")
    return root


def reason(step):
    return why_stale(step, step.manifest())


def test_moving_or_touching_redoes_nothing(root, tmp_path):
    moved = shutil.copytree(root, tmp_path / "moved", copy_function=shutil.copyfile)
    os.utime(moved / "in.txt", (0, 0))
    assert is_done(shout(moved))


def test_each_change_is_named(root):
    assert reason(shout(root, settings={"loud": True})) == "the setting 'loud' changed"
    (root / "shout/out.txt").write_text("ABX")
    assert "out.txt is damaged" in reason(shout(root))
    (root / "in.txt").write_text("abd")
    assert reason(shout(root)) == "the input in changed"
    (root / "in.txt").rename(root / "other.txt")
    assert reason(shout(root)) == "the input in is gone"


def test_a_step_is_stale_when_the_one_before_gave_other_output(root):
    first = shout(root)
    second = Step("next", 1, root / "next", lambda work: {}, needs=[first])
    execute(second, root / ".work")
    execute(first, root / ".work")
    assert is_done(second)
    first.run = lambda work: {"wrote": (work / "out.txt").write_text("by chance")}
    execute(first, root / ".work")
    assert reason(second) == "shout was made again, with another result"


def test_a_failed_step_leaves_the_earlier_output(root):
    (root / "in.txt").write_text("new")
    with pytest.raises(ZeroDivisionError):
        execute(shout(root, fail=True), root / ".work")
    assert (root / "shout/out.txt").read_text() == "ABC"


@pytest.mark.parametrize("make", [run_alone, lambda step: execute(step, step.folder.parent / ".work")])
def test_a_user_s_files_stay_when_a_step_is_made_again(root, make):
    (root / "in.txt").write_text("new")
    (root / "shout/drafts").mkdir()
    for name in ("notes.md", ".hidden", "drafts/one.txt"):
        (root / "shout" / name).write_text("mine")
    make(shout(root))
    assert (root / "shout/out.txt").read_text() == "NEW"
    for name in ("notes.md", ".hidden", "drafts/one.txt"):
        assert (root / "shout" / name).read_text() == "mine"
    assert is_done(shout(root))


def test_a_folder_without_a_manifest_is_refused_before_any_work(root):
    (root / "shout/manifest.json").unlink()
    with pytest.raises(InputError, match=r"out\.txt is not this command's output"):
        run_alone(shout(root, fail=True))


def test_a_newer_format_asks_for_an_upgrade(root):
    path = root / "shout/manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2}))
    with pytest.raises(InputError, match="Upgrade hub-release"):
        Manifest.of(path.parent)
