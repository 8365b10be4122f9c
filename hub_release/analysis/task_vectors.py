"""How alike the single-corpus models' task vectors are. A task vector is their weights minus the base's."""

import csv
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from hub_release.analysis.exhibits import Exhibit, LeftOut
from hub_release.analysis.figures import cosine_figure
from hub_release.analysis.render import Cell, ReportTable
from hub_release.analysis.variants import variants_of_kind, variants_trained_on
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.study import StudyRecord
from hub_release.core.records import Stored

TASK_VECTORS = "task-vectors.json"
_NEARLY_ORTHOGONAL = 0.2  # the paper uses these words for cosines of 0.06 to 0.18
_NUMPY_FLOATS = ("F16", "F32", "F64")
_NO_WEIGHTS = "the weights are not in this folder"


class TaskVectors(Stored):
    """The cosines and norms of task vectors, from which a study without its weights is reported again."""

    models: list[str]
    cosines: list[list[float]]  # rows and columns are in the order of `models`
    norms: list[float]


def task_vectors_exhibit(study: StudyRecord, layout: Layout) -> Exhibit:
    """Tabulate and draw the cosines between the task vectors of the models trained on one corpus each."""
    models = [name for corpus in study.corpora for name in variants_trained_on(study, "lrd", [corpus])]
    bases = variants_of_kind(study, "base")
    if len(models) < 2 or not bases:
        raise LeftOut("it needs the weights of a base, and of two models trained on one corpus each")
    if any(layout.checkpoint(name).is_dir() for name in models):
        vectors = _measure(layout, bases[0], models)
    else:
        vectors = _read_last_report(layout.report, models)

    subject = "Cosine similarity of task vectors"
    label = "Demo figures" if study.demo else "Measured"
    origin = "demo" if study.demo else "measured"
    rows = []
    records: list[dict[str, object]] = []
    for name, cosines, norm in zip(models, vectors.cosines, vectors.norms, strict=True):
        rows.append([Cell(name), *(Cell(f"{cosine:.2f}") for cosine in cosines), Cell(f"{norm:.3g}")])
        cosine_by_model = dict(zip(models, cosines, strict=True))
        records.append({"model": name, **cosine_by_model, "norm": norm, "origin": origin})
    table = ReportTable(
        caption=f"{subject}, each a model's weights minus the base's, and their norms. {label}.",
        columns=["model", *models, "norm"],
        sections={"": rows},
        records=records,
        notes=[_orthogonality_note(vectors)],
    )
    pictures = cosine_figure(f"{subject}\n{label}", models, np.array(vectors.cosines))
    return Exhibit(table, pictures, stored={TASK_VECTORS: vectors})


def _orthogonality_note(vectors: TaskVectors) -> str:
    cosines = np.array(vectors.cosines)[np.triu_indices(len(vectors.models), 1)]
    are_orthogonal = np.abs(cosines).max() < _NEARLY_ORTHOGONAL
    finding = "nearly orthogonal" if are_orthogonal else "not all nearly orthogonal"
    return (
        f"With cosines of {cosines.min():.2f} to {cosines.max():.2f}, the task vectors are {finding} (under "
        f"{_NEARLY_ORTHOGONAL}). These are exact for the weights, and so have no interval."
    )


def _read_last_report(report: Path, models: list[str]) -> TaskVectors:
    """Return the task vectors that the folder's report recorded for these models."""
    if not (report / TASK_VECTORS).is_file():
        return _migrate_earlier_report(report, models)
    vectors = TaskVectors.read(report / TASK_VECTORS)
    if vectors.models != models:
        raise LeftOut(_NO_WEIGHTS)
    return vectors


def _migrate_earlier_report(report: Path, models: list[str]) -> TaskVectors:
    """Recover the record from the table of an earlier release's report, which is about to be replaced."""
    try:
        lines = (report / "figure-3.csv").read_text("utf-8-sig").splitlines()
        rows = {row["model"]: row for row in csv.DictReader(lines)}
        return TaskVectors(
            models=models,
            cosines=[[float(rows[name][other]) for other in models] for name in models],
            norms=[float(rows[name]["norm"]) for name in models],
        )
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise LeftOut(_NO_WEIGHTS) from error


def _measure(layout: Layout, base: str, models: list[str]) -> TaskVectors:
    products = _inner_products(layout.checkpoint(base), [layout.checkpoint(name) for name in models])
    norms = np.sqrt(products.diagonal())
    if not (np.isfinite(norms).all() and norms.all()):
        raise LeftOut("a model equals its base, or has weights that are not finite")
    cosines = products / np.outer(norms, norms)
    return TaskVectors(models=models, cosines=cosines.tolist(), norms=norms.tolist())


def _inner_products(base: Path, checkpoints: Sequence[Path]) -> np.ndarray:
    """Return the inner product of each pair of task vectors, reading one tensor of each model at a time."""
    products = np.zeros((len(checkpoints), len(checkpoints)))
    with ExitStack() as stack:
        base_files = _open_tensors(base, stack)
        model_files = [_open_tensors(folder, stack) for folder in checkpoints]
        for folder, files in zip(checkpoints, model_files, strict=True):
            if _tensor_shapes(files) != _tensor_shapes(base_files):
                raise LeftOut(f"the weights of {folder.name} do not have the tensors of {base.name}")
        for name in sorted(base_files):
            base_tensor = base_files[name].get_tensor(name).astype(np.float32, copy=False).ravel()
            deltas = [files[name].get_tensor(name).ravel() - base_tensor for files in model_files]
            for i, j in combinations_with_replacement(range(len(deltas)), 2):
                products[i, j] += np.einsum("k,k", deltas[i], deltas[j], dtype=np.float64)
    return products + np.triu(products, 1).T


def _open_tensors(folder: Path, stack: ExitStack) -> dict[str, safe_open]:
    """Open a checkpoint, and map the name of each floating-point tensor to the file that holds it."""
    files = {}
    for path in sorted(folder.glob("*.safetensors")):
        try:
            file = stack.enter_context(safe_open(path, framework="numpy"))
        except SafetensorError as error:
            raise LeftOut(f"the weights of {folder.name} are damaged") from error
        for name in file.keys():  # noqa: SIM118
            dtype = file.get_slice(name).get_dtype()
            if dtype in _NUMPY_FLOATS:
                files[name] = file
            elif "F" in dtype:
                raise LeftOut(f"the weights of {folder.name} are stored as {dtype}, which numpy cannot read")
    if not files:
        raise LeftOut(f"the weights of {folder.name} are not in this folder")
    return files


def _tensor_shapes(files: dict[str, safe_open]) -> dict[str, list[int]]:
    return {name: file.get_slice(name).get_shape() for name, file in files.items()}
