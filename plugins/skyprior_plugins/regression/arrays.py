"""A one-line call for arrays, with linmix's argument names."""

from typing import TYPE_CHECKING, Any

import numpy as np

import skyprior
from skyprior.lazy import Array
from skyprior_plugins.regression.ensemble import EnsembleRegression

if TYPE_CHECKING:
    from xarray import DataTree


def fit_line(
    x: Array,
    y: Array,
    xsig: Array = None,
    ysig: Array = None,
    xycov: Array = None,
    delta: Array = None,
    K: int = 1,
    **options: Any,
) -> "DataTree":
    """Fit `ensemble-regression` to arrays. Other keywords go to `skyprior.fit`.

    `xycov` is the errors' covariance, `delta` is 1 where y is measured and 0 where it is an upper
    limit, and `K` is the number of Gaussians in the true x.
    """
    table = {"x": x, "y": y, "y_err": 0.0 if ysig is None else ysig}
    if xsig is not None:
        table["x_err"] = xsig
    if xycov is not None and np.any(xycov):
        with np.errstate(divide="ignore", invalid="ignore"):
            correlation = np.divide(xycov, np.multiply(table.get("x_err", 0.0), table["y_err"]))
        # A covariance without both errors is refused, like any correlation past one.
        table["xy_corr"] = np.where(np.equal(xycov, 0), 0.0, np.clip(correlation, -1e6, 1e6))
    if delta is not None:
        if not np.isin(delta, (0, 1)).all():
            raise skyprior.InputError(
                "delta must be 1 where y is measured, and 0 for an upper limit."
            )
        table["y_limit"] = np.logical_not(delta)
    return skyprior.fit(EnsembleRegression(mixture=K), table, **options)
