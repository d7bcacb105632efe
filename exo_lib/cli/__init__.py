"""The ``exo-lib`` command: the only code that prints or exits."""
