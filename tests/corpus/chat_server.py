"""A loopback stand-in for a chat server. As a script, it serves on the port that it is given."""

import json
import os
import random
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def completion(text, finish_reason="stop"):
    return 200, json.dumps({"choices": [{"message": {"content": text}, "finish_reason": finish_reason}]})


def good_reply(request, attempt=1):
    numbers = random.Random(request["seed"])
    return completion(" ".join(f"the figure {numbers.randrange(10**6)} and" for _ in range(30)))


class ChatServer(ThreadingHTTPServer):
    """`answer(request, attempt)` gives a status, a body and perhaps headers."""

    request_queue_size = 128

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer = good_reply
        self.requests = []
        self.keys = set()
        self.attempts = Counter()
        self.released = threading.Event()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # a client that gave up
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(200 if self.path == "/health" else 404, "")

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/v1/chat/completions":
            return self._send(404, "no such path")
        self.server.requests.append(request)
        self.server.keys.add(self.headers["Authorization"])
        self.server.attempts[request["seed"]] += 1
        self._send(*self.server.answer(request, self.server.attempts[request["seed"]]))

    def _send(self, status, body, headers=()):
        self.send_response(status)
        for name, value in [("Content-Type", "application/json"), ("Content-Length", len(body)), *headers]:
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":
    server = ChatServer(int(sys.argv[1]))
    Path(sys.argv[2]).write_text(str(os.getpid()))
    if "--hang" in sys.argv:
        server.answer = lambda request, attempt: server.released.wait()
    server.serve_forever()
