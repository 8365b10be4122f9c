"""Estimates the tokens, disk space and time of a study's steps, before they run.

The rates are assumptions, not measurements. Times are for the study's `slurm` block, with A100s as its GPUs.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hub_release.artifacts.facts import CheckpointFacts, CorpusFacts, TokenFacts
from hub_release.artifacts.models import FP32_BYTES
from hub_release.classify.protocols import FineTuning, Protocol, load_protocol
from hub_release.core.records import Manifest
from hub_release.core.steps import Step
from hub_release.corpus.steps import estimate_tokens
from hub_release.evaluation.training import TRAINING_PROTOCOL
from hub_release.merge.recipes import BASE
from hub_release.study.downloads import model_parameters, task_bytes
from hub_release.study.graph import Graph
from hub_release.tasks.task import Task

_DEFAULT_PARAMETERS = 150e6  # a base-size encoder, for a model that is not downloaded yet
_TINY_VOCABULARY_SIZE = 5_000

_SMALL_OUTPUT_BYTES = 1_000_000
_PARQUET_BYTES_PER_TOKEN = 2.5
_TOKEN_ID_BYTES_PER_TOKEN = 2.1
_STAGED_BYTES_PER_TOKEN = 4.5  # curation keeps the text uncompressed until it ends
_TASK_BYTES_PER_TRAINING_TOKEN = 6  # of a task's files, which also hold its test rows

# Disk space, in fp32 copies of the weights.
_COPIES_AFTER_CX = 3  # the weights, and the optimiser's two moments, which LRD goes on from
_COPIES_WHILE_PRETRAINING = 9  # two saved states and one being written, each with weights and moments
_COPIES_WHILE_FINE_TUNING = 8  # a saved state and one being written, each also with the best weights
_COPIES_WHILE_MERGING = 2

_GPU_FLOPS = 60e12  # a fifth of an A100's peak in bf16
_GENERATED_TOKENS_PER_GPU_SECOND = 400
_TOKENS_PER_CORE_SECOND = {"curate": 100_000, "tokenize": 200_000}
_DOWNLOAD_BYTES_PER_SECOND = 50e6
_STARTUP_SECONDS = 60


@dataclass(frozen=True)
class StepCost:
    """How much text a step processes, and how much it leaves on disk."""

    tokens: int | None  # None where that is unknown
    disk: int  # bytes


def estimate_costs(graph: Graph) -> dict[Step, StepCost]:
    """Estimate the cost of each of the study's steps."""
    model_bytes = FP32_BYTES * _count_parameters(graph)
    costs = dict.fromkeys(graph.steps, StepCost(None, _SMALL_OUTPUT_BYTES))
    training_tokens = {}  # of one epoch on each corpus
    for name, corpus_step in graph.corpora.items():
        tokens = _count_corpus_tokens(graph, name)
        costs[corpus_step] = StepCost(tokens, int((tokens or 0) * _PARQUET_BYTES_PER_TOKEN))
        costs[graph.tokens[name]] = StepCost(tokens, int((tokens or 0) * _TOKEN_ID_BYTES_PER_TOKEN))
        max_tokens = graph.tokens[name].settings["max_tokens"]
        training_tokens[name] = min(tokens, max_tokens) if tokens and max_tokens else tokens
    for name, step in graph.models.items():
        variant = graph.variants[name]
        corpus_sizes = [training_tokens[corpus] for corpus in variant.corpora]
        tokens = _count_pretraining_tokens(step, corpus_sizes) if step.kind == "pretrain" else None
        costs[step] = StepCost(tokens, int(model_bytes * (_COPIES_AFTER_CX if variant.kind == "cx" else 1)))
    for name, step in graph.heads.items():
        costs[step] = StepCost(None, int(model_bytes * len(graph.record.heads[name])))
    return costs


def disk_needed(graph: Graph, steps: Sequence[Step], at_once: bool = False) -> int:
    """Estimate the peak size of these steps' files. On a cluster, the steps of one kind run `at_once`."""
    costs = estimate_costs(graph)
    output_bytes = sum(costs[step].disk for step in steps if not step.folder.exists())

    # At the peak, either corpora are being staged or models are being made.
    staged = [(costs[step].tokens or 0) * _STAGED_BYTES_PER_TOKEN for step in steps if step.kind == "curate"]
    counts = Counter(step.kind for step in steps)
    fits = counts["heads"] + (0 if graph.protocol.deterministic else counts["evaluate"])
    concurrent_steps_and_copies = [
        (math.ceil(counts["pretrain"] / 2), _COPIES_WHILE_PRETRAINING),  # a mixture's two phases take turns
        (fits, _COPIES_WHILE_FINE_TUNING),
        (min(counts["merge"], 1), _COPIES_WHILE_MERGING),  # all merges share one job
    ]
    if at_once:
        staged_bytes = sum(staged)
        peak_copies = sum(count * copies for count, copies in concurrent_steps_and_copies)
    else:
        staged_bytes = max(staged, default=0)
        peak_copies = max((copies for count, copies in concurrent_steps_and_copies if count), default=0)
    return int(output_bytes + max(staged_bytes, peak_copies * FP32_BYTES * _count_parameters(graph)))


def count_gpus(graph: Graph, step: Step) -> int:
    """Return how many GPUs the study's `slurm` block gives a step, over all its nodes."""
    resources = graph.study.slurm.resources(step.kind)
    return resources.gpus * resources.nodes


def estimate_seconds(graph: Graph, download_bytes: Mapping[Step, int | None]) -> dict[Step, int]:
    """Estimate the time of each step whose size is known. A study that asks for no GPU gets no times."""
    if not any(count_gpus(graph, step) for step in graph.steps):
        return {}
    seconds = {}
    for step, cost in estimate_costs(graph).items():
        compute_seconds = _estimate_compute_seconds(graph, step, cost.tokens)
        if compute_seconds is not None:
            download_seconds = (download_bytes.get(step) or 0) / _DOWNLOAD_BYTES_PER_SECOND
            seconds[step] = round(_STARTUP_SECONDS + download_seconds + compute_seconds)
    return seconds


def critical_path_seconds(steps: Sequence[Step], seconds: Mapping[Step, int]) -> int | None:
    """Return the time of the steps if each starts as soon as it can, or None if one's time is unknown."""
    end_times: dict[Step, int] = {}
    for step in steps:
        if step not in seconds:
            return None
        end_times[step] = seconds[step] + max((end_times.get(need, 0) for need in step.needs), default=0)
    return max(end_times.values(), default=0)


def _estimate_compute_seconds(graph: Graph, step: Step, tokens: int | None) -> float | None:
    gpus = count_gpus(graph, step)
    if step.kind in _TOKENS_PER_CORE_SECOND:
        cores = graph.study.slurm.resources(step.kind).cpus
        return tokens / (cores * _TOKENS_PER_CORE_SECOND[step.kind]) if tokens else None
    if step.kind == "synthesize":
        return tokens / (gpus * _GENERATED_TOKENS_PER_GPU_SECOND) if tokens and gpus else None
    if step.kind == "evaluate":
        tokens = len(step.settings["seeds"]) * _count_fitting_tokens(graph, graph.tasks, graph.protocol)
    elif step.kind == "heads":
        tasks = graph.head_tasks[step.folder.name]
        tokens = _count_fitting_tokens(graph, tasks, load_protocol(TRAINING_PROTOCOL))
    elif step.kind != "pretrain":
        return 0
    flops_per_token = 6 * _count_parameters(graph)  # for the forward and the backward pass
    return tokens * flops_per_token / (gpus * _GPU_FLOPS) if tokens and gpus else None


def _count_pretraining_tokens(step: Step, corpus_sizes: Sequence[int | None]) -> int | None:
    """Return a phase's budget of tokens, or else the tokens of its epochs if each corpus's size is known."""
    if step.settings.get("tokens") or None in corpus_sizes:
        return step.settings.get("tokens")
    return sum(tokens or 0 for tokens in corpus_sizes) * step.settings["epochs"]


def _count_fitting_tokens(graph: Graph, tasks: Sequence[Task], protocol: Protocol) -> int:
    epochs = protocol.epochs if isinstance(protocol, FineTuning) else 1
    return epochs * sum(task_bytes(graph, task) for task in tasks) // _TASK_BYTES_PER_TRAINING_TOKEN


def _count_corpus_tokens(graph: Graph, name: str) -> int | None:
    """Return a corpus's size from the last of its steps that is finished, or else estimate it."""
    if manifest := _current_manifest(graph.tokens[name]):
        return TokenFacts(**manifest.facts).corpus_tokens
    if manifest := _current_manifest(graph.corpora[name]):
        return CorpusFacts(**manifest.facts).tokens
    expected = int(graph.study.expected_tokens.get(name, 0)) or None
    corpus = graph.study.corpora[name]
    estimated = estimate_tokens(corpus, graph.sources_root)
    # Local files say more than the study's `expected_tokens`, and those more than the cap on a stream.
    return (estimated or expected) if corpus.sources else (expected or estimated)


def _count_parameters(graph: Graph) -> float:
    """Return the base's number of parameters, or estimate it without a download."""
    base = graph.study.base
    if manifest := _current_manifest(graph.models[BASE]):
        return CheckpointFacts(**manifest.facts).parameters
    if base.tiny:
        width = base.tiny.heads * base.tiny.head_size
        return width * _TINY_VOCABULARY_SIZE + 9 * width**2 * base.tiny.layers
    model = base.composer.like if base.composer else str(base.model)
    return model_parameters(graph, model) or _DEFAULT_PARAMETERS


def _current_manifest(step: Step) -> Manifest | None:
    """Return the step's manifest, if it was written under the step's present settings and inputs."""
    manifest = step.manifest()
    return manifest if manifest and manifest.fingerprint == step.fingerprint else None
