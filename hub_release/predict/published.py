"""The task heads that `publish` released beside a model on the Hub."""

import json
from pathlib import Path

from hub_release.core.layout import StudyRecord
from hub_release.core.models import LocalModel, hub_errors, resolve_model


def published_heads(model: LocalModel) -> list[LocalModel]:
    """`owner/<study>-<variant>` has its heads at `owner/<study>-<variant>-<task>`, under the same tag.

    Its release.json gives the study and the tag, and the study's results dataset lists the tasks.
    """
    from huggingface_hub import hf_hub_download

    try:
        release = json.loads((model.folder / "release.json").read_bytes())
        study_name, tag = release["study"], release["tag"]
    except (OSError, ValueError, KeyError, TypeError):  # somebody else's model
        return []
    repo_id = str(model.source).partition("@")[0]
    prefix = f"{repo_id.partition('/')[0]}/{study_name}-"
    with hub_errors(f"the dataset {prefix}results@{tag}"):
        listing = hf_hub_download(f"{prefix}results", "study.json", repo_type="dataset", revision=tag)
    tasks = StudyRecord.read(Path(listing)).heads.get(repo_id.removeprefix(prefix), [])
    return [resolve_model(f"{repo_id}-{task}@{tag}") for task in tasks]
