"""Start a model's server on loopback, and stop it however the run ends."""

import http.client
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from hub_release.core.errors import StepError
from hub_release.core.hub_errors import hub_errors, retry
from hub_release.core.progress import say
from hub_release.corpus.settings import Server

_HOST = "127.0.0.1"
_SERVED_FILES = ["*.safetensors", "*.json", "*.jinja", "*.txt", "*.model"]


def fetch_weights(server: Server) -> None:
    """Download the server's model into the Hub's cache, so that `start_seconds` need not cover it."""
    from huggingface_hub import snapshot_download

    if model := server.hub_model:
        with hub_errors(f"the generator {model}"):
            retry(lambda: snapshot_download(model, allow_patterns=_SERVED_FILES, ignore_patterns="*/*"))


@contextmanager
def serving(server: Server, log: Path) -> Iterator[str]:
    """Yield the server's address. Unless the settings give one, run a server for as long as the block."""
    if server.url:
        yield server.url
        return
    fetch_weights(server)
    with socket.create_server((_HOST, 0)) as probe:
        port = probe.getsockname()[1]
    command = [
        word.replace("{model}", server.model).replace("{port}", str(port))
        for word in (*server.command, *server.arguments)
    ]
    say(f"Starting: {' '.join(command)}")
    keeper = [sys.executable, "-P", str(Path(__file__).with_name("keeper.py")), *command]
    # Leaving the inner block closes the keeper's input, and waits for it to end.
    with (
        log.open("wb") as output,
        subprocess.Popen(
            keeper, stdin=subprocess.PIPE, stdout=output, stderr=output, start_new_session=True
        ) as process,
    ):
        _wait_until_ready(process, port, server.start_seconds, log)
        yield f"http://{_HOST}:{port}/v1"


def _wait_until_ready(process: subprocess.Popen[bytes], port: int, seconds: float, log: Path) -> None:
    deadline = time.monotonic() + seconds
    while not _is_healthy(port):
        if process.poll() is not None:
            raise StepError(f"The server ended before it was ready. The end of {log}:\n{_tail(log)}")
        if time.monotonic() > deadline:
            raise StepError(
                f"The server was not ready after {seconds:g} s. Raise 'start_seconds'. "
                f"The end of {log}:\n{_tail(log)}"
            )
        time.sleep(0.25)


def _is_healthy(port: int) -> bool:
    try:
        with closing(http.client.HTTPConnection(_HOST, port, timeout=5)) as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False


def _tail(log: Path) -> str:
    return log.read_bytes()[-2000:].decode(errors="replace").strip()
