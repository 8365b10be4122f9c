"""Opens a user's file, gzipped or not, and finds its text encoding."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from hub_release.core.errors import InputError

_SAMPLE_BYTES = 1 << 20
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file",
    b"PAR1\x15": "a parquet file",
    b"%PDF-": "a PDF",
}
# What Mac Roman looks like when read as cp1252, and the reverse: a capital or a symbol inside a word.
_OUT_OF_PLACE = re.compile(r"[a-z][À-ÞŽŠŒŸ‡ˆ‰‹›ƒ¸˜¯˚˙·„‚\x80-\x9f]")


def _as_cp1252(error: Any) -> tuple[str, int]:
    stray = error.object[error.start : error.end]
    return "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in stray), error.end


# The first accent of a cp1252 file may lie beyond the sample, and joined files mix encodings.
codecs.register_error("hub-release-cp1252", _as_cp1252)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, unzipped. A failure to read it becomes a message."""
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file  # type: ignore[misc]
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged or incomplete gzip file. Copy it again.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}. Check the path.") from error


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    """The file as text in which every line ends with `\\n`."""
    with open_bytes(path) as file:
        encoding = _encoding_of(file.read(_SAMPLE_BYTES), path)
        file.seek(0)
        errors = "hub-release-cp1252" if encoding in ("utf-8-sig", "cp1252") else "strict"
        try:
            yield io.TextIOWrapper(file, encoding, errors)
        except UnicodeDecodeError as error:
            raise InputError(f"{path} is not valid {encoding} throughout. Save it as UTF-8.") from error


def read_text(path: Path) -> str:
    with open_text(path) as file:
        return file.read()


def _encoding_of(sample: bytes, path: Path) -> str:
    for mark, encoding in _MARKS:
        if sample.startswith(mark):
            return encoding
    for start, kind in _NOT_TEXT.items():
        if sample.startswith(start):
            raise InputError(f"{path} is {kind}, not text. Correct its suffix, or save it as text.")
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if max(even, odd) > len(sample) / 8 and max(even, odd) > 10 * min(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    if even + odd > max(2, len(sample) / 1000):
        raise InputError(f"{path} holds binary data, not text. Save it as UTF-8 text.")
    if sample.isascii():
        return "utf-8-sig"
    as_utf8 = codecs.getincrementaldecoder("utf-8")("ignore").decode(sample)
    valid = len(as_utf8) - len(as_utf8.encode("ascii", "ignore"))
    invalid = len(sample) - len(as_utf8.encode())
    return "utf-8-sig" if valid >= invalid else _legacy_encoding(sample, path)


def _legacy_encoding(sample: bytes, path: Path) -> str:
    # Western text has an accent here and there, too few for a statistical detector to go by.
    in_runs = sum(map(len, re.findall(rb"[\x80-\xff]{4,}", sample)))
    if in_runs < len(sample) / 10:
        return min(
            ("cp1252", "mac-roman"),
            key=lambda encoding: len(_OUT_OF_PLACE.findall(sample.decode(encoding, "hub-release-cp1252"))),
        )
    from charset_normalizer import from_bytes

    best = from_bytes(sample[: sample.rfind(b"\n") + 1] or sample).best()
    if best is None:
        raise InputError(f"{path} is not text in any known encoding. Save it as UTF-8.")
    return best.encoding
