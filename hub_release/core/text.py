"""Opens a user's file, gzipped or not, as bytes or as text."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from hub_release.core.errors import InputError
from hub_release.core.progress import say_once

_SAMPLE_BYTES = 16_000_000  # read to detect the encoding
_GZIP_MAGIC = b"\x1f\x8b"


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open a file as bytes, and unzip it if it is gzipped. A failure to read it raises InputError."""
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == _GZIP_MAGIC else file  # type: ignore[misc]
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged or incomplete gzip file. Copy it again.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}. Check the path.") from error


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    """Open a file as text with universal newlines. An encoding other than UTF is announced."""
    import chardet

    eras = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_MAC
    with open_bytes(path) as file:
        detected = chardet.detect(file.read(_SAMPLE_BYTES), encoding_era=eras, max_bytes=_SAMPLE_BYTES)
        if detected["encoding"] is None:
            raise InputError(
                f"{path} is not text, but {detected['mime_type']}. "
                "Correct its suffix, or save it as UTF-8 text."
            )
        encoding = "utf-8" if detected["encoding"] == "ascii" else detected["encoding"].lower()
        if not encoding.startswith("utf"):
            say_once(f"{path} is read as {encoding}. If its letters come out wrong, save it as UTF-8.")
        file.seek(0)
        try:
            yield io.TextIOWrapper(file, encoding)
        except UnicodeError as error:
            raise InputError(f"{path} is not valid {encoding} throughout. Save it as UTF-8.") from error


def read_text(path: Path) -> str:
    """Read a whole file through `open_text`."""
    with open_text(path) as file:
        return file.read()
