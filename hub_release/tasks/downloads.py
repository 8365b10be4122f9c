"""Brings a task's tables into the Hugging Face cache, where they also serve offline."""

import hashlib
from pathlib import Path
from urllib.parse import unquote, urlsplit

from hub_release.core.errors import InputError
from hub_release.core.files import hash_file, hash_value, write_atomically
from hub_release.core.hub_errors import hub_errors
from hub_release.core.progress import say

MAX_DOWNLOAD_BYTES = 1_000_000_000
_TIMEOUT_SECONDS = 30


def download_dataset(
    repo_id: str, config: str | None, revision: str | None
) -> tuple[str, dict[str, list[Path]], dict[str, list[str]]]:
    """A Hub dataset's commit, its files by split, and the class names that its card gives by column."""
    from huggingface_hub import HfApi, snapshot_download

    with hub_errors(f"the dataset {repo_id}" + (f"@{revision}" if revision else "")):
        commit = HfApi().resolve_revision(repo_id, repo_type="dataset", revision=revision).resolved
        folder = snapshot_download(repo_id, repo_type="dataset", revision=commit, ignore_patterns="*.py")

    import datasets

    # `datasets` only says which file is which split: its CSV reader would take "None" for a gap.
    try:
        builder = datasets.load_dataset_builder(folder, config)
    except (ValueError, FileNotFoundError) as error:
        cause = " ".join(str(error).split("Example of usage")[0].replace(folder, repo_id).split())
        raise InputError(
            f"The dataset {repo_id} cannot be read: {cause.rstrip('.')}. Check 'dataset' and 'config'."
        ) from error
    files = {str(split): list(map(Path, paths)) for split, paths in builder.config.data_files.items()}
    features = builder.info.features or {}
    # A list of labels keeps their names in its inner feature.
    single = {column: getattr(feature, "feature", feature) for column, feature in features.items()}
    names = {column: feature.names for column, feature in single.items() if hasattr(feature, "names")}
    return commit, files, names


def download_url(url: str, sha256: str | None) -> Path:
    from huggingface_hub import constants

    name = Path(unquote(urlsplit(url).path)).name
    path = Path(constants.HF_ASSETS_CACHE, "hub-release", hash_value(url)[:16], name or "table.csv")
    if path.is_file() and (not sha256 or hash_file(path) == sha256.lower()):
        return path
    if constants.HF_HUB_OFFLINE:
        raise InputError(f"Cannot fetch {url}: HF_HUB_OFFLINE is set. Go online once, or give --data.")
    say(f"Downloading {url}")
    content = _fetch(url)
    found = hashlib.sha256(content).hexdigest()
    if sha256 and found != sha256.lower():
        raise InputError(
            f"{url} has the SHA-256 {found}, but the task expects {sha256}. "
            "The file has changed: check it, and then correct 'sha256' or 'url'."
        )
    write_atomically(path, content)
    return path


def _fetch(url: str) -> bytes:
    from huggingface_hub.utils import httpx

    content = bytearray()
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=_TIMEOUT_SECONDS) as reply:
            if not reply.is_success:
                raise InputError(f"{url} answers {reply.status_code}. Check 'url', or give --data.")
            if "text/html" in reply.headers.get("content-type", ""):
                raise InputError(f"{url} is a web page, not a table. Give the address of the raw file.")
            for chunk in reply.iter_bytes():
                content += chunk
                if len(content) > MAX_DOWNLOAD_BYTES:
                    raise InputError(f"{url} is over 1 GB. Download it yourself, and name it with 'train'.")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise InputError(f"Cannot fetch {url}: {error}. Go online once, or give --data.") from error
    return bytes(content)
