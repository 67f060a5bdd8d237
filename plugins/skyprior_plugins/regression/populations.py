"""How the groups' standard deviations vary about a typical one. Works in NumPy and in JAX."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from skyprior.lazy import Array, Arrays, jnp, namespace
from skyprior_plugins.regression import names
from skyprior_plugins.regression.estimates import Spread
from skyprior_plugins.regression.warping import inverse_root

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


def log_normal_density(x: Array, mean: Array, sd: Array) -> Array:
    """The log of a Gaussian density."""
    return -0.5 * ((x - mean) * (1 / sd)) ** 2 - namespace(sd).log(sd) - _LOG_ROOT_TWO_PI


def column(scalars: Sequence[Array]) -> Array:
    """Scalars as a column, to broadcast against rows of groups."""
    return jnp.stack(scalars)[:, None]


class Population(ABC):
    """A distribution for the log of a standard deviation."""

    width_suffix: str

    width_power: float
    """The width's unit is the typical value to this power."""

    def width(self, name: str) -> str:
        """The name of the parameter that sets how much `name` varies."""
        return f"{name}_{self.width_suffix}"

    def hyperparameters(self, params: Arrays) -> tuple[Array, Array]:
        """The log of the typical value, and the width, with a row for each spread."""
        typical = column([params[f"{name}_typical"] for name in names.spreads(params)])
        return jnp.log(typical), column(
            [params[self.width(name)] for name in names.spreads(params)]
        )

    @abstractmethod
    def sample(self, rng: np.random.Generator, typical: Array, width: Array) -> Array:
        """The value in a new group."""

    @abstractmethod
    def log_density(self, log_value: Array, log_typical: Array, width: Array) -> Array:
        """The log density of the log of a group's value."""

    @abstractmethod
    def guess(self, spread: Spread, log_typical: Array, width: Array) -> tuple[Array, Array]:
        """A rough mean and sd for the log of each group's value, given its rows too.

        It is right in the limits of a narrow population and of many rows.
        """


class LogNormal(Population):
    """The logs are Gaussian: the typical value is the median, and the width may be zero."""

    width_suffix, width_power = "spread", 0

    def sample(self, rng: np.random.Generator, typical: Array, width: Array) -> Array:
        return typical * rng.lognormal(0, width)

    def log_density(self, log_value: Array, log_typical: Array, width: Array) -> Array:
        return log_normal_density(log_value, log_typical, width)

    def guess(self, spread: Spread, log_typical: Array, width: Array) -> tuple[Array, Array]:
        scale = inverse_root((1 / width) ** 2 + spread.weight)
        return log_typical + (spread.log_guess - log_typical) * spread.weight * scale**2, scale


class GammaPrecision(Population):
    """Equations 13-14, 21-22 and 25-26: one over the square is gamma distributed.

    Its mean, the paper's m, is the typical value ** -2, and its sd, d, is the width.
    """

    width_suffix, width_power = "precision_sd", -2

    def sample(self, rng: np.random.Generator, typical: Array, width: Array) -> Array:
        shape = _gamma_shape(np.log(typical), width)
        return typical * np.sqrt(shape / np.maximum(rng.gamma(shape), 1e-100))

    def log_density(self, log_value: Array, log_typical: Array, width: Array) -> Array:
        shape = _gamma_shape(log_typical, width)
        log_ratio = 2 * (log_typical - log_value)
        return _gamma_log_norm(shape) - shape * (namespace(shape).expm1(log_ratio) - log_ratio)

    def guess(self, spread: Spread, log_typical: Array, width: Array) -> tuple[Array, Array]:
        # As if the rows had no errors, which makes the gamma conjugate.
        xp, pull = namespace(width), 4 * _gamma_shape(log_typical, width)
        scale = inverse_root(pull + spread.curvature)
        variance = pull * xp.exp(2 * log_typical) + spread.curvature * spread.guess
        return 0.5 * xp.log(variance * scale**2), scale


def _gamma_shape(log_typical: Array, width: Array) -> Array:
    return (namespace(width).exp(-2 * log_typical) * (1 / width)) ** 2


def _gamma_log_norm(shape: Array) -> Array:
    """log(2) + k log k - k - log Gamma(k), by Stirling's series at k + 8.

    Written with lgamma, the terms cancel to noise as the groups become alike and k grows.
    """
    xp, inverse = namespace(shape), 1 / (shape + 8)
    series = 0.0
    for coefficient in (1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12):
        series = series * inverse**2 + coefficient
    rising = math.prod((shape + step) * inverse for step in range(8))
    log_terms = 0.5 * xp.log(rising**2 * (shape + 8)) - shape * xp.log1p(8 / shape)
    return log_terms + 8 - series * inverse + math.log(2) - _LOG_ROOT_TWO_PI
