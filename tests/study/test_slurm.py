"""Jobs on Slurm. The slow tests need a real one, which `make test-slurm` starts."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from hub_release import InputError, Runtime, StepError, evaluate_models, plan_study, run_study
from hub_release.core import slurm as core_slurm
from hub_release.core.bundled import bundled
from hub_release.pretrain.launch import launcher_command
from tests.corpora import write_recipe
from tests.study.cluster import (
    log_of,
    needs_slurm,
    restart_once_requeued,
    slurm,
    wait_for_job,
    wait_for_training,
)
from tests.study.legal import legal_study

DEMO = bundled("training/demo")


@pytest.fixture
def fake_slurm(tmp_path, monkeypatch):
    """Programs that take every job and number it, and that run none."""
    programs = tmp_path / "bin"
    programs.mkdir()
    counting = f"read id < {programs}/id; echo $((id + 1)) > {programs}/id; echo Submitted batch job $id"
    (programs / "id").write_text("1\n")
    for program, script in {"sbatch": counting, "srun": "", "sinfo": "echo gpu:a100:4"}.items():
        (programs / program).write_text(f"#!/bin/sh\n{script}\n")
        (programs / program).chmod(0o755)
    monkeypatch.setenv("PATH", str(programs))
    monkeypatch.setattr(core_slurm, "_MIN_POLL_SECONDS", 0)


def submitted_steps(run):
    return [job["steps"] for job in json.loads((run / "slurm/jobs.json").read_text())["jobs"]]


def test_without_slurm_the_executor_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="needs `sbatch`"):
        run_study(legal_study(tmp_path), out=tmp_path / "run", executor="slurm", until="curate")


def test_every_srun_is_told_its_cores(fake_slurm, tmp_path, monkeypatch):
    study = legal_study(tmp_path, slurm={"curate": {"cpus": 12}})
    with pytest.raises(StepError, match=r"curate:cases \(job 1\) was cancelled before it started"):
        run_study(study, out=tmp_path / "run", executor="slurm", until="curate:cases")
    script = (tmp_path / "run/slurm/1_submission.sh").read_text()
    assert "--cpus-per-task=12" in next(line for line in script.splitlines() if line.startswith("srun"))
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "12")
    assert "--cpus-per-task=12" in launcher_command(tmp_path, processes=1, nodes=2, use_gpus=False)


def test_short_steps_share_a_job_that_waits_for_all_that_they_need(fake_slurm, tmp_path):
    with pytest.raises(StepError):
        run_study(legal_study(tmp_path), out=tmp_path / "run", executor="slurm")
    jobs = submitted_steps(tmp_path / "run")
    assert [steps[0].partition(":")[0] for steps in jobs if len(steps) > 1] == ["merge", "verdict", "report"]
    job_ids = {step: job_id for job_id, steps in enumerate(jobs, 1) for step in steps}
    needed = [job_ids[step] for step in ("base", "pretrain:cases-lrd", "pretrain:contracts-lrd")]
    script = (tmp_path / f"run/slurm/{job_ids['merge:soup']}_submission.sh").read_text()
    assert f"--dependency=afterok:{':'.join(map(str, needed))}\n" in script


@pytest.mark.parametrize(
    ("options", "line"),
    [
        ({}, "--gpus-per-node=1"),
        ({"runtime": Runtime(device="cpu")}, None),
        ({"resources": {"gpus": 0}}, None),
        ({"resources": {"gpus": 4}}, "--gpus-per-node=4"),
    ],
)
def test_evaluate_submits_a_job_for_each_encoder_and_task(fake_slurm, tiny_model, tmp_path, options, line):
    models = [tiny_model, "majority"]
    options = options | {"tasks": ["sentiment", "tcfd"], "data": DEMO, "seeds": 2, "executor": "slurm"}
    with pytest.raises(StepError, match=r"evaluate:tiny:tcfd \(job 2\)"):
        evaluate_models(models, tmp_path / "out", **options)
    assert submitted_steps(tmp_path / "out") == [["evaluate:tiny:sentiment"], ["evaluate:tiny:tcfd"]]
    script = (tmp_path / "out/slurm/1_submission.sh").read_text()
    assert line in script if line else "--gpus" not in script
    assert not list(tmp_path.glob("out/slurm/*.pkl"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"executor": "slrum"}, "Did you mean 'slurm'"),
        ({"executor": "slurm", "save_model": True}, "--save-model does not work"),
        ({"resources": {"gpus": 1}}, "no effect without --executor slurm"),
        ({"executor": "slurm", "resources": {"gpu": 1}}, "Did you mean 'gpus'"),
        ({"executor": "slurm", "resources": {"nodes": 2}}, "one node"),
    ],
)
def test_evaluate_refuses_options_that_do_not_suit_its_executor(fake_slurm, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        evaluate_models(["majority"], tmp_path / "out", **options)


@pytest.mark.slow
@needs_slurm
def test_evaluate_gives_the_same_scores_on_slurm_as_here(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    (tmp_path / "resources.yaml").write_text("cpus: 2")
    options = {"tasks": ["sentiment", "tcfd"], "data": DEMO, "protocol": "paper", "seeds": 2, "epochs": 1}
    on_slurm = {"executor": "slurm", "resources": tmp_path / "resources.yaml"}
    remote = evaluate_models([tiny_model], tmp_path / "slurm", baselines=False, **options, **on_slurm)
    local = evaluate_models([tiny_model], tmp_path / "local", baselines=False, **options)
    assert len(remote) == 4 and len(submitted_steps(tmp_path / "slurm")) == 2
    assert [result.score for result in remote] == [result.score for result in local]
    evaluate_models([tiny_model], tmp_path / "slurm", baselines=False, **options, **on_slurm)
    assert len(list(tmp_path.glob("slurm/slurm/*_log.out"))) == 2  # nothing was left to submit


@pytest.mark.slow
@needs_slurm
def test_a_job_is_requeued_at_its_time_limit_and_a_cancelled_one_is_named(tmp_path):
    study = legal_study(tmp_path, slurm={"default": {"cpus": 2}})
    write_recipe(tmp_path / "recipes/pretrain.yaml", cx={"epochs": 10})
    run = tmp_path / "run"
    run_study(study, out=run, until="tokenize")
    with ThreadPoolExecutor() as background:
        running = background.submit(run_study, study, out=run, until="merge", executor="slurm")
        requeued = wait_for_job("legal:pretrain:cases-cx")
        wait_for_job("legal:merge")
        cancelled = wait_for_job("legal:pretrain:contracts-cx")
        slurm("scancel", cancelled, wait_for_job("legal:pretrain:cases-lrd"))
        wait_for_training(run, "cases-cx")
        slurm("scancel", "--signal=USR2", requeued)
        assert {"queued", "running"} & {step.state for step in plan_study(study, out=run).steps}
        restart_once_requeued(requeued)
        with pytest.raises(StepError, match=rf"pretrain:contracts-cx \(job {cancelled}\)") as failure:
            running.result()
    assert "merge" not in str(failure.value)  # it was cancelled through another
    assert "requeuing" in log_of(run, requeued) and "resumed at step" in log_of(run, requeued)
    assert run_study(study, out=run, until="pretrain:cases-cx", executor="slurm").ran == []


@pytest.mark.slow
@needs_slurm
def test_a_failed_job_names_its_log(tmp_path):
    study = legal_study(tmp_path)
    (tmp_path / "terms.txt").write_text("zebra\n")
    with pytest.raises(StepError) as failure:
        run_study(study, out=tmp_path / "run", until="curate:contracts", executor="slurm")
    (log,) = tmp_path.glob("run/slurm/*_log.out")
    assert str(log) in str(failure.value) and "keyword" in log.read_text()
