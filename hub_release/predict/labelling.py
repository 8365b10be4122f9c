"""Reads files on all cores, labels them one by one, and keeps each in the store."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from hub_release import __version__
from hub_release.classify.loading import Classifier
from hub_release.core.files import hash_value
from hub_release.core.progress import Progress, counted, say, stage
from hub_release.core.records import FileRecord
from hub_release.predict.documents import Document, FileFacts, Paragraph
from hub_release.predict.inputs import InputFile, UnusableInput, read_file, why_skipped
from hub_release.predict.store import Store

_VERSION = 3  # raise it when the same file and model would give other stored documents
_MOST_READERS = 8
_PARAGRAPHS_A_STAGE = 250  # as many as the classifier takes at once


class LabelledFile(NamedTuple):
    name: str
    facts: FileFacts
    key: str
    path: Path


class _Reading(NamedTuple):
    key: str
    saved: FileRecord
    file: InputFile | None  # None if it is in the store


@dataclass
class PredictionRun:
    """The labelled files of one run, whose documents are in the store, and the files that were skipped."""

    store: Store
    load_classifier: Callable[[], Classifier]  # cached, and not called until a file has been read
    model_identity: str
    text_column: str | None
    max_pages: float = math.inf
    files: list[LabelledFile] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # why, by file

    def run(self, paths: Mapping[str, Path]) -> None:
        finished, progress, reused = self.store.finished(), Progress("files", len(paths)), 0
        for at, (name, reading) in enumerate(self._read_ahead(paths, set(finished))):
            try:
                with stage(f"Reading {name}", at, at + 0.2, len(paths)):
                    key, saved, found = reading.result()
            except Exception as error:  # whatever a reader makes of one odd file, the others are labelled
                self._skip(name, why_skipped(error, name, paths[name]))
            else:
                with stage(f"Labelling {name}", at + 0.2, at + 1, len(paths)):
                    is_unchanged = partial(_is_unchanged, paths[name], saved)
                    was_changed = found and not self._label(name, key, found, is_unchanged)
                if was_changed:
                    self._skip(name, f"{name} was changed while it was being read. Run again.")
                else:
                    reused += not found
                    self.files.append(
                        LabelledFile(name, found.facts if found else finished[key], key, paths[name])
                    )
            progress.advance(note=name)
        if not self.files:
            cause = next(iter(self.skipped.values()))
            raise UnusableInput(f"Every file was skipped, so there is nothing to label. {cause}")
        if reused:
            say(f"Reused the labels of {reused:,} of {counted(len(self.files), 'file')}.")

    def documents(self, file: LabelledFile) -> Iterator[Document]:
        return self.store.documents(file.key)

    def notes(self) -> list[str]:
        """What could not be read in the labelled files."""
        return [note for file in self.files for note in file.facts.notes(file.name)]

    def _read_ahead(
        self, paths: Mapping[str, Path], finished: set[str]
    ) -> Iterator[tuple[str, Future[_Reading]]]:
        """Threads suffice, since each PDF is read in a process of its own."""

        def read(path: Path) -> _Reading:
            saved = FileRecord.of(path)
            reader = [_VERSION, __version__, path.suffixes[-2:], self.text_column]
            key = hash_value([reader, self.model_identity, saved.sha256])
            return _Reading(
                key, saved, None if key in finished else read_file(path, self.text_column, self.max_pages)
            )

        workers = min(os.cpu_count() or 1, _MOST_READERS)
        pool, waiting = ThreadPoolExecutor(workers), deque[tuple[str, Future[_Reading]]]()
        try:
            for name, path in paths.items():
                waiting.append((name, pool.submit(read, path)))
                if len(waiting) > workers:
                    yield waiting.popleft()
            yield from waiting
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _skip(self, name: str, cause: str) -> None:
        self.skipped[name] = cause
        say(f"Skipped: {cause}")

    def _label(self, name: str, key: str, file: InputFile, is_unchanged: Callable[[], bool]) -> bool:
        """False if the file changed: a table is read as it is labelled, and its key is of the old rows."""
        progress = Progress("rows")
        try:
            for number, documents in enumerate(file.parts):
                if not is_unchanged():
                    return False
                if not self.store.has_part(key, number):
                    self._label_paragraphs(name, [each for document in documents for each in document.body])
                    self.store.add_part(key, number, documents)
                if documents[0].row:
                    progress.advance(len(documents))
        except Exception:
            if is_unchanged():  # or else the reader met a half-saved file
                raise
        if is_whole := is_unchanged():
            self.store.finish(key, file.facts)
        return is_whole

    def _label_paragraphs(self, name: str, body: list[Paragraph]) -> None:
        progress = Progress("paragraphs", len(body))
        for start in range(0, len(body), _PARAGRAPHS_A_STAGE):
            batch = body[start : start + _PARAGRAPHS_A_STAGE]
            with stage(f"Labelling {name}", start, start + len(batch), len(body)):
                answers = self.load_classifier().label([paragraph.text for paragraph in batch])
                for paragraph, own in zip(batch, answers, strict=True):
                    paragraph.answers = own
            progress.advance(len(batch))


def _is_unchanged(path: Path, saved: FileRecord) -> bool:
    return path.is_file() and FileRecord.of(path, saved) == saved
