"""The map from standard normal coordinates to the parameters that all groups share.

Widths come first. Every other parameter's centre and spread depend on them, by polynomials that
are fitted beforehand. One matrix product then replaces hundreds of scalar operations a step.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skyprior import Parameter
from skyprior.lazy import Array, jnp, namespace
from skyprior_plugins.regression.locating import Located
from skyprior_plugins.regression.squeezing import Bounds, Knee, squeeze

_TRIAL_POINTS = 64


class Widths(NamedTuple):
    """Positive parameters whose place depends on nothing else."""

    knee: Knee
    loc: Array
    scale: Array

    @classmethod
    def of(cls, located: Sequence[Located]) -> "Widths":
        """One entry for each located parameter."""
        return cls(_knee(located), *np.array([(each.loc, each.scale) for each in located]).T)

    def trials(self) -> tuple[Array, Array]:
        """Coordinates spread a little wider than the posterior, and the values there."""
        rng = np.random.default_rng(0)
        ladder = np.linspace(-3, 3, _TRIAL_POINTS)
        free = np.transpose([rng.permutation(ladder) for _ in self.loc])
        return free, self.knee.place(free, self.loc, self.scale)[0]


class Block(NamedTuple):
    """Means that are correlated, at each trial point."""

    parameters: Sequence[Parameter]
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
        """`typicals` and `blocks` are given at `widths.trials()`."""
        locs, scales = [each.loc for each in typicals], [each.scale for each in typicals]
        bounds, coupling = [], []
        for block in blocks:
            for i, parameter in enumerate(block.parameters):
                precision = np.linalg.inv(block.covariance[:, i:, i:])[:, 0]
                slopes = np.median(-precision[:, 1:] / precision[:, :1], axis=0)
                loadings = np.concatenate([[1.0], -slopes])
                locs.append(block.mean[:, i:] @ loadings)
                scales.append(np.sqrt(loadings @ block.covariance[:, i:, i:] @ loadings))
                bounds.append(Bounds.of(*parameter.support))
                coupling.append(slopes)
        free = widths.trials()[0]
        weights = np.exp(-np.sum(free**2, axis=1, keepdims=True) / (2 * free.shape[1]))
        targets = np.transpose([*locs, *np.log(scales)])
        polynomials = np.linalg.lstsq(weights * _features(free), weights * targets)[0]
        return cls(widths, _knee(typicals) if typicals else None, bounds, coupling, polynomials)

    def place(self, free: Array) -> tuple[Array, Array, list[Array], Array]:
        """The widths, the typical values, the means, and the log Jacobian."""
        first, means_count = len(self.widths.loc), len(self.bounds)
        count = len(free) - first - means_count
        for_widths, for_typicals, for_means = jnp.split(free, [first, first + count])
        widths, slope = self.widths.knee.place(for_widths, self.widths.loc, self.widths.scale)
        loc, log_scale = jnp.split(jnp.sum(_features(for_widths)[:, None] * self.polynomials, 0), 2)
        scale, slopes = jnp.exp(log_scale), [slope]
        typicals = for_typicals
        if self.typicals is not None:
            typicals, slope = self.typicals.place(for_typicals, loc[:count], scale[:count])
            slopes.append(slope)
        means: list[Array] = []
        for i in reversed(range(means_count)):
            centre = loc[count + i] + sum(
                c * m for c, m in zip(self.coupling[i], means, strict=False)
            )
            mean, slope = squeeze(for_means[i], centre, scale[count + i], self.bounds[i])
            means.insert(0, mean)
            slopes.append(slope[None])
        return widths, typicals, means, jnp.sum(jnp.log(jnp.concatenate(slopes)))


def _knee(located: Sequence[Located]) -> Knee:
    return Knee.of(*np.array([(each.knee, *each.support) for each in located]).T)


def _features(free: Array) -> Array:
    """Powers of coordinates that level off, so that the map stays tame far out in the tails."""
    xp = namespace(free)
    bent = xp.tanh(free / 3)
    return xp.concatenate([xp.ones_like(bent[..., :1]), bent, bent**2, bent**3], axis=-1)
