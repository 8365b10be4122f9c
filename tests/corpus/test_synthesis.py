import json
import os
import sys
import threading

import pytest

from hub_release.core.errors import InputError, StepError
from hub_release.corpus.settings import Sampling, Server
from hub_release.corpus.synthesis import client
from hub_release.study.standalone import synthesize_corpus
from tests.corpus import chat_server
from tests.corpus.chat_server import ChatServer, completion, good_reply
from tests.corpus.samples import (
    bytes_of,
    curate,
    dropped,
    killed_afterwards,
    prose,
    rows_of,
    wait_until,
    write_jsonl,
)

STYLES = {"public-awareness", "industry-perspective", "environmental-journalism"}


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeds")
    write_jsonl(folder / "in" / "news.jsonl", [prose(n) + " {braces}" for n in range(10)])
    write_jsonl(folder / "in" / "papers.jsonl", [prose(n) for n in range(10, 20)])
    curate(folder / "in", folder / "corpus")
    return folder / "corpus"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(client, "FIRST_WAIT_SECONDS", 0.001)
    with ChatServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


def synthesize(corpus, out, url=None, server=(), **settings):
    server = {"model": "writer", "url": url, "concurrency": 4, **dict(server)}
    return synthesize_corpus(corpus, out, server=server, tasks=[], **{"seeds": 4} | settings)


def journal_of(folder):
    return [json.loads(line) for line in (folder / "generations.jsonl").read_text().splitlines()]


def test_each_seed_is_asked_for_in_each_style_and_recorded(seeds, server, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-another-service")
    monkeypatch.delenv("VLLM_API_KEY", raising=False)
    synthesize(seeds, tmp_path / "out", server.url, seeds={"*news*": 1, "*": 3})
    records = journal_of(tmp_path / "out")
    originals = {row["id"]: row["text"] for row in rows_of(seeds)}
    assert {(r["seed_id"], r["style"]) for r in records} == {
        (r["seed_id"], s) for r in records for s in STYLES
    }
    assert sorted(r["seed_source"] for r in records) == ["in/news.jsonl"] * 3 + ["in/papers.jsonl"] * 9
    assert [(row["id"], row["text"]) for row in rows_of(tmp_path / "out")] == [
        (r["id"], r["reply"]) for r in records
    ]
    assert server.keys == {"Bearer none"}
    for record in records:
        assert f"\n{originals[record['seed_id']][:800]}\n" in record["prompt"]
        assert ("news story" in record["prompt"]) == ("news" in record["seed_source"])
        assert {
            "model": record["model"],
            "messages": [
                {"role": "system", "content": record["system"]},
                {"role": "user", "content": record["prompt"]},
            ],
            "temperature": 0.6,
            "top_p": 0.95,
            "max_completion_tokens": 1024,
            "seed": record["sampling"]["seed"],
            "chat_template_kwargs": {"enable_thinking": False},
        } in server.requests


def test_requests_are_concurrent(seeds, server, tmp_path):
    together = threading.Barrier(4, timeout=60)

    def answer_four_at_once(request, attempt):
        together.wait()
        return good_reply(request)

    server.answer = answer_four_at_once
    assert synthesize(seeds, tmp_path / "out", server.url, {"retries": 0}).documents == 12


@pytest.mark.parametrize(
    "fault",
    [
        (429, "slow down", [("Retry-After", 0)]),
        (500, "out of memory"),
        (200, "<html>a proxy's page</html>"),
        (200, '{"choices": []}'),
        completion(["not", "text"]),
        completion("Half a", "abort"),
        "timeout",
    ],
)
def test_a_passing_fault_is_retried(seeds, server, tmp_path, fault):
    def answer(request, attempt):
        if attempt <= 2 and fault != "timeout":
            return fault
        if attempt <= 2:
            server.released.wait()
        return good_reply(request)

    server.answer = answer
    assert synthesize(seeds, tmp_path / "out", server.url, {"timeout_seconds": 0.5}, seeds=1).documents == 3
    assert min(server.attempts.values()) >= 3


def test_waits_double_and_obey_retry_after(server, monkeypatch):
    monkeypatch.setattr(client, "FIRST_WAIT_SECONDS", 1)
    server.answer = lambda request, attempt: (429, "", [("Retry-After", 30 if attempt == 4 else 0)])
    chat = client.ChatClient(server.url, Server(model="m", retries=4), Sampling())
    waits = []
    monkeypatch.setattr(chat.stopping, "wait", lambda timeout: waits.append(timeout))
    with pytest.raises(client.NoReplyError, match="status 429"):
        chat.complete("", "", 0)
    assert waits == pytest.approx([1, 2, 4, 30], rel=0.25)


def test_useless_replies_are_counted_and_dropped(seeds, server, tmp_path):
    replies = [completion(None), completion(" \n"), completion("It stops in the", "length")]
    replies += [completion("the sea is warm and " * 40), completion(f"<think>Hm.</think>{prose(1)}")]
    server.answer = lambda request, attempt: replies.pop() if replies else good_reply(request)
    sheet = synthesize(seeds, tmp_path / "out", server.url, {"concurrency": 1})
    assert dropped(sheet) == {"empty replies": 2, "cut-off replies": 1, "repetitive replies": 1}
    assert (sheet.filters[0].documents_in, sheet.documents, len(journal_of(tmp_path / "out"))) == (12, 8, 12)
    assert rows_of(tmp_path / "out")[0]["text"] == prose(1)


def test_a_server_that_stays_down_fails_the_step_and_loses_nothing(seeds, server, tmp_path):
    server.answer = lambda request, attempt: (
        good_reply(request) if len(server.requests) <= 5 else (500, "down")
    )
    with pytest.raises(StepError, match=r"55 of 60 requests got no reply .* status 500"):
        synthesize(seeds, tmp_path / "out", server.url, {"concurrency": 1, "retries": 1}, seeds=20)
    assert len(server.requests) < 30
    server.answer = good_reply
    server.requests = []
    assert synthesize(seeds, tmp_path / "out", server.url, seeds=20).documents == 60
    assert len(server.requests) == 55


def test_a_refusal_is_not_retried(seeds, server, tmp_path):
    server.answer = lambda request, attempt: (404, "The model `writer` does not exist.")
    with pytest.raises(InputError, match="does not exist"):
        synthesize(seeds, tmp_path / "out", server.url, {"concurrency": 1})
    assert len(server.requests) == 1


def test_after_a_kill_nothing_is_lost_or_doubled(seeds, server, tmp_path):
    synthesize(seeds, tmp_path / "whole", server.url)

    def answer_five_and_hang(request, attempt):
        if len(server.requests) > 5:
            server.released.wait()
        return good_reply(request)

    server.answer = answer_five_and_hang

    def journals():
        return list(tmp_path.glob(".out.work/*/*/generations.jsonl"))

    options = ["--model", "writer", "--url", server.url, "--no-decontaminate"]
    options += ["--seeds", 4, "--concurrency", 1]
    server.requests = []
    with killed_afterwards("synthesize", seeds, "--out", tmp_path / "out", *options):
        wait_until(lambda: len(server.requests) == 6)
    with journals()[0].open("a") as file:
        file.write('{"format":1,"id":"a line that the kill cut sho')
    server.answer = good_reply
    server.requests = []
    synthesize(seeds, tmp_path / "out", server.url)
    assert len(server.requests) == 7
    assert bytes_of(tmp_path / "out") == bytes_of(tmp_path / "whole")


def is_running(pid_file):
    try:
        os.kill(int(pid_file.read_text()), 0)
    except ProcessLookupError:
        return False
    return True


def test_the_server_is_started_and_stopped(seeds, tmp_path):
    command = [sys.executable, chat_server.__file__, "{port}", str(tmp_path / "pid")]
    assert synthesize(seeds, tmp_path / "out", server={"command": command}).documents == 12
    assert not is_running(tmp_path / "pid")


def test_the_server_does_not_outlive_a_killed_run(seeds, tmp_path):
    pid = tmp_path / "pid"
    command = [sys.executable, chat_server.__file__, "{port}", str(pid), "--hang"]
    (tmp_path / "s.yaml").write_text(json.dumps({"server": {"model": "writer", "command": command}}))
    options = ["--settings", tmp_path / "s.yaml", "--no-decontaminate"]
    with killed_afterwards("synthesize", seeds, "--out", tmp_path / "out", *options):
        wait_until(lambda: pid.exists() and pid.read_text())
    wait_until(lambda: not is_running(pid))


def test_a_server_that_cannot_start_shows_why(seeds, tmp_path):
    with pytest.raises(StepError, match="no GPU here"):
        synthesize(seeds, tmp_path / "out", server={"command": [sys.executable, "-c", "exit('no GPU here')"]})
    with pytest.raises(InputError, match="'no-such-program' is not installed"):
        synthesize(seeds, tmp_path / "out", server={"command": ["no-such-program"]})


def test_bad_seeds_and_prompts_are_refused_before_any_request(seeds, server, tmp_path):
    prompts = tmp_path / "prompts.yaml"
    prompts.write_text("system: Write.\nstyles: {short: Something.}")
    with pytest.raises(InputError, match=r"'short' has no {excerpt}"):
        synthesize(seeds, tmp_path / "out", server.url, prompts=str(prompts))
    with pytest.raises(InputError, match=r"pattern '.*blogs.*'. Match sources such as 'in/papers.jsonl'"):
        synthesize(seeds, tmp_path / "out", server.url, seeds={"*blogs*": 2})
    assert not server.requests
