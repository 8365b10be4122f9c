"""Keeps a model's outputs between runs, so that a stopped or repeated run computes nothing twice."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from hub_release import __version__
from hub_release.core.files import hash_value, write_atomically

Output = TypeVar("Output")


@dataclass
class OutputCache:
    """Labels and rankings, each in a file named by the hash of its inputs.

    It lies in a folder that people share, so nothing in it may hold a document's text or path.
    """

    folder: Path
    used_files: set[Path] = field(default_factory=set)

    def get(self, inputs: object, schema: TypeAdapter[Output], compute: Callable[[], Output]) -> Output:
        """Return the stored output for `inputs`, or compute and store it if it is missing or damaged."""
        path = self.folder / hash_value([__version__, inputs])
        self.used_files.add(path)
        with suppress(FileNotFoundError, ValidationError):
            return schema.validate_json(path.read_bytes())
        output = compute()
        write_atomically(path, schema.dump_json(output))
        return output

    def delete_unused(self) -> None:
        """Delete the outputs that this run did not ask for."""
        for path in set(self.folder.glob("*")) - self.used_files:
            path.unlink()
