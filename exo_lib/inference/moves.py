"""The proposal shared by annealing and tempering, for NumPy or JAX arrays."""

from typing import Any, NamedTuple

from exo_lib.inference.mixture import Mixture

#: The acceptance rate towards which local steps are scaled.
LOCAL_ACCEPTANCE = 0.25
_ONE_AXIS = 0.15


class Proposal(NamedTuple):
    """Proposed points, their log Hastings correction, and which moves are scaled or global."""

    points: Any
    correction: Any
    scaled: Any
    fresh: Any


def propose(
    mixture: Mixture, points: Any, noise: tuple[Any, Any], scale: Any, beta: Any = 1.0
) -> Proposal:
    """Offer each column a local or a global move, with equal chances.

    A local move is a symmetric random step shaped like one of the mixture's components, ``scale``
    times as long on average. A global move is a fresh draw from the mixture, widened to suit
    ``beta``. ``noise`` holds three rows of uniform numbers, and columns of a standard Student-t.
    """
    xp = points.__array_namespace__()
    (component, kind, length), student = noise
    centre, offset = mixture.place(component, student)
    local = kind < 0.5
    step = scale * xp.exp(3 * (length - 0.5)) * offset
    # Steps along one axis, some very long, widen a population that is too narrow in that axis.
    axis = xp.arange(len(points))[:, None] == xp.floor(kind * (len(points) / _ONE_AXIS))
    step = xp.where(kind < _ONE_AXIS, axis * xp.exp(4 * length - 1) * offset, step)
    proposed = xp.where(local, points + step, centre + offset / xp.sqrt(beta))
    correction = mixture.log_density(points, beta) - mixture.log_density(proposed, beta)
    return Proposal(proposed, xp.where(local, 0.0, correction), local & (kind >= _ONE_AXIS), ~local)
