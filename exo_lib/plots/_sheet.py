"""Many small panels drawn on one Axes, since Matplotlib spends most of its time making Axes."""

from dataclasses import dataclass

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from exo_lib.plots.style import BLACK, new_figure

_TICK, _GAP = 0.04, 0.05  # inches


@dataclass(frozen=True)
class Scale:
    """Maps values from ``low`` to ``high`` onto the page, from ``start`` for ``length`` inches."""

    low: float
    high: float
    start: float
    length: float

    def __call__(self, value: np.ndarray | float) -> np.ndarray:
        share = (np.asarray(value) - self.low) / (self.high - self.low)
        return self.start + self.length * np.clip(share, 0, 1)

    @property
    def end(self) -> float:
        return self.start + self.length

    def ticks(self) -> list[tuple[float, str]]:
        """Round values clear of the ends, each with its place and its label."""
        margin = 0.04 * (self.high - self.low)
        low, high = self.low + margin, self.high - margin
        values = np.asarray(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high))
        digits = int(np.clip(np.log10(np.abs(values).max() / (values[1] - values[0])) + 2, 5, 15))
        inside = values[(values >= low) & (values <= high)]
        return [(float(self(v)), f"{v + 0.0:.{digits}g}".replace("-", "−")) for v in inside]


def _fitted(label: str, room: float) -> tuple[str, float]:
    """A label on up to two lines, and the type size in points at which it fits so many inches."""
    letters = 120 * room  # how many would fit in type of one point
    if len(label) > letters / 9 and "\n" not in label:
        breaks = [i + 1 for i, letter in enumerate(label) if letter in " _" and i > 1]
        if cut := min(breaks, key=lambda i: abs(2 * i - len(label)), default=0):
            label = f"{label[:cut].rstrip()}\n{label[cut:]}"
    return label, float(np.clip(letters / max(1, *map(len, label.split("\n"))), 5, 9))


class Sheet:
    """A figure whose coordinates are inches."""

    def __init__(self, width: float, height: float) -> None:
        self.figure = new_figure(width, height, layout="none")
        self.axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
        self.axes.set_axis_off()
        self._rules: list[list[tuple[float, float]]] = []

    def frame(self, x: Scale, y: Scale, y_ticks: bool = True) -> None:
        """Outline a panel, with its tick marks."""
        left, right, bottom, top = x.start, x.end, y.start, y.end
        corners = [(left, bottom), (right, bottom), (right, top), (left, top)]
        self._rules.append([*corners, *corners[:2]])
        self._rules += [[(at, bottom), (at, bottom + _TICK)] for at, _ in x.ticks()]
        self._rules += [[(left, at), (left + _TICK, at)] for at, _ in y.ticks() if y_ticks]

    def label_x(self, x: Scale, y: Scale, label: str, rotation: float = 0) -> None:
        """Write the values and the name beneath a panel."""
        for at, text in x.ticks():
            self.text(at, y.start - _GAP, text, ha="center", va="top", size=8, rotation=rotation)
        label, size = _fitted(label, x.length)
        self.text(x.start + x.length / 2, 0.06, label, ha="center", va="bottom", size=size)

    def label_y(self, x: Scale, y: Scale, label: str) -> None:
        """Write the values and the name to the left of a panel."""
        for at, text in y.ticks():
            self.text(x.start - _GAP, at, text, ha="right", va="center", size=8)
        label, size = _fitted(label, y.length)
        self.text(
            0.2, y.start + y.length / 2, label, ha="center", va="center", size=size, rotation=90
        )

    def text(self, x: float, y: float, text: str, **style: object) -> None:
        self.axes.text(x, y, text, **style)  # type: ignore[arg-type]

    def lines(self, lines: list, **style: object) -> None:
        self.axes.add_collection(LineCollection(lines, **style), autolim=False)  # type: ignore[arg-type]

    def finish(self) -> None:
        """Draw the frames, over everything else."""
        self.lines(self._rules, colors=BLACK, linewidths=0.6, zorder=5)
