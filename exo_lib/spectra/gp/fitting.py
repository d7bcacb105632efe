"""From a table to a fitted state and the report on it."""

import functools
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from exo_lib.precision import double_precision
from exo_lib.spectra.gp import calibration
from exo_lib.spectra.gp.conditioning import Runs, condition
from exo_lib.spectra.gp.coordinates import (
    Inputs,
    Layout,
    Outputs,
    choose_inputs,
    choose_layout,
    rooted_outputs,
)
from exo_lib.spectra.gp.gaps import Gaps, measure_gaps
from exo_lib.spectra.gp.process import in_blocks
from exo_lib.spectra.gp.state import State
from exo_lib.spectra.gp.suspects import find_suspects
from exo_lib.spectra.gp.training import to_kernels
from exo_lib.spectra.gp.validation import Solution, search, solve
from exo_lib.spectra.simulations import Simulations
from exo_lib.spectra.ties import fill_domain

_FEWEST_TRIAL_RUNS, _TRIAL_RUNS, _CLEARLY = 8, 112, 0.8
_SENSITIVITY_PAIRS = 256
_THREADED_RUNS = 1500  # on smaller matrices, BLAS threads spin more than they work


@double_precision
def fit_state(
    table: Simulations, noise: float, seed: int, progress: bool
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Return the emulator's arrays and its report."""
    rng = np.random.default_rng(seed)
    inputs = choose_inputs(table.x, table.bounds)
    with threadpool_limits(1 if len(table.x) < _THREADED_RUNS else None, user_api="blas"):
        outputs = _choose_outputs(table, noise, inputs, rng)
        runs = _runs(table, noise, inputs, outputs)
        layout = choose_layout(runs.unit, runs.z, table.wavelengths)
        solution = solve(runs, layout, rng, progress)
        suspects = find_suspects(runs, layout, solution)
    state = _calibrate(inputs, outputs, layout, runs, solution)
    state = state._replace(gaps=_gaps(state, rng))

    predicted = state.outputs.heights(solution.held_out.mean)
    indices = _total_indices(state, table, rng)
    report = {
        **_accuracy(state, table, solution),
        "gridded_parameters": [table.parameters[i] for i in np.unique(state.gaps.parameter)],
        "suspect_rows": table.rows[suspects].tolist(),
        "sensitivity": dict(zip(table.parameters, indices.round(4).tolist(), strict=True)),
    }
    return state.to_arrays() | {"cv_runs": solution.checked, "cv_mean": predicted}, report


def _runs(table: Simulations, noise: float, inputs: Inputs, outputs: Outputs) -> Runs:
    z, sd = outputs.standardise(table.y, np.hypot(table.sd, noise))
    return Runs(inputs(table.x), z, sd**2)


def _choose_outputs(
    table: Simulations, noise: float, inputs: Inputs, rng: np.random.Generator
) -> Outputs:
    """Take square roots, unless a trial fit does clearly better with none or with eighth roots."""
    usual = rooted_outputs(table.y, 2)
    if len(table.y) < _FEWEST_TRIAL_RUNS or (usual.degree == 1).all():
        return usual
    trial = rng.permutation(len(table.y))[:_TRIAL_RUNS]

    def error(outputs: Outputs) -> float:
        runs = _runs(table, noise, inputs, outputs).take(trial)
        layout = choose_layout(runs.unit, runs.z, table.wavelengths)
        predicted = condition(to_kernels(search(runs, layout), layout), runs, layout)[1].mean
        return np.mean(np.abs(outputs.heights(predicted) - table.y[trial]) / table.scale)

    options = [usual, rooted_outputs(table.y, 1), rooted_outputs(table.y, 8)]
    errors = np.array([error(option) for option in options]) * [_CLEARLY, 1, 1]
    return options[errors.argmin()]


def _calibrate(
    inputs: Inputs, outputs: Outputs, layout: Layout, runs: Runs, solution: Solution
) -> State:
    checks = runs.take(solution.checked), solution.expected, outputs
    scales = calibration.error_scales(*checks)
    correlation = calibration.error_correlation(calibration.standard_errors(*checks, scales))
    fitted = solution.kernels, solution.weights
    return State(
        inputs, outputs, layout, runs, *fitted, scales, Gaps.none(len(scales)), correlation
    )


def _gaps(state: State, rng: np.random.Generator) -> Gaps:
    predictor = functools.cache(state.predictor)  # scattered runs never need it

    def core(unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, spread = in_blocks(predictor().core, unit)
        return mean, spread[:, state.section]

    return measure_gaps(core, state.runs.unit, len(state.scales), rng)


def _accuracy(state: State, table: Simulations, solution: Solution) -> dict[str, Any]:
    varies = state.outputs.spread > 0
    errors = state.outputs.heights(solution.held_out.mean) - table.y[solution.checked]
    nrmse = np.sqrt(np.mean(errors**2, axis=0)) / np.where(varies, table.y.std(axis=0), np.inf)
    runs = state.runs.take(solution.checked)
    coverage = calibration.coverage(runs, solution.held_out, state.outputs)
    counted = varies if varies.any() else ~varies
    return {
        "cv_runs": len(errors),
        "cv_nrmse": float(np.sqrt(np.mean(nrmse[counted] ** 2))),
        "cv_coverage": float(coverage[counted].mean()),
        "cv_nrmse_by_bin": nrmse.tolist(),
        "cv_coverage_by_bin": coverage.tolist(),
    }


def _total_indices(state: State, table: Simulations, rng: np.random.Generator) -> np.ndarray:
    """Return the share of each bin's variance that involves each parameter, ``(parameter, bin)``.

    This is Sobol's total index by Jansen's estimator: half the mean square change when that
    parameter alone is drawn again.
    """
    mean, base = state.mean(), state.inputs(fill_domain(table, _SENSITIVITY_PAIRS, rng))
    other = rng.permutation(base)
    heights = state.outputs.heights(in_blocks(mean, base))
    changes = [
        np.mean(
            (state.outputs.heights(in_blocks(mean, np.where(one, other, base))) - heights) ** 2, 0
        )
        for one in np.eye(base.shape[1], dtype=bool)
    ]
    variance = np.where(state.outputs.spread > 0, heights.var(axis=0) + 1e-300, np.inf)
    return np.minimum(np.array(changes) / (2 * variance), 1)
