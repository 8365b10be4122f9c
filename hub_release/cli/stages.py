"""`pretrain` and `merge`: one stage, without a study file."""

from pathlib import Path
from typing import Annotated

import typer

from hub_release.cli.common import Json, print_json

app = typer.Typer()
_PANEL = "Single steps"


@app.command(rich_help_panel=_PANEL)
def pretrain(
    model: Annotated[str, typer.Argument(help="A masked language model: a name, a Hub id or a folder.")],
    corpora: Annotated[list[Path], typer.Argument(help="Folders that `curate` wrote. They are mixed.")],
    out: Annotated[Path, typer.Option(help="The folder for tokens, training state and checkpoints.")],
    recipe: Annotated[str, typer.Option(help="paper, pilot, demo, or a recipe's file.")] = "paper",
    decay: Annotated[bool, typer.Option(help="Follow the constant phase (CX) with decay (LRD).")] = True,
    processes: Annotated[int | None, typer.Option(help="Default: one for each GPU.")] = None,
    gradient_checkpointing: Annotated[bool, typer.Option(help="Use less memory, and more time.")] = False,
    tracker: Annotated[list[str] | None, typer.Option(help="Also log to tensorboard or wandb.")] = None,
    redo: Annotated[bool, typer.Option("--redo", help="Replace pretraining that is out of date.")] = False,
    json: Json = False,
) -> None:
    """Continue pretraining a model on curated corpora."""
    from hub_release.core.manifest import Manifest
    from hub_release.study.standalone import pretrain_model

    checkpoint = pretrain_model(
        model,
        corpora,
        out=out,
        recipe=recipe,
        decay=decay,
        processes=processes,
        gradient_checkpointing=gradient_checkpointing,
        trackers=tracker or (),
        redo=redo,
    )
    if json:
        print_json({"checkpoint": str(checkpoint), **Manifest.of(checkpoint).facts})
    else:
        print(checkpoint)


@app.command(rich_help_panel=_PANEL)
def merge(
    recipe: Annotated[
        str, typer.Argument(help="A bundled recipe, such as soup or ties-0.5, or mergekit YAML.")
    ],
    out: Annotated[Path, typer.Option(help="The merged checkpoint's folder.")],
    models: Annotated[list[str] | None, typer.Argument(help="Unless the recipe names its own.")] = None,
    base: Annotated[str | None, typer.Option(help="The model that they were trained from.")] = None,
    json: Json = False,
) -> None:
    """Merge checkpoints with mergekit."""
    from hub_release.core.manifest import Manifest
    from hub_release.study.standalone import merge_models

    checkpoint = merge_models(recipe, models or (), out=out, base=base)
    facts = Manifest.of(checkpoint).facts
    if json:
        print_json({"checkpoint": str(checkpoint), **facts})
    else:
        print(f"{checkpoint}\n{facts['formula']}")
