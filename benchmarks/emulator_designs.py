"""Adaptive against Sobol designs on SBDART's 22 parameters. Needs the ``sbdart`` extra; 3 minutes.

Both start from the same 100 Sobol runs. One then adds the emulator's suggestions in batches of 100,
and the other continues the Sobol sequence. Each repeat starts from another block of the sequence.
"""

import pandas as pd

from benchmarks.emulator_tables import TEST, TRAIN, fit_sbdart, new_parser, record, score
from exo_lib.spectra.sbdart import simulate

STARTS, SIZES = (0, 512), (100, 200, 300)


def compare(start: int) -> list[dict]:
    table, rows = TRAIN[start : start + SIZES[0]], []
    for size, following in zip(SIZES, [*SIZES[1:], None], strict=True):
        model = fit_sbdart(table)
        rows.append({"design": "adaptive", "runs": size, **score(model, TEST)})
        if following:
            picks = model.suggest(following - size, seed=start + size).to_dict("records")
            table = pd.concat([table, pd.DataFrame([p | simulate(p) for p in picks])])
    rows.append(rows[0] | {"design": "Sobol"})
    for size in SIZES[1:]:
        model = fit_sbdart(TRAIN[start : start + size])
        rows.append({"design": "Sobol", "runs": size, **score(model, TEST)})
    return [row | {"start": start} for row in rows]


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--repeats", type=int, choices=(1, 2), default=2)
    rows = [row for start in STARTS[: parser.parse_args().repeats] for row in compare(start)]
    record("emulator_designs", {"fits": rows})
    print(pd.DataFrame(rows).to_string(index=False))


if __name__ == "__main__":
    main()
