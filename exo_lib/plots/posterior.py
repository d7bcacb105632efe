"""Corner and trace plots of any posterior."""

import textwrap
from collections.abc import Mapping, Sequence

import contourpy
import numpy as np
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.path import Path

from exo_lib.errors import InputError
from exo_lib.inference.result import Result
from exo_lib.intervals import format_interval
from exo_lib.plots._sheet import Scale, Sheet
from exo_lib.plots.style import BLUE, COLORS, GREY, RED, literal, mark, styled

Draws = Result | Mapping[str, np.ndarray]

MAX_VARIABLES = 40
_BINS, _MOST_DRAWS = 40, 40_000
_LABEL_WIDTH = 16  # characters
_REGIONS = {0.95: "#BFDCEC", 0.68: "#599FCB"}  # the probability inside, and the shade
_PANEL, _PITCH, _MARGIN = 1.05, 1.1, 0.85  # inches


@styled
def corner_plot(
    draws: Draws, names: Sequence[str] | None = None, truths: Mapping[str, float] | None = None
) -> Figure:
    """Each variable's histogram, median and 68% interval, and each pair's 68% and 95% regions.

    ``draws`` is a result, or a mapping from labels to draws. Fixed variables are left out.
    ``truths`` marks known values, by name.
    """
    variables = _variables(draws, names)
    columns = [v.ravel()[:: v.size // _MOST_DRAWS + 1] for v in variables.values()]
    limits = [_limits(column) for column in columns]
    bins = [_bin(column, *limit) for column, limit in zip(columns, limits, strict=True)]
    count = len(columns)
    side = _MARGIN + count * _PITCH
    sheet = Sheet(side + 0.25, side + 0.45 + 0.25 * (count < 4))
    xs = [Scale(*limit, _MARGIN + i * _PITCH, _PANEL) for i, limit in enumerate(limits)]
    ys = [Scale(*limit, side - (i + 1) * _PITCH, _PANEL) for i, limit in enumerate(limits)]
    known = [(truths or {}).get(name) for name in variables]
    regions: list[Path] = []
    for row, name in enumerate(variables):
        label = _label(draws, name)
        _histogram(sheet, xs[row], ys[row], columns[row], bins[row], label)
        sheet.label_x(xs[row], ys[-1], label, rotation=45)
        if row:
            sheet.label_y(xs[0], ys[row], label)
        for column in range(row):
            sheet.frame(xs[column], ys[row])
            regions += _regions(bins[column], bins[row], xs[column], ys[row])
        if (truth := known[row]) is not None and limits[row][0] <= truth <= limits[row][1]:
            x, y = xs[row](truth), ys[row](truth)
            cross = [[(x, _MARGIN), (x, ys[row].end)], [(_MARGIN, y), (xs[row].start, y)]]
            sheet.lines(cross, colors=RED, linewidths=0.8, zorder=4)
    shades = PathCollection(regions, facecolors=list(_REGIONS.values()), edgecolors=BLUE, lw=0.5)
    sheet.axes.add_collection(shades, autolim=False)
    return _finish(sheet, draws)


@styled
def trace_plot(draws: Draws, names: Sequence[str] | None = None) -> Figure:
    """Each variable against the draw's number, thinned, with one colour an independent run."""
    variables = _variables(draws, names)
    pitch, bottom = 0.85, 0.5
    sheet = Sheet(7.0, bottom + pitch * len(variables) + 0.35)
    for row, (name, values) in enumerate(reversed(variables.items())):
        chains = np.atleast_2d(values)
        steps = np.arange(0, chains.shape[1], chains.shape[1] // 200 + 1)
        shown = chains[:, steps]
        x = Scale(0, chains.shape[1], 0.95, 5.9)
        y = Scale(*_limits(shown, tail=0), bottom + row * pitch, pitch - 0.06)
        traces = [np.column_stack([x(steps), y(chain)]) for chain in shown]
        sheet.lines(traces, colors=COLORS, linewidths=0.4, alpha=0.7)
        sheet.frame(x, y)
        sheet.label_y(x, y, _label(draws, name).replace(" (", "\n("))
        if not row:
            sheet.label_x(x, y, "Draw (one colour for each independent run)")
    return _finish(sheet, draws)


def _variables(draws: Draws, names: Sequence[str] | None) -> dict[str, np.ndarray]:
    """One array for each scalar that varies: a result's further axes are laid out by label."""
    source = draws.draws if isinstance(draws, Result) else draws
    found = {}
    for name in source if names is None else names:
        if name not in source:
            raise InputError(f"No variable {name!r}. Choose from {', '.join(source)}.")
        values = np.asarray(source[name], float)
        for index in np.ndindex(values.shape[2:]):
            dims = draws.dims.get(name, ()) if isinstance(draws, Result) else ()
            coords = [getattr(draws, "coords", {}).get(dim) for dim in dims] or [None] * len(index)
            place = ", ".join(str(c[i] if c else i) for c, i in zip(coords, index, strict=True))
            found[f"{name}[{place}]" if index else name] = values[(..., *index)]
    varying = {k: v for k, v in found.items() if np.ptp(v) > 1e-12 * np.abs(v).max()} or found
    if not 0 < len(varying) <= MAX_VARIABLES:
        raise InputError(f"{len(varying)} variables to draw. Name 1 to {MAX_VARIABLES} of them.")
    return varying


def _label(draws: Draws, name: str) -> str:
    unit = draws.units.get(name.split("[")[0]) if isinstance(draws, Result) else None
    # Long names break after an underscore or at a space, to stay within one panel.
    words = f"{name} ({unit})" if unit else name
    lines = textwrap.wrap(words.replace("_", "_ "), _LABEL_WIDTH, break_long_words=False)
    return literal("\n".join(lines).replace("_ ", "_"))


def _limits(values: np.ndarray, tail: float = 0.004) -> tuple[float, float]:
    least, low, high, most = np.quantile(values, [0, tail, 1 - tail, 1])
    if high - low <= 1e-12 * abs(high):
        return low - (abs(low) or 1) / 100, high + (abs(high) or 1) / 100
    return max(least, low - 0.1 * (high - low)), min(most, high + 0.1 * (high - low))


def _bin(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Each draw's bin, with one more bin for all that lie outside."""
    index = np.minimum((values - low) / (high - low) * _BINS, _BINS - 1)
    return np.where((values < low) | (values > high), _BINS, index).astype(int)


def _histogram(
    sheet: Sheet, x: Scale, y: Scale, values: np.ndarray, bins: np.ndarray, label: str
) -> None:
    counts = np.bincount(bins, minlength=_BINS)[:_BINS]
    edges = np.repeat(np.linspace(x.start, x.end, _BINS + 1), 2)[1:-1]
    heights = np.repeat(y.start + 0.9 * y.length * counts / max(counts.max(), 1), 2)
    sheet.lines([np.column_stack([edges, heights])], colors=BLUE, linewidths=1.0)
    quantiles = np.quantile(values, [0.16, 0.5, 0.84])
    marks = [[(at, y.start), (at, y.end)] for at in x(quantiles)]
    sheet.lines(marks, colors=GREY, linewidths=0.5, linestyles="dashed")
    sheet.frame(x, y, y_ticks=False)
    interval = format_interval(*quantiles).replace("-", "−")
    sheet.text(x.start, y.end + 0.05, f"{label}\n{interval}", size=8, va="bottom")


def _regions(across: np.ndarray, up: np.ndarray, x: Scale, y: Scale) -> list[Path]:
    """Outlines of the densest bins that hold each share of the draws, lightly smoothed."""
    size = _BINS + 1
    counts = np.bincount(up * size + across, minlength=size**2).reshape(size, size)[:-1, :-1]
    index = np.arange(_BINS)
    width = 0.6 if len(up) > 20_000 else 0.8 if len(up) > 4000 else 1.2  # bins
    blur = np.exp(-0.5 * ((index[:, None] - index) / width) ** 2)
    blur /= blur.sum(axis=1, keepdims=True)
    density = blur @ counts @ blur.T
    order = np.argsort(density, axis=None)[::-1]
    enclosed = np.cumsum(counts.ravel()[order]) / len(up)
    centres = np.concatenate([[0], (index + 0.5) / _BINS, [1]])
    contours = contourpy.contour_generator(
        x.start + x.length * centres,
        y.start + y.length * centres,
        np.pad(density, 1, mode="edge"),
        fill_type="ChunkCombinedCode",
    )
    paths = []
    for share in _REGIONS:
        level = density.ravel()[order[min(int(np.searchsorted(enclosed, share)), order.size - 1)]]
        (points,), (codes,) = contours.filled(level, np.inf)  # type: ignore[misc]
        paths.append(Path(np.empty((0, 2))) if points is None else Path(points, codes))
    return paths


def _finish(sheet: Sheet, draws: Draws) -> Figure:
    sheet.finish()
    if isinstance(draws, Result):
        mark(sheet.figure, draws.converged)
    return sheet.figure
