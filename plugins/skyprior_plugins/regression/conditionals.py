"""Gaussian approximations to each group's line and true-x mean, given the population's."""

from collections.abc import Sequence
from typing import NamedTuple

from skyprior.lazy import Array
from skyprior_plugins.regression.estimates import Estimates
from skyprior_plugins.regression.warping import inverse_root

Matrix = list[list[Array]]
"""A small matrix whose entries are arrays over groups. Unrolled, its algebra fuses well."""


class Evidence(NamedTuple):
    """What each group's rows say of its coefficients: a precision, and that times the mean."""

    precision: Matrix
    pull: list[Array]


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
        scales.append(inverse_root(row[i] + precisions[i] - _dot(factor[i], factor[i])))
        pull = evidence.pull[i] - _dot(row, means)
        whitened.append((pull - _dot(factor[i], whitened)) * scales[i])
    deviations: list[Array] = []
    for i in reversed(range(size)):
        later = _dot([factor[k][i] for k in range(i + 1, size)], deviations)
        deviations.insert(0, (whitened[i] + free[i] - later) * scales[i])
    return [mean + deviation for mean, deviation in zip(means, deviations, strict=True)], scales


def _dot(left: Sequence[Array], right: Sequence[Array]) -> Array:
    return sum(a * b for a, b in zip(left, right, strict=False))
