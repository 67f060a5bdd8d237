"""The map to each group's scatter and true-x sd, given their population.

In the log, a scatter that the errors hide has the population's tail below and a wall above. A
Gaussian guess misses that, and NUTS diverges at the wall. So the guess is warped to the true
quantiles, which are found by quadrature at trial points and followed by a polynomial, and the
map eases off wherever it still reaches the wall.
"""

from typing import NamedTuple

import numpy as np

from skyprior.lazy import Array, jnp, namespace
from skyprior_plugins.regression.estimates import Spread
from skyprior_plugins.regression.populations import Population
from skyprior_plugins.regression.warping import Warp, grid_quantiles, least_squares, powers, ramp

_EASING = 0.7
"""The share of its slope that the map loses past a group's wall."""


def conditional_masses(
    spread: Spread, population: Population, log_typical: Array, width: Array, cells: int
) -> tuple[Array, Array]:
    """Cell edges about the Gaussian guess, and each cell's log mass, along a new last axis."""
    ladder = np.sinh(np.linspace(-3.2, 2.7, 2 * cells + 1))
    edges, centres = ladder[::2], ladder[1::2]
    loc, scale = population.guess(spread, log_typical, width)
    nodes = loc[..., None] + scale[..., None] * centres
    likelihood = Spread(*(part[..., None] for part in spread)).log_likelihood(nodes)
    density = population.log_density(nodes, log_typical[..., None], width[..., None])
    return edges, likelihood + density + np.log(scale)[..., None] + np.log(np.diff(edges))


class SpreadMap(NamedTuple):
    """Arrays have a row for each of those, and a column for each group."""

    spread: Spread
    polynomials: Array

    @classmethod
    def fit(
        cls, spread: Spread, population: Population, trials: Array, weights: Array, hyper: Array
    ) -> "SpreadMap":
        """`hyper` is the log typical value and the width at `trials`, their two coordinates.

        Both are shaped (2, trial, row).
        """
        rows = []
        for row in range(trials.shape[-1]):
            own = Spread(*(part[row] for part in spread))
            warps = [
                Warp.through(
                    grid_quantiles(*conditional_masses(own, population, part[0], part[1], 48))
                )
                for part in np.array_split(hyper[..., row, None], len(own.total) // 64 + 1, axis=1)
                if part.size
            ]
            targets = np.hstack([[warp.median, *warp.log_slopes] for warp in warps]).swapaxes(0, 1)
            rows.append(least_squares(_features(*trials[..., row]), targets, weights[:, row]))
        return cls(spread, np.stack(rows))

    def place(
        self,
        free: Array,
        population: Population,
        coordinates: Array,
        log_typical: Array,
        width: Array,
    ) -> tuple[Array, Array]:
        """The log of each sd, and its slope in `free`."""
        features = _features(*coordinates)
        flat = self.polynomials.reshape(*features.shape, -1)
        fitted = jnp.stack(
            [(a @ b).reshape(-1, free.shape[1]) for a, b in zip(features, flat, strict=True)], 1
        )
        median, log_slopes = jnp.split(fitted, [1])
        warped, slope = Warp(median[0], log_slopes)(free)
        loc, scale = population.guess(self.spread, log_typical[:, None], width[:, None])
        value = loc + scale * warped
        past, steps = ramp(jnp.stack([value, loc]) - self.spread.wall)
        return value - _EASING * (past[0] - past[1]), scale * slope * (1 - _EASING * steps[0])


def _features(typical: Array, width: Array) -> Array:
    xp = namespace(typical)
    first, second = ([xp.ones_like(free), *powers(free, 3)] for free in (typical, width))
    return xp.stack([a * b for i, a in enumerate(first) for b in second[: 4 - i]], axis=-1)
