"""How far checkpoints moved from their base, and whether they moved the same way."""

from collections.abc import Sequence
from contextlib import ExitStack
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from hub_release.core.errors import InputError

_NUMPY_FLOATS = ("F16", "F32", "F64")


def inner_products(base: Path, checkpoints: Sequence[Path]) -> np.ndarray:
    """The inner product of each pair of (checkpoint − base), holding one tensor at a time."""
    products = np.zeros((len(checkpoints), len(checkpoints)))
    with ExitStack() as stack:
        origin, *others = (_open(folder, stack) for folder in (base, *checkpoints))
        for folder, other in zip(checkpoints, others, strict=True):
            if _shapes(other) != _shapes(origin):
                raise InputError(f"the weights of {folder.name} do not have the tensors of {base.name}")
        for name in sorted(origin):
            start = origin[name].get_tensor(name).astype(np.float32, copy=False).ravel()
            deltas = [other[name].get_tensor(name).ravel() - start for other in others]
            for i, j in combinations_with_replacement(range(len(deltas)), 2):
                products[i, j] += np.einsum("k,k", deltas[i], deltas[j], dtype=np.float64)
    return products + np.triu(products, 1).T


def _open(folder: Path, stack: ExitStack) -> dict[str, safe_open]:
    """The open file that holds each floating-point tensor."""
    files = {}
    for path in sorted(folder.glob("*.safetensors")):
        try:
            file = stack.enter_context(safe_open(path, framework="numpy"))
        except SafetensorError as error:
            raise InputError(f"the weights of {folder.name} are damaged") from error
        for name in file.keys():  # noqa: SIM118
            dtype = file.get_slice(name).get_dtype()
            if dtype in _NUMPY_FLOATS:
                files[name] = file
            elif "F" in dtype:
                raise InputError(
                    f"the weights of {folder.name} are stored as {dtype}, which numpy cannot read"
                )
    if not files:
        raise InputError(f"the weights of {folder.name} are not in this folder")
    return files


def _shapes(files: dict[str, safe_open]) -> dict[str, list[int]]:
    return {name: file.get_slice(name).get_shape() for name, file in files.items()}
