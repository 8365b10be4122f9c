"""Loss, rate and throughput: to a local log, a plot, and any tracker that Accelerate knows."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from hub_release.core.files import write_atomically
from hub_release.pretrain.settings import PretrainConfig

LOG = "log.jsonl"
PLOT = "loss.png"
_LOG_FORMAT = 1


class Tracking:
    """The log of one phase. It lies with the training state, and only the main process writes it."""

    def __init__(self, config: PretrainConfig, accelerator: Any, resumed_step: int | None) -> None:
        self._variant = config.variant
        self._accelerator = accelerator
        self._log = config.state / LOG
        # One project for the run's folder, with a run for each variant.
        project = os.environ.get("WANDB_PROJECT") or config.state.parents[1].name
        accelerator.init_trackers(project, init_kwargs={"wandb": {"name": config.variant}})
        if accelerator.is_main_process:
            # Steps after the saved state are about to be made again, so they leave the log.
            last_step = -1 if resumed_step is None else resumed_step
            lines = [json.dumps(record) + "\n" for record in self._read_log() if record["step"] <= last_step]
            write_atomically(self._log, "".join(lines))

    def record(self, step: int, metrics: dict[str, float]) -> None:
        """Log the metrics of a step."""
        self._accelerator.log(metrics, step=step)
        if self._accelerator.is_main_process:
            with self._log.open("a", encoding="utf-8") as file:
                file.write(json.dumps({"format": _LOG_FORMAT, "step": step, **metrics}) + "\n")

    def close(self) -> None:
        """End the trackers' runs."""
        for tracker in self._accelerator.trackers:
            tracker.finish()

    def export(self, folder: Path) -> None:
        """Put a copy of the log and a plot of it into the checkpoint's folder."""
        shutil.copyfile(self._log, folder / LOG)
        _plot(self._read_log(), self._variant, folder / PLOT)

    def _read_log(self) -> list[dict[str, Any]]:
        lines = self._log.read_bytes().splitlines() if self._log.is_file() else []
        records = []
        for line in lines:
            with suppress(ValueError):  # a kill may have cut the last line short
                records.append(json.loads(line))
        return records


def _plot(records: list[dict[str, Any]], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    heldout_metrics = sorted({key for record in records for key in record if key.startswith("heldout_loss/")})
    panels = {
        "loss": ["loss", *heldout_metrics],
        "learning rate": ["learning_rate"],
        "tokens/s": ["tokens_per_second"],
    }
    figure = Figure(figsize=(8.5, 6))
    axes = figure.subplots(3, sharex=True, height_ratios=[2, 1, 1], gridspec_kw={"left": 0.13, "right": 0.75})
    for axis, (label, metrics) in zip(axes, panels.items(), strict=True):
        for metric in metrics:
            steps = [record["step"] for record in records if metric in record]
            values = [record[metric] for record in records if metric in record]
            axis.plot(steps, values, "o--" if metric in heldout_metrics else "-", label=metric)
        axis.set_ylabel(label)
    axes[0].set_title(title)
    axes[0].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    axes[-1].set_xlabel("step")
    figure.savefig(path, dpi=90)
