"""Made-up results and studies, whose right answers are known."""

from itertools import combinations, product

import numpy as np
from safetensors.numpy import save_file

from hub_release.artifacts.layout import Layout
from hub_release.artifacts.results import DataRecord, ProtocolRecord, Result, model_folder, result_path
from hub_release.artifacts.study import Release, StudyRecord, Variant
from hub_release.core.files import hash_value
from hub_release.core.steps import Step, execute
from hub_release.tasks.kinds import TASK_KINDS


def result(model, task, seed=1, *, skill=0.8, kind="binary", rows=120, protocol="paper", data="v1", **fields):
    """Make a run that copies the gold label with probability `skill`, and otherwise guesses."""
    classes = 2 if kind in ("binary", "retrieval") else 3
    shape = (rows, classes) if kind == "multilabel" else rows
    values = 2 if kind == "multilabel" else classes
    gold = _generator(task, data).integers(values, size=shape)
    generator = _generator(model, task, seed)
    predictions = np.where(generator.random(shape) < skill, gold, generator.integers(values, size=shape))
    defaults = {
        "fingerprint": hash_value([model, task, protocol, data]),
        "weights": hash_value(model),
        "labels": [f"class-{index}" for index in range(classes)],
        "metric": "f1" if classes == 2 else "macro-f1",
        "data": DataRecord(hash=hash_value([task, data]), origin="made up", rows={"test": rows}, public=True),
        "protocol": ProtocolRecord(
            name=protocol, hash=protocol, deterministic=protocol == "probe", settings={}
        ),
        "score": TASK_KINDS[kind].score(gold, predictions, classes),
        "gold": gold.tolist(),
        "predictions": predictions.tolist(),
        "seconds": 0,
        "finished": "2026-01-01T00:00:00+00:00",
    }
    # These are set without the check that a stored result gets.
    stated = {key: fields.pop(key) for key in ("score", "gold", "predictions") if key in fields}
    return Result(model=model, task=task, seed=seed, kind=kind, **defaults | fields).model_copy(update=stated)


def rescored(run, predictions):
    """Give a run other predictions, and their score."""
    predictions = np.asarray(predictions).tolist()
    f1 = TASK_KINDS[run.kind].score(run.gold, predictions, len(run.labels))
    return run.model_copy(update={"predictions": predictions, "score": f1})


def scoring(run, f1):
    """Give a binary run the predictions that come nearest to this score."""
    gold = np.array(run.gold)
    yes = np.flatnonzero(gold)
    no = np.flatnonzero(gold == 0)
    true_positives, false_positives = min(
        product(range(len(yes) + 1), range(len(no) + 1)),
        key=lambda counts: abs(200 * counts[0] / (len(yes) + sum(counts)) - f1),
    )
    return rescored(
        run, np.isin(np.arange(len(gold)), [*yes[:true_positives], *no[:false_positives]]).astype(int)
    )


def _generator(*key):
    return np.random.default_rng(int(hash_value(key)[:8], 16))


def store(root, results):
    """Write results as `evaluate` does, and return `root`."""
    for run in results:
        run.write(result_path(Layout(root).results, run.model, run.task, run.fingerprint, run.seed))
    return root


def study(corpora, tasks, **fields):
    """Make the record of a study with every mixture and its soups. `corpora` maps names to kinds."""
    names = list(corpora)
    variants = {"base": Variant(kind="base")}
    for size in range(1, len(names) + 1):
        for mixture in combinations(names, size):
            for phase in ("cx", "lrd"):
                variants["-".join([*mixture, phase])] = Variant(kind=phase, corpora=list(mixture))
    merges = {"soup": (names, "lrd")} if len(names) > 1 else {}
    if merges:
        merges["soup-cx"] = (names, "cx")
        merges |= {
            f"soup-drop-{dropped}": ([name for name in names if name != dropped], "lrd") for dropped in names
        }
    for merge, (sources, phase) in merges.items():
        parents = [f"{source}-{phase}" for source in sources]
        variants[merge] = Variant(kind="merge", corpora=sources, parents=parents, extra=merge != "soup")
    defaults = {
        "name": "statutes",
        "demo": False,
        "base": None,
        "base_converted": False,
        "baselines": [],
        "protocol": "paper",
        "heads": {},
        "release": Release(limits=["Made-up scores."]),
    }
    kinds = {name: {"kind": kind} for name, kind in corpora.items()}
    return StudyRecord(corpora=kinds, variants=variants, tasks=tasks, **defaults | fields)


def finished_run(root, record, seeds=(1, 2, 3)):
    """Write a study's folder, with scores for every variant and the weights that the report reads."""
    layout = Layout(root)
    record.write(layout.study_file)
    runs = [(variant, task, seed) for variant in record.variants for task in record.tasks for seed in seeds]
    store(root, [result(*run, protocol=record.protocol, demo=record.demo) for run in runs])
    for variant in record.variants:
        evaluation(layout, variant)
    for variant in ["base", *(f"{corpus}-lrd" for corpus in record.corpora)]:
        layout.checkpoint(variant).mkdir(parents=True)
        save_file(weights(variant), layout.checkpoint(variant) / "model.safetensors")
    return layout


def evaluation(layout, model):
    """Finish a step whose outputs are the results that `model` has now."""
    folder = model_folder(layout.results, model)
    files = [path.relative_to(folder).as_posix() for path in folder.glob("*/*.json")]
    step = Step(f"evaluate:{model}", 1, folder, lambda _: {"files": files}, in_place=True)
    execute(step, layout.work)
    return step


def weights(variant):
    """Draw a variant's tensors, the same on every call."""
    generator = _generator(variant)
    return {
        name: generator.normal(size=shape).astype(np.float32) for name, shape in [("w", (7, 5)), ("b", 5)]
    }
