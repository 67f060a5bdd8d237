"""Smooth monotone maps that give a standard normal another distribution's quantiles."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from skyprior.lazy import Array, jax, namespace

_SPACING = 1.25
_KNOTS = _SPACING * np.arange(-1, 2)
_ROUNDING = 0.5
PROBABILITIES = np.array([NormalDist().cdf(z) for z in _SPACING * np.arange(-2, 3)])
"""The quantiles that a warp is fitted to."""


class Warp(NamedTuple):
    """Straight segments with rounded corners. `log_slopes` has one segment in each row."""

    median: Array
    log_slopes: Array

    @classmethod
    def through(cls, quantiles: Array) -> "Warp":
        """From the quantiles at PROBABILITIES, along the last axis."""
        slopes = np.maximum(np.diff(quantiles), 1e-6) / _SPACING
        return cls(quantiles[..., 2], np.moveaxis(np.log(slopes), -1, 0))

    def __call__(self, free: Array) -> tuple[Array, Array]:
        """The warped coordinate, and its slope."""
        xp = namespace(free)
        slopes = xp.unstack(xp.exp(self.log_slopes))
        corners, steps = (xp.unstack(part) for part in ramp(xp.stack([free - k for k in _KNOTS])))
        value, slope = self.median + slopes[0] * free, slopes[0]
        for i, at_median in enumerate(ramp(-_KNOTS)[0]):
            value = value + (slopes[i + 1] - slopes[i]) * (corners[i] - at_median)
            slope = slope + (slopes[i + 1] - slopes[i]) * steps[i]
        return value, slope


def ramp(x: Array) -> tuple[Array, Array]:
    """max(x, 0) with its corner rounded, and its slope. Cheaper than a softplus."""
    square = x**2 + _ROUNDING**2
    inverse = inverse_root(square)
    return 0.5 * (x + square * inverse), 0.5 * (1 + x * inverse)


def inverse_root(x: Array) -> Array:
    """x ** -0.5, without the cost of a general power in the gradient."""
    return x**-0.5 if namespace(x) is np else jax.lax.rsqrt(x)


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
