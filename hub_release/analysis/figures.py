"""The report's pictures."""

import io
from collections.abc import Mapping, Sequence
from itertools import cycle

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hub_release.artifacts.significance import Decision, Score

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#009E73", "#D55E00", "#0072B2", "#CC79A7", "#E69F00", "#56B4E9")
_GREY = "#555555"
# A name with dollar signs in it is not a formula.
_plain_text = matplotlib.rc_context({"text.parse_math": False, "font.size": 9})


@_plain_text
def drop_one_figure(
    title: str, tasks: Sequence[str], full: str, scores: Mapping[str, Sequence[Score]]
) -> dict[str, bytes]:
    """A radar with each task scaled to its own range, beside the gaps in points and their intervals."""
    radar = len(tasks) >= 3
    figure = Figure(figsize=(10.5, max(5, 0.4 * len(tasks))) if radar else (6, 2.6), layout="constrained")
    others = [name for name in scores if name != full]
    colours = dict(zip(others, cycle(_COLOURS))) | {full: _GREY}
    means = {name: [score.mean for score in row] for name, row in scores.items()}
    if radar:
        _radar(figure.add_subplot(1, 2, 1, projection="polar"), tasks, full, means, colours)
    axes = figure.add_subplot(1, 1 + radar, 1 + radar)
    height = 0.8 / len(others)
    for place, name in enumerate(others):
        rows = np.arange(len(tasks)) - 0.4 + height * (place + 0.5)
        axes.barh(rows, np.subtract(means[name], means[full]), height, color=colours[name], label=name)
        intervals = [
            own.minus(whole).interval() for own, whole in zip(scores[name], scores[full], strict=True)
        ]
        axes.hlines(rows, *zip(*intervals, strict=True), color="black", linewidth=0.6)
    axes.axvline(0, color=_GREY, linestyle="--", linewidth=1, label=full)
    axes.set_yticks(range(len(tasks)), tasks)
    axes.invert_yaxis()
    axes.set_xlabel(f"F1 minus that of {full}, in points, with its 95% interval")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=min(len(scores), 4), frameon=False)
    figure.suptitle(title)
    return _files(figure)


def _radar(
    axes: Axes,
    tasks: Sequence[str],
    full: str,
    scores: Mapping[str, Sequence[float]],
    colours: Mapping[str, str],
) -> None:
    values = np.array(list(scores.values()))
    low, high = values.min(axis=0), values.max(axis=0)
    scaled = np.divide(values - low, high - low, out=np.ones_like(values), where=high > low)
    angles = np.linspace(0, 2 * np.pi, len(tasks), endpoint=False)
    for name, radii in zip(scores, scaled, strict=True):
        # Equal scores overlap, and only the dashed line lets another show through.
        style, layer = ("o--", 3) if name == full else ("o-", 2)
        closed = [*angles, angles[0]], [*radii, radii[0]]
        axes.plot(*closed, style, color=colours[name], markersize=3, zorder=layer)
    axes.set_theta_zero_location("N")
    axes.set_theta_direction(-1)
    ranges = [f"{a:.1f}–{b:.1f}" if a < b else f"all {a:.1f}" for a, b in zip(low, high, strict=True)]
    axes.set_xticks(angles, [f"{task}\n{span}" for task, span in zip(tasks, ranges, strict=True)])
    axes.tick_params(axis="x", pad=16)
    axes.set_ylim(-0.25, 1.05)
    axes.set_yticks([0, 0.5, 1], [""] * 3)
    axes.spines["polar"].set_visible(False)


@_plain_text
def gaps_figure(label: str, gaps: Mapping[str, Decision]) -> dict[str, bytes]:
    """Each model's gap to the base with its interval, the largest first."""
    figure = Figure(figsize=(7, 1.5 + 0.24 * len(gaps)), layout="constrained")
    axes, names = figure.add_subplot(), sorted(gaps, key=lambda name: gaps[name].delta)
    for verdict, colour, marker in [
        ("better", _COLOURS[0], "^"),
        ("unclear", _GREY, "o"),
        ("worse", _COLOURS[1], "v"),
    ]:
        if own := {row: gaps[name] for row, name in enumerate(names) if gaps[name].verdict == verdict}:
            axes.hlines(list(own), *zip(*(gap.interval for gap in own.values()), strict=True), color=colour)
            axes.plot([gap.delta for gap in own.values()], list(own), marker, color=colour, label=verdict)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(-0.7, len(names) - 0.3)
    axes.set_xlabel("Average F1 minus the base's, in points, with its interval after Holm's correction")
    axes.grid(color="#eeeeee")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle(f"Each model against the base\n{label}")
    return _files(figure)


@_plain_text
def cosine_figure(title: str, names: Sequence[str], cosines: np.ndarray) -> dict[str, bytes]:
    side = max(4.2, 0.7 * len(names) + 1.5)
    figure = Figure(figsize=(side + 1, side), layout="constrained")
    axes = figure.add_subplot()
    image = axes.imshow(cosines, cmap="RdBu", vmin=-1, vmax=1)
    axes.set_xticks(range(len(names)), names, rotation=30, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), names)
    for (row, column), value in np.ndenumerate(cosines):
        colour = "white" if abs(value) > 0.6 else "black"
        axes.text(column, row, f"{value:.2f}", ha="center", va="center", color=colour, fontsize=11)
    figure.colorbar(image, shrink=0.8, label="cosine similarity")
    figure.suptitle(title)
    return _files(figure)


def _files(figure: Figure) -> dict[str, bytes]:
    """The picture by file suffix, without a date, so that the same scores give the same bytes."""
    files = {}
    for suffix, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
        buffer = io.BytesIO()
        figure.savefig(buffer, format=suffix, dpi=150, metadata=metadata, bbox_inches="tight")
        files[suffix] = buffer.getvalue()
    return files
