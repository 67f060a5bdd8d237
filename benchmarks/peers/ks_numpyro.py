"""Shetty et al. 2013 in NumPyro, with the true values integrated out by hand."""

import os

import common
import numpy as np
import numpyro

CHAINS = len(os.sched_getaffinity(0))
numpyro.set_host_device_count(CHAINS)
numpyro.enable_x64()

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
import numpyro.distributions as dist  # noqa: E402
from numpyro.infer import MCMC, NUTS, init_to_median  # noqa: E402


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


table, judge = common.table(), common.Judge()
groups = int(table["group"].max()) + 1
# A dense mass matrix undoes the slope-intercept correlations, but needs few parameters.
kernel = NUTS(model, dense_mass=groups < 20, init_strategy=init_to_median)
mcmc = MCMC(
    kernel,
    num_warmup=500,
    num_samples=1750 if groups < 20 else 500,
    num_chains=CHAINS,
    progress_bar=False,
)
chunks, divergences = [], 0
while not chunks or not judge.satisfied(np.concatenate(chunks, axis=1)):
    key = mcmc.last_state.rng_key if chunks else jax.random.key(int(os.environ["SEED"]))
    mcmc.run(key, **table, groups=groups)
    mcmc.post_warmup_state = mcmc.last_state
    chunks.append(common.side_by_side(list(mcmc.get_samples(group_by_chain=True).values())))
    divergences += int(mcmc.get_extra_fields()["diverging"].sum())
judge.report(divergences=divergences, draws=CHAINS * sum(chunk.shape[1] for chunk in chunks))
