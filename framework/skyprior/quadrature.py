"""Integrate and invert a one-dimensional density whose scale is not known in advance."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skyprior.lazy import Array

# Cell edges step away from each anchor by this ladder, in units of the density's own width.
_LADDER = np.concatenate([np.geomspace(1e-40, 1e-6, 200), np.geomspace(1e-6, 1e6, 2000)])
_LADDER = np.concatenate([_LADDER, np.geomspace(1e6, 1e40, 200)])
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)


class Cells(NamedTuple):
    """A density cut into narrow cells."""

    edges: Array
    cumulative: Array
    log_total: float

    def quantile(self, probability: Array) -> Array:
        """The values below which these shares of the mass lie."""
        return np.interp(probability, self.cumulative, self.edges)


def integrate(
    log_density: Callable[[Array], Array], lower: float, upper: float, landmarks: Array
) -> Cells:
    """Gauss-Legendre quadrature on cells that are finest at the bounds and near `landmarks`.

    Working in logs keeps it accurate when the bounds lie far out in a tail.
    """
    low, median, high = np.quantile(landmarks, [0.25, 0.5, 0.75], method="nearest")
    steps = (high - low) * np.concatenate([-_LADDER, [0.0], _LADDER])
    edges = np.concatenate([landmarks, *(anchor + steps for anchor in (lower, median, upper))])
    edges = np.unique(edges[np.isfinite(edges) & (edges >= lower) & (edges <= upper)])
    half_width = np.diff(edges)[:, None] / 2
    nodes = edges[:-1, None] + half_width * (1 + _NODES)
    heights = log_density(nodes)
    heights = np.where(np.isfinite(heights), heights, -np.inf)
    with np.errstate(divide="ignore", invalid="ignore"):
        log_mass = np.logaddexp.reduce(heights + np.log(half_width * _WEIGHTS), axis=1)
        log_total = float(np.logaddexp.reduce(log_mass))
        cumulative = np.concatenate([[0.0], np.cumsum(np.exp(log_mass - log_total))])
    return Cells(edges, cumulative, log_total)
