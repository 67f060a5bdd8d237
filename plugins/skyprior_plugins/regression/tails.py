"""Gaussian probabilities that stay accurate far into the tails, in NumPy and in JAX.

XLA vectorises exponentials and arithmetic but not logarithms, so `log_ndtr` costs ten times what
these do. They are tested against it.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from skyprior.lazy import Array, jax, namespace

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)
_ROOT_TWO_PI = math.sqrt(2 * math.pi)
_KNEE, _DEGREE = 4.0, 16


def _with_slopes(slopes: Callable[..., tuple[Array, ...]]) -> Callable[..., Any]:
    """Give a function its exact derivatives, from its value and its arguments."""

    def decorate(function: Callable[..., Array]) -> Callable[..., Array]:
        def change(arguments: Any, changes: Any) -> tuple[Array, Array]:
            value = function(*arguments)
            return value, sum(
                a * b for a, b in zip(slopes(value, *arguments), changes, strict=True)
            )

        @functools.wraps(function)
        def dispatch(*arguments: Array) -> Array:
            if namespace(arguments[0]) is np:
                return function(*arguments)
            traced = jax.custom_jvp(function)
            traced.defjvp(change)
            return traced(*arguments)

        return dispatch

    return decorate


@functools.cache
def _coefficients() -> Array:
    """Of the polynomial in (x - knee) / (x + knee) that gives (x + knee) * scaled_tail(x)."""

    def exact(mapped: Array) -> Array:
        x = _KNEE * (1 + mapped) / (1 - mapped)
        fraction = x
        for depth in range(80, 0, -1):  # Laplace's continued fraction.
            fraction = x + depth / fraction
        near = [
            math.erfc(each / math.sqrt(2)) / 2 * math.exp(each**2 / 2) for each in np.minimum(x, 5)
        ]
        return (x + _KNEE) * np.where(x < 5, near, 1 / (_ROOT_TWO_PI * fraction))

    chebyshev = np.polynomial.chebyshev
    return chebyshev.cheb2poly(chebyshev.chebinterpolate(exact, _DEGREE))


@_with_slopes(lambda value, x: (x * value - 1 / _ROOT_TWO_PI,))
def _scaled_tail(x: Array) -> Array:
    """exp(x ** 2 / 2) times the chance that a standard normal is above x, for x >= 0."""
    inverse = 1 / (x + _KNEE)
    value = 0.0
    for coefficient in reversed(_coefficients().tolist()):
        value = value * ((x - _KNEE) * inverse) + coefficient
    return value * inverse


def normal_cdf(x: Array) -> tuple[Array, Array]:
    """The chance that a standard normal is below x, as factor * exp(-distance / 2)."""
    xp = namespace(x)
    is_low = x < 0
    tail = _scaled_tail(xp.where(is_low, -x, x))
    return xp.where(is_low, tail, 1 - tail * xp.exp(-0.5 * x**2)), xp.where(is_low, x**2, 0.0)


def _corner_slopes(
    value: Array, a: Array, b: Array, correlation: Array, complement: Array
) -> tuple[Array, ...]:
    xp = namespace(a)

    def along(own: Array, other: Array) -> Array:
        factor, distance = normal_cdf((other - correlation * own) / complement)
        return factor * xp.exp(-0.5 * (own**2 + distance) - value) / _ROOT_TWO_PI

    exponent = -0.5 * (a**2 + ((b - correlation * a) / complement) ** 2)
    # The complement follows from the correlation, which carries the slope of both.
    return along(a, b), along(b, a), xp.exp(exponent - value) / (2 * math.pi * complement), 0.0


@_with_slopes(_corner_slopes)
def log_bivariate_normal_cdf(a: Array, b: Array, correlation: Array, complement: Array) -> Array:
    """The log of the chance that two standard normals are below a and b.

    `complement` is sqrt(1 - correlation ** 2). The chance is its value at a correlation of 0 or
    -1, plus an integral from there (Drezner & Wesolowsky 1990). Every term is positive, so
    nothing cancels. The variable is tan(angle / 2), where the correlation is sin(angle).
    """
    xp = namespace(a)
    is_negative = correlation < 0
    lesser, lesser_distance = normal_cdf(xp.minimum(a, b))
    other, other_distance = normal_cdf(xp.where(is_negative, -1, 1) * xp.maximum(a, b))
    excluded = other * xp.exp(xp.minimum(0.5 * (lesser_distance - other_distance), 700))
    start = xp.where(is_negative, xp.maximum(lesser - excluded, 0), lesser * other)
    start_distance = lesser_distance + xp.where(is_negative, 0.0, other_distance)

    first, last = xp.where(is_negative, -1.0, 0.0), correlation / (1 + complement)
    peak = xp.clip(a * b / (xp.maximum(a**2, b**2) + 1e-100), first, correlation)
    nearest = a**2 + (b - peak * a) ** 2 / xp.maximum(1 - peak**2, complement**2 * 1e-12)
    nearest = xp.where(start > 0, xp.minimum(nearest, start_distance), nearest)
    total = start * xp.exp(0.5 * xp.minimum(nearest - start_distance, 0))
    for node, weight in zip(((1 + _NODES) / 2).tolist(), _WEIGHTS.tolist(), strict=True):
        # The integrand changes fastest at its upper end, so the nodes crowd towards it.
        tangent = last - (last - first) * node**2
        above, below = 1 + tangent**2, xp.maximum(1 - tangent**2, 1e-100)
        inverse = 1 / (above * below)
        distance = a**2 + ((b * above - 2 * tangent * a) * above * inverse) ** 2
        height = xp.exp(0.5 * xp.minimum(nearest - distance, 0)) * below * inverse
        total = total + (last - first) * (weight * node / math.pi) * height
    return xp.log(total + 1e-300) - 0.5 * nearest


def constant(x: Array) -> Array:
    """x, with no gradient: for a factor that is taken out of a sum and put back."""
    return x if namespace(x) is np else jax.lax.stop_gradient(x)
