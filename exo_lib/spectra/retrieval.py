"""Inferring a planet's parameters from its spectrum, through a surrogate of either kind."""

import dataclasses
import logging
import os
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from exo_lib.errors import InputError
from exo_lib.inference.limits import DEFAULT_SECONDS, check_limits
from exo_lib.inference.result import Result
from exo_lib.precision import double_precision
from exo_lib.spectra.models import load
from exo_lib.spectra.priors import Choice, Prior, build_prior, resolve_priors
from exo_lib.spectra.rebinning import Rebinned, rebin
from exo_lib.spectra.retrieval_result import Retrieval
from exo_lib.spectra.retrieval_settings import DEFAULT_ESS, MCMC_PARAMETERS, METHODS
from exo_lib.spectra.spectrum import read_spectrum
from exo_lib.spectra.surrogate import Surrogate

if TYPE_CHECKING:
    from exo_lib.spectra.likelihood import Likelihood

logger = logging.getLogger(__name__)

_SHOWN_DRAWS, _PRIOR_DRAWS = 2048, 2**14
_UNCONSTRAINED = 0.75  # of the prior's probability, inside the posterior's 90% interval
_EDGE = 0.01  # of the prior's probability, between a limit and half the posterior
_POOR_FIT = 1e-3


def retrieve(
    model: Surrogate | str | os.PathLike[str],
    spectrum: Any,
    *,
    priors: Mapping[str, Choice] | None = None,
    method: str | None = None,
    ess: float = DEFAULT_ESS,
    seed: int = 0,
    max_seconds: float = DEFAULT_SECONDS,
    progress: bool = False,
) -> Retrieval:
    """Sample the posterior of a surrogate's parameters, given an observed spectrum.

    Args:
        model: From `fit`, or the folder that it was saved in.
        spectrum: A path, DataFrame or mapping with ``wavelength`` in micron, ``value`` and
            ``error``. It is rebinned to the model's bins; any beyond them are named and left out.
        priors: By parameter: a number fixes it; ``(low, high)``, `LogUniform` or `Normal` sets its
            prior. The default is uniform over the model's range.
        method: ``"ptmcmc"`` or ``"nested"``. Both give the evidence. The default is the first
            for up to eight free parameters, and beyond them the second, which is then faster.
        ess: The effective sample size that every parameter must reach.
        seed: The same seed gives the same draws.
        max_seconds: After sampling this long, return with ``converged`` false.
        progress: Show a progress bar.
    """
    started = time.perf_counter()
    if method not in (None, *METHODS):
        raise InputError(f"There is no method {method!r}. Choose {' or '.join(METHODS)}.")
    check_limits(ess, max_seconds, seed)
    observed = read_spectrum(spectrum)
    model = model if isinstance(model, Surrogate) else load(model)
    chosen = resolve_priors(model.table, priors or {})
    prior, data = build_prior(model.table, chosen), rebin(observed, model.table)
    if suspects := model.report.get("suspect_rows"):
        logger.warning("The model was fitted with suspect data rows: %s.", str(suspects)[1:-1])

    method = method or ("ptmcmc" if prior.dimension <= MCMC_PARAMETERS else "nested")
    settings = {"ess": ess, "seed": seed, "max_seconds": max_seconds}
    result, fit = _run(model, prior, data, method, progress=progress, **settings)
    fixed = {name: value for name, value in chosen.items() if isinstance(value, float)}
    summary = result.summary | {
        "converged": result.converged and model.converged,
        **_constraints(result, prior, model.table.parameters),
        "fixed": fixed,
        "priors": {
            name: {"kind": type(choice).__name__, **dataclasses.asdict(choice)}
            for name, choice in chosen.items()
            if not isinstance(choice, float)
        },
        "uncovered_rows": data.uncovered.tolist(),
        "uncovered_wavelengths": observed.wavelength[data.uncovered - 1].tolist(),
        "model": {key: model.report.get(key) for key in ("model", "runs", "seed", "converged")},
        "settings": result.summary.get("settings", {}) | settings,
        "seed": seed,
        "seconds": time.perf_counter() - started,
    }
    _announce(summary)
    return Retrieval(dataclasses.replace(result, summary=summary), fit)


@double_precision
def _run(
    model: Surrogate, prior: Prior, data: Rebinned, method: str, **settings: Any
) -> tuple[Result, pd.DataFrame]:
    from exo_lib.spectra.likelihood import build_likelihood

    likelihood = build_likelihood(model.forward(), prior, data)
    result = _sample(likelihood, method, **settings)
    unit = result.draws["unit"]
    flat = unit.reshape(-1, prior.dimension)
    x = prior(flat.T)[0].reshape(-1, *unit.shape[:2])
    draws = dict(zip(model.table.parameters, x, strict=True))
    shown = np.random.default_rng(0).permutation(flat)[:_SHOWN_DRAWS]
    fit, goodness = _compare(likelihood, data, shown.T)
    return dataclasses.replace(result, draws=draws, summary=result.summary | goodness), fit


def _sample(likelihood: "Likelihood", method: str, **settings: Any) -> Result:
    """Return draws of the unit cube, under the name ``unit``."""
    if method == "ptmcmc":
        from exo_lib.inference.sampling import sample_posterior
        from exo_lib.spectra.likelihood import UnboundedTarget, to_cube

        target = UnboundedTarget(likelihood)
        return sample_posterior(target, lambda points: {"unit": to_cube(points.T)}, **settings)

    from exo_lib.inference.nested_posterior import sample_nested

    prior = likelihood.prior
    # Four runs of this size give about the effective samples that were asked for.
    settings["live_points"] = int(np.clip(settings["ess"] / 14, max(128, 4 * prior.dimension), 500))
    result = sample_nested(likelihood, prior.dimension, lambda unit: {"unit": unit.T}, **settings)
    if result.summary["log_evidence"] is not None:
        result.summary["log_evidence"] -= float(prior.log_share)
    return result


def _compare(
    likelihood: "Likelihood", data: Rebinned, unit: np.ndarray
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Set the posterior's spectra beside the observation."""
    from exo_lib.spectra.likelihood import evaluate

    found = evaluate(likelihood, unit)
    low, median, high = np.quantile(data.operator @ found.mean, [0.025, 0.5, 0.975], axis=1)
    scaled = data.operator * np.sqrt(np.mean(found.sd**2, axis=1))
    variance = np.sum(scaled @ np.asarray(likelihood.forward.correlation) * scaled, axis=1)
    error = np.sqrt(variance + data.interpolation_error**2)
    fit = pd.DataFrame(data.spectrum._asdict()).assign(
        model=median, model_low=low, model_high=high, model_error=error
    )
    fit["residual"] = (fit["value"] - median) / np.hypot(fit["error"], error)
    # Under the right model, a posterior draw is as good as the truth: no parameter is subtracted.
    chi_square = float(found.chi_square.mean())
    poor = bool(chdtrc(len(fit), chi_square) < _POOR_FIT)
    return fit, {"points": len(fit), "chi_square": chi_square, "poor_fit": poor}


def _constraints(result: Result, prior: Prior, names: tuple[str, ...]) -> dict[str, Any]:
    """Measure each posterior on the scale of its prior's probability."""
    reference = np.sort(prior(prior.sample(np.random.default_rng(0), _PRIOR_DRAWS))[0], axis=1)
    marks = {
        name: np.searchsorted(row, np.quantile(result.draws[name], [0.05, 0.5, 0.95])) / len(row)
        for name, row in zip(names, reference, strict=True)
        if row[-1] > row[0]
    }
    shares = {name: float(high - low) for name, (low, _, high) in marks.items()}
    return {
        "prior_share": shares,
        "unconstrained": [name for name, share in shares.items() if share > _UNCONSTRAINED],
        "at_limit": [name for name, ends in marks.items() if not _EDGE < ends[1] < 1 - _EDGE],
    }


def _announce(summary: dict[str, Any]) -> None:
    if summary["unconstrained"]:
        logger.info("The data do not constrain %s.", ", ".join(summary["unconstrained"]))
    if summary["at_limit"]:
        logger.warning(
            "The posterior presses against a limit of the prior in %s. The truth may lie beyond.",
            ", ".join(summary["at_limit"]),
        )
    if summary["poor_fit"]:
        logger.warning(
            "The model does not describe this spectrum: chi-square is %.4g for %d points. Do not "
            "trust the intervals. Check the units and the errors, and what the simulator omits.",
            summary["chi_square"],
            summary["points"],
        )
    if not summary["model"]["converged"]:
        logger.warning("The model's own fit did not converge, so this retrieval is marked too.")
