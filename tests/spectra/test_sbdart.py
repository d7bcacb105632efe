import importlib.util

import pandas as pd
import pytest

from exo_lib.errors import InputError
from exo_lib.spectra import sbdart


@pytest.mark.skipif(not importlib.util.find_spec("libsbdart"), reason="needs the sbdart extra")
@pytest.mark.parametrize("name", ["sbdart_test.csv", "sbdart_cloud_sweep.csv"])
def test_it_reproduces_the_tables(data, name):
    row = pd.read_csv(data / "spectra" / name).iloc[7]
    spectrum = sbdart.simulate(row.drop(sbdart.BIN_NAMES).to_dict())
    assert spectrum == pytest.approx(row[sbdart.BIN_NAMES].to_dict(), rel=1e-5)


def test_an_unknown_parameter_is_refused():
    with pytest.raises(InputError, match="no parameter snow"):
        sbdart.simulate({"snow": 1})
