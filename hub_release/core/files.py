"""Hashes, folder walks, atomic writes, locks, and a cache of parsed files."""

import hashlib
import json
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from hub_release.core.errors import InputError

Parser = TypeVar("Parser", bound=Callable[..., Any])

_parse_cache: ContextVar[dict[Any, Any] | None] = ContextVar("parse_cache", default=None)


def cache_folder() -> Path:
    """Return our folder in the Hugging Face assets cache."""
    from huggingface_hub import constants

    return Path(constants.HF_ASSETS_CACHE, "hub-release")


def hash_file(path: Path) -> str:
    """Return the SHA-256 of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_value(value: Any) -> str:
    """Return the SHA-256 of anything that JSON can hold, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, allow_nan=False).encode()).hexdigest()


def files_under(path: Path) -> list[Path]:
    """List the files in a folder and below it, sorted and without hidden ones. A file lists itself.

    Each folder is read once, however many links lead to it. A link to an ancestor is not followed.
    """
    if path.is_file():
        return [path]
    files = []
    visited = set(path.resolve().parents)
    stack = deque([path])
    while stack:
        folder = stack.pop()
        if folder.resolve() in visited:
            continue
        visited.add(folder.resolve())
        for child in sorted(folder.glob("[!.]*"), reverse=True):
            if child.is_file():
                files.append(child)
            elif child.is_dir() and child.is_symlink():
                stack.appendleft(child)  # links come last, so that a file is listed under its real path
            elif child.is_dir():
                stack.append(child)
    return sorted(files)


def write_atomically(path: Path, content: str | bytes | Iterable[bytes]) -> None:
    """Write a file so that a reader sees either the old one or the whole new one."""
    if isinstance(content, str):
        content = content.encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def file_lock(lock: Path, refusal: str) -> Iterator[None]:
    """Hold a file lock for the block, or raise InputError with `refusal` if another process has it.

    The system releases the lock however the process ends.
    """
    from filelock import FileLock, Timeout

    try:
        lock.parent.mkdir(parents=True, exist_ok=True)
        acquired_lock = FileLock(lock, timeout=0).acquire()
    except Timeout as error:
        raise InputError(refusal) from error
    except OSError as error:
        raise InputError(
            f"{lock.parent} cannot be written: {error.strerror}. Give a folder that you may write to."
        ) from error
    with acquired_lock:
        yield


@contextmanager
def caching_reads() -> Iterator[None]:
    """Turn on the cache of `cached_read` functions for a block that changes no file."""
    token = _parse_cache.set({})
    try:
        yield
    finally:
        _parse_cache.reset(token)


def cached_read(parse: Parser) -> Parser:
    """Decorate a function that reads a file, so that its results are cached inside `caching_reads`."""

    @wraps(parse)
    def cached_parse(*arguments: Any) -> Any:
        cache = _parse_cache.get()
        if cache is None:
            return parse(*arguments)
        if (parse, arguments) not in cache:
            cache[parse, arguments] = parse(*arguments)
        return cache[parse, arguments]

    return cast(Parser, cached_parse)
