"""Turn standard normal coordinates into parameters, one approximate conditional at a time."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from skyprior import Parameter
from skyprior.lazy import Array, Arrays, jnp

Matrix = list[list[Array]]
"""A small matrix whose entries are arrays over groups. Unrolled, its algebra fuses well."""

_NORMAL_INTERQUARTILE_RANGE = 1.349


class Belief(NamedTuple):
    """A parameter's bounds, and its prior as a Gaussian (in the log, if it is positive)."""

    lower: Array
    upper: Array
    centre: Array
    precision: Array

    @classmethod
    def of(cls, parameter: Parameter, positive: bool, fallback: float) -> "Belief":
        """`fallback` is a typical size, for an improper prior."""
        centre, width = (math.log(fallback), 3.0) if positive else (0.0, 1e3 * fallback)
        if parameter.prior is not None and parameter.prior.proper:
            quartiles = parameter.prior.quartiles()
            low, centre, high = np.log(np.clip(quartiles, 1e-150, 1e150)) if positive else quartiles
            width = max((high - low) / _NORMAL_INTERQUARTILE_RANGE, 1e-150)
        return cls(*(np.asarray(x, float) for x in (*parameter.support, centre, width**-2)))


class Placer:
    """Hands out the coordinates of a position, and collects the parameters and the Jacobian."""

    def __init__(self, position: Array, data: Arrays, bounded: Mapping[str, tuple[bool, bool]]):
        self.params: Arrays = {}
        self.beliefs: dict[str, Belief] = data["beliefs"]
        self._position, self._bounded, self._used = position, bounded, 0
        self._is_group = data["is_group"]
        self._shared_log_slope, self._group_log_slope = 0.0, 0.0

    @property
    def log_jacobian(self) -> Array:
        """Padding groups have no density of their own, so they are given a standard normal."""
        return self._shared_log_slope + jnp.sum(self._group_log_slope)

    def _take(self, count: int) -> Array:
        self._used += count
        return self._position[self._used - count : self._used]

    def by_group(self, loc: Array, scale: Array, log: bool = False) -> Array:
        """One value for each group, which is Gaussian (or its log is) under a standard normal."""
        free = self._take(len(self._is_group))
        value = jnp.where(self._is_group, loc + scale * free, loc)
        log_slope = jnp.log(scale) + (value if log else 0.0)
        padding = -0.5 * (free**2 + math.log(2 * math.pi))
        self._group_log_slope += jnp.where(self._is_group, log_slope, padding)
        return jnp.exp(value) if log else value

    def real(self, name: str, loc: Array, scale: Array) -> Array:
        """A parameter that is Gaussian, until it nears a bound of its prior."""
        belief = self.beliefs[name]
        self.params[name] = self._squeezed(name, loc, scale, belief.lower, belief.upper)
        return self.params[name]

    def positive(self, name: str, knee: Array, loc: Array, scale: Array) -> Array:
        """A standard deviation, Gaussian in asinh(value / knee).

        Data can tell it from zero only above about the knee. In its log the likelihood would
        rise there as a wall, which makes NUTS diverge.
        """
        belief = self.beliefs[name]
        ends = (jnp.arcsinh(end / knee) for end in (belief.lower, belief.upper))
        angle = self._squeezed(name, loc, scale, *ends)
        self._shared_log_slope += jnp.log(knee * jnp.cosh(angle))
        self.params[name] = knee * jnp.sinh(angle)
        return self.params[name]

    def _squeezed(self, name: str, loc: Array, scale: Array, lower: Array, upper: Array) -> Array:
        free = self._take(1)[0]
        has_lower, has_upper = self._bounded[name]
        self._shared_log_slope += jnp.log(scale)
        if not has_lower and not has_upper:
            return loc + scale * free
        sign, end = (1, lower) if has_lower else (-1, upper)
        room = (upper - lower) / scale if has_lower and has_upper else None
        depth = jnp.clip(sign * (loc - end) / scale, 0, room) + sign * free
        inside = jnp.logaddexp(0.0, depth)
        self._shared_log_slope += depth - inside
        if room is not None:
            beyond = jnp.logaddexp(0.0, depth - room)
            self._shared_log_slope += jnp.log(-jnp.expm1(-room)) - beyond
            return jnp.clip(lower + scale * (inside - beyond), lower, upper)
        return end + sign * scale * inside


def cholesky(matrix: Matrix) -> Matrix:
    """The lower-triangular factor."""
    factor: Matrix = []
    for i, row in enumerate(matrix):
        factor.append([])
        for j in range(i + 1):
            rest = row[j] - sum(factor[i][k] * factor[j][k] for k in range(j))
            factor[i].append(jnp.sqrt(rest) if i == j else rest / factor[j][j])
    return factor


def solve_lower(factor: Matrix, vector: Sequence[Array]) -> list[Array]:
    """Forward substitution."""
    solved: list[Array] = []
    for i, row in enumerate(factor):
        solved.append((vector[i] - sum(row[k] * solved[k] for k in range(i))) / row[i])
    return solved


def conditional(
    factor: Matrix, whitened: Sequence[Array], later: Sequence[Array]
) -> tuple[Array, Array]:
    """The mean and sd of one component of a Gaussian, given the values of all after it.

    `factor` is the Cholesky factor of the precision, and `whitened` solves it for the
    precision times the mean.
    """
    i = len(factor) - len(later) - 1
    known = sum(factor[k][i] * value for k, value in enumerate(later, i + 1))
    return (whitened[i] - known) / factor[i][i], 1 / factor[i][i]
