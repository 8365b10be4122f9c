"""The real `datasets` and `huggingface_hub` clients, against a loopback stand-in for the Hub."""

import gzip
import io
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pyarrow
import pyarrow.parquet
import pytest

from tests.corpus.samples import prose, rows_of
from tests.support import run_cli

COMMIT = "c" * 40
SHARDS = [
    [prose(n, topic="climate" if n % 2 else "cats") for n in range(s, s + 20)] for s in range(0, 60, 20)
]


def as_parquet(texts):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"url": texts, "text": texts}), file, row_group_size=5)
    return file.getvalue()


def as_json_lines(texts):
    return gzip.compress("".join(json.dumps({"text": text}) + "\n" for text in texts).encode())


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        files = self.server.files
        entries = [
            {"type": "file", "path": name, "size": len(body), "oid": "0" * 40} for name, body in files.items()
        ]
        if re.fullmatch(r"/api/datasets/lab/pages(/revision/\w+)?", path):
            siblings = [{"rfilename": name} for name in files]
            self.reply(200, {"id": "lab/pages", "sha": COMMIT, "siblings": siblings})
        elif re.fullmatch(rf"/api/datasets/lab/pages/(tree|paths-info)/{COMMIT}/?", path):
            self.reply(200, entries)
        elif (name := path.removeprefix(f"/datasets/lab/pages/resolve/{COMMIT}/")) in files:
            self.send_file(name, files[name])
        else:
            self.reply(404, {}, {"X-Error-Code": "EntryNotFound" if "lab/pages" in path else "RepoNotFound"})

    do_HEAD = do_GET

    def do_POST(self):
        asked = unquote(self.rfile.read(int(self.headers["Content-Length"])).decode())
        files = self.server.files
        self.reply(
            200,
            [
                {"type": "file", "path": n, "size": len(files[n]), "oid": "0" * 40}
                for n in files
                if n in asked
            ],
        )

    def send_file(self, name, body):
        if name in self.server.withheld:
            return self.reply(403, {"error": "not now"})
        self.server.read.add(name)
        if span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            return self.reply(206, body[int(span[1]) : int(span[2] or len(body)) + 1])
        self.reply(200, body)

    def reply(self, status, body, headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), "X-Repo-Commit": COMMIT, **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {}
        server.withheld = set()
        server.read = set()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def curate(*options, dataset="lab/pages", status=0):
            address = f"http://127.0.0.1:{server.server_port}"
            env = {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path / "home"), "HF_HUB_OFFLINE": "0"}
            env |= {"NO_PROXY": "127.0.0.1"}
            command = ["curate", "--dataset", dataset, "--kind", "web", "--no-decontaminate", "--json"]
            return run_cli(*command, "--out", tmp_path / "out", *options, env=env, status=status)

        server.curate = curate
        yield server
        server.shutdown()


@pytest.mark.long
def test_parquet_is_streamed_and_resumes_by_shard(hub, tmp_path):
    hub.files = {f"train-{n}.parquet": as_parquet(texts) for n, texts in enumerate(SHARDS)}
    hub.withheld = {"train-2.parquet"}
    assert "Finished shards are kept" in hub.curate("--workers", 1, status=1).stderr
    hub.withheld = set()
    hub.read = set()
    sheet = json.loads(hub.curate("--workers", 2).stdout)
    assert hub.read == {"train-2.parquet"}
    rows = rows_of(tmp_path / "out")
    assert [row["text"] for row in rows] == [text for texts in SHARDS for text in texts[1::2]]
    assert rows[-1]["id"] == "lab/pages/train-2.parquet#20"
    assert f"Streamed from lab/pages@{COMMIT}." in sheet["notes"]
    assert not list((tmp_path / "home").rglob("*.parquet"))


@pytest.mark.slow
def test_another_format_is_streamed_only_as_far_as_needed(hub, tmp_path):
    hub.files = {f"train-{n}.jsonl.gz": as_json_lines(texts) for n, texts in enumerate(SHARDS)}
    (tmp_path / "in-order.yaml").write_text("sample_seed: null")
    hub.curate("--settings", tmp_path / "in-order.yaml", "--max-documents", 12, "--workers", 1)
    assert [row["text"] for row in rows_of(tmp_path / "out")] == SHARDS[0][1::2] + SHARDS[1][1:4:2]
    assert "train-2.jsonl.gz" not in hub.read


def test_an_unknown_dataset(hub):
    assert "does not have the dataset lab/other" in hub.curate(dataset="lab/other", status=2).stderr


def test_a_capped_corpus_comes_from_all_over_the_dataset(hub, tmp_path):
    crawls = [[prose(10 * crawl + n) for n in range(4)] for crawl in range(12)]
    hub.files = {f"train-{crawl:02}.parquet": as_parquet(texts) for crawl, texts in enumerate(crawls)}
    hub.curate("--max-documents", 16, "--keywords", "none", "--workers", 1)
    drawn = sorted({int(row["source"][-10:-8]) for row in rows_of(tmp_path / "out")})
    assert len(drawn) == 4 and drawn[-1] > 5
