"""Writes one table in the many ways in which people save it."""

import csv
import gzip
import io
import json

import openpyxl
import pyarrow
import pyarrow.parquet
import yaml

from hub_release.tasks.loading import load_task


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def as_excel(*sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def as_parquet(rows, metadata=None):
    content = io.BytesIO()
    table = pyarrow.Table.from_pylist(_records(rows)).replace_schema_metadata(metadata)
    pyarrow.parquet.write_table(table, content)
    return content.getvalue()


def as_json_lines(rows):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in _records(rows))


def _records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def _with_empty_rows(rows):
    return [rows[0], [], *rows[1:3], [""] * len(rows[0]), *rows[3:], [], []]


TITLE = [["Paragraphs, second export"], []]
# name: (suffix, rows -> text or bytes)
WAYS = {
    "clean": (".csv", as_csv),
    "semicolons": (".csv", lambda rows: as_csv(rows, delimiter=";")),
    "pipes": (".csv", lambda rows: as_csv(rows, delimiter="|")),
    "tabs": (".tsv", lambda rows: as_csv(rows, delimiter="\t")),
    "sep line": (".csv", lambda rows: "sep=;\r\n" + as_csv(rows, delimiter=";")),
    "all quoted": (".csv", lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL)),
    "crlf inside cells": (".csv", lambda rows: as_csv(rows).replace("\r\n", "\n").replace("\n", "\r\n")),
    "bom": (".csv", lambda rows: as_csv(rows).encode("utf-8-sig")),
    "utf-16": (".csv", lambda rows: as_csv(rows, delimiter="\t").encode("utf-16")),
    "utf-16 without a mark": (".csv", lambda rows: as_csv(rows).encode("utf-16-be")),
    "cp1252": (".csv", lambda rows: as_csv(rows, delimiter=";").encode("cp1252")),
    "mac roman": (".csv", lambda rows: as_csv(rows).replace("\r\n", "\r").encode("mac-roman")),
    "header case": (".CSV", lambda rows: as_csv([[f" {name.upper()} " for name in rows[0]], *rows[1:]])),
    "empty rows": (".csv", lambda rows: as_csv(_with_empty_rows(rows))),
    "title": (".csv", lambda rows: as_csv(TITLE + rows)),
    "title with a bare comma": (".csv", lambda rows: "Paragraphs, 2024\n" + as_csv(rows, delimiter=";")),
    "padded title": (".csv", lambda rows: as_csv([["Export", *[""] * (len(rows[0]) - 1)], *rows])),
    "metadata": (".csv", lambda rows: as_csv([["Exported", "2024-05-01"], ["Rows", "40"], *rows])),
    "index column": (".csv", lambda rows: as_csv([[number or "", *row] for number, row in enumerate(rows)])),
    "trailing separator": (".csv", lambda rows: as_csv([[*row, ""] for row in rows])),
    "two files joined": (".csv", lambda rows: as_csv([*rows[:3], rows[0], *rows[3:]])),
    "gzip": (".csv.gz", lambda rows: gzip.compress(as_csv(rows).encode("utf-16"))),
    "excel": (".xlsx", lambda rows: as_excel(TITLE + _with_empty_rows(rows))),
    "excel, second sheet": (".xlsx", lambda rows: as_excel([["Read me"], ["See the next sheet"]], rows)),
    "json lines": (".jsonl", as_json_lines),
    "json lines, utf-16": (".jsonl", lambda rows: f"\n{as_json_lines(rows)}\n".encode("utf-16")),
    "json array": (".json", lambda rows: json.dumps(_records(rows), indent=1)),
    "parquet": (".parquet", as_parquet),
    "parquet, gzipped": (".parquet.gz", lambda rows: gzip.compress(as_parquet(rows))),
}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def save(folder, stem, rows, way="clean"):
    suffix, render = WAYS[way]
    return write(folder / f"{stem}{suffix}", render(rows))


def make_task(folder, tables, way="clean", **keys):
    """Save `tables` (rows by split) with a task file beside them, and load that."""
    files = {split: save(folder, split, rows, way).name for split, rows in tables.items()}
    content = {"name": "claims", "kind": "binary", "labels": ["no", "yes"]} | files | keys
    return load_task(write(folder / "task.yaml", yaml.safe_dump(content)))


def labelled(labels, prefix="row"):
    """Return a table with one distinct text for each of `labels`."""
    return [["text", "label"], *([f"{prefix} {index}", label] for index, label in enumerate(labels))]
