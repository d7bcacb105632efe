"""Everything that a fit leaves behind, and what is rebuilt from it."""

from typing import NamedTuple, get_type_hints

import jax
import numpy as np

from exo_lib.spectra.batch import Belief
from exo_lib.spectra.gp.conditioning import Runs, covariance, section_noise, whitener
from exo_lib.spectra.gp.coordinates import Inputs, Layout, Outputs
from exo_lib.spectra.gp.gaps import Gaps
from exo_lib.spectra.gp.kernel import Kernel, pool
from exo_lib.spectra.gp.process import Exact, Mean, Predictor, Spread

_ROUNDING = 1e-12  # of the prior variance


class State(NamedTuple):
    """A fitted emulator, as NumPy arrays.

    Attributes:
        inputs: The parameters' map to the unit cube.
        outputs: The heights' map to standard units.
        layout: Which bins share a kernel.
        runs: In those coordinates.
        kernels: One for each group.
        weights: Of the mean, ``(group, run, member)``.
        scales: Each bin's calibration of its section's spread.
        gaps: What a grid adds to that between its levels.
        correlation: Of the errors, between bins.
    """

    inputs: Inputs
    outputs: Outputs
    layout: Layout
    runs: Runs
    kernels: Kernel
    weights: np.ndarray
    scales: np.ndarray
    gaps: Gaps
    correlation: np.ndarray

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Name every array, as in ``kernels.log_slopes``."""
        arrays: dict[str, np.ndarray] = {}
        for name, part in self._asdict().items():
            if isinstance(part, tuple):
                arrays |= {f"{name}.{key}": value for key, value in part._asdict().items()}  # type: ignore[attr-defined]
            else:
                arrays[name] = part
        return arrays

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "State":
        """Undo `to_arrays`."""
        return cls(
            **{  # type: ignore[arg-type]
                name: arrays[name]
                if kind is np.ndarray
                else kind(*(arrays[f"{name}.{key}"] for key in kind._fields))
                for name, kind in get_type_hints(cls).items()
            }
        )

    @property
    def section(self) -> np.ndarray:
        """Each bin's section."""
        return self.layout.sections[self.layout.group]

    def mean(self) -> Mean:
        """Return the standardised mean, which needs no factorisation."""
        warped = self._warped(self.kernels)
        return jax.device_put(Mean(self.kernels, warped, self.weights, self.layout))

    def predictor(self) -> Predictor:
        """Factorise each section's covariance, and return calibrated predictions."""
        kernels = pool(self.kernels, self.layout.sections)
        noises = enumerate(section_noise(self.runs, self.layout))
        whiteners = np.array([whitener(kernels.take(s), self.runs.unit, v) for s, v in noises])
        core = Exact(self.mean(), Spread(kernels, self._warped(kernels), whiteners))
        calibration = self.section, self.scales, self.gaps
        return jax.device_put(
            Predictor(self.inputs, core, *calibration, self.outputs, self.correlation)
        )

    def belief(self, spread: Spread, x: np.ndarray, relative_sd: np.ndarray) -> Belief:
        """Return the joint uncertainty at ``x``, with one Gaussian for each section.

        Each is scaled to the summed variance of its bins, given as ``(point, bin)`` sd. The nugget
        is left out: no run elsewhere can reduce it.
        """
        unit, stack = self.inputs(x), jax.tree.map(np.asarray, spread.kernels)
        kernels = [stack.take(s) for s in range(len(stack.log_nugget))]
        warped = [kernel.warp(unit) for kernel in kernels]
        explained = [
            matrix @ covariance(kernel, self.runs.unit, unit)
            for kernel, matrix in zip(kernels, np.asarray(spread.whiteners), strict=True)
        ]
        left = stack.variance[:, None] - [np.einsum("ij,ij->j", e, e) for e in explained]
        left = np.maximum(left, 0)
        variance = (self.section == np.arange(len(kernels))[:, None]) @ relative_sd.T**2
        scale = np.sqrt(variance / (left + stack.nugget[:, None]))

        def column(pick: int) -> np.ndarray:
            parts = zip(kernels, warped, explained, strict=True)
            joint = np.array([k.between(w[[pick]], w)[0] - e[:, pick] @ e for k, w, e in parts])
            return joint * scale * scale[:, [pick]]

        noise = np.median(section_noise(self.runs, self.layout), axis=1)
        noise += _ROUNDING * stack.variance
        return Belief(left * scale**2, column, noise * np.mean(scale**2, axis=1))

    def _warped(self, kernels: Kernel) -> np.ndarray:
        count = len(kernels.log_nugget)
        return np.array([kernels.take(index).warp(self.runs.unit) for index in range(count)])
