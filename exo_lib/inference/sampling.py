"""Run tempered MCMC until independent runs agree, with nothing for the user to tune.

Each run searches for the modes, tunes its kernel, and then keeps draws with the tuning frozen.
Whenever the draws are too correlated or the runs disagree, they are dropped and the effort rises.
"""

import logging
import os
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from tqdm import tqdm

from exo_lib.inference.diagnostics import R_HAT_LIMIT, Diagnosis
from exo_lib.inference.limits import DEFAULT_ESS, DEFAULT_SECONDS, check_limits
from exo_lib.inference.record import Record, Report
from exo_lib.inference.result import Result, new_summary
from exo_lib.inference.run import STEPS, WALKERS, Run, Start, explore, first_state, population_size
from exo_lib.inference.target import Target
from exo_lib.inference.tempering import Schedule
from exo_lib.precision import double_precision

RUNS = 4
#: The fewest effective samples in a stretch of all runs: a fifth of its draws. Each walker then
#: forgets its start several times over within one stretch.
_LEAST_YIELD = 0.2 * RUNS * STEPS * WALKERS
#: A job of more stretches than this can repay a second fit of the proposal.
_LONG_JOB = 32
#: Components of the global proposal: at first, and as a posterior proves harder.
_FEW, _MANY, _MOST = 8, 32, 128
#: Above this R-hat, runs whose walkers mix well must have found different modes.
_APART = 1.05
#: The fewest points that anneal from the prior. With fewer, narrow modes go unseen.
WIDE_SEARCH = 4096
#: More steps of annealing than this mean that the guesses were far from the posterior.
_LONG_WAY = 80

logger = logging.getLogger(__name__)


class _Sampler:
    """The independent runs, and the decisions made about all of them together."""

    def __init__(self, target: Target, report: Report, seed: int, seconds: float, bar: tqdm):
        self.target, self.report, self.bar = target, report, bar
        self.rngs = np.random.default_rng(seed).spawn(RUNS)
        self.deadline = time.monotonic() + seconds
        self.runs: list[Run] = []
        self.record = Record(report)
        self.evaluations = self.burn_in = self.searches = self.quarrels = 0
        self.components, self.spacing = _FEW, 1
        self.population = population_size(len(target.sample_prior(np.random.default_rng(0), 1)))

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self.deadline

    def converge(self, ess: float, start: Start | None, hint: Start | None) -> Diagnosis:
        """Raise the effort until the kept draws meet the goal, or time runs out."""
        self.search([start] + [hint or start] * (RUNS - 1))
        while True:
            diagnosis = self.tune()
            if self.out_of_time or self._healthy(diagnosis):
                self.refit()
                diagnosis = self.sample(ess)
                if self.done(diagnosis, ess) or self.out_of_time:
                    return diagnosis
            mixing = diagnosis.walker_ess >= _LEAST_YIELD * len(self.record)
            self.quarrels += mixing or diagnosis.ess < 0.3 * diagnosis.walker_ess
            if self.quarrels >= 6 or (mixing and diagnosis.r_hat > _APART):
                self.search([start] * RUNS)
                continue
            if not mixing or self.quarrels > 1:
                if self.spacing >= 2:
                    self.components = _MOST if self.spacing >= 8 else _MANY
                self.spacing *= 2
            self.refit(shared=self.quarrels > 0 or diagnosis.r_hat <= R_HAT_LIMIT)

    def _healthy(self, diagnosis: Diagnosis) -> bool:
        return diagnosis.ess >= _LEAST_YIELD * len(self.record) and diagnosis.r_hat <= R_HAT_LIMIT

    def done(self, diagnosis: Diagnosis, ess: float) -> bool:
        """Say whether the kept draws meet the goal, from walkers that mix and runs that agree."""
        return diagnosis.meets(ess) and self._healthy(diagnosis)

    def search(self, starts: list[Start | None]) -> None:
        """Start every run afresh, with more points than last time, keeping the modes found."""
        self.bar.set_description("searching")
        count = self.population * 3 ** min(self.searches, 3)
        known = self._shared_points(count) if self.runs else None
        self.components = _MANY if self.runs else _FEW
        self.runs = []
        for rng, start in zip(self.rngs, starts, strict=True):
            if start is None:
                points, cost = explore(
                    rng, self.target, None, max(count, WIDE_SEARCH), self.deadline
                )
            else:
                points, cost = start(rng, count, self.deadline)
            self.evaluations += cost
            if start is not None or known is not None:
                guesses = points if known is None else np.concatenate([points, known], axis=1)
                size = max(count, points.shape[1])
                points = self._settle(rng, guesses, size)
            state = first_state(rng, self.target, points, self.components)
            self.runs.append(Run(rng, self.target, state))
        self.searches += 1
        self.spacing, self.quarrels = 1, 0

    def _settle(self, rng: np.random.Generator, guesses: np.ndarray, count: int) -> np.ndarray:
        """Anneal from guesses to the posterior.

        A long way there is a race, which a minor mode can win by a quirk of the guesses. It is then
        run again from a few of them, whose mixture is smoother, and a last short way weighs the two
        outcomes against each other.
        """
        settle = partial(explore, rng, self.target, count=count, deadline=self.deadline)
        clouds = [settle(guesses)]
        if clouds[0].evaluations > _LONG_WAY * count:
            clouds.append(settle(rng.choice(guesses, 16 * len(guesses), axis=1)))
            clouds.append(settle(np.concatenate([cloud.points for cloud in clouds], axis=1)))
        self.evaluations += sum(cloud.evaluations for cloud in clouds)
        return clouds[-1].points

    def _shared_points(self, count: int) -> np.ndarray:
        pooled = np.concatenate([self.record.points(index) for index in range(RUNS)], axis=1)
        return self.rngs[0].choice(pooled, count, axis=1)

    def refit(self, shared: bool = False) -> None:
        """Fit each run's proposal to its draws, or ``shared``, to those of all runs."""
        for index, run in enumerate(self.runs):
            points = self.record.points(index)
            if shared:
                points = np.concatenate([points, self._shared_points(points.shape[1])], axis=1)
            run.refit(points, self.components)
            self.evaluations += points.shape[1]

    def _advance(self, sweeps: float, adaptation: float) -> None:
        schedule = Schedule(self.spacing * sweeps, self.spacing, adaptation)
        if self.spacing == 1:  # too brief to be worth threads
            draws = [run.advance(schedule) for run in self.runs]
        else:
            with ThreadPoolExecutor(min(RUNS, os.cpu_count() or 1)) as pool:
                draws = list(pool.map(double_precision(lambda r: r.advance(schedule)), self.runs))
        self.evaluations += sum(int(draw.evaluations.sum()) for draw in draws)
        self.record.add(draws)

    def _diagnose(self, stage: str) -> Diagnosis:
        diagnosis = self.record.diagnose()
        effort = self.components, self.spacing, len(self.record), self.evaluations
        logger.debug("%s: %d components, %d x %d, %d evaluations, %s", stage, *effort, diagnosis)
        return diagnosis

    def tune(self) -> Diagnosis:
        """Adapt the ladder while gathering enough draws to fit the proposal again."""
        self.bar.set_description("tuning")
        self.record = Record(self.report)
        wanted = {_FEW: 1, _MANY: 2, _MOST: 4}[self.components]
        while len(self.record) < wanted and not (self.record and self.out_of_time):
            self._advance(sweeps=0.5, adaptation=0.5 / self.spacing)
        return self._diagnose("tuning")

    def sample(self, ess: float, polish: bool = True) -> Diagnosis:
        """Keep draws under a frozen tuning, for as long as they bring the goal nearer.

        With ``polish``, the early stretches of a long, slow job refit the proposal instead.
        """
        self.bar.set_description("sampling")
        self.bar.reset()
        self.record, self.burn_in, wanted = Record(self.report), self.evaluations, 1
        while True:
            while len(self.record) < wanted and not (self.record and self.out_of_time):
                # The worse the global proposal does, the more of the work goes to the ladder.
                self._advance(sweeps=min(self.spacing / 32, 0.25), adaptation=0.0)
                self.bar.update(max(0, int(ess * len(self.record) / (wanted + 1)) - self.bar.n))
            diagnosis = self._diagnose("sampling")
            if diagnosis.meets(ess) or self.out_of_time or not self._healthy(diagnosis):
                return diagnosis
            needed = max(wanted + 1, int(np.ceil(1.05 * ess * wanted / diagnosis.ess)))
            # Where mixing is only fair it may fail later, so look again before going far.
            fair = diagnosis.ess < 3 * _LEAST_YIELD * wanted
            if polish and fair and 1 < wanted < needed / 2 and needed > _LONG_JOB:
                self.refit()
                return self.sample(ess, polish=False)
            wanted = min(needed, 4 * wanted) if fair else needed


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
        diagnosis = sampler.converge(ess, start, hint)
    draws, log_likelihood = sampler.record.chains()
    evidence, error = sampler.record.evidence()
    summary = new_summary(
        converged=sampler.done(diagnosis, ess),
        ess=diagnosis.ess,
        r_hat=diagnosis.r_hat,
        mean_log_likelihood=float(log_likelihood.mean()),
        max_log_likelihood=float(log_likelihood.max()),
        log_evidence=evidence,
        log_evidence_error=error,
        method="ptmcmc",
        seconds=time.monotonic() - began,
        burn_in_evaluations=sampler.burn_in,
        evaluations=sampler.evaluations,
    )
    return Result(draws, log_likelihood, summary)
