import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager

import pytest
from huggingface_hub import constants, hf_api

from hub_release.artifacts.layout import Layout


@contextmanager
def pointed_at(hub, home):
    """The client reads its variables once, at import, so its constants are set as well."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in hub.environment(home).items():
            patch.setenv(name, value)
        for name in ("HF_HUB_CACHE", "HF_ASSETS_CACHE", "HF_TOKEN_PATH"):
            patch.delenv(name, raising=False)
        for name, value in {
            "ENDPOINT": hub.endpoint,
            "HUGGINGFACE_CO_URL_TEMPLATE": hub.endpoint + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(home / "hub"),
            "HF_TOKEN_PATH": str(home / "token"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_XET": True,
        }.items():
            patch.setattr(constants, name, value)
        patch.setattr(hf_api.api, "endpoint", hub.endpoint)
        yield


def edit_study(run, release=None, **changes):
    layout = Layout(run)
    study = layout.study()
    changes["release"] = study.release.model_copy(update=release or {})
    study.model_copy(update=changes).write(layout.study_file)


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def snippet_of(card):
    return re.search(r"(`{3,})python\n(.*?)\n\1\n", card, re.DOTALL)[2]


def run_python(code, *arguments, env=None, cwd=None):
    process = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        cwd=cwd,
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


def release_on(hub):
    """All that a user could see of a release, and how many commits it took."""
    return {
        "repos": {
            key: (repo.files(), {tag: repo.files(tag) for tag in repo.tags}, repo.private, len(repo.history))
            for key, repo in hub.repos.items()
        },
        "collections": hub.collections,
    }
