"""What a later release may add or improve without making finished work stale."""

import json
import shutil
import subprocess
import sys

from hub_release import plan_study, run_study
from hub_release.core.bundled import bundled
from hub_release.core.steps import Step, execute, is_done
from hub_release.corpus.filters import chain
from hub_release.harness.settings import Probe, load_protocol
from tests.promises import interface
from tests.study.legal import legal_study


def test_a_new_setting_changes_no_fingerprint_while_it_has_its_default():
    """Every class of settings gets a key, in a process of its own."""
    code = """
import json, pydantic._internal._model_construction as building
create = building.ModelMetaclass.__new__
def with_a_key(meta, name, bases, namespace, **options):
    # Slurm's keys are kinds of step, and a phase takes its keys from PhaseSettings.
    if name not in ("Slurm", "Length") and any(base.__name__ == "Settings" for base in bases):
        namespace.setdefault("__annotations__", {})["added_later"] = int
        namespace["added_later"] = 7
    return create(meta, name, bases, namespace, **options)
building.ModelMetaclass.__new__ = with_a_key
from tests.promises import interface
assert interface.load_protocol("probe").added_later == 7
print(json.dumps([*map(interface.fingerprints, ("demo", "paper")), interface.protocol_hashes()]))
"""
    found = subprocess.check_output([sys.executable, "-c", code], cwd=bundled(""))
    expected = [interface.fingerprints("demo"), interface.fingerprints("paper"), interface.protocol_hashes()]
    assert json.loads(found) == expected


def test_a_new_setting_counts_once_it_is_set():
    class Later(Probe):
        pooling: str = "mean"

    settings = load_protocol("probe").model_dump()
    assert Later(**settings).record.hash != Later(**settings, pooling="cls").record.hash


def test_a_corpus_made_again_by_a_better_reader_leaves_pretraining_done(tmp_path, monkeypatch):
    study, out = legal_study(tmp_path), tmp_path / "run"
    run_study(study, out=out, until="pretrain:cases-lrd")
    before = (out / "tokens/cases/ids.bin").read_bytes()
    for folder in ("corpora", "tokens"):
        shutil.rmtree(out / folder)
    monkeypatch.setattr(chain, "repair", lambda text: f"{text} It was signed.")
    assert run_study(study, out=out, until="pretrain:cases-lrd").ran == ["curate:cases", "tokenize:cases"]
    assert (out / "tokens/cases/ids.bin").read_bytes() != before
    assert [step.done for step in plan_study(study, out=out).steps if "pretrain:cases-lrd" in step.name] == [
        True
    ]


def test_a_file_that_was_recorded_under_two_names_keeps_its_step_done(tmp_path, monkeypatch):
    (tmp_path / "in/real").mkdir(parents=True)
    (tmp_path / "in/real/a.txt").write_text("a")
    (tmp_path / "in/link").symlink_to("real")

    def step():
        return Step("curate:a", 1, tmp_path / "out", lambda _: {}, inputs={"sources/in": tmp_path / "in"})

    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(
            "hub_release.core.steps.files_under", lambda path: sorted(path.glob("*/a.txt"))
        )
        assert len(execute(step(), tmp_path / "work").inputs) == 2
    assert is_done(step())
