"""Unpack a zip archive member by member, so that every member is either read or reported."""

import shutil
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from lzma import LZMAError
from pathlib import Path, PurePosixPath

from hub_release.core.errors import InputError
from hub_release.readers.repair import replace_surrogates

_MAX_COMPRESSION_RATIO = 100  # text compresses about fivefold, and a zip bomb a thousandfold
_MAX_NAME_CHARACTERS = 50  # a file system allows 255 bytes
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, LZMAError, EOFError, RuntimeError, UnicodeError)


def unpack(file: Path, label: str, folder: Path) -> Iterator[tuple[str, Path | InputError]]:
    """Yield each member's label with its unpacked file, or with the error that prevented unpacking it.

    As in a folder, hidden files are passed over. An archive in an archive stays packed.
    """
    try:
        archive = zipfile.ZipFile(file)
    except _ZIP_ERRORS as error:
        yield label, _unpacking_error(label, error)
        return
    with archive:
        members = sorted(filter(_is_visible_file, archive.infolist()), key=_path_parts)
        if not members:
            yield label, InputError(f"{label} holds no files.")
        if sum(member.file_size for member in members) > _MAX_COMPRESSION_RATIO * file.stat().st_size:
            too_large = f"{label} would unpack to over {_MAX_COMPRESSION_RATIO} times its size."
            yield label, InputError(f"{too_large} Unpack it if you trust it.")
            return
        times_seen = Counter[str]()
        for index, member in enumerate(members):
            member_label = replace_surrogates("/".join([label, *_path_parts(member)]))
            times_seen[member_label] += 1
            if times_seen[member_label] > 1:
                member_label += f" ({times_seen[member_label]})"
            # Each member gets a folder, since names in an archive may clash or be too long for this system.
            target = folder / str(index) / _path_parts(member)[-1][-_MAX_NAME_CHARACTERS:]
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                with archive.open(member) as packed, target.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
            except _ZIP_ERRORS as error:
                yield member_label, _unpacking_error(member_label, error)
            else:
                yield member_label, target


def _path_parts(member: zipfile.ZipInfo) -> list[str]:
    """Return the folders and name of a member, without any that would lead out of the archive."""
    return [part for part in PurePosixPath(member.filename).parts if part.strip("/.")]


def _is_visible_file(member: zipfile.ZipInfo) -> bool:
    parts = _path_parts(member)
    return bool(parts) and not member.is_dir() and not any(part.startswith(".") for part in parts)


def _unpacking_error(label: str, error: Exception) -> InputError:
    return InputError(f"{label} cannot be unpacked ({error}). Save it again as a plain zip archive.")
