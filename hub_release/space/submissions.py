"""The results that were merged into a release's dataset after its Space was published."""

from pathlib import Path

from huggingface_hub import HfApi, snapshot_download

from hub_release.artifacts.release import SUBMITTED, Benchmark
from hub_release.artifacts.results import Result, load_results
from hub_release.core.progress import say_once

_TIMEOUT_SECONDS = 20


def newest_commit(dataset: str) -> str | None:
    """Ask the Hub for the dataset's latest commit."""
    return HfApi().dataset_info(dataset, timeout=_TIMEOUT_SECONDS).sha


def with_submissions(results: list[Result], dataset: str, commit: str | None) -> list[Result]:
    """Add the dataset's submissions to the results. One with other gold labels than its data is left out."""
    pattern = f"results/{SUBMITTED}--*/*.json"
    folder = Path(snapshot_download(dataset, repo_type="dataset", revision=commit, allow_patterns=pattern))
    gold = {(benchmark.task, benchmark.data): benchmark.gold for benchmark in map(Benchmark.of, results)}
    downloaded = load_results(folder) if folder.is_dir() else []
    accepted = []
    for result in (result for result in downloaded if result.self_reported):
        claimed = Benchmark.of(result)
        # The first submission on new data sets its gold labels.
        if gold.setdefault((claimed.task, claimed.data), claimed.gold) == claimed.gold:
            accepted.append(result)
        else:
            say_once(f"Left out: {result.model!r} on {result.task!r} has other gold labels than its data.")
    return results + accepted
