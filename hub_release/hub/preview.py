"""Finds the strings in the records that would be sent, for a dry run to show."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from hub_release.hub.uploads import Upload

_HASH_OR_TIME = re.compile(r"(sha256:)?[0-9a-f]{16,64}|\d{4}-\d\d-\d\dT[\d:.+]+")
_VOCABULARIES = ("tokenizer.json", "vocab.json")


def texts_in(files: Mapping[str, Upload]) -> list[str]:
    """List each distinct string of the JSON files, except hashes, times and a tokenizer's vocabulary."""
    texts: set[str] = set()
    for name, file in files.items():
        if name.endswith(".json") and PurePosixPath(name).name not in _VOCABULARIES:
            try:
                texts.update(json_strings(json.loads(file.read())))
            except ValueError:  # a user's file that is not valid JSON is sent as it is, so it is shown whole
                texts.add(file.read().decode(errors="replace"))
    return sorted(text for text in texts if text and not _HASH_OR_TIME.fullmatch(text))


def json_strings(content: Any) -> Iterator[str]:
    """Yield each string value of parsed JSON, at any depth. Keys are left out."""
    if isinstance(content, str):
        yield content
    elif isinstance(content, dict | list):
        for child in content.values() if isinstance(content, dict) else content:
            yield from json_strings(child)
