"""Each kind of measurement against time, with the likelihood's own residuals.

Faint curves are posterior draws. The firm curve, and the residuals, are the best draw's.
"""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MultipleLocator

from exo_lib.errors import InputError
from exo_lib.orbits import sky
from exo_lib.orbits.dates import mjd_to_year, year_to_mjd
from exo_lib.orbits.draws import OrbitDraws
from exo_lib.orbits.observations import Positions, Velocities
from exo_lib.orbits.result import OrbitFit
from exo_lib.plots import _panels as panels
from exo_lib.plots.style import BLACK, RED, styled

_FOLD_BEYOND = 3  # orbits


@styled
def astrometry_plot(fit: OrbitFit, companion: int | None = None) -> Figure:
    """Separation and position angle of the object with this number, or of the first one imaged.

    Each row's residuals are in the coordinates in which it was measured.
    """
    rows, value, error = _rows(fit, "positions", companion)
    draws = _shown(fit)
    dates = panels.dates_around(rows.epoch, draws)
    predicted, index = draws.predict(dates), rows.companion[0]
    separation, angle = sky.to_polar(predicted["ra"][index], predicted["dec"][index])
    measured, covariance = sky.polar(rows)
    angle, measured[:, 1] = _continuous(angle, dates, measured[:, 1], rows.epoch)
    forms = [
        (rows.polar, [("sep", "mas"), ("PA", "deg")]),
        (~rows.polar, [("RA", "mas"), ("Dec", "mas")]),
    ]
    forms = [form for form in forms if form[0].any()]

    figure, axes = panels.grid([2.2] + [0.85] * len(forms), 2, 3.3)
    styles = panels.instrument_styles(fit.observations.positions.instrument)
    years = mjd_to_year(rows.epoch)
    for column, model in enumerate((separation, angle)):
        spread = sky.standard_errors(covariance)[:, column]
        _fitted(axes[0, column], dates, model, rows, measured[:, column], spread, styles)
        for panel, (chosen, labels) in zip(axes[1:, column], forms, strict=True):
            own = (
                years[chosen],
                value[chosen, column],
                error[chosen, column],
                rows.instrument[chosen],
            )
            panels.residuals(panel, *own, styles, labels[column])
        panels.time_axis(axes[:, column], dates)
    axes[0, 0].set_ylabel("Separation (mas)")
    axes[0, 1].set_ylabel("Position angle (deg)")
    axes[0, 1].yaxis.set_major_formatter(lambda at, _: f"{round(at, 6) % 360:.8g}")
    if np.ptp(axes[0, 1].get_ylim()) > 250:
        axes[0, 1].yaxis.set_major_locator(MultipleLocator(90))
    panels.legend(axes[0, 1], {name: styles[name] for name in styles if name in rows.instrument})
    return _finish(figure, fit, index)


@styled
def companion_velocity_plot(fit: OrbitFit, companion: int | None = None) -> Figure:
    """The radial velocities of the object with this number, or of the first that has some."""
    rows, value, error = _rows(fit, "companion_velocities", companion)
    draws = _shown(fit)
    dates = panels.dates_around(np.append(rows.epoch, fit.observations.positions.epoch), draws)
    model = draws.predict(dates)["rv"][rows.companion[0]]
    label = f"RV from the {fit.data.velocity_frame} (km/s)"
    figure = _velocities(dates, model, rows, value, error, label, "km/s")
    return _finish(figure, fit, rows.companion[0])


@styled
def star_velocity_plot(fit: OrbitFit) -> Figure:
    """The star's velocities less each instrument's offset. Error bars include the jitter."""
    rows, value, error = _rows(fit, "star_velocities", None)
    draws = _shown(fit)
    dates = panels.dates_around(rows.epoch, draws)
    model, at_rows = np.split(draws.predict(np.append(dates, rows.epoch))["star_rv"], [len(dates)])
    model = model - (at_rows - at_rows[:, :1]).mean(axis=0)  # each draw has its own offsets
    rows = replace(rows, value=1e3 * (at_rows[:, 0] + value), error=1e3 * error)
    label = "Star's RV less offsets (m/s)"
    return _finish(
        _velocities(dates, 1e3 * model, rows, 1e3 * value, rows.error, label, "m/s"), fit
    )


def folded_companions(fit: OrbitFit) -> list[int]:
    """The indices of companions that go round several times during the star's velocities."""
    epochs, best = fit.observations.star_velocities.epoch, _shown(fit).select(np.array([0]))
    span = np.ptp(epochs) if len(epochs) else 0
    return [k for k in range(len(best.objects)) if span > _FOLD_BEYOND * best.period(k)[0]]


@styled
def phase_plot(fit: OrbitFit) -> Figure:
    """The star's velocity due to each quick companion, folded on the best draw's period."""
    rows, value, error = _rows(fit, "star_velocities", None)
    best = _shown(fit).select(np.array([0]))
    best = replace(best, data=replace(best.data, velocity_frame="star"))
    folded = folded_companions(fit) or list(range(len(best.objects)))
    figure, (row,) = panels.grid([2.6], len(folded), 3.6)
    styles, turn = panels.instrument_styles(rows.instrument), np.linspace(-0.5, 0.5, 256)
    for axes, index in zip(row, folded, strict=True):
        period, tau = best.period(index)[0], best.values["tau", index][0]
        dates = np.append(best.data.tau_epoch + (tau + turn) * period, rows.epoch)
        reflex = -1e3 * best.share(index) * best.predict(dates)["rv"][index]
        curve, measured = reflex[: len(turn)], reflex[len(turn) :, 0] + 1e3 * value
        phase = ((rows.epoch - best.data.tau_epoch) / period - tau + 0.5) % 1 - 0.5
        panels.fitted_curves(axes, turn, curve)
        panels.points(axes, phase, measured, 1e3 * error, rows.instrument, styles)
        axes.set(xlim=(-0.5, 0.5), ylim=panels.span(curve, measured, margin=0.12))
        axes.set(xlabel=f"Periods of {period:.5g} days from periastron")
        axes.set(ylabel=f"Star's RV due to object {best.objects[index]} (m/s)")
    panels.legend(row[0], styles)
    return _finish(figure, fit)


@styled
def proper_motion_plot(fit: OrbitFit) -> Figure:
    """The catalogue's three proper motions, each an average over the span of its horizontal bar.

    Rings are the same averages of the best draw. Curves are the star's motion at each instant.
    """
    from exo_lib.orbits.terms.proper_motion import MISSIONS

    measured = fit.data.proper_motions
    if measured is None:
        raise InputError("This fit has no proper motions to draw.")
    value, error = (part[..., 0] for part in fit.residuals()["proper_motions"])
    draws = _shown(fit)
    dates = panels.dates_around(year_to_mjd(np.array(MISSIONS).ravel()), draws)
    years, path = mjd_to_year(dates), draws.predict(dates)
    figure, axes = panels.grid([2.2, 0.85], 2, 3.3)
    names, styles = np.array([""] * 3), {"": {"marker": "o", "color": BLACK}}
    for axis, (key, name) in enumerate((("star_ra", "RA"), ("star_dec", "Dec"))):
        first, last = measured.epochs[:, axis]
        when, motion = np.array([first, (first + last) / 2, last]), measured.value[:, axis]
        modelled = motion - value[:, axis]
        # The system's own motion is integrated out: pin the curves to the long-term average.
        early, late = (path[key][(years >= a) & (years <= b)].mean(axis=0) for a, b in MISSIONS)
        baseline = np.diff(np.mean(MISSIONS, axis=1))
        curve = np.gradient(path[key], years, axis=0) - (late - early) / baseline + modelled[1]
        top = axes[0, axis]
        panels.fitted_curves(top, years, curve)
        top.hlines(motion, *np.transpose([MISSIONS[0], (first, last), MISSIONS[1]]), BLACK, lw=0.6)
        panels.points(top, when, motion, error[:, axis], names, styles)
        top.plot(
            when, modelled, "o", mfc="none", mec=RED, ms=7, zorder=5, label="Best draw, averaged"
        )
        limits = panels.span(
            panels.envelope(curve), motion - error[:, axis], motion + error[:, axis]
        )
        top.set(ylim=limits, ylabel=f"Proper motion in {name} (mas/yr)")
        own = when, value[:, axis] / error[:, axis], np.ones(3), names
        panels.residuals(axes[1, axis], *own, styles, ("μ", "σ"))
        panels.time_axis(axes[:, axis], dates)
    axes[0, 0].legend(fontsize=8)
    return _finish(figure, fit)


def _shown(fit: OrbitFit) -> OrbitDraws:
    """The best draw, then a sample."""
    draws = OrbitDraws.from_fit(fit)
    sample = np.random.default_rng(0).integers(len(draws), size=panels.CURVES)
    return draws.select(np.append(fit.result.log_likelihood.argmax(), sample))


def _rows(fit: OrbitFit, kind: str, number: int | None) -> tuple:
    """One object's rows of one kind, with their residuals and errors."""
    rows, objects = getattr(fit.observations, kind), np.array([*fit.observations.objects, 0])
    owners = objects[rows.companion]
    chosen = owners == (number if number is not None else owners.min(initial=objects.max()))
    if not chosen.any():
        whose = "" if number is None else f" of object {number}"
        raise InputError(f"This fit has no {kind.replace('_', ' ')}{whose} to draw.")
    value, error = fit.residuals()[kind]
    return rows.select(chosen), value[chosen, ..., 0], error[chosen, ..., 0]


def _continuous(
    model: np.ndarray, dates: np.ndarray, measured: np.ndarray, epochs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Let angles run on through north or, after several turns, break the curves there."""
    best = np.unwrap(model[:, 0], period=360)
    if np.ptp(best) < 540:
        model, measured = (
            sky.near(model, best[:, None]),
            sky.near(measured, np.interp(epochs, dates, best)),
        )
    else:
        measured = measured % 360
    jumps = np.abs(np.diff(model, axis=0, prepend=model[:1])) > 180
    return np.where(jumps, np.nan, model), measured


def _fitted(
    axes: Axes,
    dates: np.ndarray,
    model: np.ndarray,
    rows: Positions | Velocities,
    value: np.ndarray,
    error: np.ndarray,
    styles: dict,
) -> None:
    panels.fitted_curves(axes, mjd_to_year(dates), model)
    panels.points(axes, mjd_to_year(rows.epoch), value, error, rows.instrument, styles)
    axes.set_ylim(panels.span(panels.envelope(model), value - error, value + error))


def _velocities(
    dates: np.ndarray,
    model: np.ndarray,
    rows: Velocities,
    residual: np.ndarray,
    error: np.ndarray,
    label: str,
    unit: str,
) -> Figure:
    figure, ((top,), (bottom,)) = panels.grid([2.6, 0.85], 1, 5.4)
    styles = panels.instrument_styles(rows.instrument)
    _fitted(top, dates, model, rows, rows.value, rows.error, styles)
    own = mjd_to_year(rows.epoch), residual, error, rows.instrument
    panels.residuals(bottom, *own, styles, ("RV", unit))
    top.set_ylabel(label)
    panels.legend(top, styles)
    panels.time_axis(np.array([top, bottom]), dates)
    return figure


def _finish(figure: Figure, fit: OrbitFit, companion: int | None = None) -> Figure:
    if companion is not None and len(fit.observations.objects) > 1:
        figure.axes[0].set_title(
            f"Object {fit.observations.objects[companion]}", loc="left", y=1, size=10
        )
    return panels.stamp(figure, fit.result.status)
