"""The gamma prior and its reciprocal."""

import math

import attrs
import numpy as np

from skyprior import POSITIVE, InputError, Interval, Prior, option
from skyprior.lazy import Array, Shape, namespace


def _exactly_one(**options: float | None) -> None:
    if sum(value is not None for value in options.values()) != 1:
        raise InputError(f"give exactly one of {' and '.join(map(repr, options))}.")


def _log_density(x: Array, power: float, exponent: Array, log_norm: float) -> Array:
    return namespace(x).where(x > 0, log_norm + power * namespace(x).log(x) - exponent, -np.inf)


@attrs.frozen(kw_only=True)
class Gamma(Prior):
    """Proportional to x ** (shape - 1) * exp(-rate * x)."""

    name = "gamma"
    cacheable = True

    shape: float = option("The shape.", above=0)
    rate: float | None = option("The rate, as in JAGS. Give this or scale.", None, above=0)
    scale: float | None = option("One over the rate, as in SciPy.", None, above=0)

    def __attrs_post_init__(self) -> None:
        _exactly_one(rate=self.rate, scale=self.scale)

    @property
    def _scale(self) -> float:
        return self.scale or 1 / (self.rate or math.nan)

    @property
    def support(self) -> Interval:
        return POSITIVE

    def log_density(self, x: Array) -> Array:
        log_norm = -self.shape * math.log(self._scale) - math.lgamma(self.shape)
        return _log_density(x, self.shape - 1, x / self._scale, log_norm)

    def sample(self, rng: np.random.Generator, shape: Shape) -> Array:
        return rng.gamma(self.shape, self._scale, shape)


@attrs.frozen(kw_only=True)
class InverseGamma(Prior):
    """Proportional to x ** -(shape + 1) * exp(-scale / x)."""

    name = "inverse-gamma"
    cacheable = True

    shape: float = option("The shape.", above=0)
    scale: float | None = option("The scale. Give this or mode.", None, above=0)
    mode: float | None = option("Where the density peaks: scale / (shape + 1).", None, above=0)

    def __attrs_post_init__(self) -> None:
        _exactly_one(scale=self.scale, mode=self.mode)

    @property
    def _scale(self) -> float:
        return self.scale or (self.mode or math.nan) * (self.shape + 1)

    @property
    def support(self) -> Interval:
        return POSITIVE

    def log_density(self, x: Array) -> Array:
        log_norm = self.shape * math.log(self._scale) - math.lgamma(self.shape)
        return _log_density(x, -self.shape - 1, namespace(x).divide(self._scale, x), log_norm)

    def sample(self, rng: np.random.Generator, shape: Shape) -> Array:
        with np.errstate(divide="ignore", over="ignore"):
            return self._scale / rng.gamma(self.shape, size=shape)
