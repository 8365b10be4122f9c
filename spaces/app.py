"""The Gradio Space's entry point. `publish` writes `snapshot.json` beside it."""

from pathlib import Path

from hub_release.space.app import launch
from hub_release.space.snapshot import Snapshot

launch(Snapshot.read(Path(__file__).with_name("snapshot.json")))
