"""Curation and synthesis outside a study. They run the same step that a study does."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hub_release.core.bundled import bundled
from hub_release.core.errors import InputError
from hub_release.core.settings import parse, read_yaml
from hub_release.core.steps import run_alone
from hub_release.core.tasks import default_tasks, load_tasks
from hub_release.corpus.datasheet import DataSheet
from hub_release.corpus.settings import CorpusSettings, Kind
from hub_release.corpus.steps import KEYWORDS, corpus_step

Location = str | Path


def curate_corpus(
    inputs: Location | Sequence[Location],
    out: Location,
    *,
    kind: Kind = "academic",
    data: Location | None = None,
    tasks: Sequence[Location] | None = None,
    workers: int | None = None,
    **settings: Any,
) -> DataSheet:
    """Curate files and folders, or with no `inputs` a Hub `dataset=`, into `out`.

    `tasks` are the benchmarks to decontaminate against: all the default ones, unless it is given.
    `settings` are the keys of `CorpusSettings`. Unlike in a study, `keywords` defaults to a bundled list.
    """
    sources = [str(path) for path in ([inputs] if isinstance(inputs, Location) else inputs)]
    for source in sources:
        if Path(out).resolve().is_relative_to(Path(source).resolve()):
            raise InputError(
                f"{out} lies in the input {source}, and would be read back. Choose another --out."
            )
    keywords = read_yaml(bundled(KEYWORDS) / "defaults.yaml").get(kind)
    content = {"kind": kind, "sources": sources, "keywords": keywords} | settings
    return _run(parse(CorpusSettings, content, "curate"), Path(out), None, data, tasks, workers)


def synthesize_corpus(
    corpus: Location,
    out: Location,
    *,
    server: dict[str, Any],
    data: Location | None = None,
    tasks: Sequence[Location] | None = None,
    workers: int | None = None,
    **settings: Any,
) -> DataSheet:
    """Write a synthetic corpus into `out`, from excerpts of the curated `corpus`.

    `server` holds the keys of `Server`, such as `model` and `url`. The rest is as for `curate_corpus`.
    """
    if Path(out).resolve() == Path(corpus).resolve():
        raise InputError(f"{out} is the corpus of seeds, which would be lost. Choose another --out.")
    if not any(Path(corpus).glob("*.parquet")):
        raise InputError(f"{corpus} holds no corpus. Give the --out of `hub-release curate`.")
    content = {"kind": "synthetic", "seeds_from": str(corpus), "server": server} | settings
    return _run(parse(CorpusSettings, content, "synthesize"), Path(out), Path(corpus), data, tasks, workers)


def _run(
    settings: CorpusSettings,
    out: Path,
    seeds: Path | None,
    data: Location | None,
    tasks: Sequence[Location] | None,
    workers: int | None,
) -> DataSheet:
    step = corpus_step(
        settings.kind,
        settings,
        out,
        root=Path(),
        beside=Path(),
        benchmarks=load_tasks(default_tasks() if tasks is None else tasks),
        data=None if data is None else Path(data),
        seeds=seeds,
        workers=workers,
    )
    run_alone(step)
    return DataSheet.of(step.folder)
