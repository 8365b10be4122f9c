"""The files with which a release describes itself on the Hub."""

from collections.abc import Iterable
from typing import Self

from hub_release.core.files import Stored, hash_value
from hub_release.core.results import Result
from hub_release.core.settings import Settings

RELEASE = "release.json"
BENCHMARKS = "benchmarks.json"
SUBMITTED = "submitted"  # the start of a submission's folder under results/


class ReleaseRecord(Stored):
    """In every repository: the SHA-256 of each other file that the release put there."""

    study: str
    tag: str
    files: dict[str, str]


class Benchmark(Settings):
    """One task as the release scored it. All but `task` and `protocol_name` are hashes."""

    task: str
    data: str
    gold: str
    protocol: str
    protocol_name: str

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls(
            task=result.task,
            data=result.data.hash,
            gold=hash_value([result.kind, result.labels, result.gold]),
            protocol=result.protocol.hash,
            protocol_name=result.protocol.name,
        )


class Benchmarks(Stored):
    """In the results dataset: what a submission is checked against."""

    demo: bool
    benchmarks: list[Benchmark]

    @classmethod
    def of(cls, results: Iterable[Result], demo: bool) -> Self:
        return cls(demo=demo, benchmarks=list(dict.fromkeys(map(Benchmark.of, results))))


def as_bytes(record: Stored) -> bytes:
    return (record.model_dump_json(indent=1) + "\n").encode()
