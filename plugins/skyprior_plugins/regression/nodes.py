"""Quadrature nodes for what varies from row to row: Student-t scatter, and a conversion factor."""

import math

import numpy as np

from skyprior import Prior
from skyprior.lazy import Array, Arrays

OUTLIER_INFLATION = 9.0
"""A row is an outlier if its own scatter is over three times the line's."""

_STUDENT_NODES = 16
_MOST_CONVERSION_NODES = 256


def student_t(df: float) -> tuple[Array, Array]:
    """Log weights and variances of Gaussians whose sum is Student's t.

    One over the variance is gamma distributed, and this is the trapezium rule in its log. The
    outlier threshold falls midway between two nodes.
    """
    step = min(math.sqrt(3.6 / (df + 1)), 1.1)
    threshold = -math.log(OUTLIER_INFLATION)
    largest = math.log(1 + 2 * (math.sqrt(6 * df) + 5) / df)
    top = threshold + step * (math.floor((largest - threshold) / step - 0.5) + 0.5)
    log_precision = top - step * np.arange(_STUDENT_NODES)
    log_weight = df / 2 * (log_precision - np.exp(log_precision))
    return log_weight - np.logaddexp.reduce(log_weight), np.exp(-log_precision)


def conversion(prior: Prior, reference: float, resolution: float) -> tuple[Array, Array]:
    """Log weights, and shifts in log10 x, that follow a prior to a resolution in dex."""
    draws = np.log10(prior.sample(np.random.default_rng(0), 10_000))
    with np.errstate(divide="ignore"):
        support = np.log10(prior.support)
    reach = np.ptp(draws) / 4
    low, high = max(support[0], draws.min() - reach), min(support[1], draws.max() + reach)
    wanted = 1.6 * (high - low) / min(resolution, draws.std())
    count = min(max(8 * math.ceil(wanted / 8), 16), _MOST_CONVERSION_NODES)
    nodes, weights = np.polynomial.legendre.leggauss(count)
    factors = 10 ** (low + (high - low) * (1 + nodes) / 2)
    log_weight = np.maximum(prior.evaluate(factors), -1e4) + np.log(factors * weights)
    return log_weight - np.logaddexp.reduce(log_weight), np.log10(factors / reference)


def as_constants(
    inflation: tuple[Array, Array] | None, shift: tuple[Array, Array] | None
) -> Arrays:
    """Every pairing of the two sets of nodes."""
    given = {name: nodes for name, nodes in (("inflation", inflation), ("shift", shift)) if nodes}
    if not given:
        return {}
    weights, values = (np.meshgrid(*part) for part in zip(*given.values(), strict=True))
    constants = {f"node_{name}": each.ravel() for name, each in zip(given, values, strict=True)}
    return constants | {"node_log_weight": np.sum(weights, axis=0).ravel()}
