import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from unittest import mock

import pytest
import torch
import transformers as hf
from accelerate import Accelerator
from safetensors.torch import load_file

from hub_release import InputError, StepError, pretrain_model
from hub_release.artifacts.layout import Layout
from hub_release.core.records import Manifest
from hub_release.core.signals import Stopped
from hub_release.encoder.checkpoints import load_masked_lm, load_tokenizer, save_checkpoint
from hub_release.encoder.engine import Engine
from hub_release.encoder.runtime import Runtime
from hub_release.pretrain import state
from hub_release.pretrain.batches import Mixture
from hub_release.pretrain.settings import PretrainConfig, load_recipe
from hub_release.pretrain.tracking import Tracking
from hub_release.pretrain.trainer import Trainer
from tests.corpora import sentences, write_corpus, write_recipe


@pytest.fixture(scope="module")
def setting(tmp_path_factory, tiny_model):
    """A model with dropout, so that resuming must get the random state right too."""
    folder = tmp_path_factory.mktemp("pretrain")
    model = hf.AutoModelForMaskedLM.from_pretrained(tiny_model, mlp_dropout=0.1)
    save_checkpoint(model, load_tokenizer(tiny_model), folder / "model")
    write_corpus(folder / "c", sentences(0, 70))
    write_recipe(folder / "recipe.yaml")
    return folder


def train(setting, out, model=None, **options):
    options.setdefault("recipe", setting / "recipe.yaml")
    return pretrain_model(model or setting / "model", [setting / "c"], out=out, **options)


@pytest.fixture(scope="module")
def finished(setting):
    return train(setting, setting / "finished", trackers=["tensorboard"])


def weights(checkpoint):
    return (checkpoint / "model.safetensors").read_bytes()


def log(checkpoint):
    return [json.loads(line) for line in (checkpoint / "log.jsonl").read_text().splitlines()]


def during_step(monkeypatch, number, action):
    calls = iter(range(1, 10_000))
    step = Trainer.step

    def interrupted(*arguments):
        if next(calls) == number:
            action()
        return step(*arguments)

    monkeypatch.setattr(Trainer, "step", interrupted)


def crash():
    raise SystemExit


def test_loss_falls_and_is_logged_plotted_and_tracked(finished):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    cx, lrd = (Manifest.of(finished.with_name(name)).facts for name in ("c-cx", "c-lrd"))
    losses = [cx["heldout_loss"]["c"]["before"], *lrd["heldout_loss"]["c"].values()]
    assert losses[0] > losses[1] > losses[2]
    steps = [line for line in log(finished) if "loss" in line]
    assert [line["step"] for line in steps] == list(range(1, lrd["steps"] + 1))
    assert (finished / "loss.png").read_bytes().startswith(b"\x89PNG")
    events = EventAccumulator(str(finished.parents[1] / "state/c-lrd/finished")).Reload().Scalars("loss")
    assert [event.value for event in events] == pytest.approx([line["loss"] for line in steps])
    assert not list(finished.parents[1].glob("state/*/step-*"))


def test_a_step_is_stable_adamw_on_the_stock_loss_of_the_whole_batch(finished, tiny_model, setting):
    settings = load_recipe(setting / "recipe.yaml").phase("cx").model_copy(update={"weight_decay": 0.01})
    batch = Mixture({"c": finished.parents[1] / "tokens/c"}, settings).read_batch(0).examples
    ours = load_masked_lm(tiny_model)
    stock = load_masked_lm(tiny_model)
    runtime = Runtime(precision="fp32", micro_batch_tokens=40)
    loss = Trainer(Engine(ours, runtime), settings, Accelerator(cpu=not torch.cuda.is_available())).step(
        batch, 1e-3
    )

    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(e.tokens.ids) for e in batch], True, -1)
    labels = torch.full_like(ids, -100)
    for row, example in enumerate(batch):
        labels[row, example.positions] = torch.tensor(example.targets)
    expected = stock(ids.clamp(min=0), attention_mask=ids >= 0, labels=labels).loss
    expected.backward()
    assert loss == pytest.approx(expected.item(), abs=1e-5)
    for after, before in zip(ours.parameters(), stock.parameters(), strict=True):
        # At half the full rate, decoupled decay takes half of its share. No update is clipped at first.
        decay = 0.01 * 0.5 if before.ndim > 1 else 0
        update = 1e-3 * before.grad / (before.grad.abs() + 1e-6)
        torch.testing.assert_close(after.cpu(), before * (1 - decay) - update, atol=2e-5, rtol=0)


def test_lrd_starts_from_the_cx_optimiser(finished, setting, tmp_path):
    out = shutil.copytree(finished.parents[1], tmp_path / "run")
    shutil.rmtree(out / "checkpoints/c-lrd")
    final = out / "state/c-cx/final/tensors.pt"
    saved = torch.load(final, weights_only=True)["optimizer"]
    assert saved["param_groups"][0]["step"] == Manifest.of(out / "checkpoints/c-cx").facts["steps"]
    final.write_bytes(final.read_bytes()[:-9])
    with pytest.raises(StepError, match="missing, damaged or of other weights"):
        train(setting, out)


@pytest.mark.parametrize("step", [1, 6, 12])
def test_a_crashed_run_resumes_to_the_same_bytes(finished, setting, tmp_path, monkeypatch, capsys, step):
    during_step(monkeypatch, step, crash)
    with pytest.raises(SystemExit):
        train(setting, tmp_path)
    assert len(list(tmp_path.glob("state/*/step-*"))) <= 2
    resumed = train(setting, tmp_path)
    assert weights(resumed) == weights(finished)
    assert [line.get("loss") for line in log(resumed)] == [line.get("loss") for line in log(finished)]
    assert ("resumed at step" in capsys.readouterr().err) == (step > 1)


def test_ctrl_c_saves_and_a_damaged_state_falls_back(finished, setting, tmp_path, monkeypatch, capsys):
    during_step(monkeypatch, 5, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(Stopped):
        train(setting, tmp_path)
    (tmp_path / "state/c-cx/step-000000005/tensors.pt").write_bytes(b"cut short")
    assert weights(train(setting, tmp_path)) == weights(finished)
    printed = capsys.readouterr().err
    assert "saved at step 5" in printed and "is damaged" in printed and "resumed at step 4" in printed


def test_state_is_saved_by_time(setting, tmp_path, monkeypatch):
    recipe = write_recipe(tmp_path / "recipe.yaml", cx={"epochs": 1}, save_every_minutes=1e-9)
    during_step(monkeypatch, 4, crash)
    with pytest.raises(SystemExit):
        train(setting, tmp_path / "run", recipe=recipe)
    assert (tmp_path / "run/state/c-cx/step-000000003").is_dir()


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_named_and_loses_nothing(finished, setting, tmp_path, monkeypatch):
    save = state._save_tensors

    def on_a_full_disk(tensors, file):
        with open("/dev/full", "wb", buffering=0) as full:  # noqa: PTH123
            save(tensors, full)

    with monkeypatch.context() as patch:
        during_step(patch, 4, lambda: patch.setattr(state, "_save_tensors", on_a_full_disk))
        with pytest.raises(StepError, match=r"disk .* is full") as caught:
            train(setting, tmp_path)
    assert caught.value.__cause__.errno == errno.ENOSPC
    assert weights(train(setting, tmp_path)) == weights(finished)


def test_a_nan_loss_fails_the_step(setting, tmp_path):
    with pytest.raises(StepError, match="loss of c-cx is nan"):
        train(setting, tmp_path / "run", recipe=write_recipe(tmp_path / "r.yaml", learning_rate=1e30))
    assert not (tmp_path / "run/checkpoints/c-cx").exists()


def test_finished_training_is_replaced_only_under_redo(finished, setting, tmp_path):
    out = shutil.copytree(finished.parents[1], tmp_path / "run")
    recipe = write_recipe(tmp_path / "r.yaml", lrd={"epochs": 2})
    with pytest.raises(InputError, match=r"c-lrd is finished .* 'epochs' changed\. Pass --redo"):
        train(setting, out, recipe=recipe)
    cx = Manifest.of(out / "checkpoints/c-cx")
    assert weights(train(setting, out, recipe=recipe, redo=True)) != weights(finished)
    assert Manifest.of(out / "checkpoints/c-cx") == cx


def test_a_lost_plot_or_an_edited_card_redoes_nothing(finished, setting, tmp_path):
    out = shutil.copytree(finished.parents[1], tmp_path / "run")
    model = shutil.copytree(setting / "model", tmp_path / "model")
    (out / "checkpoints/c-cx/loss.png").unlink()
    (model / "README.md").write_text("A new card.")
    assert Manifest.of(train(setting, out, model)) == Manifest.of(finished)


@pytest.mark.long
def test_two_processes_give_the_weights_of_one(setting, tiny_model, tmp_path, monkeypatch):
    # Gloo's threads sometimes abort a process as Python shuts down. Here the second one always would.
    (tmp_path / "sitecustomize.py").write_text(
        "import atexit, os\nif os.environ.get('LOCAL_RANK') == '1': atexit.register(os.abort)"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    one, two = (train(setting, tmp_path / str(n), tiny_model, processes=n, decay=False) for n in (1, 2))
    assert Manifest.of(two).facts["processes"] == 2
    start, alone, together = (load_file(folder / "model.safetensors") for folder in (tiny_model, one, two))
    moved = max((alone[key] - start[key]).abs().max() for key in start)
    apart = max((alone[key] - together[key]).abs().max() for key in start)
    print(f"moved {moved:.1e}, apart {apart:.1e}")
    assert moved > 5e-3 and apart < 2e-5


@pytest.mark.slow
def test_ten_times_the_corpus_takes_under_a_tenth_more_memory(tiny_model, tmp_path):
    script = (
        "import sys, re, pathlib, hub_release; model, corpus, out, recipe = sys.argv[1:];"
        "hub_release.pretrain_model(model, [corpus], out=out, recipe=recipe, decay=False);"
        "print(re.search(r'VmHWM:\\s*(\\d+)', pathlib.Path('/proc/self/status').read_text())[1])"
    )
    tokens = {"max_length": 128, "heldout_share": 0.01, "max_heldout_tokens": 2000}
    recipe = write_recipe(tmp_path / "r.yaml", tokens=tokens, batch_size=64, cx={"epochs": 1})
    peaks = []
    for count in (500, 5_000):
        corpus = write_corpus(tmp_path / f"c{count}", [" ".join(sentences(n, 5)) for n in range(count)])
        command = [sys.executable, "-c", script, tiny_model, corpus, tmp_path / f"run{count}", recipe]
        peaks.append(int(subprocess.run(command, capture_output=True, check=True).stdout))
    print(f"peak kB: {peaks}")
    assert peaks[1] < 1.1 * peaks[0]


def test_all_variants_of_a_run_go_to_one_project(tmp_path):
    accelerator = mock.Mock(is_main_process=False)
    for variant in ("a-cx", "a-lrd"):
        Tracking(
            PretrainConfig.model_construct(variant=variant, state=Layout(tmp_path / "law").state(variant)),
            accelerator,
            None,
        )
        accelerator.init_trackers.assert_called_with("law", init_kwargs={"wandb": {"name": variant}})
