"""Priors on single parameters. Their densities take NumPy or JAX arrays, and none imports JAX."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any, Self

import numpy as np

from exo_lib.errors import InputError


@dataclass(frozen=True)
class Fixed:
    """A parameter that is not sampled."""

    value: float

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Return the value, repeated."""
        return np.full(count, float(self.value))


@dataclass(frozen=True)
class Bounded:
    """A density that is zero outside ``low`` to ``high``."""

    low: float
    high: float

    def log_density(self, x: Any) -> Any:
        """Return the normalised log density."""
        xp = x.__array_namespace__()
        return xp.where((x >= self.low) & (x <= self.high), self._log_inside(x, xp), -xp.inf)

    def quantile(self, level: np.ndarray) -> np.ndarray:
        """Return the value below which lies the share ``level`` of the prior."""
        raise NotImplementedError

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Return independent draws."""
        return self.quantile(rng.random(count))

    def within(self, low: float, high: float) -> Self:
        """Return this prior, having checked that it stays within a parameter's range."""
        if not low <= self.low < self.high <= high or not math.isfinite(self.high - self.low):
            raise InputError("its range must be finite, rise, and lie")
        return self

    def _log_inside(self, x: Any, xp: Any) -> Any:
        raise NotImplementedError


@dataclass(frozen=True)
class Uniform(Bounded):
    """Uniform in the value."""

    def _log_inside(self, x: Any, xp: Any) -> Any:
        return -xp.log(self.high - self.low)

    def quantile(self, level: np.ndarray) -> np.ndarray:
        return self.low + (self.high - self.low) * level


@dataclass(frozen=True)
class LogUniform(Bounded):
    """Uniform in the value's logarithm."""

    def _log_inside(self, x: Any, xp: Any) -> Any:
        return -xp.log(x * xp.log(self.high / self.low))

    def quantile(self, level: np.ndarray) -> np.ndarray:
        return self.low * (self.high / self.low) ** level

    def within(self, low: float, high: float) -> Self:
        if self.low <= 0:
            raise InputError("a log-uniform range must start above zero, and lie")
        return super().within(low, high)


@dataclass(frozen=True)
class Sine(Bounded):
    """Proportional to the sine of an angle in radians: inclinations of randomly turned orbits."""

    low: float = 0.0
    high: float = math.pi

    def _log_inside(self, x: Any, xp: Any) -> Any:
        return xp.log(xp.sin(x) / (xp.cos(self.low) - xp.cos(self.high)))

    def quantile(self, level: np.ndarray) -> np.ndarray:
        return np.arccos(math.cos(self.low) * (1 - level) + math.cos(self.high) * level)

    def within(self, low: float, high: float) -> Self:
        if self.low < 0 or self.high > math.pi:
            raise InputError("a sine prior needs a range inside 0 to 180 degrees, which lies")
        return super().within(low, high)


@dataclass(frozen=True)
class Normal(Bounded):
    """A Gaussian, cut to its range. ``below`` and ``share`` are its mass under and inside that."""

    mean: float
    sd: float
    below: float = 0.0
    share: float = 1.0

    @classmethod
    def of(cls, mean: float, sd: float, low: float = -math.inf, high: float = math.inf) -> Self:
        """Return the Gaussian of this mean and standard deviation, optionally truncated."""
        return cls(low, high, mean, sd)

    def _log_inside(self, x: Any, xp: Any) -> Any:
        height = self.sd * self.share * math.sqrt(2 * math.pi)
        return -0.5 * ((x - self.mean) / self.sd) ** 2 - xp.log(height)

    def quantile(self, level: np.ndarray) -> np.ndarray:
        level = (self.below + self.share * level).clip(1e-300, 1 - 1e-16)
        return self.mean + self.sd * np.vectorize(NormalDist().inv_cdf)(level)

    def within(self, low: float, high: float) -> Self:
        if not (math.isfinite(self.mean) and 0 < self.sd < math.inf):
            raise InputError("it needs a finite mean and a standard deviation above zero, to lie")
        low, high = max(low, self.low), min(high, self.high)
        below, top = (NormalDist(self.mean, self.sd).cdf(edge) for edge in (low, high))
        if not top - below > 1e-6:
            raise InputError("almost none of it lies")
        return replace(self, low=low, high=high, below=below, share=top - below)


@dataclass(frozen=True)
class Wrapped(Bounded):
    """A NumPyro distribution, cut to a range that holds ``share`` of it."""

    distribution: Any
    share: float = 1.0

    @classmethod
    def of(cls, distribution: Any) -> "Prior":
        """Adopt a continuous NumPyro distribution of one number; ``Delta`` fixes the value."""
        if distribution.shape() != ():
            raise InputError("give a distribution of one number, which lies")
        if type(distribution).__name__ == "Delta":
            return Fixed(float(distribution.v))
        if distribution.support.is_discrete:
            raise InputError("give a continuous distribution, which lies")
        low = float(getattr(distribution.support, "lower_bound", -math.inf))
        return cls(low, float(getattr(distribution.support, "upper_bound", math.inf)), distribution)

    def _log_inside(self, x: Any, xp: Any) -> Any:
        return self.distribution.log_prob(xp.clip(x, self.low, self.high)) - xp.log(self.share)

    def _unbounded_sample(self, seed: int, count: int) -> np.ndarray:
        import jax

        return np.asarray(self.distribution.sample(jax.random.key(seed), (count,)), float)

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        draws = np.empty(0)
        while len(draws) < count:
            more = self._unbounded_sample(int(rng.integers(2**31)), 2**14)
            draws = np.append(draws, more[(more >= self.low) & (more <= self.high)])
        return draws[:count]

    def within(self, low: float, high: float) -> Self:
        if low <= self.low < self.high <= high:
            return self
        draws = self._unbounded_sample(0, 2**20)
        low, high = max(low, self.low), min(high, self.high)
        share = float(np.mean((draws >= low) & (draws <= high)))
        if not share > 0.01:
            raise InputError("almost none of it lies")
        return replace(self, low=low, high=high, share=share)


Prior = Fixed | Bounded
