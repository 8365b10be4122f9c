import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pyarrow
import pytest
from huggingface_hub import constants
from pyarrow import parquet

from hub_release.classify.data import load_task_data
from hub_release.core.errors import InputError
from hub_release.core.files import hash_file
from hub_release.tasks.downloads import fetch_pinned
from hub_release.tasks.task import Download, Task
from tests.data.saving import as_csv, as_parquet, labelled, make_task
from tests.support import run_cli

TABLE = as_csv(labelled([0, 1] * 20)).encode()
COMMIT = "c0ffee" + "0" * 34
CARD = """---
dataset_info:
  features:
  - {name: text, dtype: string}
  - {name: label, dtype: {class_label: {names: {'0': 'yes', '1': 'no'}}}}
configs:
- config_name: default
  data_files:
  - {split: train, path: data/train-*}
  - {split: dev, path: data/held-*}
  - {split: test, path: data/test-*}
---
"""


class Files(BaseHTTPRequestHandler):
    def do_HEAD(self):
        content = self.server.files.get(urlsplit(self.path).path)
        self.send_response(404 if content is None else 200)
        self.send_header("Content-Length", str(len(content or b"")))
        self.send_header("ETag", hashlib.sha1(content or b"").hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("Content-Type", "text/html" if self.path.startswith("/page") else "text/plain")
        self.end_headers()
        return content or b""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as running:
        running.files = {"/table.csv": TABLE}
        running.url = f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def test_a_password_or_a_signature_reaches_no_message(tmp_path, server, capsys):
    url = server.url.replace("//", "//me:SECRET@") + "/absent.csv?sig=SECRET"
    with pytest.raises(InputError, match=f"{server.url}/absent.csv answers 404"):
        load_task_data(make_task(tmp_path, {}, url=url), None)
    assert capsys.readouterr().err == f"Downloading {server.url}/absent.csv\n"


def test_a_url_is_checked_recorded_and_kept(tmp_path, server):
    sha256 = hashlib.sha256(TABLE).hexdigest()
    task = make_task(tmp_path, {}, url=f"{server.url}/table.csv", sha256=sha256)
    record = load_task_data(task, None).record
    assert (record.origin, record.revision) == ("table.csv", f"sha256:{sha256}")  # the address is private
    assert (
        record.hash == load_task_data(make_task(tmp_path, {"train": labelled([0, 1] * 20)}), None).record.hash
    )
    server.files.clear()
    assert load_task_data(task, None).record == record


def test_a_task_with_no_copy_under_data_is_downloaded(tmp_path, server, capsys):
    task = make_task(tmp_path, {}, url=f"{server.url}/table.csv", local="copy.csv")
    assert load_task_data(task, tmp_path).record.revision == f"sha256:{hashlib.sha256(TABLE).hexdigest()}"
    assert "has no benchmarks/copy.csv" in capsys.readouterr().err
    (tmp_path / "benchmarks").mkdir()
    (tmp_path / "benchmarks/copy.csv").write_bytes(TABLE)
    assert load_task_data(task, tmp_path).record.origin == "benchmarks/copy.csv"


def test_a_url_without_a_checksum_says_so(tmp_path, server):
    record = load_task_data(make_task(tmp_path, {}, url=f"{server.url}/table.csv"), None).record
    assert record.revision == f"sha256:{hashlib.sha256(TABLE).hexdigest()}"
    assert "not checked" in record.notes[0].text


def test_a_changed_missing_large_or_unreachable_url_gets_a_message(tmp_path, server, monkeypatch):
    with pytest.raises(InputError, match="The file has changed"):
        load_task_data(make_task(tmp_path, {}, url=f"{server.url}/table.csv", sha256="a" * 64), None)
    with pytest.raises(InputError, match="answers 404"):
        load_task_data(make_task(tmp_path, {}, url=f"{server.url}/gone.csv"), None)
    monkeypatch.setattr("hub_release.tasks.downloads.MAX_DOWNLOAD_BYTES", len(TABLE) - 1)
    with pytest.raises(InputError, match="is over 1 GB"):
        load_task_data(make_task(tmp_path, {}, url=f"{server.url}/table.csv"), None)
    assert not any(path.is_file() for path in (tmp_path / "assets").rglob("*"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="HF_HUB_OFFLINE is set"):
        load_task_data(make_task(tmp_path, {}, url=f"{server.url}/table.csv"), None)


def test_a_hub_dataset_records_its_commit_and_then_works_offline(tmp_path, server):
    tables = {
        "train": labelled([0, 1] * 4),
        "validation": labelled([0, 1], "held"),
        "test": labelled([1, 0, 1]),
    }
    files = {
        "README.md": CARD.encode(),
        "data/train-0.parquet": as_parquet(tables["train"][:5]),
        "data/train-1.parquet": as_parquet(tables["train"][:1] + tables["train"][5:]),
        "data/held-0.parquet": as_parquet(tables["validation"]),
        "data/test-0.parquet": as_parquet(tables["test"]),
    }
    info = json.dumps({"id": "lab/claims", "sha": COMMIT}).encode()
    tree = [
        {"type": "file", "path": path, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}
        for path, content in files.items()
    ]
    server.files = {
        f"/datasets/lab/claims/resolve/{COMMIT}/{path}": content for path, content in files.items()
    }
    server.files |= {
        f"/api/datasets/lab/claims{route}": info for route in ("", "/revision/main", f"/revision/{COMMIT}")
    }
    server.files[f"/api/datasets/lab/claims/tree/{COMMIT}"] = json.dumps(tree).encode()
    make_task(tmp_path, {}, dataset="lab/claims")
    # The card numbers the classes the other way round.
    named = {
        split: [rows[0], *([text, ("yes", "no")[label]] for text, label in rows[1:])]
        for split, rows in tables.items()
    }
    local = load_task_data(make_task(tmp_path / "local", named), None).record
    env = {
        "HF_ENDPOINT": server.url,
        "HF_HOME": str(tmp_path / "hf"),
        "HF_HUB_CACHE": str(tmp_path / "hf/hub"),
    }

    for offline in "01":
        process = run_cli(
            "audit", "--task", tmp_path / "task.yaml", "--json", env=env | {"HF_HUB_OFFLINE": offline}
        )
        record = json.loads(process.stdout)["tasks"][0]["data"]
        assert (record["origin"], record["revision"], record["hash"]) == ("lab/claims", COMMIT, local.hash)


def test_pinned_splits_give_the_rows_of_their_local_copy(server, tmp_path):
    copy = tmp_path / "benchmarks/copy"
    copy.mkdir(parents=True)
    downloads = {}
    for split in ("train", "validation", "test"):
        table = pyarrow.table({"text": [f"{split} {row}" for row in range(8)], "label": [0, 1] * 4})
        parquet.write_table(table, copy / f"{split}.parquet")
        content = (copy / f"{split}.parquet").read_bytes()
        server.files[f"/{split}.pkl"] = content
        digest = hashlib.sha256(content).hexdigest()
        downloads[split] = {"url": f"{server.url}/{split}.pkl", "sha256": digest, "format": "parquet"}
    task = Task(name="t", kind="binary", labels=["no", "yes"], downloads=downloads, local="copy")
    server.files["/test.pkl"] += b" "
    with pytest.raises(InputError, match="SHA-256"):
        load_task_data(task, None)
    server.files["/test.pkl"] = content
    assert load_task_data(task, None).record.hash == load_task_data(task, tmp_path).record.hash


def test_a_pinned_file_is_found_under_data_by_its_checksum(server, tmp_path, monkeypatch):
    folder = tmp_path / "data/any/where"
    folder.mkdir(parents=True)
    (folder / "renamed.bin").write_bytes(TABLE)
    (folder / "decoy.csv").write_bytes(TABLE[::-1])
    (folder / "large.csv").write_bytes(TABLE * 2)
    pin = {"url": f"{server.url}/absent.csv", "sha256": hashlib.sha256(TABLE).hexdigest(), "size": len(TABLE)}
    task = Task(name="t", kind="binary", labels=["no", "yes"], downloads={"train": pin}, local="absent")
    hashed = []

    def record_and_hash(path):
        hashed.append(path.name)
        return hash_file(path)

    monkeypatch.setattr("hub_release.tasks.downloads.hash_file", record_and_hash)
    record = load_task_data(task, tmp_path / "data").record
    assert (record.origin, record.revision) == ("absent.csv", f"sha256:{pin['sha256']}")
    assert hashed == ["decoy.csv", "renamed.bin"]


def test_a_web_page_is_fetched_unless_a_table_is_expected(server):
    page = b"<html></html>"
    server.files = {"/page.html": page, "/page.csv": page}
    sha256 = hashlib.sha256(page).hexdigest()
    assert fetch_pinned(Download(url=f"{server.url}/page.html", sha256=sha256), None).read_bytes() == page
    with pytest.raises(InputError, match="a web page"):
        fetch_pinned(Download(url=f"{server.url}/page.csv", sha256=sha256), None)
