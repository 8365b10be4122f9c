"""The Gradio app that `serve` and the Space run."""

import os
from pathlib import Path

os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # read when gradio is imported
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import gradio as gr

from hub_release.core.errors import InputError
from hub_release.space.boards import boards_of
from hub_release.space.demo import MAX_PDF_MB, add_demo
from hub_release.space.leaderboard_tab import add_leaderboard
from hub_release.space.pages import TEMPLATES, render
from hub_release.space.snapshot import Snapshot

MAX_WAITING = 8
_KEEP_UPLOADS_SECONDS = 600


def build_app(snapshot: Snapshot, data: Path | None = None) -> gr.Blocks:
    cleaning = (_KEEP_UPLOADS_SECONDS, _KEEP_UPLOADS_SECONDS)
    with gr.Blocks(
        title=snapshot.title, analytics_enabled=False, fill_width=True, delete_cache=cleaning
    ) as app:
        gr.HTML(render("header", snapshot))
        with gr.Tabs(elem_id="sections"):
            with gr.Tab("Leaderboard"):
                add_leaderboard(boards_of(snapshot), list(snapshot.study.corpora) if snapshot.study else [])
            if snapshot.models:
                with gr.Tab("Demo"):
                    add_demo(snapshot, data)
    return app.queue(max_size=MAX_WAITING, api_open=False)


def launch(
    snapshot: Snapshot, host: str | None = None, port: int | None = None, data: Path | None = None
) -> None:
    """Serve until stopped. Without `host` Gradio binds to loopback, or to the address that a Space sets."""
    fonts = [gr.themes.Font(name) for name in ("system-ui", "sans-serif")]
    theme = gr.themes.Base(primary_hue="teal", neutral_hue="slate", font=fonts, font_mono=fonts).set(
        color_accent="*primary_600", button_primary_background_fill="*primary_700", layout_gap="*spacing_xl"
    )
    app = build_app(snapshot, data)
    try:
        _, address, _ = app.launch(
            server_name=host,
            server_port=port,
            share=False,
            ssr_mode=False,
            max_file_size=f"{MAX_PDF_MB}mb",
            footer_links=[],
            run_history=False,
            enable_monitoring=False,
            theme=theme,
            css_paths=[TEMPLATES / "style.css", TEMPLATES / "app.css"],
            quiet=True,
            prevent_thread_lock=True,
        )
    except OSError as error:
        raise InputError(
            f"Port {port or 7860} is in use, or closed to this user. Choose another --port."
        ) from error
    print(f"The leaderboard is at {address}", flush=True)
    app.block_thread()
