import json
import sys
from pathlib import Path

import pytest

from hub_release.corpus.settings import Server
from hub_release.corpus.synthesis.server import serving
from tests.corpus.samples import curate, killed_afterwards, rows_of, wait_until, write_jsonl
from tests.support import run_cli

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SEEDS = [
    "The glacier lost a tenth of its ice in the hot summer.",
    "The drought ruined the wheat harvest in the valley.",
    "The town gets half of its power from the wind power plant.",
]


@pytest.mark.slow
def test_a_real_server_writes_a_corpus_across_a_kill(tmp_path):
    curate(write_jsonl(tmp_path / "seeds.jsonl", SEEDS), tmp_path / "seeds")
    prompts = tmp_path / "prompts.yaml"
    prompts.write_text(
        "system: You answer in one short sentence.\n"
        "styles: {plain: 'Say this more simply: {excerpt}', formal: 'Rewrite this formally: {excerpt}'}"
    )
    program = str(Path(sys.executable).with_name("transformers"))
    command = [program, "serve", "{model}", "--host", "127.0.0.1", "--port", "{port}", "--dtype", "float32"]
    out = tmp_path / "out"

    def journal():
        return b"".join(path.read_bytes() for path in tmp_path.glob(".out.work/*/*/generations.jsonl"))

    with serving(Server(model=MODEL, command=command, start_seconds=400), tmp_path / "server.log") as url:
        arguments = ["synthesize", tmp_path / "seeds", "--out", out, "--model", MODEL, "--url", url]
        arguments += ["--prompts", prompts, "--max-tokens", 32, "--concurrency", 1, "--no-decontaminate"]
        with killed_afterwards(*arguments):
            wait_until(lambda: journal().count(b"\n") >= 2, 400)
        before = journal().splitlines()
        run_cli(*arguments, "--json")

    lines = (out / "generations.jsonl").read_bytes().splitlines()
    replies = {record["id"]: record for record in map(json.loads, lines)}
    assert len(before) < len(lines) == len(replies) == 6
    assert set(before) < set(lines)
    assert rows_of(out)
    for row in rows_of(out):
        assert row["text"].split() == replies[row["id"]]["reply"].split()
        assert replies[row["id"]]["finish_reason"] == "stop"
