"""Rough moment estimates for each group, in NumPy.

They only shape the change of variables: a poor estimate slows sampling but cannot bias it.
"""

from typing import NamedTuple

import numpy as np

from skyprior.lazy import Array
from skyprior_plugins.regression.likelihood import Line, Pairs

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
    """Weighted moments of each group, with its rough line.

    `spread` has a row for the scatter and a row for the true-x sd.
    """

    line: Line
    spread: Spread
    rows: Array
    x_mean: Array
    y_mean: Array
    xx: Array
    xy: Array

    def own_coefficients(self, anchor: Array, slope_unit: Array) -> list[tuple[Array, Array]]:
        """Each group's true-x mean, height at `anchor` and slope, with their variances."""
        y_variance, x_variance = (self.spread.guess + self.spread.error) / self.rows
        reliability = self.spread.guess[1] / (self.spread.guess[1] + self.spread.error[1])
        leverage = reliability**2 * self.xx + y_variance / (10 * slope_unit) ** 2
        slope_variance = y_variance / leverage
        slope, lever = reliability * self.xy / leverage, self.x_mean - anchor
        # The population pins a slope down where a group's own rows cannot.
        pooled = 1 / (1 / slope_variance + (0.3 * slope_unit) ** -2)
        return [
            (self.line.true_x_mean, x_variance),
            (self.y_mean - self.line.slope * lever, y_variance + lever**2 * pooled),
            (slope, slope_variance),
        ]


class _Groups:
    def __init__(self, group: Array, count: int) -> None:
        self.index, self._count = group, count
        self.rows = np.bincount(group, minlength=count)

    def sum(self, values: Array) -> Array:
        return np.bincount(self.index, values, self._count)

    def mean(self, values: Array, weights: Array) -> Array:
        """Weighted means; padding groups, which have no rows, get the overall one."""
        overall = np.full(self._count, np.average(values, weights=weights))
        return np.divide(
            self.sum(values * weights), self.sum(weights), overall, where=self.rows > 0
        )

    def spread(
        self, residual: Array, error: Array, weights: Array, fitted: int, floor: float
    ) -> Spread:
        """One step of weighted maximum likelihood for the variance beyond the errors."""
        freedom = np.maximum(self.rows - fitted, 0)
        squares = residual**2 * (self.rows / np.maximum(freedom, 1))[self.index]
        typical_error = self.mean(error, weights**2) + 1e-12 * floor
        observed = self.mean(squares, weights**2)
        freedom = freedom * np.divide(
            self.sum(weights) ** 2,
            self.sum(weights**2) * self.rows,
            np.zeros(self._count),
            where=self.rows > 0,
        )
        pooled = np.average(observed - typical_error, weights=freedom) if freedom.any() else floor
        total = freedom * observed + 0.1 * (max(pooled, 1e-12 * floor) + typical_error)
        total /= freedom + 0.1
        return Spread.of(freedom, total, typical_error)


def estimate(group: Array, count: int, pairs: Pairs, x_unit: float, y_unit: float) -> Estimates:
    """Estimates for `count` groups, of which the last few may be padding."""
    groups = _Groups(group, count)
    x_weights = weights = np.ones(len(group))
    for _ in range(_REWEIGHTINGS):
        true_x_mean = groups.mean(pairs.x, x_weights)
        offset = pairs.x - true_x_mean[group]
        x_spread = groups.spread(offset, pairs.x_variance, x_weights, 1, x_unit**2)
        x_weights = x_unit**2 / (x_spread.guess[group] + pairs.x_variance)
        reliability = x_spread.guess / (x_spread.guess + x_spread.error)

        x_mean, y_mean = groups.mean(pairs.x, weights), groups.mean(pairs.y, weights)
        dx, dy = pairs.x - x_mean[group], pairs.y - y_mean[group]
        xx, xy = groups.mean(dx * dx, weights), groups.mean(dx * dy, weights)
        borrowed = _BORROWED_ROWS * np.average(xx, weights=groups.rows) + 1e-12 * x_unit**2
        pooled_slope = np.sum(groups.rows * xy) / (np.sum(groups.rows * xx) + borrowed)
        apparent = (groups.rows * xy + borrowed * pooled_slope) / (groups.rows * xx + borrowed)
        slope = apparent / np.maximum(reliability, 0.1)

        own_slope = np.divide(xy, xx, apparent.copy(), where=xx > 1e-12 * x_unit**2)
        error = pairs.y_variance + (slope * apparent)[group] * pairs.x_variance
        y_spread = groups.spread(dy - own_slope[group] * dx, error, weights, 2, y_unit**2)
        weights = y_unit**2 / (y_spread.guess[group] + error)
    line = Line(y_mean - slope * x_mean, slope, y_spread.guess, true_x_mean, x_spread.guess)
    rows = groups.sum(weights) * (y_spread.guess + y_spread.error) / y_unit**2
    spread = Spread(*np.stack([y_spread, x_spread], axis=1))
    return Estimates(line, spread, rows, x_mean, y_mean, xx, xy)
