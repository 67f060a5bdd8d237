"""The likelihood of observed pairs, with the true values integrated out.

Equations 6-9 of Shetty et al. 2013 are all Gaussian, so given its group's line an observed pair
is bivariate normal. It is written here in x and the residual from the line, which spares the
determinant a cancellation when the scatter is small.
"""

import math
from typing import NamedTuple

from skyprior.lazy import Array, Arrays, jnp

LOG_TWO_PI = math.log(2 * math.pi)


class Line(NamedTuple):
    """One group's parameters. `height` is the line's y where x is zero."""

    height: Array
    slope: Array
    scatter_variance: Array
    true_x_mean: Array
    true_x_variance: Array


class Pairs(NamedTuple):
    """Observed pairs and their error variances.

    One entry may stand for several rows that share their errors. Then x and y are their means,
    and `spread` holds their variances and covariance: xx, xy, yy.
    """

    x: Array
    y: Array
    x_variance: Array
    y_variance: Array
    spread: tuple[Array, Array, Array] | None = None


def determinant_and_distance(line: Line, pairs: Pairs) -> tuple[Array, Array]:
    """The covariance's determinant, and the mean squared Mahalanobis distance."""
    offset = pairs.x - line.true_x_mean
    residual = pairs.y - line.height - line.slope * pairs.x
    covariance = -line.slope * pairs.x_variance
    offset_variance = line.true_x_variance + pairs.x_variance
    vertical_variance = line.scatter_variance + pairs.y_variance
    from_x_error = -line.slope * covariance
    determinant = offset_variance * vertical_variance + line.true_x_variance * from_x_error

    offset_square, product, residual_square = offset**2, offset * residual, residual**2
    if pairs.spread is not None:
        xx, xy, yy = pairs.spread
        offset_square += xx
        product += xy - line.slope * xx
        residual_square += yy - line.slope * (2 * xy - line.slope * xx)
    distance = (
        (vertical_variance + from_x_error) * offset_square
        - 2 * covariance * product
        + offset_variance * residual_square
    )
    return determinant, distance * (1 / determinant)


def log_likelihood(line: Line, pairs: Pairs) -> Array:
    """The log density of each pair."""
    determinant, distance = determinant_and_distance(line, pairs)
    return -LOG_TWO_PI - 0.5 * (jnp.log(determinant) + distance)


def centred_pairs(data: Arrays) -> Pairs:
    """The rows, with x measured from the centre of the data."""
    x_error = data["x_err"] if "x_err" in data else 0 * data["x"]
    return Pairs(data["x"] - data["x_centre"], data["y"], x_error**2, data["y_err"] ** 2)


def height(params: Arrays, data: Arrays, suffix: str = "") -> Array:
    """A line's y at the centre of the data, from whichever of its handles was sampled."""
    if f"height{suffix}" in params:
        return params[f"height{suffix}"]
    return params[f"intercept{suffix}"] - params[f"slope{suffix}"] * pivot_offset(data)


def intercept(params: Arrays, data: Arrays, suffix: str = "") -> Array:
    """A line's y at the pivot."""
    if f"intercept{suffix}" in params:
        return params[f"intercept{suffix}"]
    return params[f"height{suffix}"] + params[f"slope{suffix}"] * pivot_offset(data)


def pivot_offset(data: Arrays) -> Array:
    """The pivot, measured from the centre of the data."""
    return data["pivot"] - data["x_centre"]


def centred_line(params: Arrays, data: Arrays) -> Line:
    """The line of each group, with x measured from the centre of the data."""
    return Line(
        height(params, data),
        params["slope"],
        params["scatter"] ** 2,
        params["true_x_mean"] - data["x_centre"],
        params["true_x_sd"] ** 2,
    )
