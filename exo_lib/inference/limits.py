"""How long a fit may run and how much it may keep."""

from exo_lib.errors import InputError

DEFAULT_ESS = 10_000
DEFAULT_SECONDS = 600.0
MAX_ESS = 3_000_000


def check_limits(ess: float, max_seconds: float, seed: int) -> None:
    """Refuse a goal, budget or seed that no fit could use."""
    if not 1 <= ess <= MAX_ESS:
        raise InputError(f"The effective sample size must be from 1 to {MAX_ESS:,}, not {ess}.")
    if not max_seconds > 0:
        raise InputError(f"The time budget must be above 0 seconds, not {max_seconds}.")
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
