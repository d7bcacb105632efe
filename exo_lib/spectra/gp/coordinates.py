"""The coordinates in which the Gaussian processes work, and the groups of bins that they serve."""

from typing import NamedTuple

import numpy as np

from exo_lib.spectra.gp.kernel import Array, put_columns

MAX_GROUPS = 24
_VARIANCE_BUDGET = 500_000  # sections times runs squared: multiplications for each prediction
_STRETCHES = 10.0 ** np.arange(-9.0, 12.5, 0.5)  # the first is as good as linear


class Inputs(NamedTuple):
    """A map of each parameter to [0, 1]: linear, or logarithmic if its runs span decades.

    Attributes:
        low: Each parameter's lower bound.
        width: Its range.
        stretched: The indices of the logarithmic ones.
        stretch: Their strengths.
    """

    low: Array
    width: Array
    stretched: Array
    stretch: Array

    def __call__(self, x: Array) -> Array:
        xp = x.__array_namespace__()
        unit = xp.clip((x - self.low) / self.width, 0, 1)
        bent = xp.log1p(self.stretch * unit[:, self.stretched]) / xp.log1p(self.stretch)
        return put_columns(unit, self.stretched, bent)

    def invert(self, unit: np.ndarray) -> np.ndarray:
        """Return the parameter values that map to ``unit``."""
        straight = np.expm1(unit[:, self.stretched] * np.log1p(self.stretch)) / self.stretch
        return self.low + self.width * put_columns(unit, self.stretched, straight)


class Outputs(NamedTuple):
    """A map of each bin to zero mean and unit variance, after taking a root.

    Attributes:
        degree: Of each bin's root: 1, 2 or 8.
        centre: The mean of the roots.
        spread: Their standard deviation; zero in a bin that never varies.
    """

    degree: Array
    centre: Array
    spread: Array

    def standardise(self, y: np.ndarray, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Map heights and their errors."""
        spread = np.where(self.spread > 0, self.spread, np.inf)
        half_range = (_root(y + sd, self.degree) - _root(y - sd, self.degree)) / 2
        return (_root(y, self.degree) - self.centre) / spread, half_range / spread

    def heights(self, z: Array) -> Array:
        """Map standardised values back."""
        xp = z.__array_namespace__()
        root = self.centre + self.spread * z
        square = xp.maximum(root, 0) ** 2
        return xp.where(self.degree == 1, root, xp.where(self.degree == 2, square, square**4))

    def restore(self, mean: Array, sd: Array) -> tuple[Array, Array]:
        """Map a Gaussian back to the median height and half the range of one sd either way."""
        xp = mean.__array_namespace__()
        zero = -self.centre / xp.where(self.spread > 0, self.spread, 1)
        floored = xp.where(self.degree == 1, mean, xp.maximum(mean, zero + sd))
        return self.heights(mean), (self.heights(floored + sd) - self.heights(floored - sd)) / 2


class Layout(NamedTuple):
    """Which bins share a kernel.

    A group of bins shares the kernel of its mean. A section of groups shares the kernel of its
    variance, which costs the square of the number of runs to evaluate.

    Attributes:
        members: The bins of each group, ``(group, member)``. The last may repeat a bin.
        slot: Each bin's place in the flattened ``members``.
        sections: Each group's section.
        detail: For each parameter, the largest log slope of a warp and the largest relevance.
    """

    members: Array
    slot: Array
    sections: Array
    detail: Array

    @property
    def group(self) -> Array:
        """Each bin's group."""
        return self.slot // self.members.shape[1]

    def by_bin(self, grouped: Array) -> Array:
        """Rearrange ``(group, point, member)`` values as ``(point, bin)``."""
        return grouped.transpose(1, 0, 2).reshape(grouped.shape[1], -1)[:, self.slot]


def choose_inputs(x: np.ndarray, bounds: np.ndarray) -> Inputs:
    """Stretch each parameter whose distinct values then lie much more evenly."""
    low, width = bounds[:, 0], np.ptp(bounds, axis=1)
    stretches = {}
    for index, column in enumerate(((x - low) / width).T):
        mapped = np.log1p(_STRETCHES[:, None] * np.unique(column))
        mapped = (mapped - mapped[:, :1]) / (np.ptp(mapped, axis=1, keepdims=True) + 1e-300)
        unevenness = np.abs(mapped - np.linspace(0, 1, mapped.shape[1])).max(axis=1)
        if mapped.shape[1] > 3 and unevenness[0] > max(0.35, 2 * unevenness.min()):
            stretches[index] = _STRETCHES[unevenness.argmin()]
    return Inputs(low, width, np.array([*stretches], dtype=int), np.array([*stretches.values()]))


def rooted_outputs(y: np.ndarray, degree: int) -> Outputs:
    """Take that root of every bin that is never negative."""
    degrees = np.where((y >= 0).all(axis=0), degree, 1)
    varies = np.ptp(y, axis=0) > 1e-12 * np.abs(y).max(axis=0)
    values = _root(y, degrees)
    return Outputs(degrees, values.mean(axis=0), np.where(varies, values.std(axis=0), 0.0))


def choose_layout(unit: np.ndarray, z: np.ndarray, wavelengths: np.ndarray) -> Layout:
    """Give each varying bin a group, in order of wavelength; if too many, group similar bins."""
    from scipy.cluster import hierarchy

    order = np.argsort(wavelengths)
    order = order[z[:, order].any(axis=0)] if z.any() else order[:1]
    size = -(-len(order) // MAX_GROUPS)
    if size > 1:
        tree = hierarchy.linkage(z.T[order], "ward", optimal_ordering=True)
        order = order[hierarchy.leaves_list(tree)]
    slot = np.zeros(z.shape[1], dtype=int)
    slot[order] = np.arange(len(order))
    members = np.pad(order, (0, -len(order) % size), mode="edge").reshape(-1, size)
    count = np.clip(_VARIANCE_BUDGET // len(z) ** 2, 1, len(members))
    return Layout(members, slot, np.arange(len(members)) * count // len(members), _detail(unit))


def _detail(unit: np.ndarray) -> np.ndarray:
    """Allow a kernel no more detail than the runs' levels can show.

    On a well-filled grid a free warp fits the levels perfectly and wanders between them, so it is
    all but switched off there.
    """
    found = [np.unique(column, return_inverse=True, return_counts=True) for column in unit.T]
    levels = np.array([max(len(values), 2) for values, _, _ in found])
    nodes = np.prod([np.sum(counts > 1) for _, _, counts in found], dtype=float)
    on_nodes = np.all([counts[index] > 1 for _, index, counts in found], axis=0).sum()
    gridded = on_nodes >= max(nodes / 4, 2 * len(unit) / 3)
    return np.array([np.minimum(0.3 * (levels - 1.9), 0.1 if gridded else 12), 0.7 * (levels - 1)])


def _root(y: np.ndarray, degree: np.ndarray) -> np.ndarray:
    return np.where(degree == 1, y, np.maximum(y, 0) ** (1 / degree))
