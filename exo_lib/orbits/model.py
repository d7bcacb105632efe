"""The orbit posterior in the form that the samplers take."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from exo_lib.inference.compiling import compiled, in_batches
from exo_lib.inference.programs import remembered
from exo_lib.orbits.charts import Chart, ElementChart, Frame
from exo_lib.orbits.kepler import Elements
from exo_lib.orbits.parameters import ELEMENTS, Key
from exo_lib.orbits.priors import Normal, Prior, Wrapped
from exo_lib.orbits.pytrees import pytree, static
from exo_lib.orbits.scalars import Scalar, Softened
from exo_lib.orbits.system import System, Values, enclosed_masses
from exo_lib.orbits.terms import log_likelihood
from exo_lib.orbits.terms.base import Term
from exo_lib.orbits.trigonometry import sine_cosine

_REPORT_BATCH = 4096


def is_integrated(key: Key, prior: Prior) -> bool:
    """Say whether the likelihood integrates this parameter out: an offset with a Gaussian prior."""
    return key[0] == "gamma" and isinstance(prior, Normal) and prior.share == 1


def constants_of(priors: dict[Key, Prior]) -> dict[Key, float]:
    """Return the values that are not sampled: fixed ones, and the integrated offsets' priors."""
    constants = {key: prior.value for key, prior in priors.items() if hasattr(prior, "value")}
    for key, prior in priors.items():
        if is_integrated(key, prior):
            constants |= {key: prior.mean, ("gamma_sd", key[1]): prior.sd}  # type: ignore[union-attr]
    return constants


@pytree
class OrbitModel:
    """Points hold each companion's chart in turn, then the scalars.

    A chart needs the mass that its companion orbits, which depends on the order of the orbits'
    sizes. Charts assume the order ``ranks``; a point that breaks it gets its true periods after.
    Coordinates follow what the data measure: the whole system's mass stands for the star's, and
    m sin i for the mass of a companion in ``unseen``, which has no positions.
    """

    charts: tuple[Chart, ...]
    epochs: tuple[Any, ...]
    scalars: dict[Key, Scalar | Softened]
    constants: dict[Key, Any]
    terms: tuple[Term, ...]
    tau_epoch: Any
    ranks: tuple[int, ...] = static()
    unseen: tuple[int, ...] = static()

    @property
    def is_library_code(self) -> bool:
        """Whether no prior brings code of its own, so that traced programs can be kept."""
        return not any(isinstance(prior, Wrapped) for prior in self._priors().values())

    def _priors(self) -> dict[Key, Prior]:
        priors: dict[Key, Prior] = {key: scalar.prior for key, scalar in self.scalars.items()}
        for index, chart in enumerate(self.charts):
            priors |= {(name, index): prior for name, prior in chart.priors.items()}
        return priors

    def _frames(self, values: Values) -> list[Frame]:
        pairs = zip(enclosed_masses(values, self.ranks), self.epochs, strict=True)
        return [Frame(mass, values["plx", 0], epoch, self.tau_epoch) for mass, epoch in pairs]

    def _shear(self, key: Key, inclination: Callable[[int], Array]) -> Any:
        if key[0] == "mass" and key[1] in self.unseen:
            return jnp.log(jnp.abs(sine_cosine(inclination(key[1]))[0]) + 1e-9)
        return 0.0

    @property
    def _order(self) -> list[Key]:
        return sorted(self.scalars, reverse=True)  # the companions' masses before the star's

    def _plus(self, key: Key, values: Values) -> Any:
        if key == ("m0", 0) and not self.scalars[key].logit:
            return sum(values["mass", index] for index in range(len(self.charts)))
        return 0.0

    def _unpack(self, points: Array) -> tuple[list[Array], dict[Key, Array], Array]:
        """Return each chart's coordinates, the other values, and their log prior."""
        *blocks, rest = jnp.split(points, np.cumsum([chart.size for chart in self.charts]))
        log_prior = jnp.zeros(points.shape[1])
        values = {key: log_prior + value for key, value in self.constants.items()}

        def inclination(index: int) -> Array:
            chart = self.charts[index]
            assert isinstance(chart, ElementChart)
            return chart.named(blocks[index])["inc"]

        for key, coordinate in zip(self._order, rest, strict=True):
            coordinate -= self._shear(key, inclination)
            values[key], part = self.scalars[key].decode(coordinate, self._plus(key, values))
            log_prior += part
        return blocks, values, log_prior

    def system(self, points: Array) -> tuple[System, Array]:
        """Return the system at each point, and the log prior."""
        blocks, values, log_prior = self._unpack(points)
        frames = self._frames(values)
        decoded = [c.decode(b, f) for c, b, f in zip(self.charts, blocks, frames, strict=True)]
        orbits, sizes, log_priors = map(list, zip(*decoded, strict=True))
        masses = enclosed_masses(values, sizes)
        if len(orbits) > 1:
            for index, (orbit, frame) in enumerate(zip(orbits, frames, strict=True)):
                gain = orbit.rate * (jnp.sqrt(masses[index] / frame.mass) - 1)
                phase = orbit.phase + gain * (orbit.epoch - self.tau_epoch)
                orbits[index] = orbit._replace(rate=orbit.rate + gain, phase=phase)
        return System(values, orbits, sizes, masses), log_prior + sum(log_priors)

    def log_density(self, points: Array) -> tuple[Array, Array]:
        """Return the log prior and the log likelihood."""
        system, log_prior = self.system(points)
        return log_prior, log_likelihood(self.terms, system)

    def sample_prior(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Return independent draws from the prior."""
        priors = jax.tree.map(float, self._priors())
        return self.encode({key: priors[key].sample(rng, count) for key in sorted(priors)})

    def encode(self, values: dict[Key, np.ndarray]) -> np.ndarray:
        """Return the points of these values of the parameters."""
        wanted = {key: values[key] for key in self._priors()}
        return in_batches(lambda part: _encode(self, part), wanted)

    def decode(self, points: np.ndarray) -> dict[Key, np.ndarray]:
        """Return the values of the parameters at these points."""
        return in_batches(lambda part: _decode(self, part), points, _REPORT_BATCH)


def _to_points(model: OrbitModel, values: dict[Key, Array]) -> Array:
    rows, values = [], model.constants | values
    for index, frame in enumerate(model._frames(values)):
        elements = Elements(*(values[name, index] for name in ELEMENTS))
        rows.append(model.charts[index].encode(elements, frame))
    for key in model._order:
        value = values[key] + model._plus(key, values)
        shear = model._shear(key, lambda index: values["inc", index])
        rows.append((model.scalars[key].encode(value) + shear)[None])
    return jnp.concatenate(rows)


def _to_values(model: OrbitModel, points: Array) -> dict[Key, Array]:
    blocks, values, _ = model._unpack(points)
    for index, frame in enumerate(model._frames(values)):
        elements = model.charts[index].elements(blocks[index], frame)
        values |= {(name, index): value for name, value in elements._asdict().items()}
    return values


_encode = compiled(remembered(_to_points, lambda *_: 0))
_decode = compiled(
    remembered(_to_values, lambda model, _: dict.fromkeys([*model._priors(), *model.constants], 0))
)
