"""Labelled documents on disk, so that a run goes on where it stopped, and labels no file twice."""

import errno
import json
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pydantic import TypeAdapter

from hub_release.core.errors import StepError
from hub_release.predict.documents import Document, FileFacts
from hub_release.predict.ranking import Ranking

_DOCUMENTS, _FACTS = TypeAdapter(list[Document]), TypeAdapter(FileFacts)
_FINISHED = -1  # the number of the part that holds a file's facts, which is stored last
_SCHEMA = """
CREATE TABLE IF NOT EXISTS parts (file TEXT, number INT, content BLOB, PRIMARY KEY (file, number));
CREATE TABLE IF NOT EXISTS rankings (file TEXT, question TEXT, content TEXT, PRIMARY KEY (file, question));
"""


class Store:
    """A file is known by a key that covers its content, the reader and the model."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def finished(self) -> dict[str, FileFacts]:
        rows = self._database.execute("SELECT file, content FROM parts WHERE number = ?", [_FINISHED])
        return {key: _FACTS.validate_json(content) for key, content in rows}

    def has_part(self, key: str, number: int) -> bool:
        query = "SELECT 1 FROM parts WHERE file = ? AND number = ?"
        return bool(self._database.execute(query, [key, number]).fetchone())

    def add_part(self, key: str, number: int, documents: list[Document]) -> None:
        self._put(key, number, _DOCUMENTS.dump_json(documents))

    def finish(self, key: str, facts: FileFacts) -> None:
        self._put(key, _FINISHED, _FACTS.dump_json(facts))

    def documents(self, key: str) -> Iterator[Document]:
        query = "SELECT content FROM parts WHERE file = ? AND number >= 0 ORDER BY number"
        for (content,) in self._database.execute(query, [key]):
            yield from _DOCUMENTS.validate_json(content)

    def rankings(self, key: str) -> dict[str, Ranking]:
        rows = self._database.execute("SELECT question, content FROM rankings WHERE file = ?", [key])
        return {question: json.loads(content) for question, content in rows}

    def add_ranking(self, key: str, question: str, ranking: Ranking) -> None:
        self._database.execute("REPLACE INTO rankings VALUES (?, ?, ?)", [key, question, json.dumps(ranking)])

    def keep_only(self, keys: Collection[str]) -> None:
        stored = {key for (key,) in self._database.execute("SELECT DISTINCT file FROM parts")}
        for table in ("parts", "rankings"):
            self._database.executemany(
                f"DELETE FROM {table} WHERE file = ?", [[key] for key in stored - set(keys)]
            )

    def _put(self, key: str, number: int, content: bytes) -> None:
        self._database.execute("REPLACE INTO parts VALUES (?, ?, ?)", [key, number, content])


@contextmanager
def open_store(path: Path) -> Iterator[Store]:
    """A damaged store is begun again."""
    if path.exists() and not _is_intact(path):
        path.unlink()
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.execute("PRAGMA secure_delete = ON")  # a removed document's text must not linger
            database.executescript(_SCHEMA)
            yield Store(database)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
            raise OSError(errno.ENOSPC, str(error)) from error
        raise StepError(f"{path} cannot be written ({error}). Check the disk, and run again.") from error


def _is_intact(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path)) as database:
            return database.execute("PRAGMA quick_check").fetchone() == ("ok",)
    except sqlite3.DatabaseError:
        return False
