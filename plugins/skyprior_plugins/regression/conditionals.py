"""Gaussian approximations to each group's parameters, given the population's.

They run in JAX to place the groups, and in NumPy to work out where the population lies.
"""

from collections.abc import Sequence
from typing import NamedTuple

from skyprior.lazy import Array, namespace
from skyprior_plugins.regression.estimates import Estimates, Spread
from skyprior_plugins.regression.populations import Population

Matrix = list[list[Array]]
"""A small matrix whose entries are arrays over groups. Unrolled, its algebra fuses well."""


class Evidence(NamedTuple):
    """What each group's rows say of its coefficients: a precision, and that times the mean."""

    precision: Matrix
    pull: list[Array]


def spread_log_likelihood(spread: Spread, log_value: Array) -> Array:
    """The rows' log likelihood for the log of an intrinsic sd, as if they shared one error."""
    xp = namespace(log_value)
    variance = xp.exp(2 * log_value) + spread.error
    return -0.5 * spread.freedom * (xp.log(variance) + spread.total / variance)


def spread_conditional(
    spread: Spread, population: Population, log_typical: Array, width: Array
) -> tuple[Array, Array]:
    """The mean and sd of the log of a group's sd: two Gauss-Newton steps from its own estimate."""
    xp = namespace(width)
    pull, _ = population.pull(spread.log_guess, log_typical, width)
    variance = 1 / (pull + spread.curvature)
    loc = spread.log_guess + (spread.slope + pull * (log_typical - spread.log_guess)) * variance
    pull, stiffness = population.pull(loc, log_typical, width)
    # The likelihood steepens upwards, so its curvature is taken a little way up.
    slope, curvature = spread.slope_and_curvature(xp.exp(2 * loc), raised=1 + 3 * variance)
    scale = (stiffness + curvature) ** -0.5
    return loc + (slope + pull * (log_typical - loc)) * scale**2, scale


def location_evidence(
    estimates: Estimates, spreads: Array, x_centre: Array, anchor: Array
) -> tuple[Evidence, Evidence]:
    """The evidence on the true-x mean, and on the line's height at `anchor` and its slope.

    `spreads` has the scatter and the true-x sd along its second last axis. The line is weighted
    least squares of y on the expected true x.
    """
    inverse = 1 / (spreads**2 + estimates.spread.error)
    weight, x_weight = estimates.rows * inverse[..., 0, :], estimates.rows * inverse[..., 1, :]
    reliability = spreads[..., 1, :] ** 2 * inverse[..., 1, :]
    lever = estimates.x_mean - anchor
    leverage = lever**2 + reliability**2 * estimates.xx
    moment = lever * estimates.y_mean + reliability * estimates.xy
    return (
        Evidence([[x_weight]], [x_weight * (estimates.line.true_x_mean + x_centre)]),
        Evidence(
            [[weight, weight * lever], [weight * lever, weight * leverage]],
            [weight * estimates.y_mean, weight * moment],
        ),
    )


def draw_coefficients(
    evidence: Evidence, means: Sequence[Array], precisions: Sequence[Array], free: Sequence[Array]
) -> tuple[list[Array], list[Array]]:
    """Coefficients from standard normals, and the sd of each given the later ones.

    It moves smoothly from centred, where a group's own rows dominate, to non-centred.
    """
    size = len(means)
    factor: Matrix = [[] for _ in range(size)]
    scales: list[Array] = []
    whitened: list[Array] = []
    for i, row in enumerate(evidence.precision):
        for j in range(i):
            factor[i].append((row[j] - _dot(factor[i], factor[j])) * scales[j])
        scales.append((row[i] + precisions[i] - _dot(factor[i], factor[i])) ** -0.5)
        pull = evidence.pull[i] - _dot(row, means)
        whitened.append((pull - _dot(factor[i], whitened)) * scales[i])
    deviations: list[Array] = []
    for i in reversed(range(size)):
        later = _dot([factor[k][i] for k in range(i + 1, size)], deviations)
        deviations.insert(0, (whitened[i] + free[i] - later) * scales[i])
    return [mean + deviation for mean, deviation in zip(means, deviations, strict=True)], scales


def _dot(left: Sequence[Array], right: Sequence[Array]) -> Array:
    return sum(a * b for a, b in zip(left, right, strict=False))
