"""The likelihood of observed rows, with the true values integrated out.

Equations 6-9 of Shetty et al. 2013 are all Gaussian, so given its group's line an observed pair
is bivariate normal. Everything else reduces to that: further predictors are conditioned on, a
limit integrates over one tail, and mixtures and quadrature nodes are weighted sums of it.
All of it works in NumPy and in JAX.
"""

import math
from typing import NamedTuple

from skyprior.lazy import Array, namespace
from skyprior_plugins.regression.tails import constant, log_bivariate_normal_cdf, normal_cdf
from skyprior_plugins.regression.warping import inverse_root

LOG_TWO_PI = math.log(2 * math.pi)


class Predictor(NamedTuple):
    """A further predictor. `covariances` are with x, with any earlier ones, and with itself."""

    slope: Array
    mean: Array
    covariances: tuple[Array, ...]


class Line(NamedTuple):
    """A group's line and Gaussian true x. `height` is the line's y where every x is zero.

    For a mixture, the first axis runs over the components.
    """

    height: Array
    slope: Array
    scatter_variance: Array
    true_x_mean: Array
    true_x_variance: Array
    others: tuple[Predictor, ...] = ()
    log_weight: Array = None


class Pairs(NamedTuple):
    """Observed rows. `others` holds each further predictor's values and error variances.

    A limit is 1 for an upper one, -1 for a lower one and 0 for a measurement. One entry may stand
    for several rows that share their errors. Then x and y are their means, and `spread` holds
    their variances and covariance: xx, xy, yy.
    """

    x: Array
    y: Array
    x_variance: Array
    y_variance: Array
    covariance: Array = None
    others: tuple[tuple[Array, Array], ...] = ()
    x_limit: Array = None
    y_limit: Array = None
    spread: tuple[Array, Array, Array] | None = None


class Nodes(NamedTuple):
    """Quadrature over what varies by row: a factor on the scatter variance, a shift in x."""

    log_weight: Array
    inflation: Array = None
    shift: Array = None


class Moments(NamedTuple):
    """A row's offset from the mean x, its residual from the line, and their covariance.

    Using the residual, not y, spares the determinant a cancellation when the scatter is small.
    """

    slope: Array
    offset: Array
    residual: Array
    offset_variance: Array
    covariance: Array
    residual_variance: Array
    determinant: Array

    @property
    def rise(self) -> tuple[Array, Array, Array]:
        """The offset from the mean y, its variance, and its covariance with x."""
        with_x = self.covariance + self.slope * self.offset_variance
        variance = self.residual_variance + self.slope * (self.covariance + with_x)
        return self.residual + self.slope * self.offset, variance, with_x


def true_covariance(line: Line) -> list[list[Array]]:
    """The covariance of all true predictors."""
    rows = [(line.true_x_variance,), *(other.covariances for other in line.others)]
    return [[rows[max(i, j)][min(i, j)] for j in range(len(rows))] for i in range(len(rows))]


def given_others(line: Line, pairs: Pairs) -> tuple[Line, Array, Array]:
    """The line in x alone, given the further predictors; and their own determinant and distance."""
    if not line.others:
        return line, 1.0, 0.0
    means = [line.true_x_mean, *(other.mean for other in line.others)]
    slopes = [line.slope, *(other.slope for other in line.others)]
    matrix, indices = true_covariance(line), range(len(means))
    determinant, distance = 1.0, 0.0
    for index, (value, error) in enumerate(pairs.others, 1):
        variance, surprise = matrix[index][index] + error, value - means[index]
        inverse = 1 / variance
        determinant, distance = determinant * variance, distance + surprise**2 * inverse
        gains = [entry * inverse for entry in matrix[index]]
        means = [means[i] + gains[i] * surprise for i in indices]
        matrix = [[matrix[i][j] - gains[i] * matrix[index][j] for j in indices] for i in indices]
    with_y = [sum(row[j] * slopes[j] for j in indices) for row in matrix]
    slope = with_y[0] / matrix[0][0]
    unexplained = sum(slopes[i] * with_y[i] for i in indices) - slope * with_y[0]
    height = line.height + sum(slopes[i] * means[i] for i in indices) - slope * means[0]
    scatter_variance = line.scatter_variance + namespace(unexplained).maximum(unexplained, 0)
    return Line(height, slope, scatter_variance, means[0], matrix[0][0]), determinant, distance


def moments(line: Line, pairs: Pairs) -> Moments:
    """For a line in x alone."""
    covariance = -line.slope * pairs.x_variance
    vertical_variance = line.scatter_variance + pairs.y_variance
    residual_variance = vertical_variance - line.slope * covariance
    from_errors = pairs.x_variance * vertical_variance
    if pairs.covariance is not None:
        covariance = covariance + pairs.covariance
        residual_variance = residual_variance - 2 * line.slope * pairs.covariance
        from_errors = from_errors - pairs.covariance**2
    return Moments(
        line.slope,
        pairs.x - line.true_x_mean,
        pairs.y - line.height - line.slope * pairs.x,
        line.true_x_variance + pairs.x_variance,
        covariance,
        residual_variance,
        line.true_x_variance * residual_variance + from_errors,
    )


def _measured(row: Moments, spread: tuple[Array, Array, Array] | None) -> tuple[Array, Array]:
    offset_square, product, residual_square = (
        row.offset**2,
        row.offset * row.residual,
        row.residual**2,
    )
    if spread is not None:
        xx, xy, yy = spread
        offset_square += xx
        product += xy - row.slope * xx
        residual_square += yy - row.slope * (2 * xy - row.slope * xx)
    distance = (
        row.residual_variance * offset_square
        - 2 * row.covariance * product
        + row.offset_variance * residual_square
    )
    return row.determinant, distance * (1 / row.determinant)


def _one_limit(
    measured: Array,
    variance: Array,
    limited: Array,
    covariance: Array,
    determinant: Array,
    sign: Array,
) -> tuple[Array, Array]:
    """The measured axis's density, times the chance that the other lies past its limit."""
    score = (limited * variance - covariance * measured) * inverse_root(determinant * variance)
    factor, distance = normal_cdf(sign * score)
    return variance * (1 / factor) ** 2, measured**2 * (1 / variance) + distance


def corner(row: Moments, x_sign: Array, y_sign: Array) -> tuple[Array, Array, Array, Array]:
    """For limits on both axes, the arguments of the bivariate normal's distribution function."""
    rise, rise_variance, with_x = row.rise
    per_x, per_y = x_sign * inverse_root(row.offset_variance), y_sign * inverse_root(rise_variance)
    complement = namespace(rise).sqrt(row.determinant) * abs(per_x * per_y)
    scores = (row.offset * per_x, rise * per_y, with_x * per_x * per_y, complement)
    return tuple(namespace(rise).broadcast_arrays(*scores))


def determinant_and_distance(line: Line, pairs: Pairs) -> tuple[Array, Array]:
    """The density is exp(-distance / 2) / sqrt(determinant), but for a power of 2 pi.

    Every row must be a limit on an axis, unless that axis's limit is None.
    """
    line, others_determinant, others_distance = given_others(line, pairs)
    row = moments(line, pairs)
    if pairs.x_limit is None and pairs.y_limit is None:
        determinant, distance = _measured(row, pairs.spread)
    elif pairs.x_limit is None:
        determinant, distance = _one_limit(
            row.offset,
            row.offset_variance,
            row.residual,
            row.covariance,
            row.determinant,
            pairs.y_limit,
        )
    elif pairs.y_limit is None:
        rise, variance, with_x = row.rise
        determinant, distance = _one_limit(
            rise, variance, row.offset, with_x, row.determinant, pairs.x_limit
        )
    else:
        distance = -2 * log_bivariate_normal_cdf(*corner(row, pairs.x_limit, pairs.y_limit))
        determinant = namespace(distance).ones_like(distance)
    return determinant * others_determinant, distance + others_distance


def log_constant(pairs: Pairs) -> float:
    """The power of 2 pi that `determinant_and_distance` leaves out, for one row."""
    measured = len(pairs.others) + (pairs.x_limit is None) + (pairs.y_limit is None)
    return -0.5 * LOG_TWO_PI * measured


def at_nodes(line: Line, nodes: Nodes | None) -> tuple[Line, Array]:
    """The line and the log weight over (component, node, ...rows).

    The line's arrays must have those axes already, if only with a length of one.
    """
    log_weight = 0.0 if line.log_weight is None else line.log_weight
    if nodes is None:
        return line, log_weight
    along_nodes = (slice(None),) + (None,) * (line.slope.ndim - 2)
    if nodes.inflation is not None:
        line = line._replace(scatter_variance=line.scatter_variance * nodes.inflation[along_nodes])
    if nodes.shift is not None:
        line = line._replace(height=line.height + line.slope * nodes.shift[along_nodes])
    return line, log_weight + nodes.log_weight[along_nodes]


def shares(line: Line, pairs: Pairs, nodes: Nodes | None) -> tuple[Array, Array]:
    """Each component's and node's part of a row's density, over a common factor; and its log."""
    line, log_weight = at_nodes(line, nodes)
    determinant, distance = determinant_and_distance(line, pairs)
    exponent = log_weight - 0.5 * distance
    xp, largest = namespace(exponent), constant(exponent).max(axis=(0, 1))
    return xp.exp(exponent - largest) * inverse_root(determinant), largest + log_constant(pairs)


def log_likelihood(line: Line, pairs: Pairs, nodes: Nodes | None = None) -> Array:
    """The log density of rows that are all of one kind. The line is as for `at_nodes`."""
    parts, log_factor = shares(line, pairs, nodes)
    return namespace(parts).log(parts.sum(axis=(0, 1))) + log_factor


def kinds(pairs: Pairs) -> list[tuple[Array, Pairs]]:
    """Each pattern of limits that rows may have: where they have it, and all rows as if so."""
    found = [(True, pairs)]
    for name in ("x_limit", "y_limit"):
        if (limit := getattr(pairs, name)) is not None:
            sign = namespace(limit).where(limit == 0, 1.0, limit)
            options: tuple[Array, ...] = ((limit == 0, None), (limit != 0, sign))
            found = [
                (where & has, rows._replace(**{name: value}))
                for where, rows in found
                for has, value in options
            ]
    return found
