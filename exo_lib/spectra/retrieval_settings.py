"""A retrieval's choices, kept apart so that the command's help imports nothing heavy."""

METHODS = ("ptmcmc", "nested")
DEFAULT_ESS = 2000
