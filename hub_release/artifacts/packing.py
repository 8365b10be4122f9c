"""Packs results into one file for each model, as they ship in eval/measured.

python -m hub_release.artifacts.packing runs/evaluate eval/measured
"""

import argparse
import gzip
import shutil
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from hub_release.artifacts.layout import Layout
from hub_release.artifacts.results import Result, packed_path, read_packed, read_results
from hub_release.core.errors import InputError
from hub_release.core.files import write_atomically
from hub_release.core.records import MANIFEST

_UNSHIPPED_DETAILS = ("confidence", "row_numbers")  # they are large, and only serve to list a model's errors


def add_to_board(source: Path, board: Path) -> list[Path]:
    """Add the results under `source` to `board`, and return the files that were written.

    The results of `evaluate` join the board's. A study from `run` replaces the subfolder with its name.
    """
    layout = Layout(source)
    results = _read_or_refuse(source)
    if not results:
        raise InputError(f"{source} holds no results. Give the --out of `run` or `evaluate`.")
    baselines = _read_or_refuse(layout.baselines) if layout.baselines.is_dir() else []
    if not layout.study_file.is_file():
        return _pack([*results, *baselines], board)

    target = Layout(board / layout.study().name)
    if target.root.resolve() == source.resolve():
        raise InputError(f"{source} is already on the board.")
    if target.study_file.is_file():
        shutil.rmtree(target.root)
    written = _pack(results, target.results) + _pack(baselines, target.baselines)
    shutil.copyfile(layout.study_file, target.study_file)
    for name in ("verdicts", "report"):
        if (source / name).is_dir():
            shutil.copytree(source / name, target.root / name, ignore=shutil.ignore_patterns(MANIFEST))
    return written


def _read_or_refuse(folder: Path) -> list[Result]:
    """Read a folder's results, and refuse all of them if one is damaged."""
    results, problems = read_results(folder)
    if problems:
        raise InputError(f"Nothing was added. {problems[0]}")
    return results


def _pack(results: Iterable[Result], folder: Path) -> list[Path]:
    """Write each model's file. Its new results replace those of the same suite and protocol name."""
    by_path = defaultdict(list)
    for result in results:
        details = {key: value for key, value in result.details.items() if key not in _UNSHIPPED_DETAILS}
        by_path[packed_path(folder, result.model)].append(result.model_copy(update={"details": details}))
    for path, new_results in by_path.items():
        replaced = {_suite_and_protocol(result) for result in new_results}
        old_results = read_packed(path) if path.is_file() else []
        packed = [
            result for result in old_results if _suite_and_protocol(result) not in replaced
        ] + new_results
        packed.sort(key=lambda result: (_suite_and_protocol(result), result.task, result.seed))
        lines = b"".join(result.as_bytes(indent=None) for result in packed)
        write_atomically(path, gzip.compress(lines, mtime=0))  # with no date, equal results give equal bytes
    return list(by_path)


def _suite_and_protocol(result: Result) -> tuple[str, str]:
    return result.suite or "", result.protocol.name


def main() -> None:
    """Pack the folder that the command line names, and print the files that were written."""
    parser = argparse.ArgumentParser(description="Add the results of `evaluate` or `run` to a board.")
    parser.add_argument("source", type=Path, help="The --out of `evaluate` or `run`.")
    parser.add_argument("board", type=Path, help="The folder of packed results, such as eval/measured.")
    arguments = parser.parse_args()
    try:
        print(*add_to_board(arguments.source, arguments.board), sep="\n")
    except InputError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
