"""Ask for a text for each seed in each style. A reply goes into a journal at once, so a kill loses none."""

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
from hub_release.corpus.datasheet import Tally
from hub_release.corpus.documents import Document
from hub_release.corpus.settings import CorpusSettings, Sampling
from hub_release.corpus.staging import STAGE
from hub_release.corpus.synthesis.client import ChatClient, NoReplyError
from hub_release.corpus.synthesis.prompts import Prompts, Seed
from hub_release.corpus.synthesis.server import serving

JOURNAL = "generations.jsonl"

# The filters' names in the data sheet.
_EMPTY = "empty replies"
_CUT_OFF = "cut-off replies"
_REPETITIVE = "repetitive replies"

_PHRASE_WORDS = 5
_MAX_REPEATED_PHRASE_SHARE = 0.3
_MAX_CONSECUTIVE_FAILURES = 8  # then the server is taken to be down


class Generation(Stored):
    """A request to the generator. With its reply, it is a line of the journal."""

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
    """Ask for the replies that the journal in `work` lacks. Return the journal, in the order of the seeds."""
    server = settings.server
    assert server is not None
    journal = work / JOURNAL
    (work / STAGE).mkdir(exist_ok=True)
    requests = list(_build_requests(seeds, prompts, server.model, settings.sampling))
    answered = _index_journal(journal)
    missing = [request for request in requests if request.id not in answered]
    if missing:
        progress = Progress("replies", len(requests), len(requests) - len(missing))
        with (
            serving(server, work / STAGE / "server.log") as url,
            closing(ChatClient(url, server, settings.sampling)) as client,
        ):
            failure = _send_requests(missing, client, server.concurrency, journal, progress)
        if failure:
            raise StepError(
                f"{len(requests) - progress.done:,} of {len(requests):,} requests got no reply from {url}: "
                f"{failure}. Check the server and run again: the other replies are kept."
            )
    _sort_journal(journal, requests, scratch=work / STAGE / JOURNAL)
    return journal


def read_usable_replies(journal: Path) -> tuple[Iterator[Document], Tally]:
    """Return the replies that are worth curating, and a tally of the others."""
    unusable = Tally(documents=Counter({_EMPTY: 0, _CUT_OFF: 0, _REPETITIVE: 0}))
    for document, defect in _read_replies(journal):
        if defect:
            unusable.count_read(document.text)
            unusable.drop(defect, document.id, document.text)
    usable = (document for document, defect in _read_replies(journal) if not defect)
    return usable, unusable


def _build_requests(
    seeds: Sequence[Seed], prompts: Prompts, model: str, sampling: Sampling
) -> Iterator[Generation]:
    for seed in seeds:
        for style in prompts.styles:
            request_id = f"{seed.id}/{style}"
            random_seed = zlib.crc32(f"{sampling.seed}:{request_id}".encode()) >> 1  # fits a signed int32
            yield Generation(
                id=request_id,
                seed_id=seed.id,
                seed_source=seed.source,
                style=style,
                model=model,
                sampling=sampling.model_dump() | {"seed": random_seed},
                system=prompts.system.strip(),
                prompt=prompts.render(style, seed.excerpt, seed.source),
            )


def _index_journal(journal: Path) -> dict[str, int]:
    """Return the offset of each reply's line, by its id. Cut away a line that a kill left unfinished."""
    offsets = {}
    offset = 0
    with journal.open("a+b") as file:
        file.seek(0)
        for line in file:
            if not line.endswith(b"\n"):
                file.truncate(offset)
                break
            with suppress(ValueError):  # a damaged line is asked for again
                offsets[Generation.model_validate_json(line).id] = offset
            offset += len(line)
    return offsets


def _sort_journal(journal: Path, requests: Sequence[Generation], scratch: Path) -> None:
    """Put the replies in the order of the requests, whatever the order in which they arrived."""
    offsets = _index_journal(journal)
    with journal.open("rb") as source, scratch.open("wb") as target:
        for request in requests:
            source.seek(offsets[request.id])
            target.write(source.readline())
        target.flush()
        os.fsync(target.fileno())
    scratch.replace(journal)


def _send_requests(
    requests: Sequence[Generation], client: ChatClient, concurrency: int, journal: Path, progress: Progress
) -> NoReplyError | None:
    """Send the requests, and append each reply to the journal. Return the last failure, if any."""
    lock = threading.Lock()
    last_failure = None
    consecutive_failures = 0

    def send(request: Generation) -> None:
        nonlocal last_failure, consecutive_failures
        if client.stopping.is_set():
            return
        try:
            reply = client.complete(request.system, request.prompt, request.sampling["seed"])
        except NoReplyError as error:
            with lock:
                last_failure = error
                consecutive_failures += 1
                if consecutive_failures >= _MAX_CONSECUTIVE_FAILURES:
                    client.stopping.set()
            return
        except BaseException:
            client.stopping.set()
            raise
        answered = request.model_copy(update={"reply": reply.text, "finish_reason": reply.finish_reason})
        with lock:
            file.write(answered.model_dump_json().encode() + b"\n")
            file.flush()
            consecutive_failures = 0
            progress.advance()

    with journal.open("ab") as file, ThreadPoolExecutor(concurrency) as pool:
        try:
            list(pool.map(send, requests))
        finally:
            client.stopping.set()
    return last_failure


def _read_replies(journal: Path) -> Iterator[tuple[Document, str | None]]:
    """Yield each reply with the name of the filter that drops it, if one does."""
    with journal.open("rb") as file:
        for line in file:
            generation = Generation.model_validate_json(line)
            # A server without a reasoning parser leaves a model's thoughts in front of its answer.
            text = generation.reply.rpartition("</think>")[2].strip()
            document = Document(generation.id, text, generation.style)
            yield document, _find_defect(text, generation.finish_reason)


def _find_defect(text: str, finish_reason: str) -> str | None:
    if finish_reason != "stop":
        return _CUT_OFF
    if not text:
        return _EMPTY
    words = text.lower().split()
    phrases = [tuple(words[start : start + _PHRASE_WORDS]) for start in range(len(words) - _PHRASE_WORDS + 1)]
    is_repetitive = len(set(phrases)) < (1 - _MAX_REPEATED_PHRASE_SHARE) * len(phrases)
    return _REPETITIVE if is_repetitive else None
