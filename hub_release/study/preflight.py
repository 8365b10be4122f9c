"""The checks before a study's long work starts, so that whatever can be refused is refused at once."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from hub_release.artifacts.models import resolve_model
from hub_release.core.errors import InputError
from hub_release.core.files import caching_reads
from hub_release.core.progress import format_size
from hub_release.core.steps import Step, check_folder
from hub_release.corpus.synthesis.server import fetch_weights
from hub_release.merge.recipes import BASE
from hub_release.study.base import locate_model
from hub_release.study.downloads import cache_needed, check_generators_fit, servers_to_start
from hub_release.study.estimates import disk_needed
from hub_release.study.execution import protect_pretraining, read_statuses
from hub_release.study.graph import Graph
from hub_release.study.model_checks import check_models


@caching_reads()
def check_pending_steps(graph: Graph, steps: Sequence[Step], redo: bool, on_cluster: bool) -> list[Step]:
    """Check that the steps which are not done can run, and return them. The quick checks come first."""
    statuses = read_statuses(steps)
    pending = [step for step in steps if statuses[step].state != "done"]
    if not pending:
        return []
    # A job's `setup` may provide the generator's server, which this machine then need not have.
    job_provides_server = on_cluster and graph.study.slurm.resources("synthesize").setup
    for step in pending:
        check_folder(step)
        if not step.slow_check and not (step.kind == "synthesize" and job_provides_server):
            step.check()
    protect_pretraining(statuses, redo)
    check_generators_fit(graph, pending)
    if graph.study.base.model and graph.models[BASE] in pending:
        resolve_model(locate_model(graph.study.base.model, graph.config_dir))  # the disk check needs its size
    check_disk(graph, pending, on_cluster)

    for step in pending:
        if step.slow_check:
            step.check()
    check_models(graph, pending)
    for server in servers_to_start(graph, pending).values():
        fetch_weights(server)  # now, so that no GPU waits for the download
    check_generators_fit(graph, pending)  # again, by the true size of the files
    return pending


def check_disk(graph: Graph, steps: Sequence[Step], at_once: bool = False) -> None:
    """Refuse steps whose files or downloads would fill a disk."""
    from huggingface_hub import constants

    root = graph.layout.root
    cache = Path(constants.HF_HUB_CACHE).absolute()
    needed_bytes = disk_needed(graph, steps, at_once)
    download_bytes = cache_needed(graph, steps)
    if _nearest_existing(root).stat().st_dev == _nearest_existing(cache).stat().st_dev:
        needed_bytes += download_bytes
    elif download_bytes > _free_bytes(cache):
        raise InputError(
            f"The steps to do download about {format_size(download_bytes)}, and the disk of {cache} has "
            f"{format_size(_free_bytes(cache))} free. "
            "Free some space, or set HF_HOME to a folder on a larger disk."
        )
    if needed_bytes > _free_bytes(root):
        raise InputError(
            f"The steps to do need about {format_size(needed_bytes)}, and the disk of {root} has "
            f"{format_size(_free_bytes(root))} free. "
            "Free some space, choose another --out, or do less with --until."
        )


def _free_bytes(folder: Path) -> int:
    return shutil.disk_usage(_nearest_existing(folder)).free


def _nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if path.exists())
