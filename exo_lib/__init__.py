"""Bayesian exoplanet inference: see :mod:`exo_lib.orbits` and :mod:`exo_lib.spectra`."""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submodules=["inference", "orbits", "plots", "spectra"],
    submod_attrs={"errors": ["InputError"]},
)
