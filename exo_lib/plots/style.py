"""One colour-blind-safe style for every figure, applied without changing Matplotlib's settings."""

import functools
import os
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import matplotlib as mpl
from cycler import cycler
from matplotlib.figure import Figure

from exo_lib.output import new_file

P = ParamSpec("P")
R = TypeVar("R")

# Okabe and Ito's palette.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, BLACK, GREY = "#CC79A7", "#56B4E9", "#000000", "#777777"
COLORS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, BLACK)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">")

STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.formatter.useoffset": False,
    "axes.linewidth": 0.8,
    "axes.titlesize": 10,
    "figure.figsize": (6.4, 4.0),
    "figure.labelsize": 10,
    "font.size": 10,
    "image.cmap": "cividis",
    "legend.fontsize": 9,
    "legend.frameon": False,
    "lines.markersize": 4,
    "pdf.fonttype": 42,
    "xtick.direction": "in",
    "ytick.direction": "in",
}


def use_style() -> None:
    """Make the style Matplotlib's default, as the book's notebooks do."""
    mpl.rcParams.update(STYLE)


def styled(function: Callable[P, R]) -> Callable[P, R]:
    """Run a function that draws in the style."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        with mpl.rc_context(STYLE):
            return function(*args, **kwargs)

    return wrapper


class _Figure(Figure):
    """A figure that a notebook shows although pyplot knows nothing of it."""

    def _repr_png_(self) -> bytes:
        import io

        with io.BytesIO() as buffer, mpl.rc_context(STYLE):
            self.savefig(buffer, format="png", dpi=110)
            return buffer.getvalue()


def new_figure(width: float = 6.4, height: float = 4.0, layout: Any = "constrained") -> Figure:
    """A figure, sized in inches, that needs no display and no closing."""
    return _Figure(figsize=(width, height), layout=layout)


def literal(text: object) -> str:
    """Users' text as a label: no dollar sign starts mathematics, no underscore hides it."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def mark(figure: Figure, converged: bool | None) -> None:
    """Stamp a figure whose draws are approximate (``None``) or unconverged (``False``)."""
    if not converged:
        words = "Approximate posterior" if converged is None else "NOT CONVERGED"
        figure.suptitle(words, x=0.99, ha="right", color=RED, weight="bold", size=10)


@styled
def save(figure: Figure, path: str | os.PathLike[str], overwrite: bool = False) -> None:
    """Write a figure whole or not at all, in the format that the path's ending names."""
    with new_file(path, overwrite) as temporary:
        quick = {"pil_kwargs": {"compress_level": 2}} if temporary.suffix == ".png" else {}
        figure.savefig(temporary, dpi=150, **quick)  # type: ignore[arg-type]
