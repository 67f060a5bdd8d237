"""Smooth monotone maps that give a standard normal another distribution's quantiles."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from skyprior.lazy import Array, namespace

_SPACING = 1.25
_KNOTS = _SPACING * np.arange(-1, 2)
_ROUNDING = 0.5
PROBABILITIES = np.array([NormalDist().cdf(z) for z in _SPACING * np.arange(-2, 3)])
"""The quantiles that a warp is fitted to."""


class Warp(NamedTuple):
    """Straight segments with rounded corners. `log_slopes` has one segment on each last index."""

    median: Array
    log_slopes: Array

    @classmethod
    def through(cls, quantiles: Array) -> "Warp":
        """From the quantiles at PROBABILITIES, along the last axis."""
        return cls(quantiles[..., 2], np.log(np.maximum(np.diff(quantiles), 1e-6) / _SPACING))

    def __call__(self, free: Array) -> tuple[Array, Array]:
        """The warped coordinate, and its slope."""
        xp = namespace(free)
        slopes = xp.exp(self.log_slopes)
        bends, mean_slope = xp.diff(slopes) / 2, (slopes[..., 0] + slopes[..., -1]) / 2
        distance = free[..., None] - _KNOTS
        square = distance**2 + _ROUNDING**2
        inverse = square**-0.5
        value = xp.sum(bends * (square * inverse - np.hypot(_KNOTS, _ROUNDING)), axis=-1)
        slope = xp.sum(bends * distance * inverse, axis=-1)
        return self.median + mean_slope * free + value, mean_slope + slope


def grid_quantiles(edges: Array, log_mass: Array) -> Array:
    """The quantiles at PROBABILITIES of masses spread evenly between edges, on the last axis."""
    mass = np.exp(log_mass - log_mass.max(axis=-1, keepdims=True)) + 1e-200
    mass /= mass.sum(axis=-1, keepdims=True)
    below = np.cumsum(mass, axis=-1) - mass
    quantiles = [
        edges[..., 0] + np.sum(np.diff(edges) * np.clip((p - below) / mass, 0, 1), axis=-1)
        for p in PROBABILITIES
    ]
    return np.stack(quantiles, axis=-1)


def trial_points(dimensions: int) -> tuple[Array, Array]:
    """Points spread wider than a standard normal, and weights that favour the middle."""
    rng = np.random.default_rng(0)
    free = np.transpose([rng.permutation(np.linspace(-3.2, 3.2, 64)) for _ in range(dimensions)])
    return free, np.exp(-(free**2) / 6)


def powers(free: Array, degree: int) -> list[Array]:
    """Powers of a coordinate that levels off, so that a polynomial stays tame in the tails."""
    bent = namespace(free).tanh(free / 3)
    return [bent**power for power in range(1, degree + 1)]


def least_squares(features: Array, targets: Array, weights: Array) -> Array:
    """The coefficients of each feature, for targets of any trailing shape."""
    flat = np.nan_to_num(targets.reshape(len(targets), -1), posinf=0, neginf=0)
    fitted = np.linalg.lstsq(weights[:, None] * features, weights[:, None] * flat)[0]
    return fitted.reshape(-1, *targets.shape[1:])
