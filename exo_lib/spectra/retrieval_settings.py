"""A retrieval's choices, kept apart so that the command's help imports nothing heavy."""

METHODS = ("ptmcmc", "nested")
MCMC_PARAMETERS = 8  # with more free parameters, nested sampling is the default
DEFAULT_ESS = 2000
