"""The process in which the demo's models run. It reads requests and writes events, as lines of JSON."""

import json
import os
import shutil
import sys
import traceback
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any

from hub_release.core.errors import HubReleaseError
from hub_release.core.progress import listeners, stage
from hub_release.predict.command import predict_documents
from hub_release.predict.inputs import UnusableInput
from hub_release.predict.trust import TOY
from hub_release.space.jobs import EVENT, PASTED


def work(home: str) -> None:
    listeners.append(lambda description, share: _tell(message=description, share=share))
    lines = SimpleQueue[str]()
    Thread(target=_read_until_server_ends, args=[lines, home]).start()
    while True:
        folder, arguments = json.loads(lines.get())
        name = arguments.pop("name", "")
        try:
            result = _fill(**arguments) if "sentence" in arguments else _report(Path(folder), **arguments)
            _tell(state="done", message="", result=result)
        except Exception as error:
            _tell(state="failed", message=_failure(name, error))


def _read_until_server_ends(lines: SimpleQueue[str], home: str) -> None:
    """The pipe closes however the server ends. One that was killed could not delete the uploads."""
    for line in sys.stdin:
        lines.put(line)
    shutil.rmtree(home, ignore_errors=True)
    os._exit(0)


def _report(folder: Path, model: str, data: str | None, ask: list[str]) -> dict[str, Any]:
    """`section` is the part of the report that the visitor came for, if that is not its top."""
    done = predict_documents(model, [folder / "in"], folder / "out", data=data, ask=ask, link_pages=False)
    section = "answers" if ask else "list" if list(done.results) == [PASTED] else ""
    warnings = [f"Skipped: {cause}" for cause in done.skipped.values()]
    if section and TOY in done.notes:  # the report says so at its top
        warnings.append("This model is a toy: its labels mean nothing.")
    return {"files": done.files, "section": section, "warnings": warnings}


def _fill(models: list[tuple[str, str]], sentence: str) -> list[dict[str, Any]]:
    """One model that fails does not hide the others."""
    with stage("Loading PyTorch", 0, 0):
        from hub_release.predict.masks import fill_mask

    cards: list[dict[str, Any]] = []
    for at, (name, model) in enumerate(models):
        try:
            with stage(f"Asking {name}", at, at + 1, len(models)):
                cards.append({"name": name, "words": fill_mask(model, sentence)})
        except Exception as error:
            cards.append({"name": name, "words": [], "failure": _failure(name, error)})
    return cards


def _failure(name: str, error: Exception) -> str:
    """Any cause but the visitor's own text names paths and commands, so it goes to the log."""
    if isinstance(error, UnusableInput):
        return str(error)
    print(error if isinstance(error, HubReleaseError) else traceback.format_exc(), flush=True)
    return (
        f"The model {name} could not be run. It may be private, damaged, out of reach or not made for this. "
        "Choose another model, or try again later. The server's log has the cause."
    )


def _tell(**event: Any) -> None:
    print(f"\n{EVENT}{json.dumps(event)}", flush=True)  # a progress bar may have left its line open
