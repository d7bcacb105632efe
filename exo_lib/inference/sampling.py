"""Run tempered MCMC until independent runs agree, with nothing for the user to tune."""

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from tqdm import tqdm

from exo_lib.inference.diagnostics import R_HAT_LIMIT, Diagnosis, diagnose
from exo_lib.inference.evidence import log_evidence
from exo_lib.inference.limits import DEFAULT_ESS, DEFAULT_SECONDS, check_limits
from exo_lib.inference.result import Result, new_summary
from exo_lib.inference.run import STEPS, WALKERS, Run, Start, explore, first_state, population_size
from exo_lib.inference.target import Target
from exo_lib.inference.tempering import Draw, Schedule
from exo_lib.precision import double_precision

#: Maps columns of points to named quantities, each with points on its first axis.
Report = Callable[[np.ndarray], Mapping[str, np.ndarray]]

RUNS = 4
_STRETCH = RUNS * STEPS * WALKERS
#: Draws are spaced so that each is worth at least this much of an independent one.
_GOOD_YIELD = 0.4
_MAX_SEARCHES = 3

logger = logging.getLogger(__name__)


@dataclass
class _Record:
    """The draws of all runs under one tuning. Arrays are ``(run, step, walker, ...)``."""

    report: Report
    parts: list[dict[str, np.ndarray]] = field(default_factory=list)
    log_likelihood: list[np.ndarray] = field(default_factory=list)
    weights: list[np.ndarray] = field(default_factory=list)
    points: list[np.ndarray] = field(default_factory=list)

    def add(self, draws: list[Draw]) -> None:
        self.points = [*self.points[-3:], np.stack([d.points.swapaxes(0, 1) for d in draws], 1)]
        named = self.report(self.points[-1].reshape(-1, _STRETCH))
        shape = RUNS, STEPS, WALKERS
        self.parts.append({k: np.reshape(v, shape + v.shape[1:]) for k, v in named.items()})
        self.log_likelihood.append(np.stack([d.log_likelihood for d in draws]))
        if len(self.weights) < 4:
            self.weights.append(np.array([(d.log_weight, d.proposal_log_weight) for d in draws]))

    def __len__(self) -> int:
        return len(self.parts)

    def joined(self, name: str) -> np.ndarray:
        return np.concatenate([part[name] for part in self.parts], axis=1)

    def recent(self, run: int) -> np.ndarray:
        return np.concatenate([p[:, run].reshape(len(p), -1) for p in self.points], axis=1)

    def diagnose(self) -> Diagnosis:
        arrays = (self.joined(name) for name in self.parts[0])
        columns = (c for a in arrays for c in np.moveaxis(a.reshape(*a.shape[:3], -1), -1, 0))
        return diagnose(columns)


class _Sampler:
    """The independent runs, and the decisions made about all of them together."""

    def __init__(self, target: Target, report: Report, seed: int, seconds: float, bar: tqdm):
        self.target, self.report, self.bar = target, report, bar
        self.rngs = np.random.default_rng(seed).spawn(RUNS)
        self.deadline = time.monotonic() + seconds
        self.dimension = len(target.sample_prior(np.random.default_rng(0), 1))
        self.runs: list[Run] = []
        self.record = _Record(report)
        self.evaluations = self.searches = 0
        self.components, self.spacing = 8, 1

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self.deadline

    def search(self, starts: list[Start | None]) -> None:
        """Start every run afresh, with more points than last time, keeping the modes found."""
        self.bar.set_description("searching")
        count = population_size(self.dimension) * 3 ** min(self.searches, _MAX_SEARCHES)
        known = [self.record.recent(index) for index in range(len(self.runs))]
        self.components = min(8 * 2**self.searches, 32)
        self.runs = []
        for rng, start in zip(self.rngs, starts, strict=True):
            guesses = None
            if start is not None or known:
                guesses, cost = (start or self._from_prior)(rng, count, self.deadline)
                borrowed = [rng.choice(points, count // RUNS, axis=1) for points in known]
                guesses = np.concatenate([guesses, *borrowed], axis=1)
                self.evaluations += cost
            points, cost = explore(rng, self.target, guesses, count, self.deadline)
            self.evaluations += cost
            state = first_state(rng, self.target, points, self.components)
            self.runs.append(Run(rng, self.target, state))
        self.searches += 1
        self.spacing = 1

    def _from_prior(self, rng: np.random.Generator, count: int, deadline: float) -> tuple:
        return explore(rng, self.target, None, count, deadline)

    def advance(self, adapting: bool) -> None:
        # The worse the global proposal does, the more of the work goes to the ladder.
        share = 0.5 if adapting else min(self.spacing / 32, 0.25)
        schedule = Schedule(self.spacing * share, self.spacing, 0.5 * adapting)
        draws = [run.advance(schedule) for run in self.runs]
        self.evaluations += sum(int(d.evaluations.sum()) for d in draws)
        self.record.add(draws)

    def retune(self) -> None:
        for index, run in enumerate(self.runs):
            run.refit(self.record.recent(index), self.components, 8)
        self.record = _Record(self.report)

    def burn_in(self) -> Diagnosis:
        """Tune in ever longer rounds, until the walkers forget their past within a round."""
        self.bar.set_description("tuning")
        self.record = _Record(self.report)
        while True:
            self.advance(adapting=True)
            diagnosis = self.record.diagnose()
            logger.debug(
                "tuning %s %s %s %s", self.spacing, self.components, self.evaluations, diagnosis
            )
            if diagnosis.walker_ess >= 0.5 * _GOOD_YIELD * _STRETCH or self.out_of_time:
                return diagnosis
            self.spacing *= 2
            if self.spacing >= 4:
                self.components = min(2 * self.components, 32)
            self.retune()

    def sample(self, ess: float) -> Diagnosis:
        """Keep draws under a frozen tuning, for as long as they bring the goal nearer."""
        self.bar.set_description("sampling")
        wanted = 1
        while True:
            while len(self.record) < wanted and not (self.record and self.out_of_time):
                self.advance(adapting=False)
                self.bar.update(max(0, int(ess * len(self.record) / (wanted + 1)) - self.bar.n))
            diagnosis = self.record.diagnose()
            logger.debug(
                "sampling %s %s %s %s", self.spacing, len(self.record), self.evaluations, diagnosis
            )
            each = diagnosis.ess / len(self.record)
            stalled = each < 0.5 * _GOOD_YIELD * _STRETCH or diagnosis.r_hat > R_HAT_LIMIT
            if diagnosis.meets(ess) or stalled or self.out_of_time:
                return diagnosis
            wanted = max(len(self.record) + 1, int(np.ceil(1.05 * ess / each)))


@double_precision
def sample_posterior(
    target: Target,
    report: Report,
    *,
    ess: float = DEFAULT_ESS,
    seed: int = 0,
    start: Start | None = None,
    hint: Start | None = None,
    max_seconds: float = DEFAULT_SECONDS,
    progress: bool = False,
) -> Result:
    """Sample ``target`` until R-hat is at most 1.01 and ``ess`` is reached, or time runs out.

    Args:
        target: The posterior.
        report: Turns the sampler's points into the quantities to keep and to test.
        ess: The effective sample size that every quantity must reach.
        seed: Equal seeds give equal draws.
        start: A search that can be trusted to look everywhere. The default anneals from the prior.
        hint: A quicker source of first guesses, which may be wrong. One run ignores it, so a mode
            that it misses shows as a disagreement between runs, and all then search again.
        max_seconds: The budget. A result that it ends has ``converged`` false.
        progress: Show a bar on standard error.
    """
    check_limits(ess, max_seconds, seed)
    began = time.monotonic()
    with tqdm(total=int(ess), unit=" ESS", disable=not progress, leave=False) as bar:
        sampler = _Sampler(target, report, seed, max_seconds, bar)
        sampler.search([start] + [hint or start] * (RUNS - 1))
        diagnosis = sampler.burn_in()
        while True:
            if diagnosis.ess < 0.25 * diagnosis.walker_ess and not sampler.out_of_time:
                sampler.search([start] * RUNS)
                diagnosis = sampler.burn_in()
                continue
            sampler.retune()
            burn_in = sampler.evaluations
            diagnosis = sampler.sample(ess)
            if diagnosis.meets(ess) or sampler.out_of_time:
                break
            sampler.spacing *= 2
    return _result(sampler, diagnosis, ess, burn_in, time.monotonic() - began)


def _by_walker(values: np.ndarray) -> np.ndarray:
    """Lay walkers end to end, so that other tools see each one's autocorrelation."""
    return values.swapaxes(1, 2).reshape(RUNS, -1, *values.shape[3:])


def _result(
    sampler: _Sampler, diagnosis: Diagnosis, ess: float, burn_in: int, seconds: float
) -> Result:
    record = sampler.record
    log_likelihood = _by_walker(np.concatenate(record.log_likelihood, axis=1))
    evidence, error = log_evidence(np.concatenate(record.weights, axis=2))
    summary = new_summary(
        converged=diagnosis.meets(ess),
        ess=diagnosis.ess,
        r_hat=diagnosis.r_hat,
        mean_log_likelihood=float(log_likelihood.mean()),
        max_log_likelihood=float(log_likelihood.max()),
        log_evidence=evidence,
        log_evidence_error=error,
        method="ptmcmc",
        seconds=seconds,
        burn_in_evaluations=burn_in,
        evaluations=sampler.evaluations,
    )
    draws = {name: _by_walker(record.joined(name)) for name in record.parts[0]}
    return Result(draws, log_likelihood, summary)
