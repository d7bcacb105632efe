"""``exo-lib orbit train-flow``, on a small budget."""

import numpy as np

from exo_lib.cli.main import main
from exo_lib.inference.flow_files import load_flow
from exo_lib.orbits.amortised_training import simulate_training_set


def test_a_small_training_run_beats_least_squares_on_new_simulations(tmp_path):
    out = tmp_path / "flow.npz"
    command = ["orbit", "train-flow", "--out", str(out), "--simulations", "12000", "--steps", "80"]
    assert main(command) == 0
    truth, contexts = simulate_training_set(1024, seed=1)
    centres = np.mean([load_flow(out).draw(contexts, 1024, seed) for seed in range(16)], axis=0)
    noise = np.mean([np.random.default_rng(seed).normal(size=(1024, 7)) for seed in range(16)], 0)
    assert np.abs(truth - centres).mean() < np.abs(truth - noise).mean()
    assert main(command) == 2


def test_the_checkpoint_may_not_be_the_output(tmp_path, capsys):
    out = str(tmp_path / "flow.npz")
    assert main(["orbit", "train-flow", "--out", out, "--checkpoint", out]) == 2
    assert "named twice" in capsys.readouterr().err
