import os
import subprocess
import sys


def run_cli(*arguments, status=0, env=None, cwd=None):
    """Run the real command, and check its exit status and that it shows no traceback."""
    process = subprocess.run(
        [sys.executable, "-m", "hub_release", *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        cwd=cwd,
    )
    assert process.returncode == status, process.stderr
    assert "Traceback" not in process.stderr, process.stderr
    return process


def documents_in(path, **options):
    from hub_release.predict.inputs import read_file

    return [document for part in read_file(path, **options).parts for document in part]


def body_of(path, **options):
    return [paragraph.text for document in documents_in(path, **options) for paragraph in document.body]
