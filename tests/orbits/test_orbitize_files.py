import h5py
import numpy as np
import pandas as pd
import pytest

from exo_lib.errors import InputError
from exo_lib.orbits import predict, read_orbitize, write_orbitize

ORBIT = [4.0, 0.3, 0.9, 1.1, 2.3, 0.4, 40.0, 1.0]


def by_hand(path, row=ORBIT, **attributes):
    with h5py.File(path, "w") as file:
        file["post"] = np.tile(row, (5, 1))
        file.attrs.update({"sampler_name": "OFTI", **attributes})
    return path


def test_the_file_has_orbitizes_layout_and_predicts_alike(made_up_fit, tmp_path):
    write_orbitize(made_up_fit, path := tmp_path / "fit.hdf5")
    v = made_up_fit.values()
    with h5py.File(path) as file:
        post, table, attributes = file["post"][:], file["data"][:], dict(file.attrs)
    # Sorted by name: the spectrographs "$A_$" and "_Né", then the companion's "defrv".
    tail = [v["gamma", 1], v["jitter", 1], v["gamma", 0], v["jitter", 0], *np.zeros((2, 256))]
    np.testing.assert_array_equal(post.T[13:], [*tail, v["mass", 0], v["mass", 1], v["m0", 0]])
    np.testing.assert_array_equal(post.T[[0, 6, 12]], [v["sma", 0], v["sma", 1], v["plx", 0]])
    assert set(table["object"]) == {0, 1, 2}
    is_rv = table["quant_type"] == b"rv"
    assert not set(table["instrument"][is_rv]) & set(table["instrument"][~is_rv])
    assert table["quant1"][is_rv & (table["object"] == 1)] == pytest.approx(3 * 1.16 / 1.2, 1e-3)
    assert [attributes[k] for k in ("mass_err", "plx", "plx_err")] == [0.05, 40, 0]
    ours, theirs = (predict(source, 2030).filter(regex="off") for source in (made_up_fit, path))
    pd.testing.assert_frame_equal(ours, theirs)
    with pytest.raises(InputError, match="already exists"):
        write_orbitize(made_up_fit, path)


def test_old_files_and_the_period_basis(tmp_path):
    old = read_orbitize(by_hand(tmp_path / "a.h5"))
    assert (old.data.tau_epoch, old.status, old.mirrored) == (0, "unchecked", (1,))
    by_period = read_orbitize(by_hand(tmp_path / "b.h5", [8, *ORBIT[1:]], fitting_basis="Period"))
    np.testing.assert_allclose(by_period.values["sma", 0], 4, rtol=1e-4)


@pytest.mark.parametrize(
    ("row", "attributes", "message"),
    [
        (ORBIT, {"fitting_basis": "XYZ"}, "XYZ basis"),
        (ORBIT, {"num_secondary_bodies": 2}, "columns do not suit"),
        ([*ORBIT, 0.01], {}, "columns do not suit"),
        ([4, 1.2, *ORBIT[2:]], {}, "ecc"),
        ([np.nan, *ORBIT[1:]], {}, "sma"),
    ],
)
def test_faulty_files_are_refused(tmp_path, row, attributes, message):
    with pytest.raises(InputError, match=message):
        read_orbitize(by_hand(tmp_path / "a.h5", row, **attributes))
