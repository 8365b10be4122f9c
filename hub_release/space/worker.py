"""The process in which the demo's models run. It reads requests and writes events, as lines of JSON."""

import json
import sys
import traceback
from pathlib import Path
from typing import Any

from hub_release.core.errors import HubReleaseError
from hub_release.core.progress import Progress
from hub_release.predict.command import predict_documents
from hub_release.predict.labelling import NothingToLabel
from hub_release.space.jobs import EVENT


def work() -> None:
    Progress.listeners.append(_tell_progress)
    for line in sys.stdin:
        request = json.loads(line)
        name = request.pop("name", "")
        try:
            _tell(state="done", result=_fill(**request) if "sentence" in request else _report(**request))
        except NothingToLabel as error:
            _tell(state="failed", message=str(error))
        except Exception as error:
            _tell(state="failed", message=_failure(name, error))


def _report(model: str, folder: str, data: str | None, ask: list[str]) -> dict[str, Any]:
    done = predict_documents(
        model, [Path(folder, "in")], Path(folder, "out"), data=data, ask=ask, link_pages=False
    )
    return {"files": done.files, "skipped": list(done.skipped.values())}


def _fill(models: list[tuple[str, str]], sentence: str) -> list[dict[str, Any]]:
    """One model that fails does not hide the others."""
    from hub_release.predict.masks import fill_mask

    cards: list[dict[str, Any]] = []
    for name, model in models:
        _tell(message=f"Asking {name}.")
        try:
            cards.append({"name": name, "words": fill_mask(model, sentence)})
        except Exception as error:
            cards.append({"name": name, "words": [], "failure": _failure(name, error)})
    return cards


def _failure(name: str, error: Exception) -> str:
    """The cause names paths and commands, so it goes to the log, and not to the visitor."""
    print(error if isinstance(error, HubReleaseError) else traceback.format_exc(), flush=True)
    return (
        f"The model {name} could not be run. It may be private, damaged, out of reach or not made for this. "
        "Choose another model, or try again later. The server's log has the cause."
    )


def _tell_progress(progress: Progress) -> None:
    if not progress.total or progress.label == "files":
        _tell()
    elif progress.label == "paragraphs":
        _tell(
            message=f"Labelled {progress.done:,} of this document's {progress.total:,} paragraphs.",
            share=progress.done / progress.total,
        )
    else:
        _tell(message="The model is reading the next passages.", share=progress.done / progress.total)


def _tell(**event: Any) -> None:
    print(f"\n{EVENT}{json.dumps(event)}", flush=True)  # a progress bar may have left its line open
