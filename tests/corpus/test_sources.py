"""Pinned downloads, zip archives and tables that lie on their side."""

import csv
import hashlib
import io
import shutil
import zipfile

import pytest

from hub_release import InputError, plan_study, run_study
from hub_release.core.settings import parse
from hub_release.corpus.settings import CorpusSettings
from tests.corpus.samples import curate, prose, rows_of, texts_of
from tests.data.test_downloads import server  # noqa: F401
from tests.study.legal import legal_study


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def test_an_archive_gives_what_its_folder_gives(tmp_path):
    files = {"a.txt": prose(1), "inner/b.md": prose(2), "inner/c.csv": f'text\n"{prose(3)}"\n'}
    (tmp_path / "in.zip").write_bytes(zipped(files | {"__MACOSX/._a.txt": "\0"}))
    shutil.unpack_archive(tmp_path / "in.zip", tmp_path / "in")
    assert not curate(tmp_path / "in.zip", tmp_path / "packed").skipped
    curate(tmp_path / "in", tmp_path / "plain")
    assert texts_of(tmp_path / "packed") == texts_of(tmp_path / "plain") == [prose(1), prose(2), prose(3)]
    assert rows_of(tmp_path / "packed")[1]["source"] == "in.zip/inner/b.md"
    assert not list((tmp_path / "packed").rglob("*.txt"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped({"a.txt": prose(1)})[:-30], "cannot be unpacked"),
        (zipped({"a.txt": " " * 10**6}), "times its size"),
        (zipped({}), "holds no files"),
        (zipped({"inner.zip": zipped({"a.txt": prose(1)})}), "inner.zip"),
    ],
    ids=["cut short", "bomb", "empty", "nested"],
)
def test_an_archive_that_cannot_be_read_is_counted(tmp_path, content, cause):
    (tmp_path / "bad.zip").write_bytes(content)
    (tmp_path / "good.txt").write_text(prose(2))
    sheet = curate([tmp_path / "bad.zip", tmp_path / "good.txt"], tmp_path / "out")
    [skipped] = sheet.skipped
    assert cause in skipped.cause and sheet.documents == 1


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    "names",
    [("a.txt", "a.txt"), ("a.txt", "a.txt/b.txt"), ("a.txt", f"{'気候' * 90}.txt"), ("../a.txt", "a.txt")],
    ids=["twice", "file and folder", "too long", "same place"],
)
def test_each_member_is_read_whatever_its_name(tmp_path, names):
    with zipfile.ZipFile(tmp_path / "in.zip", "w") as archive:
        for number, name in enumerate(names):
            archive.writestr(name, prose(number))
    assert not curate(tmp_path / "in.zip", tmp_path / "out").skipped
    assert sorted(texts_of(tmp_path / "out")) == sorted([prose(0), prose(1)])
    assert len({row["id"] for row in rows_of(tmp_path / "out")}) == 2


def test_a_damaged_member_is_named_and_the_others_are_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "in.zip", "w") as archive:
        archive.writestr("a.txt", "intact")
        archive.writestr("b.txt", prose(1))
    (tmp_path / "in.zip").write_bytes((tmp_path / "in.zip").read_bytes().replace(b"intact", b"broken"))
    sheet = curate(tmp_path / "in.zip", tmp_path / "out")
    assert ([skipped.file for skipped in sheet.skipped], sheet.documents) == (["in.zip/a.txt"], 1)


def test_a_download_without_a_suffix_is_unpacked_by_its_format(server, tmp_path):  # noqa: F811
    content = server.files["/v1/archive"] = zipped({"a.txt": prose(1)})
    pinned = {
        "url": f"{server.url}/v1/archive",
        "sha256": hashlib.sha256(content).hexdigest(),
        "format": "zip",
    }
    study = legal_study(tmp_path, corpora={"a": {"kind": "web", "sources": [pinned]}}, merges=[], release={})
    run_study(study, out=tmp_path / "run", until="curate")
    assert texts_of(tmp_path / "run/corpora/a") == [prose(1)]


def test_a_member_cannot_leave_the_archive_s_folder(tmp_path):
    (tmp_path / "in.zip").write_bytes(zipped({"../../../../../out.txt": prose(1)}))
    assert curate(tmp_path / "in.zip", tmp_path / "deep/out").documents == 1
    assert not list(tmp_path.rglob("out.txt"))


def test_each_cell_of_the_named_rows_is_a_text(tmp_path):
    rows = [["", "q1", "q2"], ["ANSWER", prose(1), prose(2)], ["PAGE", "1", "2"], ["Analysis", "", prose(3)]]
    for name, file_rows in (("a.csv", rows), ("b.csv", rows[2:3])):
        with (tmp_path / name).open("w", newline="", encoding="utf-8-sig") as file:
            csv.writer(file).writerows(file_rows)
    sheet = curate(sorted(tmp_path.glob("*.csv")), tmp_path / "out", text_rows=["ANSWER", "ANALYSIS"])
    assert texts_of(tmp_path / "out") == [prose(1), prose(2), prose(3)]
    assert [skipped.file for skipped in sheet.skipped] == ["b.csv"]


def test_a_download_and_its_renamed_copy_under_data_give_one_corpus(server, tmp_path):  # noqa: F811
    content = server.files["/v1/texts.zip"] = zipped({f"{n}.txt": prose(n) for n in range(3)})
    pinned = {"url": f"{server.url}/v1/texts.zip", "sha256": hashlib.sha256(content).hexdigest()}
    corpora = {"a": {"kind": "web", "sources": [pinned | {"size": len(content)}]}}
    study = legal_study(tmp_path, corpora=corpora, merges=[], release={})
    run_study(study, out=tmp_path / "fetched", until="curate")

    shutil.rmtree(tmp_path / "assets")
    server.files.clear()
    (tmp_path / "data").mkdir()
    (tmp_path / "data/renamed.bin").write_bytes(content)
    run_study(study, out=tmp_path / "copied", data=tmp_path / "data", until="curate")
    assert rows_of(tmp_path / "copied/corpora/a") == rows_of(tmp_path / "fetched/corpora/a")
    assert texts_of(tmp_path / "copied/corpora/a") == [prose(n) for n in range(3)]

    def is_done():
        return next(s.done for s in plan_study(study, out=tmp_path / "copied").steps if s.name == "curate:a")

    assert is_done()  # without --data, too
    study.write_text(study.read_text().replace(pinned["sha256"], "a" * 64))
    assert not is_done()
    server.files["/v1/texts.zip"] = content
    with pytest.raises(InputError, match="SHA-256"):
        run_study(study, out=tmp_path / "copied", until="curate")


@pytest.mark.parametrize("source", ["https://example.org/a.zip", {"url": "https://example.org/a.zip"}])
def test_an_address_needs_its_checksum(source):
    with pytest.raises(InputError, match="sha256"):
        parse(CorpusSettings, {"kind": "web", "sources": [source]}, "study.yaml")
