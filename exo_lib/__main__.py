"""``python -m exo_lib`` is the ``exo-lib`` command."""

from exo_lib.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
