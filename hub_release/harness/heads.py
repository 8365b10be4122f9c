"""Task heads: stock sequence classifiers, each with a record of how it was made and how well it does."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import torch

from hub_release.artifacts.heads import HEAD
from hub_release.encoder.checkpoints import save_checkpoint
from hub_release.encoder.engine import Engine
from hub_release.harness.finetune import finetune, fresh_classifier
from hub_release.harness.inputs import Inputs
from hub_release.harness.probe import Features, repeatable, run_probe
from hub_release.harness.regression import LinearHead
from hub_release.harness.runs import Outcome, Run
from hub_release.harness.settings import FineTuning, Probe
from hub_release.tasks.task import Task


def make_heads(runs: Sequence[Run], folder: Path) -> None:
    """Fill `folder/<task>/` for runs of one model and one protocol. Finished fine-tuning is kept."""
    protocol, work = runs[0].protocol, folder / ".state"
    inputs = Inputs(runs[0].subject, protocol.max_length)
    if isinstance(protocol, Probe):
        _fit_last_layers(runs, protocol, inputs, folder)
    elif isinstance(protocol, FineTuning):
        for run in runs:
            target = folder / run.rows.task.name
            if not (target / HEAD).is_file():
                model, outcome = finetune(run, protocol, inputs, work)
                save_head(model, inputs, run, outcome, target)
                del model  # or it would sit in memory beside the next
        shutil.rmtree(work, ignore_errors=True)


def save_head(model: torch.nn.Module, inputs: Inputs, run: Run, outcome: Outcome, folder: Path) -> None:
    """The record is written last, so a folder that has one is complete."""
    shutil.rmtree(folder, ignore_errors=True)
    inputs.tokenizer.model_max_length = outcome.max_length  # so that `truncation=True` cuts as we did
    save_checkpoint(model, inputs.tokenizer, folder)
    run.head_record(outcome.score, outcome.max_length).write(folder / HEAD)


def _fit_last_layers(runs: Sequence[Run], protocol: Probe, inputs: Inputs, folder: Path) -> None:
    """The probe's regression as a stock classifier's last layer, fitted on what that layer receives.

    Stock classifiers put layers of their own after the pooling, so a regression on the pooled embeddings
    themselves would not fit into one. The head's score is therefore its own, and not the probe's.
    """
    subject = runs[0].subject
    model = fresh_classifier(subject, runs[0].rows.task, seed=0).eval()
    last_layer = [name for name, module in model.named_modules() if isinstance(module, torch.nn.Linear)][-1]
    engine = Engine(model, repeatable(subject.runtime))
    features = Features(inputs, engine, torch.no_grad()(lambda docs: engine.class_logits(docs).cpu().numpy()))
    for run in runs:
        model.set_submodule(last_layer, torch.nn.Identity())
        head, outcome = run_probe(features, run.rows, protocol)
        model.set_submodule(last_layer, _as_layer(head))
        _declare_labels(model, run.rows.task)
        save_head(model, inputs, run, outcome, folder / run.rows.task.name)


def _as_layer(head: LinearHead) -> torch.nn.Linear:
    layer = torch.nn.Linear(head.weight.shape[1], head.weight.shape[0])
    layer.load_state_dict({"weight": torch.from_numpy(head.weight), "bias": torch.from_numpy(head.bias)})
    return layer


def _declare_labels(model: torch.nn.Module, task: Task) -> None:
    model.config.id2label = dict(enumerate(task.labels))
    model.config.label2id = {label: index for index, label in enumerate(task.labels)}
    model.config.problem_type = f"{'multi' if task.kind == 'multilabel' else 'single'}_label_classification"
