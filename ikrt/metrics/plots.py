"""Plots, as matplotlib figures that pyplot knows nothing of. `save_figure` writes one."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from numpy.typing import ArrayLike, NDArray

from ikrt.atomic import StrPath, write_file
from ikrt.errors import InputError
from ikrt.metrics.classification import Floats, Roc
from ikrt.metrics.per_image import Ranking
from ikrt.metrics.per_window import Det

FORMATS = ("png", "svg", "pdf")
MAX_CURVES = 64
SHEET_COLUMNS = 12

# Names come from users' files, so a "$" in one must not start a formula.
_VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}
_PERCENT = FuncFormatter(lambda value, _: f"{100 * value:.4g}%")
_NUMBER = FuncFormatter(lambda value, _: f"{value:,.10g}")
_DASHES = ("-", "--", "-.", ":")

Tile = tuple[NDArray[np.uint8], str]  # grey pixels and their caption


def render(figure: Figure, path: StrPath) -> bytes:
    """The content of a file of that name: PNG, SVG or PDF."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in FORMATS:
        raise InputError(f"{path}: a plot's name must end in .png, .svg or .pdf")
    content = io.BytesIO()
    figure.savefig(content, format=kind, dpi=120)
    return content.getvalue()


def save_figure(figure: Figure, path: StrPath) -> None:
    """Write a figure atomically, in the format that the name ends in."""
    write_file(path, render(figure, path))


def new_axes(xlabel: str, ylabel: str, title: str = "") -> tuple[Figure, Axes]:
    figure = Figure((6.4, 4.6), layout="constrained")
    axes = figure.add_subplot()
    axes.set_xlabel(xlabel, **_VERBATIM)
    axes.set_ylabel(ylabel, **_VERBATIM)
    axes.set_title(title, **_VERBATIM)
    axes.grid(alpha=0.3)
    return figure, axes


def _legend(axes: Axes, names: Sequence[str], place: Any) -> None:
    """Name the lines in the order that they were drawn."""
    # Given the names directly, matplotlib would drop those that start with an underscore.
    legend = axes.legend(axes.lines, ["line"] * len(names), loc=place, fontsize="small")
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **_VERBATIM)


def _draw(
    axes: Axes, curves: Mapping[str, tuple[Floats, Floats]], place: str, drawstyle: str
) -> None:
    """Dashes keep curves apart that lie on one another, as a good approximation does."""
    for index, (x, y) in enumerate(curves.values()):
        axes.plot(x, y, drawstyle=drawstyle, linestyle=_DASHES[index % len(_DASHES)])
    axes.yaxis.set_major_formatter(_PERCENT)
    _legend(axes, list(curves), place)


def _log_ticks(axis: Any, formatter: FuncFormatter) -> None:
    axis.set_major_locator(LogLocator(subs=(1, 2, 5), numticks=20))
    axis.set_major_formatter(formatter)
    axis.set_minor_formatter(NullFormatter())


def _plot_misses(
    curves: Mapping[str, tuple[Floats, Floats]], unit: str, span: tuple[float, float], title: str
) -> Figure:
    """Miss rate against false positives, on log axes. The last miss rate holds to the edge."""
    figure, axes = new_axes(f"false positives per {unit}", "miss rate", title)
    lowest = min(miss[rate <= span[1]].min() for rate, miss in curves.values())
    floor = min(max(lowest, 0.002), 0.25) * 0.8
    axes.set(xscale="log", yscale="log", xlim=span, ylim=(floor, 1.05))
    # Zero has no place on a log axis, so it is drawn just outside the frame.
    inside = {
        name: (np.maximum(rate, span[0] / 2), np.maximum(miss, floor / 2))
        for name, (rate, miss) in curves.items()
    }
    _draw(axes, inside, "lower left", "steps-post")
    _log_ticks(axes.yaxis, _PERCENT)
    return figure


def plot_det(curves: Mapping[str, Det], title: str = "") -> Figure:
    """Miss rate against false positives per window."""
    least = min(1 / max(det.windows for det in curves.values()), 1e-3)
    points = {name: det.curve() for name, det in curves.items()}
    return _plot_misses(points, "window", (least, max(1e-2, 100 * least)), title)


def plot_miss_rate(rankings: Mapping[str, Ranking], title: str = "") -> Figure:
    """Miss rate against false positives per image."""
    curves = {
        f"{name}: log-average {ranking.log_average_miss_rate():.1%}": ranking.miss_curve()
        for name, ranking in rankings.items()
    }
    return _plot_misses(curves, "image", (5e-3, 10), title)


def plot_precision_recall(rankings: Mapping[str, Ranking], title: str = "") -> Figure:
    figure, axes = new_axes("recall", "precision", title)
    curves = {
        f"{name}: AP {ranking.average_precision():.1%}": ranking.precision_curve()
        for name, ranking in rankings.items()
    }
    _draw(axes, curves, "lower left", "steps-pre")
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    axes.xaxis.set_major_formatter(_PERCENT)
    return figure


def plot_roc(curves: Mapping[str, Roc], title: str = "") -> Figure:
    figure, axes = new_axes("false-alarm rate", "recall", title)
    points = {
        f"{name}: area {roc.area:.4f}": (roc.false_alarm_rate, roc.recall)
        for name, roc in curves.items()
    }
    _draw(axes, points, "lower right", "default")
    axes.set(xlim=(-0.01, 1), ylim=(0, 1.01))
    axes.xaxis.set_major_formatter(_PERCENT)
    return figure


def plot_bins(
    approximations: Mapping[str, Mapping[int, float]],
    references: Mapping[str, float],
    measure: str = "accuracy",
    title: str = "",
) -> Figure:
    """A measure of each approximation against its number of bins, with levels to compare with."""
    figure, axes = new_axes("bins", measure, title)
    for by_bins in approximations.values():
        axes.plot(list(by_bins), list(by_bins.values()), marker="o")
    for index, level in enumerate(references.values()):
        axes.axhline(level, color="0.3", linewidth=1, linestyle=_DASHES[(index + 1) % len(_DASHES)])
    axes.set_xscale("log")
    _log_ticks(axes.xaxis, _NUMBER)
    axes.yaxis.set_major_formatter(_PERCENT)
    _legend(axes, [*approximations, *references], "center right")
    return figure


def plot_cost_curve(rows: Sequence[Mapping[str, Any]]) -> Figure:
    """Accuracy against cost, a line for each layout.

    Rows hold ``layout``, ``accuracy``, ``model_bytes`` and ``instructions``. The cost is the
    instructions if no row has None for them, and otherwise the bytes.
    """
    counted = all(row.get("instructions") is not None for row in rows)
    cost = "instructions" if counted else "model_bytes"
    figure, axes = new_axes(cost.replace("_", " "), "validation accuracy")
    layouts = list(dict.fromkeys(row["layout"] for row in rows))
    for layout in layouts:
        points = sorted((row[cost], row["accuracy"]) for row in rows if row["layout"] == layout)
        axes.plot(*np.transpose(points), marker="o")
    axes.set_xscale("log")
    _log_ticks(axes.xaxis, _NUMBER)
    axes.tick_params("x", labelrotation=30)
    axes.yaxis.set_major_formatter(_PERCENT)
    _legend(axes, layouts, "lower right")
    return figure


def plot_curves(
    values: ArrayLike, curves: ArrayLike, names: Sequence[str], samples: ArrayLike | None = None
) -> Figure:
    """What each feature adds to the score, one panel for each name.

    ``curves[:, j]`` is the contribution of feature j at ``values[:, j]``. The histogram of
    ``samples[:, j]``, such as the support vectors, is drawn behind it.
    """
    x, h = np.asarray(values), np.asarray(curves)
    if not 1 <= len(names) <= MAX_CURVES or x.shape != h.shape or x.shape[1:] != (len(names),):
        raise InputError(
            f"expected values and curves of shape (points, features) and a name for each of 1 to "
            f"{MAX_CURVES} features, not {x.shape}, {h.shape} and {len(names)} names"
        )
    columns = min(len(names), 4)
    rows = -(-len(names) // columns)
    figure = Figure((3 * columns, 2.4 * rows + 0.3), layout="constrained")
    figure.supylabel("contribution to the score", fontsize="medium")
    for j, name in enumerate(names):
        axes = figure.add_subplot(rows, columns, j + 1)
        axes.plot(x[:, j], h[:, j])
        axes.set_xlabel(name, **_VERBATIM)
        axes.locator_params(nbins=4)
        if samples is not None:
            counts, edges = np.histogram(
                np.asarray(samples)[:, j], 30, (x[:, j].min(), x[:, j].max())
            )
            heights = 0.6 * counts / max(counts.max(), 1)
            axes.stairs(
                heights, edges, fill=True, color="0.85", transform=axes.get_xaxis_transform()
            )
    return figure


def plot_errors(rows: Mapping[str, Sequence[Tile]]) -> Figure:
    """A sheet with a titled row of up to `SHEET_COLUMNS` pictures for each kind of error."""
    figure = Figure((SHEET_COLUMNS, 2.6 * len(rows)), layout="constrained")
    strips = figure.subfigures(len(rows), squeeze=False)[:, 0]
    for strip, (title, tiles) in zip(strips, rows.items(), strict=True):
        strip.suptitle(title if tiles else f"{title}: none", **_VERBATIM)
        for index, (pixels, caption) in enumerate(tiles[:SHEET_COLUMNS]):
            axes = strip.add_subplot(1, SHEET_COLUMNS, index + 1)
            axes.imshow(pixels, cmap="gray", vmin=0, vmax=255)
            axes.set_title(caption, fontsize=6, **_VERBATIM)
            axes.set_axis_off()
    return figure
