"""Priors with one symmetric peak."""

import math

import attrs
import numpy as np

from skyprior import POSITIVE, Interval, Prior, option
from skyprior.lazy import Array, Shape, namespace


@attrs.frozen(kw_only=True)
class Normal(Prior):
    """A Gaussian."""

    name = "normal"
    cacheable = True

    mean: float = option("The centre.")
    sd: float = option("The standard deviation, not the variance.", above=0)

    def log_density(self, x: Array) -> Array:
        return -0.5 * ((x - self.mean) / self.sd) ** 2 - math.log(self.sd * math.sqrt(2 * math.pi))

    def sample(self, rng: np.random.Generator, shape: Shape) -> Array:
        return rng.normal(self.mean, self.sd, shape)


@attrs.frozen(kw_only=True)
class HalfNormal(Prior):
    """The positive half of a Gaussian centred on zero."""

    name = "half-normal"
    cacheable = True

    sd: float = option("The standard deviation of the whole Gaussian.", above=0)

    @property
    def support(self) -> Interval:
        return POSITIVE

    def log_density(self, x: Array) -> Array:
        return POSITIVE.restrict(x, math.log(2) + Normal(mean=0, sd=self.sd).log_density(x))

    def sample(self, rng: np.random.Generator, shape: Shape) -> Array:
        return np.abs(rng.normal(0, self.sd, shape))


@attrs.frozen(kw_only=True)
class StudentT(Prior):
    """Student's t: a peak with heavy tails, and a Cauchy at df = 1."""

    name = "student-t"
    cacheable = True

    df: float = option("The degrees of freedom.", above=0)
    mean: float = option("The centre.", 0.0)
    scale: float = option("The width of the peak.", above=0)

    def log_density(self, x: Array) -> Array:
        log_peak = math.lgamma((self.df + 1) / 2) - math.lgamma(self.df / 2)
        log_peak -= math.log(self.scale * math.sqrt(self.df * math.pi))
        distance = (x - self.mean) / self.scale
        return log_peak - (self.df + 1) / 2 * namespace(x).log1p(distance**2 / self.df)

    def sample(self, rng: np.random.Generator, shape: Shape) -> Array:
        return self.mean + self.scale * rng.standard_t(self.df, shape)


@attrs.frozen(kw_only=True)
class GeneralizedNormal(Prior):
    """Proportional to exp(-|(x - mean) / scale| ** shape): from a cusp to a soft-edged box."""

    name = "generalized-normal"
    cacheable = True

    mean: float = option("The centre.", 0.0)
    scale: float = option("The distance at which the density falls by a factor e.", above=0)
    shape: float = option("1 gives a Laplace, 2 a Gaussian, and large values a box.", above=0)

    def log_density(self, x: Array) -> Array:
        log_peak = -math.log(2 * self.scale) - math.lgamma(1 + 1 / self.shape)
        return log_peak - namespace(x).abs((x - self.mean) / self.scale) ** self.shape

    def sample(self, rng: np.random.Generator, shape: Shape) -> Array:
        # A uniform of random half-width; gamma(1 / shape) itself underflows for a box.
        half_width = rng.gamma(1 + 1 / self.shape, size=shape) ** (1 / self.shape)
        return self.mean + self.scale * half_width * rng.uniform(-1, 1, shape)
