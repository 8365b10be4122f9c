"""The results that were merged into a release's dataset after its Space was published."""

from pathlib import Path

from hub_release.artifacts.release import SUBMITTED, Benchmark
from hub_release.artifacts.results import Result, load_results
from hub_release.core.progress import say_once

_ANSWER_SECONDS = 20


def newest_commit(dataset: str) -> str | None:
    from huggingface_hub import HfApi

    return HfApi().dataset_info(dataset, timeout=_ANSWER_SECONDS).sha


def with_submissions(results: list[Result], dataset: str, commit: str | None) -> list[Result]:
    """The results, and the dataset's submissions. One with other gold labels than its data is left out."""
    from huggingface_hub import snapshot_download

    pattern = f"results/{SUBMITTED}--*/*.json"
    folder = Path(snapshot_download(dataset, repo_type="dataset", revision=commit, allow_patterns=pattern))
    gold = {(each.task, each.data): each.gold for each in map(Benchmark.of, results)}
    accepted = []
    for result in load_results(folder) if folder.is_dir() else ():
        claimed = Benchmark.of(result)
        if (
            result.self_reported
            and gold.setdefault((claimed.task, claimed.data), claimed.gold) == claimed.gold
        ):
            accepted.append(result)
        elif result.self_reported:
            say_once(f"Left out: {result.model!r} on {result.task!r} has other gold labels than its data.")
    return results + accepted
