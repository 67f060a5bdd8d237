"""Shetty et al. 2013 in NumPyro, with the true values integrated out by hand."""

import common
import numpyro_chains  # isort: split

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist


def model(group, x, x_err, y, y_err, groups):
    def normal_level(name):
        mean = numpyro.sample(f"{name}_mean", dist.Normal(0, 10))
        precision = numpyro.sample(f"{name}_precision", dist.Gamma(0.1, 0.1))
        return numpyro.sample(name, dist.Normal(mean, precision**-0.5).expand([groups]))[group]

    def variance_level(name):
        m, d = (numpyro.sample(f"{name}_{part}", dist.Gamma(1, 0.1)) for part in "md")
        return (1 / numpyro.sample(name, dist.Gamma(m**2 / d**2, m / d**2).expand([groups])))[group]

    intercept, slope, mean = map(normal_level, ("intercept", "slope", "true_x"))
    x_variance, scatter_variance = map(variance_level, ("x_precision", "scatter_precision"))
    reliability = x_variance / (x_variance + x_err**2)
    expected = intercept + slope * (mean + reliability * (x - mean))
    variance = scatter_variance + y_err**2 + slope**2 * reliability * x_err**2
    numpyro.sample("x", dist.Normal(mean, jnp.sqrt(x_variance + x_err**2)), obs=x)
    numpyro.sample("y", dist.Normal(expected, jnp.sqrt(variance)), obs=y)


table = common.table()
groups = int(table["group"].max()) + 1
# A dense mass matrix undoes the slope-intercept correlations, but needs few parameters.
numpyro_chains.sample(model, groups < 20, 1750 if groups < 20 else 500, **table, groups=groups)
