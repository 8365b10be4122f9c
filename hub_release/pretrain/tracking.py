"""Loss, rate and throughput: to a local log, a plot, and any tracker that Accelerate knows."""

import json
import os
from pathlib import Path
from typing import Any

from hub_release.core.files import write_atomically
from hub_release.pretrain.settings import PretrainConfig

LOG, PLOT = "log.jsonl", "loss.png"
_FORMAT = 1


class Tracking:
    """The live log lies with the training state. Only the main process writes."""

    def __init__(self, job: PretrainConfig, accelerator: Any, resumed_at: int | None) -> None:
        self._job, self._accelerator, self._log = job, accelerator, job.state / LOG
        # One project for the run's folder, with a run for each variant.
        project = os.environ.get("WANDB_PROJECT") or job.state.parents[1].name
        accelerator.init_trackers(project, init_kwargs={"wandb": {"name": job.variant}})
        if accelerator.is_main_process:
            # Steps after the saved state are about to be made again.
            kept = (
                [] if resumed_at is None else [line for line in self._lines() if line["step"] <= resumed_at]
            )
            write_atomically(self._log, "".join(json.dumps(line) + "\n" for line in kept))

    def record(self, step: int, values: dict[str, float]) -> None:
        self._accelerator.log(values, step=step)
        if self._accelerator.is_main_process:
            with self._log.open("a", encoding="utf-8") as file:
                file.write(json.dumps({"format": _FORMAT, "step": step, **values}) + "\n")

    def close(self) -> None:
        for tracker in self._accelerator.trackers:
            tracker.finish()

    def export(self, folder: Path) -> None:
        (folder / LOG).write_bytes(self._log.read_bytes())
        _plot(self._lines(), self._job.variant, folder / PLOT)

    def _lines(self) -> list[dict[str, Any]]:
        """A kill may have cut the last line short."""
        lines = []
        for line in self._log.read_bytes().splitlines() if self._log.is_file() else []:
            try:
                lines.append(json.loads(line))
            except ValueError:
                continue
        return lines


def _plot(lines: list[dict[str, Any]], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    heldout = sorted({key for line in lines for key in line if key.startswith("heldout_loss/")})
    panels = {
        "loss": ["loss", *heldout],
        "learning rate": ["learning_rate"],
        "tokens/s": ["tokens_per_second"],
    }
    figure = Figure(figsize=(8.5, 6))
    axes = figure.subplots(3, sharex=True, height_ratios=[2, 1, 1], gridspec_kw={"left": 0.13, "right": 0.75})
    for axis, (label, keys) in zip(axes, panels.items(), strict=True):
        for key in keys:
            steps, values = zip(*((line["step"], line[key]) for line in lines if key in line), strict=True)
            axis.plot(steps, values, "o--" if key in heldout else "-", label=key)
        axis.set_ylabel(label)
    axes[0].set_title(title)
    axes[0].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    axes[-1].set_xlabel("step")
    figure.savefig(path, dpi=90)
