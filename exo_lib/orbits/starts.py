"""First guesses of all a fit's parameters, from least squares or from a flow."""

from collections.abc import Callable, Mapping

import numpy as np

from exo_lib.errors import InputError
from exo_lib.inference.run import population_size
from exo_lib.orbits.charts import in_window
from exo_lib.orbits.constants import AU_PER_DAY, GRAVITY, TAU_EPOCH
from exo_lib.orbits.kepler import rate_of
from exo_lib.orbits.layout import epochs_of, middle_epoch, total_mass
from exo_lib.orbits.linear import SkyFit, VelocityFit
from exo_lib.orbits.parameters import ELEMENTS, TURN, Key
from exo_lib.orbits.priors import Fixed, Prior
from exo_lib.orbits.problem import Problem
from exo_lib.orbits.search import Search

Guess = dict[Key, np.ndarray]
#: Maps a count and a seed to rough draws of ``sma ecc inc aop pan tau plx mtot``, with ``tau``
#: counted from MJD 58849. With several companions, the elements have a column for each.
Drawer = Callable[[int, int], Mapping[str, np.ndarray]]

#: The search leaves shorter periods, in days, to the chains.
_SHORTEST_PERIOD = 0.3
_POINTS_PER_BAND = 2048
#: A brown dwarf's share of its system's mass.
_TYPICAL_SHARE = 0.02


def _limits(prior: Prior) -> tuple[float, float]:
    if isinstance(prior, Fixed):
        return prior.value, prior.value
    if np.isfinite(prior.high):
        return prior.low, prior.high
    return prior.low, 3 * prior.sample(np.random.default_rng(0), 1000).max()


class Guesser:
    """Draws rough values of every parameter. What the data's linear part leaves open is drawn
    from the prior."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.parameters = problem, problem.parameters
        self.companions = range(len(problem.data.observations.objects))
        self.pool = self.parameters.sample(np.random.default_rng(0), 4096)
        self.searches = [self._search(companion) for companion in self.companions]

    def _log_gravity(self, companion: int) -> np.ndarray:
        return np.log(GRAVITY * total_mass(self.pool, companion) * self.pool["plx", 0] ** 3)

    def _blur(self, companion: int) -> float:
        """Return how far, in mas, inner companions of a typical mass could shift this one."""
        rows = self.problem.data.observations.positions
        separation = np.where(rows.polar, rows.value[:, 0], np.hypot(*rows.value.T))
        reach = [separation[rows.companion == k].max(initial=0) for k in self.companions]
        inner = sum(each for each in reach if each < reach[companion])
        return _TYPICAL_SHARE * inner if ("m0", 0) in self.pool else 0.0

    def _search(self, companion: int) -> Search:
        observations, priors = self.problem.data.observations, self.parameters.priors
        epoch, mass = middle_epoch(observations, companion), total_mass(self.pool, companion)
        rows = observations.positions.of(companion)
        gravity = self._log_gravity(companion)
        pull = (gravity.mean(), max(gravity.std(), 0.005))
        sky = SkyFit(rows, epoch, pull, self._blur(companion)) if len(rows) else None
        star, velocities = observations.star_velocities, None
        if len(self.companions) == 1 and len(star) > 4 + len(set(star.instrument)):
            velocities = VelocityFit(star, epoch)
        smallest, largest = _limits(priors["sma", companion])
        if sky:  # no orbit reaches beyond twice its semi-major axis
            smallest = max(smallest, sky.reach / self.pool["plx", 0].max() / 2)
        fastest = min(rate_of(max(smallest, 1e-9), 1.5 * mass.max()), TURN / _SHORTEST_PERIOD)
        slowest = min(rate_of(largest, mass.min()), fastest / 2)
        span = float(np.ptp(epochs_of(observations, companion)))
        return Search(sky, velocities, (slowest, fastest), _limits(priors["ecc", companion]), span)

    def least_squares(
        self, rng: np.random.Generator, count: int, deadline: float
    ) -> tuple[Guess, int]:
        """Return the draws of the least-squares search, and the evaluations that they cost."""
        # Dozens of possible orbits can bring many aliases, each of which needs points of its own.
        if (bands := max(len(search.bands) for search in self.searches)) > 1:
            count = max(count, bands * _POINTS_PER_BAND)
        guess = self._from_pool(rng.integers(4096, size=count))
        results = [search.run(rng, count, deadline) for search in self.searches]
        if "size" in (first := results[0][0]):
            guess = self._matching(np.log(first["size"] ** 3 * first["rate"] ** 2))
        flip = np.pi * rng.integers(2, size=(len(results), count))
        if "speed" in first:
            guess |= self._from_velocities(rng, guess, first)
            first.setdefault("aop", first["periastron"])
            flip[0] = np.pi * (np.cos(first["aop"] - first["periastron"]) < 0)
        for companion, (found, _) in enumerate(results):
            epoch = middle_epoch(self.problem.data.observations, companion)
            found["sma"] = np.cbrt(GRAVITY * total_mass(guess, companion) / found["rate"] ** 2)
            swept = found["rate"] * (epoch - self.problem.data.tau_epoch)
            found["tau"] = (swept - found["phase"]) / TURN
            found |= {
                name: found[name] + flip[companion] for name in ("aop", "pan") if name in found
            }
            guess |= {(name, companion): found[name] for name in ELEMENTS if name in found}
        return self._obeying(rng, guess), sum(cost for _, cost in results)

    def _from_velocities(
        self, rng: np.random.Generator, guess: Guess, found: dict[str, np.ndarray]
    ) -> Guess:
        """Return the one companion's mass and the jitters that suit the star's velocities."""
        tilt, mass = np.sin(found.get("inc", guess["inc", 0])) + 1e-3, 0.0
        for _ in range(4):
            total = guess["m0", 0] + mass
            speed = np.cbrt(GRAVITY * total * found["rate"]) * AU_PER_DAY
            mass = total * np.minimum(found["speed"] / (speed * tilt), 0.8)
        cap = found["scatter"] * rng.uniform(0.3, 2, len(tilt))
        jitters = {k: np.minimum(value, cap) for k, value in guess.items() if k[0] == "jitter"}
        return jitters | {("mass", 0): np.asarray(mass)}

    def pilot(self, seed: int) -> tuple[Guess, int]:
        """Return a first search, by which to choose coordinates."""
        count = population_size(len(self.parameters.priors))
        return self.least_squares(np.random.default_rng([seed, 2]), count, np.inf)

    def from_draws(self, rng: np.random.Generator, draws: Mapping[str, np.ndarray]) -> Guess:
        """Complete what a :data:`Drawer` gave."""
        if missing := [name for name in (*ELEMENTS, "plx", "mtot") if name not in draws]:
            raise InputError(f"The starting draws have no {missing[0]!r}. Give all eight elements.")
        mass, parallax = np.asarray(draws["mtot"], float), np.asarray(draws["plx"], float)
        guess = self._matching(np.log(GRAVITY * mass * parallax**3))
        guess |= {("plx", 0): parallax} | ({("mtot", 0): mass} if ("mtot", 0) in guess else {})
        for companion in self.companions:
            own = {k: np.reshape(draws[k], (len(mass), -1))[:, companion] for k in ELEMENTS}
            shift = rate_of(own["sma"], mass) * (TAU_EPOCH - self.problem.data.tau_epoch) / TURN
            own["tau"] = own["tau"] + shift
            guess |= {(name, companion): np.array(value, float) for name, value in own.items()}
        return self._obeying(rng, guess)

    def _from_pool(self, index: np.ndarray) -> Guess:
        return {key: values[index] for key, values in self.pool.items()}

    def _matching(self, log_gravity: np.ndarray) -> Guess:
        """Return prior draws whose masses and parallax give the first orbit this pull."""
        pooled = self._log_gravity(0)
        order = np.argsort(pooled)
        return self._from_pool(order[np.searchsorted(pooled[order][:-1], log_gravity)])

    def _obeying(self, rng: np.random.Generator, guess: Guess) -> Guess:
        """Replace every value that its prior forbids by a draw from that prior."""
        for key, prior in self.parameters.priors.items():
            low, high = (prior.value,) * 2 if isinstance(prior, Fixed) else (prior.low, prior.high)
            value = in_window(key[0], prior, guess[key])
            allowed = (value >= low) & (value <= high)
            guess[key] = np.where(allowed, value, rng.choice(self.pool[key], len(value)))
        return guess
