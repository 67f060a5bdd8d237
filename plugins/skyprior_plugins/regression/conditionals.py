"""Gaussian approximations to each group's line and true-x mean, given the population's."""

from collections.abc import Sequence
from typing import NamedTuple

from skyprior.lazy import Array, Arrays, namespace
from skyprior_plugins.regression import names
from skyprior_plugins.regression.estimates import Estimates
from skyprior_plugins.regression.warping import inverse_root

Matrix = list[list[Array]]
"""A small matrix whose entries are arrays over groups. Unrolled, its algebra fuses well."""


class Evidence(NamedTuple):
    """What each group's rows say of its coefficients: a precision, and that times the mean."""

    precision: Matrix
    pull: list[Array]


def location_evidence(
    estimates: Estimates, spreads: Array, data: Arrays, anchors: list[Array], shift: Array = 0.0
) -> list[Evidence]:
    """The evidence on each true-x mean, and then on the line's height at the anchors and slopes.

    `spreads` has any scatter, then each true-x sd, along its second last axis. `shift` is added
    to x in the line. The line is weighted least squares of y on the expected true x.
    """
    xp, axes = namespace(spreads), names.axes(data)
    if spreads.shape[-2] == len(axes):
        spreads = xp.concatenate([0 * spreads[..., :1, :], spreads], axis=-2)
    inverse = 1 / (spreads**2 + estimates.spread.error)
    weight, *x_weights = xp.unstack(estimates.rows * inverse, axis=-2)
    reliability = [0.0, *xp.unstack(spreads**2 * inverse, axis=-2)[1:]]
    shifts = [shift, *[0.0] * len(axes)]
    levers = [1.0, *(estimates.x_means[i] + shifts[i] - anchor for i, anchor in enumerate(anchors))]
    indices = range(len(levers))

    def leverage(i: int, j: int) -> Array:
        within = reliability[i] * reliability[j] * estimates.xx[i - 1, j - 1] if i and j else 0.0
        return weight * (levers[i] * levers[j] + within)

    def pull(i: int) -> Array:
        return weight * (
            levers[i] * estimates.y_mean + (reliability[i] * estimates.xy[i - 1] if i else 0.0)
        )

    true_x = [
        Evidence([[own]], [own * (estimates.true_means[i] + data[axis.centre])])
        for i, (axis, own) in enumerate(zip(axes, x_weights, strict=True))
    ]
    return [
        *true_x,
        Evidence([[leverage(i, j) for j in indices] for i in indices], [*map(pull, indices)]),
    ]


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
