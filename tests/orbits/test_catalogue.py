import json

import numpy as np
import pandas as pd
import pytest
from astropy.table import Table

from exo_lib.errors import InputError
from exo_lib.orbits.catalogue import ProperMotions, read_hgca


@pytest.mark.parametrize("star", ["hd4747", "HIP 3850", 3850, "Gaia DR3 2348830516542653824"])
def test_a_star_is_found_in_csv_and_fits(data, tmp_path, star):
    frame = pd.read_csv(data / "orbits/hgca_hosts.csv").assign(pmra_pmdec_gaia=0.5)
    frame.to_csv(tmp_path / "a.csv", index=False)
    Table.from_pandas(frame.rename(columns={"Gaia": "gaia_source_id"})).write(tmp_path / "a.fits")
    for name in ("a.csv", "a.fits"):
        motions = read_hgca(tmp_path / name, star)
        motions = ProperMotions.from_json(json.loads(json.dumps(motions.to_json())))
        assert motions.value.tolist() == [[516.689, 120.133], [515.54, 125.431], [519.049, 124.041]]
        assert motions.epochs.tolist() == [[1991.4, 1991.7], [2016.0, 2015.8]]
        shared = 0.5 * 0.045 * 0.044
        np.testing.assert_allclose(motions.covariance[2], [[0.045**2, shared], [shared, 0.044**2]])


def test_faults_are_named(data):
    frame = pd.read_csv(data / "orbits/hgca_hosts.csv")
    for table, star, message in [
        (frame, "Vega", "no star 'Vega'"),
        (frame.drop(columns="pmra_hg"), "HD 4747", "no column 'pmra_hg'"),
        (frame.assign(pmra_hg_error=0), "HD 4747", "row 3, column 'pmra_hg_error'"),
    ]:
        with pytest.raises(InputError, match=message):
            read_hgca(table, star)
