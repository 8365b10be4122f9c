"""`serve`."""

from pathlib import Path
from typing import Annotated

import typer

from hub_release.cli.common import Data

app = typer.Typer()


@app.command(rich_help_panel="Scores")
def serve(
    folder: Annotated[
        Path | None,
        typer.Argument(
            metavar="[DIR]", help="The --out of `run` or `evaluate`. Without it, the paper's models."
        ),
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default, the first free one from 7860.")
    ] = None,
    data: Data = None,
) -> None:
    """Show the leaderboard and the demo in a browser, on this machine only."""
    from hub_release.space.snapshot import Snapshot

    snapshot = Snapshot.of_folder(folder) if folder else Snapshot.of_release()
    # Gradio takes seconds to import, which a bad folder need not wait for.
    from hub_release.space.app import launch

    launch(snapshot, "127.0.0.1", port, data)
