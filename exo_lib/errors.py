"""The one exception that stands for a fault in what the user gave."""


class InputError(ValueError):
    """Bad input. The message names the file, line and column where it can, and the cure."""
