"""The Gradio server that `serve` and the Space run."""

import os
import signal
import sys
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # read when gradio is imported
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import gradio as gr
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, JSONResponse

from hub_release.core.errors import InputError, first_line
from hub_release.core.progress import say
from hub_release.core.signals import on_stop
from hub_release.space.boards import boards_of
from hub_release.space.demo import MAX_MB, Demo
from hub_release.space.page import app_page, comparison_json
from hub_release.space.snapshot import Snapshot
from hub_release.space.submissions import newest_commit, with_submissions

REFRESH_SECONDS = 600


class Leaderboard:
    """The page, which is rendered once, and again whenever the release's dataset changes."""

    def __init__(self, snapshot: Snapshot, demo_form: dict[str, Any] | None) -> None:
        self._snapshot = snapshot
        self._demo_form = demo_form
        self._render(snapshot)

    def page(self) -> HTMLResponse:
        """Serve the page."""
        return HTMLResponse(self._html)

    def compare(self, board: str, a: str, b: str) -> dict[str, Any]:
        """Serve the comparison of two models of a board."""
        if board not in self._boards:
            return {"notes": ["This board has changed. Load the page again."]}
        return comparison_json(self._boards[board], a, b)

    def follow_submissions(self, dataset: str) -> None:
        """Add the submissions that are merged into a dataset, for as long as the server runs."""
        shown_commit = None
        while True:
            try:
                commit = newest_commit(dataset)
                if commit != shown_commit:
                    results = with_submissions(self._snapshot.results, dataset, commit)
                    self._render(self._snapshot.model_copy(update={"results": results}))
                    shown_commit = commit
            except Exception as error:  # whatever the Hub does, the page stays as it was
                say(f"The submissions in {dataset} could not be read: {first_line(error)}.")
            time.sleep(REFRESH_SECONDS)

    def _render(self, snapshot: Snapshot) -> None:
        boards = boards_of(snapshot)
        self._html = app_page(snapshot, boards, self._demo_form)
        self._boards = {board.key: board for board in boards}


def build_app(snapshot: Snapshot, demo: Demo) -> gr.Server:
    """Route the leaderboard, and the demo if it has a model to offer."""
    server = gr.Server(docs_url=None, redoc_url=None, openapi_url=None)
    leaderboard = Leaderboard(snapshot, None if demo.is_empty else demo.form)
    server.get("/")(leaderboard.page)
    server.get("/compare")(leaderboard.compare)
    if not demo.is_empty:
        demo.start(server)
    server.middleware("http")(_refuse_large)
    if snapshot.dataset:
        Thread(target=leaderboard.follow_submissions, args=[snapshot.dataset], daemon=True).start()
    return server


async def _refuse_large(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
    """Refuse a body that is too large, or of unstated length, before any of it is stored."""
    is_chunked = "transfer-encoding" in request.headers
    if is_chunked or int(request.headers.get("content-length", 0)) > (MAX_MB + 1) * 10**6:
        message = f"An upload must state its size, and may have up to {MAX_MB} MB."
        return JSONResponse({"state": "failed", "message": message}, 400)
    return await call_next(request)


def launch(
    snapshot: Snapshot,
    host: str | None = None,
    port: int | None = None,
    data: Path | None = None,
    own_models: Mapping[str, str] = {},
) -> None:
    """Serve until stopped. Without `host` Gradio binds to loopback, or to the address that a Space sets."""
    signals: list[int] = []  # only noted, so that a second one cannot cut the deletion of uploads short
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # not under nohup
        signal.signal(signal.SIGHUP, lambda number, _: signals.append(number))
    uploads = TemporaryDirectory(prefix="hub-release-demo-", ignore_cleanup_errors=True)
    os.environ["GRADIO_TEMP_DIR"] = uploads.name
    with (
        on_stop(signals.append),
        uploads,
        closing(Demo(snapshot, own_models, data, Path(uploads.name))) as demo,
    ):
        server = build_app(snapshot, demo)
        try:
            _, address, _ = server.launch(
                server_name=host,
                server_port=port,
                share=False,
                ssr_mode=False,
                max_file_size=1 if demo.is_empty else MAX_MB * 10**6,
                run_history=False,
                enable_monitoring=False,
                quiet=True,
                prevent_thread_lock=True,
            )
        except OSError as error:
            raise InputError(
                f"Port {port or 7860} is in use, or closed to this user. Choose another --port."
            ) from error
        print(f"The leaderboard is at {address}", flush=True)
        while not signals:
            time.sleep(0.1)
    sys.exit(128 + signals[0])
