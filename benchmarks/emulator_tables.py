"""What the emulator's benchmarks share: the SBDART tables, the scores and the results folder."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from exo_lib import spectra
from exo_lib.output import write_json
from exo_lib.spectra.sbdart import BIN_NAMES, BOUNDS

ROOT = Path(__file__).parent.parent
TRAIN, TEST = (pd.read_csv(ROOT / f"data/spectra/sbdart_{part}.csv") for part in ("train", "test"))


def new_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--shared", type=Path, help="the folder of reference material")
    return parser


def score(model: spectra.Surrogate, test: pd.DataFrame) -> dict[str, float]:
    """Return the held-out NRMSE, and the share of heights inside their 95% intervals."""
    mean, sd = model.moments(test[list(model.table.parameters)].to_numpy())
    truth = test[[f"bin_{label}" for label in model.table.bins]].to_numpy()
    return {
        "nrmse": float(np.sqrt(np.mean((mean - truth) ** 2 / truth.var(axis=0)))),
        "coverage": float(np.mean(np.abs(mean - truth) <= 1.96 * sd)),
    }


def fit_sbdart(table: pd.DataFrame) -> spectra.Surrogate:
    return spectra.fit(table[[*BOUNDS, *BIN_NAMES]], bounds=BOUNDS)


def record(name: str, results: dict[str, Any]) -> None:
    write_json(results, ROOT / f"benchmarks/results/{name}.json")
