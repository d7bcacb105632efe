"""Fitting with cross-validation that the hyperparameters have not seen.

Plain leave-one-out errors are too small, because dozens of hyperparameters were tuned on the run
that is left out. Here a run's error comes from kernels learned without it.
"""

from typing import NamedTuple

import jax
import numpy as np
from tqdm import tqdm

from exo_lib.spectra.gp.conditioning import HeldOut, Runs, condition
from exo_lib.spectra.gp.coordinates import Layout
from exo_lib.spectra.gp.kernel import Kernel
from exo_lib.spectra.gp.training import Latent, learn, prior_mode, to_kernels

_FOLDS = 5
_THIRD_TERM_RUNS = 600
_UNSEEN = 0.8  # the weight of the folds' errors against the final kernels' own
_ENOUGH_HELD_OUT = 180  # measures a coverage to about one per cent
_FIRST_RUNS = 300  # a long table's search starts on this many
_LEARNING_RUNS = 1000  # the most that kernels are learned from; all runs are conditioned on
_ITERATIONS, _POLISH_ITERATIONS = 50, 20


class Solution(NamedTuple):
    """A fit and its checks.

    Attributes:
        kernels: One for each group.
        weights: Of the mean, ``(group, run, member)``.
        every: Leave-one-out predictions of every run, under the final kernels.
        checked: The runs that were cross-validated.
        held_out: Their means under kernels that never saw them, with the final kernels' variances,
            which are the ones to calibrate.
    """

    kernels: Kernel
    weights: np.ndarray
    every: HeldOut
    checked: np.ndarray
    held_out: HeldOut

    @property
    def expected(self) -> HeldOut:
        """Predictions whose errors are of the size that a new run will meet.

        The folds' kernels lack a fifth of the runs and err too much; the final ones err too little.
        """
        seen = self.every.mean[self.checked]
        return self.held_out._replace(mean=_UNSEEN * self.held_out.mean + (1 - _UNSEEN) * seen)


def solve(runs: Runs, layout: Layout, rng: np.random.Generator, progress: bool) -> Solution:
    """Learn the kernels, condition on every run, and cross-validate."""
    order = rng.permutation(len(runs.z))
    terms = 3 if len(order) > _THIRD_TERM_RUNS else 2
    if len(order) >= _LEARNING_RUNS + _ENOUGH_HELD_OUT:
        return _solve_long(runs, layout, terms, order, progress)

    folds = np.array_split(order, min(_FOLDS, len(order)))
    folds = folds[: -(-_ENOUGH_HELD_OUT // len(folds[-1]))]
    latents, predictions = [], []
    with tqdm(total=len(folds) + 1, desc="Fitting", unit="fit", disable=not progress) as bar:
        for fold in folds:
            latents.append(search(runs.take(order[~np.isin(order, fold)]), layout, terms))
            predictions.append(
                condition(to_kernels(latents[-1], layout), runs, layout)[1].mean[fold]
            )
            bar.update()
        start = jax.tree.map(lambda *parts: np.mean(parts, axis=0), *latents)
        kernels = to_kernels(learn(runs, layout, start, _ITERATIONS), layout)
        bar.update()
    weights, every = condition(kernels, runs, layout)
    checked = np.concatenate(folds)
    held_out = every.take(checked)._replace(mean=np.concatenate(predictions))
    return Solution(kernels, weights, every, checked, held_out)


def search(runs: Runs, layout: Layout, terms: int = 2) -> Latent:
    """Learn kernels from nothing, on runs that are in random order."""
    start = prior_mode(len(layout.members), runs.unit.shape[1], terms)
    if len(runs.z) <= 1.5 * _FIRST_RUNS:
        return learn(runs, layout, start, _ITERATIONS)
    start = learn(runs.take(np.arange(_FIRST_RUNS)), layout, start, _ITERATIONS)
    return learn(runs, layout, start, _POLISH_ITERATIONS)


def _solve_long(
    runs: Runs, layout: Layout, terms: int, order: np.ndarray, progress: bool
) -> Solution:
    learning, checked = np.split(order, [_LEARNING_RUNS])
    with tqdm(total=2, desc="Fitting", unit="stage", disable=not progress) as bar:
        part = runs.take(learning)
        kernels = to_kernels(learn(part, layout, search(part, layout, terms), _ITERATIONS), layout)
        bar.update()
        weights, every = condition(kernels, runs, layout)
        bar.update()
    return Solution(kernels, weights, every, checked, every.take(checked))
