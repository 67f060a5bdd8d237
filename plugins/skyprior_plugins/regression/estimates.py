"""Rough moment estimates for each group, in NumPy.

They only shape the change of variables: a poor estimate slows sampling but cannot bias it.
"""

from typing import NamedTuple

import numpy as np

from skyprior.lazy import Array
from skyprior_plugins.regression.likelihood import Line, Pairs, Predictor

_REWEIGHTINGS = 3
_FIRM_DETECTION = 12.0
"""The log likelihood ratio, against an sd of zero, at which rows get half their weight."""

_BORROWED_ROWS = 2
"""Each group's estimates lean on the pooled ones by this many rows, so that all are finite."""


class Spread(NamedTuple):
    """What rows say about an intrinsic variance: `total` estimates it plus `error`.

    `guess` is a guess at it, `log_guess` the log of that sd, and `curvature` the log's precision.
    `weight` is the same, discounted if the sd may be zero. The likelihood falls steeply above
    the log sd `wall`.
    """

    freedom: Array
    total: Array
    error: Array
    guess: Array
    log_guess: Array
    curvature: Array
    weight: Array
    wall: Array

    @classmethod
    def of(cls, freedom: Array, total: Array, error: Array) -> "Spread":
        """The guess stays above zero even where the errors explain all of the variance."""
        excess = np.maximum(total - error, 0)
        guess = np.hypot(excess, 0.5 * error * np.sqrt(2 / (freedom + 1)))
        share = guess / (guess + error)
        detection = 0.5 * freedom * (excess / error - np.log1p(excess / error))
        curvature = 2 * freedom * share**2
        weight = curvature * detection**2 / (detection**2 + _FIRM_DETECTION**2)
        wall = 0.5 * np.log(
            np.maximum(total, error) * np.exp(3 * np.sqrt(2 / (freedom + 0.1))) - error
        )
        return cls(freedom, total, error, guess, 0.5 * np.log(guess), curvature, weight, wall)

    def log_likelihood(self, log_sd: Array) -> Array:
        """The rows' log likelihood, as if they shared one error."""
        variance = np.exp(2 * log_sd) + self.error
        return -0.5 * self.freedom * (np.log(variance) + self.total / variance)


class Estimates(NamedTuple):
    """Weighted moments of each group. Arrays over predictors have those as their first axes.

    `spread` has a row for the scatter, and then one for each predictor's true sd.
    """

    spread: Spread
    rows: Array
    true_means: Array
    slopes: Array
    x_means: Array
    y_mean: Array
    xx: Array
    xy: Array

    def line(self) -> Line:
        """A rough line for each group."""
        guess, height = self.spread.guess, self.y_mean - np.sum(self.slopes * self.x_means, axis=0)
        others = [
            Predictor(self.slopes[i], self.true_means[i], (*[0 * height] * i, guess[i + 1]))
            for i in range(1, len(self.slopes))
        ]
        return Line(height, self.slopes[0], guess[0], self.true_means[0], guess[1], tuple(others))

    def own_coefficients(
        self, anchors: list[Array], units: list[Array]
    ) -> list[tuple[Array, Array]]:
        """Each group's true-x means, height at the anchors, and slopes; with their variances."""
        guess, error = self.spread.guess, self.spread.error
        y_variance, *x_variances = (guess + error) / self.rows
        reliability, unit = (guess / (guess + error))[1:].T, np.array(units)
        leverage = self.xx.T * reliability[:, None] * reliability[..., None]
        covariance = np.linalg.inv(
            leverage / y_variance[:, None, None] + np.diag((10 * unit) ** -2)
        )
        slopes = (covariance @ (reliability * self.xy.T / y_variance[:, None])[..., None])[..., 0]
        slope_variances, levers = (
            np.diagonal(covariance, axis1=1, axis2=2),
            self.x_means.T - anchors,
        )
        # The population pins a slope down where a group's own rows cannot.
        pooled = 1 / (1 / slope_variances + (0.3 * unit) ** -2)
        height = self.y_mean - np.sum(self.slopes.T * levers, axis=1)
        return [
            *zip(self.true_means, x_variances, strict=True),
            (height, y_variance + np.sum(levers**2 * pooled, axis=1)),
            *zip(slopes.T, slope_variances.T, strict=True),
        ]


class Groups:
    """Sums and means by group. The last few groups may be padding, with no rows."""

    def __init__(self, index: Array, count: int) -> None:
        self.index, self.rows = index, np.bincount(index, minlength=count)

    def totals(self, values: Array) -> Array:
        """Sum over the first axis, which becomes the groups."""
        columns = values.reshape(len(values), -1).T
        sums = [np.bincount(self.index, column, len(self.rows)) for column in columns]
        return np.transpose(sums).reshape(-1, *values.shape[1:])

    def mean(self, values: Array, weights: Array) -> Array:
        """Weighted means; padding gets the overall one."""
        weights = weights.reshape(-1, *[1] * (values.ndim - 1))
        sums, total = self.totals(values * weights), self.totals(weights)
        return np.where(total > 0, sums / np.maximum(total, 1e-300), sums.sum(axis=0) / total.sum())

    def spread(
        self, residual: Array, error: Array, weights: Array, worth: Array, fitted: int, floor: float
    ) -> Spread:
        """One step of weighted maximum likelihood for the variance beyond the errors."""
        freedom = np.maximum(self.rows - fitted, 0)
        squares = residual**2 * (self.rows / np.maximum(freedom, 1))[self.index]
        typical_error = self.mean(error, weights**2) + 1e-12 * floor
        observed = self.mean(squares, weights**2)
        effective = self.totals(weights) ** 2 / np.maximum(
            self.totals(weights**2) * self.rows, 1e-300
        )
        freedom = freedom * effective * self.mean(worth, weights)
        pooled = np.average(observed - typical_error, weights=freedom) if freedom.any() else floor
        total = freedom * observed + 0.1 * (max(pooled, 1e-12 * floor) + typical_error)
        return Spread.of(freedom, total / (freedom + 0.1), typical_error)


def _solve(matrices: Array, vectors: Array) -> Array:
    return np.linalg.solve(matrices, vectors[..., None])[..., 0]


def _slopes(
    rows: Array, xx: Array, xy: Array, shared: Array, reliability: Array, ridge: Array
) -> tuple[Array, Array]:
    """The slopes on the observed and on the true predictors. `shared` is the errors' covariance."""
    borrowed = _BORROWED_ROWS * np.average(xx, axis=0, weights=rows) + ridge
    pooled = _solve(np.tensordot(rows, xx, 1) + borrowed, rows @ xy)
    total, moment = rows[:, None, None] * xx + borrowed, rows[:, None] * xy + borrowed @ pooled
    noise = total * np.eye(len(ridge)) * (1 - reliability[:, None])
    largest = np.abs(np.linalg.eigvals(np.linalg.solve(total, noise))).max(axis=1)
    noise *= (0.9 / np.maximum(largest, 0.9))[:, None, None]
    return _solve(total, moment), _solve(
        total - noise, moment - (rows[:, None] + _BORROWED_ROWS) * shared
    )


def estimate(groups: Groups, pairs: Pairs, worth: Array, units: list[float]) -> Estimates:
    """From rows with no limits. `units` are each predictor's scale, and then y's."""
    x, x_variance = np.transpose([(pairs.x, pairs.x_variance), *pairs.others], (1, 2, 0))
    covariance = np.zeros_like(x)
    covariance[:, 0] = 0.0 if pairs.covariance is None else pairs.covariance
    index, size, scales = groups.index, x.shape[1], np.square(units)
    ridge = 1e-12 * np.diag(scales[:-1])
    x_weights, weights = np.ones_like(x).T, np.ones(len(x))
    for _ in range(_REWEIGHTINGS):
        true_means = np.array([groups.mean(*each) for each in zip(x.T, x_weights, strict=True)])
        x_spreads = [
            groups.spread(
                x[:, i] - true_means[i, index], x_variance[:, i], x_weights[i], worth, 1, scales[i]
            )
            for i in range(size)
        ]
        guess, error = np.transpose([(each.guess, each.error) for each in x_spreads], (1, 2, 0))
        x_weights, reliability = (
            (scales[:-1] / (guess[index] + x_variance)).T,
            guess / (guess + error),
        )

        x_means, y_mean = groups.mean(x, weights), groups.mean(pairs.y, weights)
        dx, dy = x - x_means[index], pairs.y - y_mean[index]
        xx, xy = (
            groups.mean(dx[:, None] * dx[..., None], weights),
            groups.mean(dx * dy[:, None], weights),
        )
        shared = groups.mean(covariance, weights)
        apparent, slopes = _slopes(groups.rows, xx, xy, shared, reliability, ridge)

        from_x = (slopes * apparent)[index] * x_variance - (slopes + apparent)[index] * covariance
        y_error = np.maximum(pairs.y_variance + from_x.sum(axis=1), 0)
        residual = dy - np.sum(_solve(xx + ridge, xy)[index] * dx, axis=1)
        y_spread = groups.spread(residual, y_error, weights, worth, 1 + size, scales[-1])
        weights = scales[-1] / (y_spread.guess[index] + y_error)
    rows = groups.totals(weights * worth) * (y_spread.guess + y_spread.error) / scales[-1]
    # The conditionals scale each predictor by its own reliability, which misses their mixing.
    mixing = (xx * (1 - np.eye(size)) @ ((reliability - 1) * slopes)[..., None])[..., 0]
    spread = Spread(*np.stack([y_spread, *x_spreads], axis=1))
    return Estimates(
        spread, rows, true_means, slopes.T, x_means.T, y_mean, xx.T, (xy - shared + mixing).T
    )
