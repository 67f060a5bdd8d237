"""One line with each extension, in NumPyro, with the true values integrated out by hand."""

import os

import common
import numpyro_chains  # isort: split

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.scipy.special import log_ndtr, logsumexp, ndtr, ndtri
from jax.scipy.stats import norm

KIND, table = os.environ["KIND"], common.table()
NODES, WEIGHTS = np.polynomial.legendre.leggauss(16)
SHARES = (1 + NODES[:, None]) / 2
PATTERNS = 2 * table.pop("x_limit", 0 * table["x"]) + table.pop("y_limit", 0)
ROWS = {int(each): {k: v[each == PATTERNS] for k, v in table.items()} for each in set(PATTERNS)}


def pair(pattern, rows, intercept, slope, scatter_variance, mean, variance):
    x_variance = variance + rows["x_err"] ** 2
    y_variance = slope**2 * variance + scatter_variance + rows["y_err"] ** 2
    covariance = slope * variance + rows.get("xy_corr", 0) * rows["x_err"] * rows["y_err"]
    axes = [(rows["x"] - mean, x_variance), (rows["y"] - intercept - slope * mean, y_variance)]
    (first, first_variance), (second, second_variance) = axes[:: -1 if pattern == 2 else 1]
    gain, sd = (
        covariance / first_variance,
        jnp.sqrt(second_variance - covariance**2 / first_variance),
    )
    if pattern == 3:
        chance = ndtr(first / jnp.sqrt(first_variance))
        below = ndtri(chance * SHARES) * jnp.sqrt(first_variance)
        return jnp.log(chance * (WEIGHTS / 2 @ ndtr((second - gain * below) / sd)) + 1e-300)
    rest = (
        log_ndtr((second - gain * first) / sd) if pattern else norm.logpdf(second, gain * first, sd)
    )
    return norm.logpdf(first, 0, jnp.sqrt(first_variance)) + rest


def model(rows):
    def location(name):
        return numpyro.sample(name, dist.Normal(0, 10))

    def variance(name):
        return numpyro.sample(name, dist.HalfNormal(2)) ** 2

    intercept, slope, scatter = location("intercept"), location("slope"), variance("scatter")
    mean, spread, extra, log_weight = location("mean"), variance("spread"), 0.0, None
    if KIND == "two-peaked x":
        share = numpyro.sample("share", dist.Beta(1, 1))
        mean = mean + numpyro.sample("gap", dist.HalfNormal(3)) * jnp.array([[-0.5], [0.5]])
        spread, log_weight = (
            jnp.array([[spread], [variance("other")]]),
            jnp.log(jnp.array([share, 1 - share])),
        )
    if KIND == "outliers":
        log_precision = 2 - 0.95 * np.arange(16)
        scatter, log_weight = (
            scatter * np.exp(-log_precision)[:, None],
            1.5 * (log_precision - np.exp(log_precision)),
        )
    if KIND == "conversion by point":
        factors = 0.5 * 16**SHARES
        intercept, log_weight = (
            intercept + slope * np.log10(factors / 2),
            np.log(factors[:, 0] * WEIGHTS),
        )
    if KIND == "two predictors":
        slope2, mean2, spread2, tilt = (
            location("slope2"),
            location("mean2"),
            variance("spread2"),
            location("tilt"),
        )
        total = spread2 + rows[0]["x2_err"] ** 2
        extra = norm.logpdf(rows[0]["x2"], mean2, jnp.sqrt(total)).sum()
        moved, left = spread2 / total * (rows[0]["x2"] - mean2), spread2 - spread2**2 / total
        mean, spread = mean + tilt * moved, spread + tilt**2 * left
        through = tilt * left / spread
        intercept += slope2 * (mean2 + moved - through * mean)
        slope, scatter = slope + slope2 * through, scatter + slope2**2 * left * (1 - tilt * through)
    for pattern, each in rows.items():
        terms = pair(pattern, each, intercept, slope, scatter, mean, spread)
        extra += (
            terms if log_weight is None else logsumexp(terms + log_weight[:, None], axis=0)
        ).sum()
    numpyro.factor("rows", extra)


numpyro_chains.sample(model, True, 1200, ["intercept", "slope", "scatter"], rows=ROWS)
