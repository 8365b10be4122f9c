"""Cut the input into shards, and each shard into parts that one worker reads and filters.

A shard is a table, or a run of other files. The cuts depend only on the input, so that neither the number
of workers nor a kill changes the output. A label is a file's name in ids and messages, without a local path.
"""

import csv
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from hub_release.core.errors import InputError
from hub_release.core.files import files_under, hash_value
from hub_release.core.text import open_text
from hub_release.corpus.archives import unpack
from hub_release.corpus.datasheet import Tally
from hub_release.corpus.documents import Document, group_by_size
from hub_release.corpus.settings import CorpusSettings
from hub_release.readers.documents.bodies import read_bodies
from hub_release.readers.repair import replace_surrogates
from hub_release.readers.tables.formats import BATCH_ROWS, is_table, open_parquet_file, open_table
from hub_release.readers.tables.table import (
    Table,
    UnusedRows,
    cell_text,
    choose_text_column,
    name_key,
    table_texts,
    text_lines,
    why_not_text,
)

# Calling a part reads its documents, and records in the tally what cannot be read. It must be picklable.
Part = Callable[[Tally], Iterable[Document]]
# Calling a shard opens it, and lists its parts.
Shard = Callable[[], Iterable[Part]]

PART_BYTES = 2_000_000
MAX_PARTS_PER_PARQUET = 32  # each part reads the file's footer again


def local_shards(sources: Mapping[str, Path], settings: CorpusSettings, scratch: Path) -> Iterator[Shard]:
    """Yield a shard for each table, and for each run of other files that fills a part.

    Archives are unpacked into `scratch`.
    """
    files: dict[str, Path] = {}
    size = 0
    for label, file in _list_files(sources, scratch):
        if isinstance(file, InputError):
            yield _shard_of(partial(_report_skipped, label, str(file)))
            continue
        is_streamed = is_table(file) and not _is_transposed(file, settings)
        if files and (is_streamed or size >= PART_BYTES):
            yield _shard_of(partial(_read_files, files, settings))
            files = {}
            size = 0
        if file.suffix.lower() == ".parquet":
            yield partial(parquet_parts, label, file, settings.text_columns)
        elif is_streamed:
            open_file = partial(open_table, file, settings.text_columns)
            yield partial(table_parts, label, file, open_file, settings.text_columns)
        else:
            files[label] = file
            size += file.stat().st_size
    if files:
        yield _shard_of(partial(_read_files, files, settings))


def document_parts(documents: Iterable[Document]) -> Iterator[Part]:
    """Cut documents that can only be read in order into parts, which carry their texts to the workers."""
    for group in group_by_size(documents, PART_BYTES):
        yield partial(_return_documents, group)


def table_parts(
    label: str, location: Path | str, open_source: Callable[[], Table], text_columns: Sequence[str]
) -> Iterator[Part]:
    """Cut a table into parts, and end with a part for each problem that was met in reading it."""
    problems = []
    unused = UnusedRows()

    def read_documents() -> Iterator[Document]:
        count = 0
        try:
            # Counting texts, not rows, gives the same ids however the table was saved.
            for count, (_, text) in enumerate(table_texts(open_source(), text_columns, unused), 1):
                yield Document(f"{label}#{count}", text, label)
            if not (count or unused):
                problems.append(f"{label} has no rows with text.")
        except InputError as error:
            extent = f" The {count:,} texts before that were read; the rest was not." if count else ""
            problems.append(_labelled_message(error, location, label) + extent)

    yield from document_parts(read_documents())
    if unused:
        problems.append(f"{label}: {unused}")
    for problem in problems:
        yield partial(_report_skipped, label, problem)


def parquet_parts(label: str, location: Path | str, text_columns: Sequence[str]) -> Iterator[Part]:
    """Cut a parquet file, at a path or a URL, into runs of row groups that the workers read themselves."""
    names = []
    try:
        with open_parquet_file(location) as parquet:
            names = parquet.schema_arrow.names
            groups = [parquet.metadata.row_group(index) for index in range(parquet.num_row_groups)]
        if not text_columns and len(names) == 1:
            text_columns = names
        column = choose_text_column(Table(location, names, lambda: iter(())), text_columns)
    except InputError as error:
        if names and isinstance(location, str):
            raise  # a Hub dataset's thousands of other files have the same columns
        yield partial(_report_skipped, label, _labelled_message(error, location, label))
        return
    part_bytes = max(PART_BYTES, sum(group.total_byte_size for group in groups) / MAX_PARTS_PER_PARQUET)
    start = 0
    rows_before = 0
    size = 0
    for end, group in enumerate(groups, 1):
        size += group.total_byte_size
        if size >= part_bytes or end == len(groups):
            yield partial(_read_row_groups, label, location, column, range(start, end), rows_before)
            rows_before += sum(group.num_rows for group in groups[start:end])
            start = end
            size = 0


def _list_files(sources: Mapping[str, Path], scratch: Path) -> Iterator[tuple[str, Path | InputError]]:
    """Yield the label and the path of each file and each member of an archive, or an error in its place."""
    for name, source in sources.items():
        for file in files_under(source):
            label = replace_surrogates(
                name if file == source else f"{name}/{file.relative_to(source).as_posix()}"
            )
            if file.suffix.lower() == ".zip":
                yield from unpack(file, label, scratch / hash_value(label)[:16])
            else:
                yield label, file


def _shard_of(part: Part) -> Shard:
    return lambda: [part]


def _return_documents(documents: Sequence[Document], _: Tally) -> Sequence[Document]:
    return documents


def _report_skipped(label: str, cause: str, tally: Tally) -> list[Document]:
    tally.skip(label, cause)
    return []


def _read_files(files: Mapping[str, Path], settings: CorpusSettings, tally: Tally) -> Iterator[Document]:
    for label, path in files.items():
        from_table = _is_transposed(path, settings)
        unread: list[str] = []
        try:
            if from_table:
                bodies = _read_transposed_table(path, settings.text_rows)
            else:
                bodies = read_bodies(path, settings.max_file_mb, unread.extend)
        except InputError as error:
            tally.skip(label, _labelled_message(error, path, label))
        except Exception as error:  # whatever a reader makes of one odd file, the run goes on
            tally.skip(label, f"{label} could not be read ({type(error).__name__}: {error}).")
        else:
            if unread:
                tally.unread.append(f"{label}: {' Also, '.join(unread)}")
            for name, text in bodies.items():
                yield Document(label + name.removeprefix(path.name), text, label, from_table=from_table)


def _read_row_groups(
    label: str, location: Path | str, column: str, groups: range, rows_before: int, tally: Tally
) -> Iterator[Document]:
    unused = UnusedRows()
    row = rows_before
    try:
        with open_parquet_file(location) as parquet:
            for batch in parquet.iter_batches(BATCH_ROWS, list(groups), [column], use_threads=False):
                for cell in batch.column(0).to_pylist():
                    row += 1
                    cell = cell.decode(errors="replace") if isinstance(cell, bytes) else cell
                    if cause := why_not_text(cell):
                        unused.add(row, cause)
                    else:
                        yield Document(f"{label}#{row}", cell_text(cell), label)
    except InputError as error:
        message = _labelled_message(error, location, label)
        tally.skip(label, f"{message} Some rows after row {row:,} were not read.")
    if unused:
        tally.skip(label, f"{label}: {unused}")


def _is_transposed(path: Path, settings: CorpusSettings) -> bool:
    return bool(settings.text_rows) and path.suffix.lower() == ".csv"


def _read_transposed_table(path: Path, row_names: Sequence[str]) -> dict[str, str]:
    """Return the cells of the rows whose first cell is one of `row_names`, each under a name of its own."""
    keys = set(map(name_key, row_names))
    with open_text(path) as file:
        rows = [row for row in csv.reader(text_lines(file, path)) if row and name_key(row[0]) in keys]
    texts = [cell for row in rows for cell in row[1:] if cell.strip()]
    if not texts:
        raise InputError(f"{path} has no row of texts whose first cell is {' or '.join(row_names)}.")
    return {f"{path.name}#{number}": text for number, text in enumerate(texts, 1)}


def _labelled_message(error: InputError, location: Path | str, label: str) -> str:
    """Return the error's message, with the file's label in place of a path that only this machine has."""
    message = str(error).replace(str(location), label, 1)
    return message if label in message else f"{label}: {message}"
