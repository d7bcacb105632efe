"""Flow matching beside plain neural posterior estimation (NPE), at a like size.

The NPE is a mixture density network trained by maximum likelihood. Both networks see the same
simulations through the same features, and take the same steps with the same optimiser.
"""

import time
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.flow_references import load_references, score
from exo_lib.inference.flow import Encoder, Flow
from exo_lib.inference.flow_training import train_flow
from exo_lib.orbits.amortised_training import simulate_training_set
from exo_lib.output import write_json

RESULT = Path(__file__).parent / "results" / "flow_npe.json"
SIMULATIONS, STEPS, HELD_OUT = 200_000, 3000, 2048


class MixtureNetwork(eqx.Module):
    """Maps a context to a mixture of Gaussians, each with a full triangular precision factor."""

    network: Encoder
    dimension: int = eqx.field(static=True)
    features: int = eqx.field(static=True)
    components: int = eqx.field(static=True)

    def __init__(self, dimension, features, width=216, components=10, seed=0):
        self.dimension, self.features, self.components = dimension, features, components
        outputs = components * (1 + dimension + dimension * (dimension + 1) // 2)
        self.network = Encoder(features, width, outputs, np.random.default_rng(seed))

    def mixture(self, contexts):
        size = self.dimension
        output = self.network(contexts).reshape(len(contexts), self.components, -1)
        logit, mean, log_diagonal, upper = jnp.split(output, [1, 1 + size, 1 + 2 * size], axis=-1)
        return jax.nn.log_softmax(logit[..., 0]), mean, log_diagonal, upper

    def log_density(self, points, contexts):
        log_weight, mean, log_diagonal, upper = self.mixture(contexts)
        rows, columns = np.triu_indices(self.dimension, 1)
        pick = np.eye(self.dimension, dtype=np.float32)
        offset = points[:, None] - mean
        white = jnp.exp(log_diagonal) * offset + (upper * (offset @ pick[columns].T)) @ pick[rows]
        each = (jax.scipy.stats.norm.logpdf(white) + log_diagonal).sum(axis=-1)
        return jax.nn.logsumexp(log_weight + each, axis=-1)

    def loss(self, key, parameters, contexts):
        return -self.log_density(parameters, contexts).mean()

    def draw(self, contexts, count, rng):
        with jax.enable_x64(False):
            log_weight, *parts = map(np.asarray, self.mixture(contexts.astype(np.float32)))
        chosen = np.argmax(log_weight + rng.gumbel(size=log_weight.shape), axis=1)
        mean, log_diagonal, upper = (part[np.arange(count), chosen] for part in parts)
        factor = np.exp(log_diagonal)[..., None] * np.eye(self.dimension)
        factor[:, *np.triu_indices(self.dimension, 1)] = upper
        return mean + np.linalg.solve(factor, rng.standard_normal((*mean.shape, 1)))[..., 0]


def main() -> None:
    references = load_references(__doc__)
    parameters, contexts = simulate_training_set(SIMULATIONS, seed=1)
    held_out = simulate_training_set(HELD_OUT, seed=2)
    sizes = parameters.shape[1], contexts.shape[1]
    networks, densities = {}, {}
    for label, untrained in {"flow": Flow(*sizes), "npe": MixtureNetwork(*sizes)}.items():
        began = time.process_time()
        network, _ = train_flow(untrained, parameters, contexts, steps=STEPS, batch=512)
        seconds = time.process_time() - began
        densities[label] = np.asarray(network.log_density(*held_out), float)
        networks[label] = {
            "weights": sum(leaf.size for leaf in jax.tree.leaves(network)),
            "training_cpu_seconds": round(seconds),
            "held_out_log_density": densities[label].mean(),
            **score(network, references),
        }
        print(label, {k: v for k, v in networks[label].items() if k != "systems"})
    error = np.std(densities["flow"] - densities["npe"]) / HELD_OUT**0.5
    settings = {"simulations": SIMULATIONS, "steps": STEPS, "held_out": HELD_OUT}
    write_json({**settings, "density_difference_error": error, **networks}, RESULT)


if __name__ == "__main__":
    main()
