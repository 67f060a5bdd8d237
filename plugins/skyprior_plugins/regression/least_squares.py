"""Ordinary least squares, for comparison: equations 29-31 of Shetty et al. 2013."""

import numpy as np
import xarray as xr

from skyprior import Data
from skyprior.lazy import Array, Arrays
from skyprior_plugins.regression import names, rows

METHODS = ("y|x", "x|y", "bisector")
_DISAGREEMENT = 2.0


def least_squares(x: Array, y: Array, group: Array, count: int) -> Arrays:
    """Slopes and intercepts shaped (group, method), with the errors of Isobe et al. 1990.

    Each error is the root sum of squares of the rows' influences on the estimate.
    """

    def total(values: Array) -> Array:
        return np.bincount(group, values, count)

    with np.errstate(all="ignore"):
        size = total(np.ones(len(x)))
        size = np.where(size > 2, size, np.nan)
        x_mean, y_mean = total(x) / size, total(y) / size
        dx, dy = x - x_mean[group], y - y_mean[group]
        xx, xy, yy = total(dx * dx), total(dx * dy), total(dy * dy)
        forward, inverse = xy / xx, yy / xy
        root = np.sqrt((1 + forward**2) * (1 + inverse**2))
        bisector = (forward * inverse - 1 + root) / (forward + inverse)
        on_forward = dx * (dy - forward[group] * dx) / xx[group]
        on_inverse = dy * (dy - inverse[group] * dx) / xy[group]
        on_bisector = (bisector / ((forward + inverse) * root))[group] * (
            (1 + inverse**2)[group] * on_forward + (1 + forward**2)[group] * on_inverse
        )
        fits = []
        for slope, influence in (
            (forward, on_forward),
            (inverse, on_inverse),
            (bisector, on_bisector),
        ):
            on_intercept = (dy - slope[group] * dx) / size[group] - x_mean[group] * influence
            errors = [np.sqrt(total(each**2)) + 0 * size for each in (influence, on_intercept)]
            fits.append([slope, errors[0], y_mean - slope * x_mean, errors[1]])
    return dict(
        zip(
            ("slope", "slope_err", "intercept", "intercept_err"),
            np.moveaxis(np.array(fits), 0, -1),
            strict=True,
        )
    )


def tables(data: Data, pivot: float) -> dict[str, xr.Dataset]:
    """The pooled fit and each group's, to the measured rows. Only for a single predictor."""
    if len(names.axes(data)) > 1:
        return {}
    used = rows.measured(data)
    x, y = data["x"][used] - pivot, data["y"][used]
    fits, labels = least_squares(x, y, np.zeros(len(x), int), 1), ["(pooled)"]
    if len(groups := data.labels.get("group", ())) > 1:
        by_group = least_squares(x, y, data["group"][used], len(groups))
        fits, labels = (
            {name: np.vstack([fits[name], by_group[name]]) for name in fits},
            [*labels, *groups],
        )
    notes = {
        "title": "Ordinary least squares, which ignores errors" + " and limits" * (not used.all())
    }
    (forward, inverse, _), errors = fits["slope"][0], fits["slope_err"][0, :2]
    if not abs(forward - inverse) <= _DISAGREEMENT * np.hypot(*errors):
        notes["warning"] = (
            f"the pooled OLS slopes disagree ({forward:.3f} and {inverse:.3f}), so errors or "
            "scatter bias them, and their bisector does not estimate the slope."
        )
    variables = {name: (("sample", "method"), values) for name, values in fits.items()}
    return {"ols": xr.Dataset(variables, {"sample": labels, "method": list(METHODS)}, notes)}
