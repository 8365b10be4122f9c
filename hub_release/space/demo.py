"""The demo's routes: `predict`'s report for uploaded documents, and masks filled side by side.

Input is checked as it arrives, so that a refusal never waits for a model.
"""

import math
import re
import secrets
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, File, Form, UploadFile
from fastapi.responses import FileResponse

from hub_release.artifacts.study import MASK
from hub_release.core.errors import InputError
from hub_release.predict.inputs import read_file, why_skipped
from hub_release.predict.questions import all_questions
from hub_release.readers.pdf import page_count
from hub_release.space.jobs import KEPT_SECONDS, Job, Jobs
from hub_release.space.snapshot import Snapshot

MAX_FILES, MAX_PAGES, MAX_MB = 5, 200, 50  # of one request, in all
MAX_TEXT_MB = 5  # of a file that is no PDF, since it is read to be counted
MAX_CHARACTERS = 1_000  # of a sentence, or of the questions
_CHARACTERS_A_PAGE = 3_000
_SUFFIXES = (".pdf", ".docx", ".html", ".htm", ".txt", ".md")
_USE_PREDICT = "For more, install hub-release and use its predict command."
Text = Annotated[str, Form()]


class Demo:
    def __init__(self, snapshot: Snapshot, own: Mapping[str, str], data: Path | None, home: Path) -> None:
        """`own` are the classifiers of `serve --model`, by name. Jobs keep their files under `home`."""
        self.snapshot, self.own, self.data, self.home = snapshot, own, data, home
        self.analysts = {
            **own,
            **{name: snapshot.models[name] for name in snapshot.analysts if name not in own},
        }
        self.jobs, self.routes = Jobs(), APIRouter(prefix="/demo")
        self.routes.post("/report")(self.report)
        self.routes.post("/mask")(self.mask)
        self.routes.get("/{key}")(self.status)
        self.routes.post("/{key}/ask")(self.ask)
        self.routes.post("/{key}/cancel")(self.cancel)
        self.routes.get("/{key}/{name}")(self.download)

    @property
    def form(self) -> dict[str, Any]:
        """What the page offers."""
        names, recommended = list(self.snapshot.models), self.snapshot.release.recommended
        second = recommended if recommended in names else next(reversed(names), None)
        first = "base" if "base" in names else next((name for name in names if name != second), second)
        return {
            "analysts": list(self.analysts),
            "analyst": next(iter(self.own), recommended),
            "models": names,
            "pair": [first, second],
            "suffixes": _SUFFIXES,
            "max_bytes": MAX_MB * 10**6,
            "max_characters": MAX_CHARACTERS,
            "limits": f"Up to {MAX_FILES} files, with {MAX_PAGES} pages and {MAX_MB} MB in all. "
            f"They are deleted {KEPT_SECONDS // 60} minutes after the work ends.",
        }

    def report(
        self,
        model: Text,
        text: Text = "",
        questions: Text = "",
        files: Annotated[list[UploadFile] | None, File()] = None,
    ) -> dict[str, Any]:
        request = {"name": model, "model": _chosen(model, self.analysts), "ask": _questions(questions)}

        def job_in(folder: Path) -> Job:
            paths = _saved(files or [], text, folder / "in")
            _check_length(paths)
            title = f"{', '.join(path.name for path in paths)}, labelled by {model}"
            return Job(folder, title, request | {"folder": str(folder), "data": self.data and str(self.data)})

        return self._start(job_in)

    def mask(self, first: Text, second: Text, sentence: Text = "") -> dict[str, Any]:
        if len(sentence) > MAX_CHARACTERS:
            raise InputError(f"The sentence is over {MAX_CHARACTERS:,} characters. Shorten it.")
        if sentence.count(MASK) != 1:
            raise InputError(f"Write {MASK} once, where the missing word is.")
        models = [(name, _chosen(name, self.snapshot.models)) for name in dict.fromkeys([first, second])]
        return self._start(lambda folder: Job(folder, sentence, {"models": models, "sentence": sentence}))

    def ask(self, key: str, questions: Text = "") -> dict[str, Any]:
        """The same documents again, whose labels are reused."""
        job = self.jobs.find(key)
        if job.state != "done" or "ask" not in job.request or not questions.strip():
            raise InputError("Write a question, once the report is there.")
        request = job.request | {"ask": _questions("\n".join([questions, *job.request["ask"]]))}

        def job_in(folder: Path) -> Job:
            shutil.copytree(job.folder, folder)
            return Job(folder, job.title, request | {"folder": str(folder)})

        return self._start(job_in)

    def status(self, key: str) -> dict[str, Any]:
        job = self.jobs.find(key)
        return {"id": key} | {
            name: getattr(job, name) for name in ("title", "state", "message", "share", "result")
        }

    def cancel(self, key: str) -> dict[str, Any]:
        self.jobs.find(key).end("cancelled", "Cancelled.")
        return self.status(key)

    def download(self, key: str, name: str) -> FileResponse:
        job = self.jobs.find(key)
        if not isinstance(job.result, dict) or name not in job.result["files"]:
            raise InputError("This result has no such file.")
        return FileResponse(job.folder / "out" / name)

    def _start(self, job_in: Callable[[Path], Job]) -> dict[str, Any]:
        folder = self.home / secrets.token_hex(16)
        try:
            self.jobs.add(job_in(folder))
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        return self.status(folder.name)


def _chosen(name: str, offered: Mapping[str, str]) -> str:
    if name not in offered:
        raise InputError("Choose one of the models in the list.")
    return offered[name]


def _questions(text: str) -> list[str]:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The questions are over {MAX_CHARACTERS:,} characters in all. {_USE_PREDICT}")
    return all_questions([line for line in text.splitlines() if line.strip()], None)


def _saved(files: Sequence[UploadFile], text: str, folder: Path) -> list[Path]:
    if len(files) > MAX_FILES:
        raise InputError(f"There are {len(files)} files, over the limit of {MAX_FILES}. {_USE_PREDICT}")
    folder.mkdir(parents=True)
    if text.strip():
        (folder / "Pasted text.txt").write_bytes(text.encode())
    for file in files:
        given = Path(re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", file.filename or "").lstrip("._~$"))
        if given.suffix.lower() not in _SUFFIXES:
            raise InputError(
                f"{given.name} is not one of the files that the demo reads: {', '.join(_SUFFIXES)}."
            )
        path = folder / f"{given.stem.encode()[:200].decode(errors='ignore')}{given.suffix}"
        if path.exists():
            raise InputError(f"Two files are called {path.name}. Rename one.")
        with path.open("wb") as copy:
            shutil.copyfileobj(file.file, copy)
    if not (paths := sorted(folder.iterdir())):
        raise InputError("Choose a document, or paste a text.")
    return paths


def _check_length(paths: Sequence[Path]) -> None:
    pages = 0
    for path in paths:
        try:
            pages += _pages(path)
        except Exception as error:  # whatever a reader makes of an odd file, the visitor is told which
            raise InputError(why_skipped(error, path.name, path)) from error
        if pages > MAX_PAGES:
            raise InputError(
                f"With {path.name} there are {pages:,} pages, over the limit of {MAX_PAGES}. {_USE_PREDICT}"
            )


def _pages(path: Path) -> int:
    if path.suffix.lower() == ".pdf":
        return page_count(path)
    if path.stat().st_size > MAX_TEXT_MB * 10**6:
        raise InputError(
            f"{path} is over the limit of {MAX_TEXT_MB} MB for a file that is no PDF. {_USE_PREDICT}"
        )
    [document] = next(read_file(path).parts)
    return math.ceil(sum(len(paragraph.text) for paragraph in document.paragraphs) / _CHARACTERS_A_PAGE)
