"""A loopback stand-in for the Hugging Face Hub, which the real client can talk to.

`python -m tests.hub.stand_in` prints its address, and the variables that point a shell at it.
It keeps everything in memory. The token `hf_NAME` logs in as NAME, and any other as `maintainer`.
"""

import argparse
import json
import re
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from tests.hub.routes import ROUTES, Refusal, Reply, Repository, Request


@dataclass
class Fault:
    """Answers the next `times` requests that match `request`, such as "POST .*/commit/", with `status`."""

    request: str
    status: int | None  # None hangs up
    times: int = 1
    skip: int = 0  # matching requests to let through first
    lands: bool = False  # the request takes effect, and only its answer is lost
    headers: dict = field(default_factory=dict)
    then: Callable = lambda: None


class StandIn:
    def __init__(self, port=0, paid=True):
        self.repos = {}
        self.large_files = {}
        self.collections = {}
        self.paid = paid  # whether Gradio Spaces are allowed
        self.faults = []
        self.log = []
        self.received = []  # each request whole: its line, headers and body
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.hub = self
        self.endpoint = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def environment(self, home):
        return {
            "HF_ENDPOINT": self.endpoint,
            "HF_TOKEN": "hf_maintainer",
            "HF_HOME": str(home),
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }

    def add(self, kind, name, files, private=False):
        self.repos[kind, name] = Repository(kind, name, private, files)
        return self.repos[kind, name]

    def requests(self, pattern):
        return [line for line in self.log if re.match(pattern, line)]

    def answer(self, method, path, request):
        with self._lock:
            line = f"{method} {path}"
            self.log.append(line)
            fault = next(
                (fault for fault in self.faults if fault.times and re.match(fault.request, line)), None
            )
            if fault and fault.skip:
                fault.skip = fault.skip - 1
                fault = None
            if not fault:
                return self._route(method, path, request)
            fault.times -= 1
            if fault.lands:
                self._route(method, path, request)
            fault.then()
            return fault.status and Reply({"error": "An injected fault"}, fault.status, fault.headers)

    def _route(self, method, path, request):
        try:
            for allowed, pattern, handler in ROUTES:
                if allowed == method.replace("HEAD", "GET") and (match := pattern.fullmatch(path)):
                    parts = {key: value and unquote(value) for key, value in match.groupdict().items()}
                    if "name" in parts:
                        parts["repo"] = self.visible(request, parts.pop("kind") or "model", parts.pop("name"))
                    reply = handler(self, request, **parts)
                    return reply if isinstance(reply, Reply) else Reply(reply)
            raise Refusal(404, f"The stand-in has no route for {method} {path}")
        except Refusal as refusal:
            return refusal.reply

    def visible(self, request, kind, name):
        repo = self.repos.get((kind, name))
        if repo is None or (repo.private and not request.user):
            raise Refusal(404, "Repository not found", "RepoNotFound")
        return repo


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # tests kill their clients
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        url = urlsplit(self.path)
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        user = token[3:] if token.startswith("hf_") else token and "maintainer"
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.hub.received.append(f"{self.requestline}\n{self.headers}".encode() + body)
        reply = self.server.hub.answer(self.command, url.path, Request(user, parse_qs(url.query), body))
        if reply is None:
            self.close_connection = True
            return
        is_file = isinstance(reply.body, bytes)
        content = reply.body if is_file else json.dumps(reply.body).encode()
        span = is_file and re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if span:  # as parquet is streamed
            content = content[int(span[1]) : int(span[2] or len(content)) + 1]
        self.send_response(206 if span else reply.status)
        self.send_header("Content-Type", "application/octet-stream" if is_file else "application/json")
        for key, value in {"Content-Length": len(content), **reply.headers}.items():
            self.send_header(key, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = _serve

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--free-plan", action="store_true", help="refuse Gradio Spaces with status 402")
    options = parser.parse_args()
    with StandIn(options.port, paid=not options.free_plan) as hub, suppress(KeyboardInterrupt):
        print(hub.endpoint)
        print(
            "export",
            *(f"{key}={value}" for key, value in hub.environment("$(mktemp -d)").items()),
            flush=True,
        )
        threading.Event().wait()
