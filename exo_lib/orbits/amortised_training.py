"""Training the amortised flow, on simulations alone. The defaults make the shipped weights."""

from pathlib import Path

import numpy as np
from tqdm import tqdm

from exo_lib.errors import InputError
from exo_lib.inference.flow import Flow
from exo_lib.inference.flow_training import train_flow
from exo_lib.orbits.arc.frame import FEATURES
from exo_lib.orbits.arc.scaling import DIMENSION
from exo_lib.orbits.arc.simulations import BATCH, simulate_examples

SIMULATIONS, STEPS = 1_500_000, 36_000
MAX_SIMULATIONS = 50_000_000  # 19 GB


def simulate_training_set(
    count: int, seed: int, progress: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return the flow's parameters and contexts for ``count`` simulated tables."""
    if not 0 < count <= MAX_SIMULATIONS:
        raise InputError(f"Ask for 1 to {MAX_SIMULATIONS:,} simulations, not {count:,}.")
    rng = np.random.default_rng(seed)
    examples, done = np.empty((count, DIMENSION + FEATURES), np.float32), 0
    with tqdm(desc="Simulating", total=count, disable=not progress) as bar:
        while done < count:
            batch = simulate_examples(rng, min(BATCH, count - done))
            examples[done : done + len(batch)] = batch
            done += len(batch)
            bar.update(len(batch))
    return examples[:, :DIMENSION], examples[:, DIMENSION:]


def train_amortised_flow(
    *,
    simulations: int = SIMULATIONS,
    steps: int = STEPS,
    seed: int = 0,
    checkpoint: str | Path | None = None,
    progress: bool = False,
) -> tuple[Flow, np.ndarray]:
    """Train a flow for :func:`draw_orbits`, and return it with the loss at each step.

    A run that was cut short goes on from its ``checkpoint``, after simulating the same tables.
    """
    return train_flow(
        Flow(DIMENSION, FEATURES, seed=seed),
        *simulate_training_set(simulations, seed, progress),
        steps=steps,
        batch=768,
        learning_rate=3e-3,
        seed=seed,
        checkpoint=checkpoint,
        progress=progress,
    )
