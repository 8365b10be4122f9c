"""Asks for every seed in every style. Each reply goes into a journal at once, so a kill loses none."""

import os
import threading
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from hub_release.core.errors import StepError
from hub_release.core.progress import Progress
from hub_release.core.records import Stored
from hub_release.corpus.curation import STAGE
from hub_release.corpus.datasheet import Tally
from hub_release.corpus.documents import Document
from hub_release.corpus.settings import CorpusSettings, Sampling
from hub_release.corpus.synthesis.client import ChatClient, Unanswered
from hub_release.corpus.synthesis.prompts import Prompts, Seed
from hub_release.corpus.synthesis.server import serving

JOURNAL = "generations.jsonl"
EMPTY, CUT_OFF, REPETITIVE = "empty replies", "cut-off replies", "repetitive replies"
_PHRASE_WORDS = 5
_MOST_REPEATED_SHARE = 0.3
_FAILURES_IN_A_ROW = 8  # then the server is taken to be down


class Generation(Stored):
    """A line of the journal."""

    id: str
    seed_id: str
    seed_source: str
    style: str
    model: str
    sampling: dict[str, Any]
    system: str
    prompt: str
    finish_reason: str = ""
    reply: str = ""


def generate(seeds: Sequence[Seed], prompts: Prompts, settings: CorpusSettings, work: Path) -> Path:
    """The journal, complete and in the order of the seeds."""
    assert settings.server is not None
    journal, stage = work / JOURNAL, work / STAGE
    stage.mkdir(exist_ok=True)
    places = _places(journal)
    requests = list(_requests(seeds, prompts, settings.server.model, settings.sampling))
    if missing := [request for request in requests if request.id not in places]:
        progress = Progress("replies", len(requests), len(requests) - len(missing))
        with (
            serving(settings.server, stage / "server.log") as url,
            closing(ChatClient(url, settings.server, settings.sampling)) as client,
        ):
            failure = _ask(missing, client, settings.server.concurrency, journal, progress)
        if failure:
            raise StepError(
                f"{len(requests) - progress.done:,} of {len(requests):,} requests got no reply from {url}: "
                f"{failure}. Check the server and run again: the other replies are kept."
            )
        places = _places(journal)
    ordered = stage / JOURNAL
    with journal.open("rb") as source, ordered.open("wb") as target:
        for request in requests:
            source.seek(places[request.id])
            target.write(source.readline())
        target.flush()
        os.fsync(target.fileno())
    return ordered.replace(journal)


def _requests(
    seeds: Sequence[Seed], prompts: Prompts, model: str, sampling: Sampling
) -> Iterator[Generation]:
    for seed in seeds:
        for style in prompts.styles:
            id = f"{seed.id}/{style}"
            own_seed = zlib.crc32(f"{sampling.seed}:{id}".encode()) >> 1
            yield Generation(
                id=id,
                seed_id=seed.id,
                seed_source=seed.source,
                style=style,
                model=model,
                sampling=sampling.model_dump() | {"seed": own_seed},
                system=prompts.system.strip(),
                prompt=prompts.render(style, seed.excerpt, seed.source),
            )


def _places(journal: Path) -> dict[str, int]:
    """Where each reply starts. A line that a kill left unfinished is cut away, and asked for again."""
    places, start = {}, 0
    with journal.open("a+b") as file:
        file.seek(0)
        for line in file:
            if not line.endswith(b"\n"):
                file.truncate(start)
                break
            with suppress(ValueError):
                places[Generation.model_validate_json(line).id] = start
            start += len(line)
    return places


def _ask(
    requests: Sequence[Generation], client: ChatClient, concurrency: int, journal: Path, progress: Progress
) -> Unanswered | None:
    """Returns the last failure, if any request is still without a reply."""
    lock = threading.Lock()
    failure, in_a_row = None, 0

    def ask(request: Generation) -> None:
        nonlocal failure, in_a_row
        if client.stopping.is_set():
            return
        try:
            reply = client.complete(request.system, request.prompt, request.sampling["seed"])
        except Unanswered as error:
            with lock:
                failure, in_a_row = error, in_a_row + 1
                if in_a_row >= _FAILURES_IN_A_ROW:
                    client.stopping.set()
            return
        except BaseException:
            client.stopping.set()
            raise
        answered = request.model_copy(update={"reply": reply.text, "finish_reason": reply.finish_reason})
        with lock:
            file.write(answered.model_dump_json().encode() + b"\n")
            file.flush()
            in_a_row = 0
            progress.advance()

    with journal.open("ab") as file, ThreadPoolExecutor(concurrency) as pool:
        try:
            list(pool.map(ask, requests))
        finally:
            client.stopping.set()
    return failure


def usable_replies(journal: Path) -> tuple[Iterator[Document], Tally]:
    """The replies that are worth curating, and the count of the others."""
    tally = Tally(documents=Counter(dict.fromkeys((EMPTY, CUT_OFF, REPETITIVE), 0)))
    for document, fault in _judged(journal):
        if fault:
            tally.read(document.text)
            tally.drop(fault, document.id, document.text)
    return (document for document, fault in _judged(journal) if not fault), tally


def _judged(journal: Path) -> Iterator[tuple[Document, str | None]]:
    with journal.open("rb") as file:
        for line in file:
            generation = Generation.model_validate_json(line)
            # A server without a reasoning parser leaves a model's thoughts in front of its answer.
            text = generation.reply.rpartition("</think>")[2].strip()
            yield Document(generation.id, text, generation.style), _fault(text, generation.finish_reason)


def _fault(text: str, finish_reason: str) -> str | None:
    if finish_reason != "stop":
        return CUT_OFF
    if not text:
        return EMPTY
    words = text.lower().split()
    phrases = list(zip(*(words[start:] for start in range(_PHRASE_WORDS)), strict=False))
    return REPETITIVE if len(set(phrases)) < (1 - _MOST_REPEATED_SHARE) * len(phrases) else None
