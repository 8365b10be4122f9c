"""Reads files on all cores, and labels their paragraphs."""

import os
import pickle
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO

from pydantic import TypeAdapter

from hub_release.classify.loading import Answers, Classifier
from hub_release.core.progress import Progress, say, stage
from hub_release.predict.cache import OutputCache
from hub_release.predict.documents import FileFacts, InputDocument, Paragraph
from hub_release.predict.inputs import InputFile, UnusableInput, why_skipped

_MAX_READER_THREADS = 8
_BATCH_SIZE = 250
_ANSWERS_SCHEMA = TypeAdapter(list[Answers])


@dataclass
class LabelledFile:
    """A file whose documents wait in the run's temporary file, so that memory does not grow with them."""

    name: str  # as the outputs show it
    path: Path
    facts: FileFacts
    spool: IO[bytes]  # the temporary file, which all files of a run share
    part_offsets: list[int] = field(default_factory=list)  # where this file's parts start in it

    def add_part(self, documents: list[InputDocument]) -> None:
        """Append labelled documents to the temporary file."""
        self.part_offsets.append(self.spool.seek(0, os.SEEK_END))
        pickle.dump(documents, self.spool)

    def documents(self) -> Iterator[InputDocument]:
        """Read the documents back, one part at a time."""
        for offset in self.part_offsets:
            self.spool.seek(offset)
            yield from pickle.load(self.spool)

    def paragraphs(self) -> Iterator[Paragraph]:
        """Return the paragraphs of all documents, whatever their role."""
        return (paragraph for document in self.documents() for paragraph in document.paragraphs)


def label_files(
    paths: Mapping[str, Path],
    read: Callable[[Path], InputFile],
    classifier: Classifier,
    cache: OutputCache,
    spool: IO[bytes],
) -> tuple[list[LabelledFile], dict[str, str]]:
    """Read and label the files, which are given by name. Return them, and why any other was skipped."""
    files = []
    skipped = {}
    progress = Progress("files", len(paths))
    for index, (name, future) in enumerate(_read_ahead(paths, read)):
        with stage(f"Labelling {name}", index, index + 1, len(paths)):
            try:
                facts, parts = future.result()
            except Exception as error:  # however a reader fails on one file, the others are labelled
                skipped[name] = why_skipped(error, name, paths[name])
                say(f"Skipped: {skipped[name]}")
            else:
                file = LabelledFile(name, paths[name], facts, spool)
                for documents in parts:
                    _label_documents(documents, classifier, cache)
                    file.add_part(documents)
                files.append(file)
        progress.advance(note=name)
    if not files:
        first_cause = next(iter(skipped.values()))
        raise UnusableInput(f"Every file was skipped, so there is nothing to label. {first_cause}")
    return files, skipped


def _read_ahead(
    paths: Mapping[str, Path], read: Callable[[Path], InputFile]
) -> Iterator[tuple[str, Future[InputFile]]]:
    """Yield each file's name and future in order, while the next few files are already being read."""
    # Threads suffice, since each PDF is read in a process of its own.
    workers = min(os.cpu_count() or 1, _MAX_READER_THREADS)
    pool = ThreadPoolExecutor(workers)
    pending = deque[tuple[str, Future[InputFile]]]()
    try:
        for name, path in paths.items():
            pending.append((name, pool.submit(read, path)))
            if len(pending) > workers:
                yield pending.popleft()
        yield from pending
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _label_documents(documents: list[InputDocument], classifier: Classifier, cache: OutputCache) -> None:
    """Set `task_answers` on each paragraph of the body."""
    body = [paragraph for document in documents for paragraph in document.body]
    progress = Progress("paragraphs", len(body))
    for start in range(0, len(body), _BATCH_SIZE):
        batch = body[start : start + _BATCH_SIZE]
        texts = [paragraph.text for paragraph in batch]
        with stage("Labelling the paragraphs", start, start + len(batch), len(body)):
            predict = partial(classifier.predict, texts)
            batch_answers = cache.get([classifier.identity, texts], _ANSWERS_SCHEMA, predict)
        for paragraph, task_answers in zip(batch, batch_answers, strict=True):
            paragraph.task_answers = task_answers
        progress.advance(len(batch))
