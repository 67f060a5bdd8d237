"""How a standard deviation varies between groups."""

import math
from abc import ABC, abstractmethod

import attrs

from skyprior.lazy import Array, Arrays, jax, jnp

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


def log_normal_density(x: Array, mean: Array, sd: Array) -> Array:
    """The log of a Gaussian density."""
    return -0.5 * ((x - mean) / sd) ** 2 - jnp.log(sd) - _LOG_ROOT_TWO_PI


@attrs.frozen
class Population(ABC):
    """The groups' values of the parameter `name`, around `typical` with a `width`."""

    name: str

    @property
    def typical(self) -> str:
        """The name of the parameter that sets the centre."""
        return f"{self.name}_typical"

    @property
    @abstractmethod
    def width(self) -> str:
        """The name of the parameter that sets the width."""

    @abstractmethod
    def log_density(self, params: Arrays) -> Array:
        """The log density of each group's value."""

    @abstractmethod
    def pull(self, params: Arrays, log_value: Array) -> tuple[Array, Array]:
        """In the log of the value: the precision that pulls it to typical, and the curvature."""


class LogNormal(Population):
    """The logs are Gaussian: `typical` is the median, and the width may be zero."""

    @property
    def width(self) -> str:
        return f"{self.name}_spread"

    def log_density(self, params: Arrays) -> Array:
        log_value, log_typical = jnp.log(params[self.name]), jnp.log(params[self.typical])
        return log_normal_density(log_value, log_typical, params[self.width]) - log_value

    def pull(self, params: Arrays, log_value: Array) -> tuple[Array, Array]:
        return (params[self.width] ** -2,) * 2


class GammaPrecision(Population):
    """Equations 13-14, 21-22 and 25-26: one over the square is gamma distributed.

    Its mean, the paper's m, is `typical` ** -2, and its standard deviation d is the width.
    """

    @property
    def width(self) -> str:
        return f"{self.name}_precision_sd"

    def _shape(self, params: Arrays) -> Array:
        return (params[self.typical] ** 2 * params[self.width]) ** -2

    def log_density(self, params: Arrays) -> Array:
        shape, value = self._shape(params), params[self.name]
        log_ratio = 2 * jnp.log(params[self.typical] / value)
        # k log k - k - log Gamma(k) cancels badly as d goes to zero; Stirling's series does not.
        stirling = 0.5 * jnp.log(shape) - _LOG_ROOT_TWO_PI - 1 / (12 * shape)
        exact = shape * (jnp.log(shape) - 1) - jax.lax.lgamma(shape)
        log_norm = jnp.where(shape > 1e4, stirling, exact)
        return log_norm - shape * (jnp.expm1(log_ratio) - log_ratio) + jnp.log(2 / value)

    def pull(self, params: Arrays, log_value: Array) -> tuple[Array, Array]:
        log_ratio = jnp.clip(2 * (jnp.log(params[self.typical]) - log_value), -20, 20)
        at_typical = 4 * self._shape(params)
        # A smooth stand-in for expm1(r) / r, which is 0 / 0 at the typical value.
        secant = jnp.exp(log_ratio / 2) * (1 + log_ratio**2 / 24)
        return at_typical * secant, at_typical * jnp.exp(log_ratio)
