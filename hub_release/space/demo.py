"""The demo's endpoints, which the page and `gradio_client` call through Gradio's queue."""

import asyncio
import re
import secrets
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any, TypeVar

import gradio as gr
from fastapi import HTTPException
from fastapi.responses import FileResponse

from hub_release.artifacts.study import MASK
from hub_release.core.errors import HubReleaseError
from hub_release.core.progress import format_duration
from hub_release.space import answering
from hub_release.space.answering import USE_PREDICT
from hub_release.space.choices import ClassifierChoice, MaskChoice, classifier_choices, mask_choices
from hub_release.space.snapshot import Snapshot
from hub_release.space.worker import Worker

MAX_FILES = 5
MAX_MB = 50  # of one request's files, in all
MAX_TEXT_CHARACTERS = 20_000
MAX_SENTENCE_CHARACTERS = 1_000  # also of the questions, in all
MAX_SECONDS = 600
KEPT_SECONDS = 3600
WORKERS = 2
_SUFFIXES = (".pdf", ".docx", ".html", ".htm", ".txt", ".md")
_ENDPOINTS = ("label", "report", "fill_mask")
_REPORT_PREFIX = "report-"

Choice = TypeVar("Choice", ClassifierChoice, MaskChoice)


class Demo:
    """The models that visitors can try, and the workers that run them."""

    def __init__(
        self, snapshot: Snapshot, own_models: Mapping[str, str], data: Path | None, uploads: Path
    ) -> None:
        """Offer the snapshot's models after those of `serve --model`. `uploads` is Gradio's cache."""
        self._classifiers = classifier_choices(snapshot, own_models)
        self._mask_models = mask_choices(snapshot)
        self._recommended = snapshot.release.recommended
        self._data = data
        self._uploads = uploads.resolve()
        self._workers: list[Worker] = []
        # The worker that was used last is taken first, since it has its models loaded.
        self._idle_workers = asyncio.LifoQueue[Worker]()

    @property
    def is_empty(self) -> bool:
        """Whether there is no model to offer."""
        return not (self._classifiers or self._mask_models)

    @property
    def form(self) -> dict[str, Any]:
        """What the page offers."""
        return {
            "classifiers": self._classifiers,
            "mask_models": self._mask_models,
            "mask_pair": self._default_mask_pair(),
            "endpoints": _ENDPOINTS,
            "suffixes": _SUFFIXES,
            "max_bytes": MAX_MB * 10**6,
            "limits": f"Up to {MAX_FILES} files, with {MAX_MB} MB in all. "
            f"They are deleted after {KEPT_SECONDS // 60} minutes.",
        }

    def start(self, server: gr.Server) -> None:
        """Add the endpoints to the server, and start the workers."""
        for name in _ENDPOINTS:
            server.api(getattr(self, name), name=name, concurrency_limit=WORKERS, concurrency_id="models")
        server.get("/reports/{token}")(self._show_report)
        for _ in range(WORKERS):
            worker = Worker(self._uploads)
            self._workers.append(worker)
            self._idle_workers.put_nowait(worker)
        Thread(target=self._delete_old_files_forever, daemon=True).start()

    def close(self) -> None:
        """End the workers."""
        for worker in self._workers:
            worker.close()

    async def label(self, text: str, model: str = "") -> dict:
        """Label each paragraph of a text. Empty lines separate paragraphs."""
        choice = _choose(model, self._classifiers)
        _check_text(text, "text", MAX_TEXT_CHARACTERS)
        return await self._run(partial(answering.label_text, choice, self._data, text))

    async def report(self, files: list[gr.FileData], model: str = "", questions: str = "") -> dict:
        """Write predict's report on some documents. Questions are given one on each line."""
        choice = _choose(model, self._classifiers)
        _check_text(questions, "questions", MAX_SENTENCE_CHARACTERS)
        documents = self._name_uploads(files)
        token = secrets.token_hex(16)
        folder = self._uploads / f"{_REPORT_PREFIX}{token}"
        work = partial(
            answering.predict_uploads, choice, self._data, documents, questions.splitlines(), folder
        )
        try:
            report = await self._run(work)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        return {
            "model": choice.name,
            "documents": list(documents),
            "warnings": report.warnings,
            "report": f"reports/{token}",
            "files": {path.name: gr.FileData(path=str(path)).model_dump() for path in report.files},
        }

    async def fill_mask(self, sentence: str, first: str = "", second: str = "") -> dict:
        """Give two models' likeliest words for the [MASK] in a sentence."""
        default_first, default_second = self._default_mask_pair()
        names = dict.fromkeys([str(first or default_first), str(second or default_second)])
        choices = [_choose(name, self._mask_models) for name in names]
        _check_text(sentence, "sentence", MAX_SENTENCE_CHARACTERS)
        if sentence.count(MASK) != 1:
            raise _refusal(f"Write {MASK} once, where the missing word is.")
        return await self._run(partial(answering.fill_masks, choices, sentence))

    async def _run(self, work: Callable[[], Any]) -> Any:
        worker = await self._idle_workers.get()
        try:
            async with asyncio.timeout(MAX_SECONDS):
                return await worker.run(work, gr.Progress())
        except TimeoutError as error:
            raise _refusal(
                f"The work was stopped after {format_duration(MAX_SECONDS)}. {USE_PREDICT}"
            ) from error
        except HubReleaseError as error:
            raise _refusal(str(error)) from error
        finally:
            self._idle_workers.put_nowait(worker)

    def _default_mask_pair(self) -> tuple[str, str]:
        """Set the recommended model beside the base, or else beside the first of the others."""
        names = [choice.name for choice in self._mask_models] or [""]
        second = self._recommended if self._recommended in names else names[-1]
        first = "base" if "base" in names else next((name for name in names if name != second), second)
        return first, second

    def _name_uploads(self, files: Any) -> dict[str, Path]:
        """Check the uploaded files, and give each a name that any file system takes."""
        if not isinstance(files, list) or not files:
            raise _refusal("Choose one or more documents.")
        if len(files) > MAX_FILES:
            raise _refusal(f"There are {len(files)} files, over the limit of {MAX_FILES}. {USE_PREDICT}")
        documents: dict[str, Path] = {}
        for file in files:
            path = Path(str(file.get("path")) if isinstance(file, dict) else "").resolve()
            if not (path.is_relative_to(self._uploads) and path.is_file()):
                raise _refusal("A document was not uploaded, or has been deleted. Upload it again.")
            safe_name = Path(re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", path.name).lstrip("._~$"))
            if safe_name.suffix.lower() not in _SUFFIXES:
                raise _refusal(
                    f"{safe_name} is not one of the files that the demo reads: {', '.join(_SUFFIXES)}."
                )
            if safe_name.name.casefold() in map(str.casefold, documents):
                raise _refusal(f"Two files are called {safe_name}. Rename one.")
            documents[safe_name.name] = path
        if sum(path.stat().st_size for path in documents.values()) > MAX_MB * 10**6:
            raise _refusal(f"These files are over the limit of {MAX_MB} MB. {USE_PREDICT}")
        return documents

    def _show_report(self, token: str) -> FileResponse:
        """Serve a report as a page. Gradio's own route would offer it only as a download."""
        path = answering.report_page(self._uploads / f"{_REPORT_PREFIX}{token}")
        if not (token.isalnum() and path.is_file()):
            raise HTTPException(
                404, f"This report is gone: reports are kept for {format_duration(KEPT_SECONDS)}."
            )
        return FileResponse(path)

    def _delete_old_files_forever(self) -> None:
        while True:
            time.sleep(60)
            delete_old_files(self._uploads)


def delete_old_files(uploads: Path) -> None:
    """Delete the folder of each upload and report that has had its time."""
    for folder in uploads.glob("*/"):
        with suppress(FileNotFoundError):  # a failed request deletes its own folder
            if time.time() - folder.stat().st_mtime > KEPT_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)


def _refusal(message: str) -> gr.Error:
    return gr.Error(message, print_exception=False)


def _choose(name: str, choices: Sequence[Choice]) -> Choice:
    """Find the choice of that name. No name means the first."""
    for choice in choices:
        if not name or choice.name == name:
            return choice
    offered = ", ".join(choice.name for choice in choices)
    raise _refusal(f"Choose one of these models: {offered}." if choices else "No model here can do this.")


def _check_text(text: Any, field: str, limit: int) -> None:
    if not isinstance(text, str):
        raise _refusal(f"Give the {field} as one string.")
    if len(text) > limit:
        raise _refusal(f"The {field} may have {limit:,} characters, and not {len(text):,}. {USE_PREDICT}")
