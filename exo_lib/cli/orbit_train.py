"""``exo-lib orbit train-flow``: make the amortised flow's weights from simulations."""

import argparse
import time
from pathlib import Path
from typing import Any

from exo_lib.cli.options import DONE, add_out, add_seed, count
from exo_lib.output import check_files


def register(subparsers: Any) -> None:
    """Add the command."""
    summary = "train the amortised flow again; the defaults make the shipped weights"
    parser = subparsers.add_parser("train-flow", help=summary, description=summary)
    add_out(parser, "FILE.npz")
    parser.add_argument("--simulations", type=count, metavar="N", help="tables to simulate")
    parser.add_argument("--steps", type=count, metavar="N", help="steps of the optimiser")
    parser.add_argument(
        "--checkpoint", type=Path, metavar="FILE", help="save progress here, and resume from it"
    )
    add_seed(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    """Train and save."""
    check_files([args.out], args.overwrite, [args.checkpoint])
    check_files([args.checkpoint], overwrite=True)

    from exo_lib.inference.flow_files import save_flow
    from exo_lib.orbits.amortised_training import SIMULATIONS, STEPS, train_amortised_flow

    settings = {"simulations": args.simulations or SIMULATIONS, "steps": args.steps or STEPS}
    settings["seed"] = args.seed
    began = time.process_time()
    flow, losses = train_amortised_flow(**settings, checkpoint=args.checkpoint, progress=True)
    loss, seconds = float(losses[-1000:].mean()), time.process_time() - began
    notes = {**settings, "final_loss": loss, "cpu_seconds": round(seconds)}
    save_flow(flow, args.out, notes=notes, overwrite=args.overwrite)
    print(f"Wrote {args.out}. The loss ended at {loss:.4f}.")
    return DONE
