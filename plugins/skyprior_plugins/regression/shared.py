"""The map from standard normal coordinates to the parameters that all groups share.

Widths come first. Every other parameter's centre and spread depend on them, by polynomials that
are fitted beforehand. One matrix product then replaces hundreds of scalar operations a step.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from skyprior import Bounds, Parameter, squeeze
from skyprior.lazy import Array, jnp, namespace
from skyprior_plugins.regression.knee import Knee
from skyprior_plugins.regression.locating import Located
from skyprior_plugins.regression.warping import Warp, least_squares, powers, trial_points

_DEGREE = 5


class Widths(NamedTuple):
    """Positive parameters whose place depends on nothing else."""

    knee: Knee
    loc: Array
    scale: Array
    warp: Warp
    middle: Array
    step: Array

    @classmethod
    def of(cls, located: Sequence[Located]) -> "Widths":
        """One entry for each located parameter."""
        knee = _knee(located)
        loc, scale = np.array([(each.loc, each.scale) for each in located]).T
        ladder = np.linspace(-20, 20, 400)
        angles = squeeze(ladder[:, None], loc, scale, knee.bounds)[0].T
        free = [np.interp(each.quantiles, angles[i], ladder) for i, each in enumerate(located)]
        low, high = np.array([each.quantiles[[0, -1]] for each in located]).T
        return cls(
            knee, loc, scale, Warp.through(np.array(free)), (low + high) / 2, (high - low) / 5
        )

    def place(self, free: Array) -> tuple[Array, Array, Array]:
        """The values, their slopes in `free`, and the coordinates that polynomials take.

        Those are the angles, rescaled: unlike `free`, the posterior varies smoothly in them.
        """
        warped, warp_slope = self.warp(free)
        angle, angle_slope = squeeze(warped, self.loc, self.scale, self.knee.bounds)
        values, slope = self.knee.values(angle)
        return values, slope * angle_slope * warp_slope, (angle - self.middle) / self.step

    def at_trials(self) -> Array:
        """The values at which everything that depends on them is worked out."""
        return self.place(trial_points(len(self.loc))[0])[0]


class Block(NamedTuple):
    """Correlated means at each trial point, and the indices of the widths that they depend on."""

    parameters: Sequence[Parameter]
    parents: Sequence[int]
    mean: Array
    covariance: Array


class SharedMap(NamedTuple):
    """Widths, then typical values, then means.

    A mean's centre also moves with the means after it, by its row of `coupling`.
    """

    widths: Widths
    typicals: Knee | None
    bounds: list[Bounds]
    coupling: list[Array]
    polynomials: Array

    @classmethod
    def fit(
        cls, widths: Widths, typicals: Sequence[Located], blocks: Sequence[Block]
    ) -> "SharedMap":
        """`typicals` belong to the last few widths. They and `blocks` are given at the trials."""
        count = len(widths.loc)
        fits = [
            _polynomial(widths, [parent], each.loc, each.scale)
            for parent, each in enumerate(typicals, count - len(typicals))
        ]
        bounds, coupling = [], []
        for block in blocks:
            for i, parameter in enumerate(block.parameters):
                covariance = block.covariance[:, i:, i:]
                regression = np.linalg.solve(covariance[:, 1:, 1:], covariance[:, 1:, :1])
                coupling.append(np.median(regression[..., 0], axis=0))
                loadings = np.concatenate([[1.0], -coupling[-1]])
                loc, scale = block.mean[:, i:] @ loadings, np.sqrt(loadings @ covariance @ loadings)
                fits.append(_polynomial(widths, block.parents, loc, scale))
                bounds.append(Bounds.of(*parameter.support))
        polynomials = np.stack(fits, axis=-1)
        return cls(widths, _knee(typicals) if typicals else None, bounds, coupling, polynomials)

    def _centres_and_scales(self, coordinates: Array) -> tuple[Array, Array]:
        xp = namespace(coordinates)
        fitted = xp.sum(_features(coordinates)[..., None, None] * self.polynomials, axis=-3)
        return fitted[..., 0, :], xp.exp(fitted[..., 1, :])

    def typicals_at(self, coordinates: Array, free: Array) -> tuple[Array, Array]:
        """The typical values, and their slopes in `free`."""
        assert self.typicals is not None
        loc, scale = self._centres_and_scales(coordinates)
        count = free.shape[-1]
        angle, angle_slope = squeeze(
            free, loc[..., :count], scale[..., :count], self.typicals.bounds
        )
        values, slope = self.typicals.values(angle)
        return values, slope * angle_slope

    def means_at(
        self, coordinates: Array, free: Array, nudge: Callable[[int, list[Array]], Array]
    ) -> tuple[list[Array], Array]:
        """The means, and their slopes in `free`. `nudge` moves a centre, given later means."""
        loc, scale = (part[-len(free) :] for part in self._centres_and_scales(coordinates))
        means: list[Array] = []
        slopes = []
        for i in reversed(range(len(free))):
            centre = loc[i] + sum(c * m for c, m in zip(self.coupling[i], means, strict=False))
            mean, slope = squeeze(free[i], centre + nudge(i, means), scale[i], self.bounds[i])
            means.insert(0, mean)
            slopes.append(slope)
        return means, jnp.stack(slopes)


def _knee(located: Sequence[Located]) -> Knee:
    return Knee.of(*np.array([(each.knee, *each.support) for each in located]).T)


def _features(free: Array) -> Array:
    xp = namespace(free)
    return xp.concatenate([xp.ones_like(free[..., :1]), *powers(free, _DEGREE)], axis=-1)


def _polynomial(widths: Widths, parents: Sequence[int], loc: Array, scale: Array) -> Array:
    """Coefficients for the centre and the log scale, zero for all but the parents' features."""
    count = len(widths.loc)
    free, weights = trial_points(count)
    used = np.concatenate([[True], np.tile(np.isin(np.arange(count), parents), _DEGREE)])
    features, weights = _features(widths.place(free)[2]) * used, weights[:, parents].prod(axis=1)
    # A centre matters in proportion to how narrow the parameter is there.
    centre = least_squares(features, loc, weights * np.median(scale) / scale)
    return np.stack([centre, least_squares(features, np.log(scale), weights)], axis=1)
