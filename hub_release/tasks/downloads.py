"""Fetches a Hub dataset or a file into the cache. A pinned file may also come from a copy under --data."""

import hashlib
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

from hub_release.core.errors import InputError
from hub_release.core.files import (
    cache_folder,
    cached_read,
    files_under,
    hash_file,
    hash_value,
    write_atomically,
)
from hub_release.core.hub_errors import hub_errors, retry
from hub_release.core.progress import say
from hub_release.readers.tables.formats import is_table
from hub_release.tasks.task import Download

MAX_DOWNLOAD_BYTES = 1_000_000_000
_TIMEOUT_SECONDS = 30


def url_file_name(url: str) -> str:
    """Return the last part of a URL's path, which may be empty."""
    return Path(unquote(urlsplit(url).path)).name


def redact_url(url: str, keep_query: bool = False) -> str:
    """Return a URL without its user name and password, and without its query, which may hold a signature."""
    parts = urlsplit(url)
    parts = parts._replace(netloc=parts.netloc.rpartition("@")[2])
    return (parts if keep_query else parts._replace(query="", fragment="")).geturl()


def fetch_dataset(repo_id: str, revision: str | None) -> tuple[Path, str]:
    """Download a Hub dataset without its code, and return its folder and its commit."""
    from huggingface_hub import HfApi, snapshot_download

    with hub_errors(f"the dataset {repo_id}" + (f"@{revision}" if revision else "")):
        commit = HfApi().resolve_revision(repo_id, repo_type="dataset", revision=revision).resolved
        download = partial(
            snapshot_download, repo_id, repo_type="dataset", revision=commit, ignore_patterns="*.py"
        )
        return Path(retry(download)), commit


def fetch_unpinned(url: str) -> Path:
    """Return the cached file of a URL that has no checksum. It is downloaded only once."""
    path = _cache_path(url)
    if not path.is_file():
        write_atomically(path, _stream_url(url, expect_table=is_table(path)))
    return path


def fetch_pinned(download: Download, data: Path | None) -> Path:
    """Return a pinned file in the cache. It comes from a copy anywhere under `data`, or else from its URL."""
    path = _cache_path(download.url, download.format)
    if not path.is_file() or hash_file(path) != download.sha256.lower():
        copy = find_pinned_copy(download, data)
        chunks = [copy.read_bytes()] if copy else _stream_url(download.url, expect_table=is_table(path))
        write_atomically(path, _verify_checksum(chunks, download))
    return path


def find_pinned_copy(download: Download, data: Path | None) -> Path | None:
    """Return the file under `data` that has the download's checksum, if there is one."""
    if data is None:
        return None
    stem = Path(url_file_name(download.url)).stem
    for path, size in _file_sizes(data).items():
        # To save time, only files of the download's size are hashed or, if it gives none, those of its name.
        has_its_name = path.stem == stem and size <= MAX_DOWNLOAD_BYTES
        is_candidate = size == download.size if download.size else has_its_name
        if is_candidate and _hash_once(path, size, path.stat().st_mtime_ns) == download.sha256.lower():
            return path
    return None


@cached_read
def _file_sizes(folder: Path) -> dict[Path, int]:
    return {path: path.stat().st_size for path in files_under(folder)}


@cache
def _hash_once(path: Path, size: int, modified: int) -> str:
    """Hash a file. Its size and time are only in the cache's key, so that a changed file is hashed again."""
    return hash_file(path)


def _cache_path(url: str, suffix: str | None = None) -> Path:
    name = url_file_name(url)
    if suffix:
        name += f".{suffix}"
    return cache_folder() / hash_value(url)[:16] / (name or "table.csv")


def _verify_checksum(chunks: Iterable[bytes], download: Download) -> Iterator[bytes]:
    """Pass the chunks on, and raise after the last one if their checksum is not the download's."""
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
        yield chunk
    if digest.hexdigest() != download.sha256.lower():
        raise InputError(
            f"{redact_url(download.url)} has the SHA-256 {digest.hexdigest()}, but {download.sha256} is "
            "expected. The file has changed: check it, and then correct 'sha256' or 'url'."
        )


def _stream_url(url: str, expect_table: bool) -> Iterator[bytes]:
    """Yield the content of a URL in chunks, up to the limit of 1 GB."""
    from huggingface_hub import constants
    from huggingface_hub.utils import httpx

    shown_url = redact_url(url)
    if constants.HF_HUB_OFFLINE:
        raise InputError(f"Cannot fetch {shown_url}: HF_HUB_OFFLINE is set. Go online once, or give --data.")
    say(f"Downloading {shown_url}")
    size = 0
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=_TIMEOUT_SECONDS) as response:
            if not response.is_success:
                raise InputError(f"{shown_url} answers {response.status_code}. Check 'url', or give --data.")
            if expect_table and "text/html" in response.headers.get("content-type", ""):
                raise InputError(f"{shown_url} is a web page, not a table. Give the address of the raw file.")
            for chunk in response.iter_bytes():
                size += len(chunk)
                if size > MAX_DOWNLOAD_BYTES:
                    raise InputError(
                        f"{shown_url} is over 1 GB. Download it yourself, and name it with 'train'."
                    )
                yield chunk
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise InputError(f"Cannot fetch {shown_url}: {error}. Go online once, or give --data.") from error
