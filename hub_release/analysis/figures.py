"""Draws the report's figures. Each is returned as the bytes of a PNG and a PDF, by file suffix."""

import io
from collections.abc import Mapping, Sequence
from itertools import cycle

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hub_release.artifacts.verdicts import Claim, Difference

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#009E73", "#D55E00", "#0072B2", "#CC79A7", "#E69F00", "#56B4E9")
_GREY = "#555555"
_FEWEST_RADAR_TASKS = 3
# For each verdict: its name in the legend, its colour and its marker.
_VERDICT_STYLES = {
    "better": ("better", _COLOURS[0], "^"),
    "worse": ("worse", _COLOURS[1], "v"),
    "equivalent": ("equivalent", _COLOURS[2], "s"),
    "unclear": ("unclear", _GREY, "o"),
    "untested": ("no verdict", _GREY, "x"),
    None: ("exploratory", "#999999", "."),
}
# Without parse_math, a model's name that has dollar signs is not set as a formula.
_with_text_style = matplotlib.rc_context({"text.parse_math": False, "font.size": 9})


@_with_text_style
def drop_one_figure(
    title: str, full_merge: str, gaps: Mapping[str, Sequence[Difference]]
) -> dict[str, bytes]:
    """Draw each partial merge's gaps to `full_merge` by task, beside a radar of the scores as the paper's."""
    first_gaps = next(iter(gaps.values()))  # all have the same tasks, and the full merge as A
    tasks = [gap.task for gap in first_gaps]
    colours = dict(zip(gaps, cycle(_COLOURS))) | {full_merge: _GREY}
    if len(tasks) >= _FEWEST_RADAR_TASKS:
        figure = Figure(figsize=(10.5, max(5, 0.4 * len(tasks))), layout="constrained")
        scores = {full_merge: [gap.a for gap in first_gaps]}
        scores |= {name: [gap.b for gap in task_gaps] for name, task_gaps in gaps.items()}
        _draw_radar(figure.add_subplot(1, 2, 1, projection="polar"), tasks, full_merge, scores, colours)
        axes = figure.add_subplot(1, 2, 2)
    else:
        figure = Figure(figsize=(6, 2.6), layout="constrained")
        axes = figure.add_subplot()
    bar_height = 0.8 / len(gaps)
    for index, (name, task_gaps) in enumerate(gaps.items()):
        positions = np.arange(len(tasks)) - 0.4 + bar_height * (index + 0.5)
        axes.barh(positions, [gap.delta for gap in task_gaps], bar_height, color=colours[name], label=name)
        axes.hlines(positions, *_interval_ends(task_gaps), color="black", linewidth=0.6)
    axes.axvline(0, color=_GREY, linestyle="--", linewidth=1, label=full_merge)
    axes.set_yticks(range(len(tasks)), tasks)
    axes.invert_yaxis()
    axes.set_xlabel(f"F1 minus that of {full_merge}, in points, with its 95% interval")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=min(len(colours), 4), frameon=False)
    figure.suptitle(title)
    return _render(figure)


def _draw_radar(
    axes: Axes,
    tasks: Sequence[str],
    full_merge: str,
    scores: Mapping[str, Sequence[float]],
    colours: Mapping[str, str],
) -> None:
    """Draw a polygon for each model, with each task's axis scaled from its lowest score to its highest."""
    table = np.array(list(scores.values()))
    lows = table.min(axis=0)
    highs = table.max(axis=0)
    scaled = np.divide(table - lows, highs - lows, out=np.ones_like(table), where=highs > lows)
    angles = np.linspace(0, 2 * np.pi, len(tasks), endpoint=False)
    for name, radii in zip(scores, scaled, strict=True):
        axes.plot(
            [*angles, angles[0]],
            [*radii, radii[0]],
            # The full merge is dashed and on top, so that a model with equal scores shows through.
            "o--" if name == full_merge else "o-",
            zorder=3 if name == full_merge else 2,
            color=colours[name],
            markersize=3,
        )
    axes.set_theta_zero_location("N")
    axes.set_theta_direction(-1)
    labels = [
        f"{task}\n{low:.1f}–{high:.1f}" if low < high else f"{task}\nall {low:.1f}"
        for task, low, high in zip(tasks, lows, highs, strict=True)
    ]
    axes.set_xticks(angles, labels)
    axes.tick_params(axis="x", pad=16)
    axes.set_ylim(-0.25, 1.05)
    axes.set_yticks([0, 0.5, 1], [""] * 3)
    axes.spines["polar"].set_visible(False)


@_with_text_style
def gaps_figure(label: str, claims: Sequence[Claim]) -> dict[str, bytes]:
    """Draw each model's gap to the base with its interval, on average and for each kind of text."""
    # The first panel has every model's gap in the average, and each further one its gap on a kind of text.
    panels = list(zip(*([claim.gap, *claim.text_kinds] for claim in claims), strict=True))
    figure = Figure(figsize=(4.5 + 2.3 * len(panels), 1.7 + 0.24 * len(claims)), layout="constrained")
    all_axes = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
    legend_markers = {}
    for axes, gaps in zip(all_axes, panels, strict=True):
        for verdict, (name, colour, marker) in _VERDICT_STYLES.items():
            rows = [row for row, gap in enumerate(gaps) if gap.verdict == verdict]
            if rows:
                axes.hlines(rows, *_interval_ends([gaps[row] for row in rows]), color=colour)
                deltas = [gaps[row].delta for row in rows]
                legend_markers[name] = axes.plot(deltas, rows, marker, color=colour)[0]
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set_title(gaps[0].task)
        axes.grid(color="#eeeeee")
        axes.spines[["top", "right"]].set_visible(False)
    all_axes[0].set_yticks(range(len(claims)), [claim.b for claim in claims])
    all_axes[0].set_ylim(len(claims) - 0.3, -0.7)
    all_axes[0].set_xlabel("F1 minus the base's, with its 95% interval")
    figure.legend(
        legend_markers.values(), legend_markers.keys(), loc="outside lower center", ncols=4, frameon=False
    )
    figure.suptitle(f"Each model against the base\n{label}")
    return _render(figure)


def _interval_ends(gaps: Sequence[Difference]) -> np.ndarray:
    """Return the lower ends and the upper ends. A gap without an interval is a point."""
    return np.transpose([gap.interval or (gap.delta, gap.delta) for gap in gaps])


@_with_text_style
def cosine_figure(title: str, names: Sequence[str], cosines: np.ndarray) -> dict[str, bytes]:
    """Draw a matrix of cosines as a heat map."""
    side = max(4.2, 0.7 * len(names) + 1.5)
    figure = Figure(figsize=(side + 1, side), layout="constrained")
    axes = figure.add_subplot()
    image = axes.imshow(cosines, cmap="RdBu", vmin=-1, vmax=1)
    axes.set_xticks(range(len(names)), names, rotation=30, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), names)
    for (row, column), cosine in np.ndenumerate(cosines):
        colour = "white" if abs(cosine) > 0.6 else "black"
        axes.text(column, row, f"{cosine:.2f}", ha="center", va="center", color=colour, fontsize=11)
    figure.colorbar(image, shrink=0.8, label="cosine similarity")
    figure.suptitle(title)
    return _render(figure)


def _render(figure: Figure) -> dict[str, bytes]:
    """Render a figure as PNG and PDF, without a date, so that the same scores give the same bytes."""
    files = {}
    for suffix, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
        buffer = io.BytesIO()
        figure.savefig(buffer, format=suffix, dpi=150, metadata=metadata, bbox_inches="tight")
        files[suffix] = buffer.getvalue()
    return files
