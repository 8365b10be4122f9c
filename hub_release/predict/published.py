"""The task heads that `publish` released beside a model on the Hub."""

import json
from pathlib import Path

from hub_release.artifacts.models import LocalModel, resolve_model
from hub_release.artifacts.release import Names, hub_id, results_repo
from hub_release.artifacts.study import StudyRecord
from hub_release.core.hub_errors import hub_errors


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
    repo_id = str(hub_id(model.source))
    namespace = repo_id.partition("/")[0]
    dataset = results_repo(study_name, namespace)
    with hub_errors(f"the dataset {dataset}@{tag}"):
        listing = hf_hub_download(dataset, "study.json", repo_type="dataset", revision=tag)
    names = Names(StudyRecord.read(Path(listing)), namespace)
    return [
        resolve_model(f"{names.head(variant, task)}@{tag}")
        for variant, tasks in names.study.heads.items()
        if names.model(variant) == repo_id
        for task in tasks
    ]
