from dataclasses import replace

import numpy as np
import pytest
from matplotlib.collections import PathCollection

from exo_lib import plots
from exo_lib.errors import InputError
from exo_lib.orbits.sky import cartesian, polar


def marked(axes):
    points = np.concatenate([line.get_xydata() for line in axes.lines if line.get_zorder() == 4])
    return points[np.argsort(points[:, 0])]


def test_every_kind_of_data_gets_its_figure(made_up_fit, tmp_path):
    plots.save_figures(made_up_fit, tmp_path)
    assert {path.stem for path in tmp_path.iterdir()} == {
        *("sky", "astrometry_2", "astrometry_5", "companion_velocity_2", "proper_motion"),
        *("star_velocity", "star_velocity_folded", "corner", "traces"),
    }


def test_residuals_are_the_likelihoods_own_in_each_rows_coordinates(made_up_fit):
    rows, residuals = made_up_fit.observations.positions, made_up_fit.residuals()
    value = residuals["positions"].value[..., 0]
    axes = np.reshape(plots.astrometry_plot(made_up_fit, 2).axes, (3, 2))
    for panels, form in zip(axes[1:], (rows.polar, ~rows.polar), strict=True):
        for column, panel in enumerate(panels):
            np.testing.assert_allclose(
                marked(panel)[:, 1], value[form & (rows.companion == 0), column]
            )
    # The made-up draws surround the orbit that the table was simulated from.
    assert np.abs(marked(axes[0, 0])[:, 1] - [519, 502, 477, 445, 412, 384, 367, 368]).max() < 7
    drawn = marked(plots.star_velocity_plot(made_up_fit).axes[1])[:, 1]
    np.testing.assert_allclose(drawn, 1e3 * residuals["star_velocities"].value[:, 0])
    with pytest.raises(InputError, match="no companion velocities of object 5"):
        plots.companion_velocity_plot(made_up_fit, 5)


def test_converted_errors_agree_with_simulation(made_up_fit):
    rows = made_up_fit.observations.positions
    rows = replace(rows, correlation=np.full(len(rows), 0.6), error=rows.error * [1, 2])
    for convert, index in ((cartesian, rows.polar.argmax()), (polar, rows.polar.argmin())):
        copies = rows.select(np.full(20_000, index))
        noise = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 20_000)
        values, _ = convert(replace(copies, value=copies.value + noise * copies.error))
        np.testing.assert_allclose(np.cov(values.T), convert(rows)[1][index], rtol=0.1)


@pytest.mark.parametrize(
    ("converged", "words"), [(True, ""), (False, "NOT CONVERGED"), (None, "Approximate posterior")]
)
def test_doubtful_figures_say_so(made_up_fit, converged, words):
    result = replace(made_up_fit.result, summary=made_up_fit.summary | {"converged": converged})
    figures = [figure for _, figure in plots.orbit_figures(replace(made_up_fit, result=result))]
    assert {figure.get_suptitle() for figure in [*figures, plots.trace_plot(result)]} == {words}


def test_corner_regions_hold_their_share_of_a_gaussian():
    x, y = np.random.default_rng(0).normal(size=(2, 40_000))
    (axes,) = plots.corner_plot({"x": x, "y": y, "fixed": 0 * x}).axes
    (regions,) = (each for each in axes.collections if isinstance(each, PathCollection))
    outer, inner = (np.ptp(path.vertices, axis=0) for path in regions.get_paths())
    np.testing.assert_allclose(outer / inner, np.sqrt(np.log(0.05) / np.log(0.32)), rtol=0.04)
