import csv
import json
import shutil
from unittest import mock

import pyarrow
import pyarrow.parquet
import pytest

from hub_release.core.errors import InputError
from hub_release.core.settings import parse
from hub_release.corpus import curation, shards
from hub_release.corpus.datasheet import DataSheet
from hub_release.corpus.documents import count_tokens
from hub_release.corpus.minhash import DuplicateFinder
from hub_release.corpus.settings import CorpusSettings
from hub_release.corpus.staging import StagedPart
from hub_release.corpus.steps import CorpusContext, check_corpus, corpus_step, estimate_tokens
from hub_release.study.standalone import synthesize_corpus
from tests.corpus.samples import (
    bytes_of,
    curate,
    dropped,
    killed_afterwards,
    prose,
    rows_of,
    stop_at_call,
    texts_of,
    wait_until,
    write_jsonl,
)
from tests.support import run_cli


@pytest.fixture
def mixed(tmp_path, monkeypatch):
    """Every kind of shard, in many small parts, with copies across them."""
    monkeypatch.setattr(shards, "PART_BYTES", 5000)
    folder = tmp_path / "in"
    write_jsonl(folder / "a.jsonl", [prose(n % 40, topic="climate" if n % 7 else "cats") for n in range(60)])
    table = pyarrow.table({"text": [None, *(prose(n) + " More." for n in range(30, 70))]})
    pyarrow.parquet.write_table(table, folder / "b.parquet", row_group_size=3)
    for n in range(65, 80):
        (folder / f"c{n}.txt").write_text(prose(n))
    return folder


def test_the_sheet_adds_up(mixed, tmp_path, monkeypatch):
    monkeypatch.setattr(curation, "_ROW_GROUP_CHARACTERS", 5000)
    monkeypatch.setattr(curation, "_ROW_GROUPS_PER_FILE", 3)
    sheet = curate(mixed, tmp_path / "out")
    rows = rows_of(tmp_path / "out")
    assert len(list((tmp_path / "out").glob("*.parquet"))) > 3
    assert list(rows[0]) == ["id", "text", "source"]
    assert len({row["id"] for row in rows}) == sheet.documents == sheet.filters[-1].documents_out == 78
    assert sum(count_tokens(row["text"]) for row in rows) == sheet.tokens == sheet.filters[-1].tokens_out
    assert sheet.filters[0].documents_in == 60 + 40 + 15
    assert dropped(sheet)["keywords"] == 9
    assert {"id": "in/b.parquet#41", "text": prose(69) + " More.", "source": "in/b.parquet"} in rows


def test_the_output_does_not_depend_on_workers_or_on_where_the_input_lies(mixed, tmp_path):
    curate(mixed, tmp_path / "one", workers=1)
    curate(shutil.copytree(mixed, tmp_path / "moved" / "in"), tmp_path / "two", workers=2)
    assert bytes_of(tmp_path / "one") == bytes_of(tmp_path / "two")


@pytest.mark.parametrize("limit", [1, 45, 78])
def test_the_limit_counts_kept_documents_and_stops_the_reading(mixed, tmp_path, limit):
    whole = curate(mixed, tmp_path / "whole")
    capped = curate(mixed, tmp_path / "capped", max_documents=limit)
    assert rows_of(tmp_path / "capped") == rows_of(tmp_path / "whole")[:limit]
    assert (capped.filters[0].documents_in < whole.filters[0].documents_in) == (limit < 78)


@pytest.mark.parametrize(
    ("owner", "function", "stop_at"),
    [(StagedPart, "write", 15), (DuplicateFinder, "find", 15), (curation, "_write_parquet_file", 3)],
    ids=["filtering", "deduplicating", "writing"],
)
def test_a_stopped_run_repeats_only_the_part_in_flight(
    mixed, tmp_path, monkeypatch, owner, function, stop_at
):
    monkeypatch.setattr(curation, "_ROW_GROUP_CHARACTERS", 5000)
    monkeypatch.setattr(curation, "_ROW_GROUPS_PER_FILE", 3)
    unbroken = mock.create_autospec(getattr(owner, function), side_effect=getattr(owner, function))
    with mock.patch.object(owner, function, unbroken):
        curate(mixed, tmp_path / "whole")
    assert unbroken.call_count > stop_at

    calls = stop_at_call(monkeypatch, owner, function, stop_at)
    with pytest.raises(KeyboardInterrupt):
        curate(mixed, tmp_path / "out")
    (stage,) = tmp_path.glob(".out.work/*/*/.stage")
    (stage / "part-00002.partial").write_text("half a file")
    curate(mixed, tmp_path / "out")
    assert len(calls) == unbroken.call_count + 1
    assert bytes_of(tmp_path / "out") == bytes_of(tmp_path / "whole")


@pytest.mark.long
def test_a_killed_command_resumes_to_the_same_bytes(tmp_path):
    for shard in range(20):
        write_jsonl(
            tmp_path / "in" / f"{shard}.jsonl", [prose(n % 1000) for n in range(shard * 60, shard * 60 + 60)]
        )
    command = ["curate", tmp_path / "in", "--kind", "web", "--out", tmp_path / "out", "--no-decontaminate"]
    with killed_afterwards(*command, "--workers", 2):
        wait_until(lambda: any(tmp_path.glob(".out.work/*/*/.stage/0-0.json")))
    assert not (tmp_path / "out").exists()
    assert json.loads(run_cli(*command, "--json").stdout)["documents"] == 1000
    curate(tmp_path / "in", tmp_path / "whole")
    assert bytes_of(tmp_path / "out") == bytes_of(tmp_path / "whole")


@pytest.mark.parametrize(
    ("separator", "encoding", "header", "above", "between"),
    [
        (";", "cp1252", ["ID", "TEXT"], [], []),
        ("\t", "utf-16", ["Id", " Text "], [], [[]]),
        (",", "utf-8-sig", ["id", "text"], [["News, exported"], []], [["", ""]]),
    ],
)
def test_a_table_saved_another_way_gives_the_same_corpus(
    tmp_path, separator, encoding, header, above, between
):
    rows = [[n, f'{prose(n)}\n\nThe café’s "second" paragraph; short.'] for n in range(5)]

    def corpus(name, lines, separator, encoding):
        (tmp_path / name).mkdir()
        with (tmp_path / name / "news.csv").open("w", encoding=encoding, newline="") as file:
            csv.writer(file, delimiter=separator).writerows(lines)
        curate(tmp_path / name / "news.csv", tmp_path / f"{name}-out", kind="academic")
        return bytes_of(tmp_path / f"{name}-out")

    other = [*above, header, *(line for row in rows for line in (row, *between))]
    assert corpus("other", other, separator, encoding) == corpus(
        "clean", [["id", "text"], *rows], ",", "utf-8"
    )


def test_in_an_academic_corpus_keywords_filter_only_tables(tmp_path):
    write_jsonl(tmp_path / "in" / "news.jsonl", [prose(1, topic="cats"), prose(2), prose(3, 20)])
    (tmp_path / "in" / "paper.txt").write_text(prose(4, topic="cats"))
    assert dropped(curate(tmp_path / "in", tmp_path / "out", kind="academic")) == {"keywords": 1, "length": 1}
    assert texts_of(tmp_path / "out") == [prose(2), prose(4, topic="cats")]


def test_named_text_columns(tmp_path):
    (tmp_path / "a.csv").write_text(f"lead,story\nx,{prose(1)}\n")
    (tmp_path / "b.csv").write_text(f"Copy,text\n{prose(2)},x\n")
    with pytest.raises(InputError, match=r"no obvious text column. Its columns are: 'lead', 'story'"):
        curate(tmp_path / "a.csv", tmp_path / "out")
    curate([tmp_path / "a.csv", tmp_path / "b.csv"], tmp_path / "out", text_columns=["story", "copy"])
    assert texts_of(tmp_path / "out") == [prose(1), prose(2)]


@pytest.mark.parametrize(
    ("texts", "settings", "name"),
    [
        ([prose(1, topic="cats")], {}, "keywords"),
        ([prose(1, topic="cats"), prose(2)], {"min_tokens": 10_000}, "length"),
        (["https://example.org/climate"], {}, "cleaning"),
    ],
)
def test_an_empty_corpus_names_the_filter(tmp_path, texts, settings, name):
    with pytest.raises(InputError, match=f"empty: the filter '{name}'"):
        curate(write_jsonl(tmp_path / "a.jsonl", texts), tmp_path / "out", **settings)
    assert not (tmp_path / "out").exists()


def test_a_tilde_is_the_home_folder_in_the_output_as_in_the_input(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.chdir(tmp_path)
    write_jsonl(tmp_path / "in" / "a.jsonl", [prose(1)])
    curate("~/in", "~/out")
    assert texts_of(tmp_path / "out") == [prose(1)]
    with pytest.raises(InputError, match="would be read back"):
        curate("~/in", tmp_path / "in" / "out")
    with pytest.raises(InputError, match="is the corpus of seeds"):
        synthesize_corpus("~/out", tmp_path / "out", server={"model": "writer"})


def test_an_oversized_row_is_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr("hub_release.corpus.filters.chain.MAX_CHARACTERS", 5000)
    sheet = curate(write_jsonl(tmp_path / "a.jsonl", [prose(1, 2000), prose(2)]), tmp_path / "out")
    assert ([skipped.file for skipped in sheet.skipped], sheet.documents) == (["a.jsonl#1"], 1)


def test_dropped_text_cannot_become_markup(tmp_path):
    curate(write_jsonl(tmp_path / "a.jsonl", [prose(1), "cats\n\n# Heading\n<script>"]), tmp_path / "out")
    assert "\n    cats # Heading <script>\n" in (tmp_path / "out" / "datasheet.md").read_text()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"kind": "web"}, "exactly one of"),
        ({"kind": "web", "sources": ["a"], "dataset": "a/b"}, "exactly one of"),
        ({"kind": "synthetic", "seeds_from": "a"}, "needs a 'server'"),
        ({"kind": "web", "sources": ["a"], "split": "test"}, "'split' has no effect"),
        ({"kind": "web", "sources": ["a"], "keyword": "x"}, "Did you mean 'keywords'"),
        (
            {"kind": "synthetic", "seeds_from": "a", "server": {"model": "m", "url": "host:1"}},
            "not an address",
        ),
    ],
)
def test_bad_settings(content, message):
    with pytest.raises(InputError, match=message):
        parse(CorpusSettings, content, "study.yaml")


def test_a_step_can_be_planned_without_its_sources(tmp_path):
    def fingerprint(**keys):
        settings = CorpusSettings(kind="academic", sources=["papers"], **keys)
        return corpus_step("a", settings, tmp_path / "out", CorpusContext(root=tmp_path)).fingerprint

    assert fingerprint() == fingerprint(description="Papers") == fingerprint(min_tokens=200)
    assert fingerprint() != fingerprint(min_tokens=10)
    settings = CorpusSettings(kind="academic", sources=["papers"])
    assert estimate_tokens(settings, tmp_path) is None
    with pytest.raises(InputError, match="papers, which does not exist"):
        check_corpus("a", settings, tmp_path)


def test_the_output_may_not_lie_in_the_input(mixed):
    with pytest.raises(InputError, match="would be read back"):
        curate(mixed, mixed / "out")


def test_the_command_takes_a_settings_file_and_options(mixed, tmp_path):
    (tmp_path / "s.yaml").write_text("kind: web\nmax_documents: 3\nminhash: {threshold: 0.9}")
    options = ["--settings", tmp_path / "s.yaml", "--keywords", "none", "--max-documents", 5]
    process = run_cli("curate", mixed, "--out", tmp_path / "out", "--no-decontaminate", *options)
    assert "5 documents" in process.stdout
    sheet = DataSheet.of(tmp_path / "out")
    assert (sheet.kind, sheet.filters[0].name) == ("web", "cleaning")


def test_the_known_facts_of_real_news(real_data, tmp_path):
    news = real_data / "corpus/academic/news"
    settings = {"keywords": None, "workers": 1}
    assert dropped(curate(news / "bbc_news_test.csv", tmp_path / "bbc", **settings))["exact duplicates"] >= 13
    sheet = curate(sorted(news.glob("masakhanews_*")), tmp_path / "out", **settings)
    documents_by_folder = {name.split("_")[1]: share.documents for name, share in sheet.folders.items()}
    assert documents_by_folder["eng"] >= 470 and "fra" not in documents_by_folder
    assert documents_by_folder.get("pcm", 0) <= 0.03 * 152  # Pidgin shares most of its words with English
