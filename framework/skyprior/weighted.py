"""Take batches from a WeightedSampler, and resample them to equal weights."""

import math
import time

import numpy as np

from skyprior.programs import Programs
from skyprior.samples import Samples, Stop

_DRAWS_PER_EFFECTIVE_DRAW = 2
"""Resampling to more draws than the ESS keeps its own noise below the sampler's."""

_MOST_UNDEFINED = 0.01
"""A heavy-tailed proposal overflows now and then. More NaN than this is the model's fault."""


def sample_weighted(programs: Programs, seed: np.random.SeedSequence) -> Samples:
    """The ESS is Kish's, (sum of weights) ** 2 / (sum of squared weights), for all parameters."""
    sampler, began, rng = programs.sampler, time.monotonic(), np.random.default_rng(seed)
    state = programs.start(rng)
    batches, log_weights = [], np.empty(0)
    stop: Stop | None = None
    while stop is None:
        state, values, stats = programs.advance(state, rng)
        batches.append(values)
        log_weights = np.concatenate([log_weights, stats["log_weight"]])[: sampler.max_draws]
        usable = log_weights < np.inf
        peak = np.max(log_weights, where=usable, initial=-np.finfo(float).max)
        weights = np.exp(log_weights - peak, np.zeros(len(usable)), where=usable)
        ess = weights.sum() ** 2 / max(np.square(weights).sum(), 1)
        if 1 - usable.mean() > _MOST_UNDEFINED:
            stop = "undefined"
        elif ess >= sampler.min_ess:
            stop = "converged"
        elif len(weights) == sampler.max_draws:
            stop = "max_draws"
        elif time.monotonic() - began > sampler.max_seconds:
            stop = "max_seconds"
    count = min(math.ceil(_DRAWS_PER_EFFECTIVE_DRAW * sampler.min_ess), sampler.max_draws)
    cumulative = np.cumsum(weights)
    ladder = (np.arange(count) + rng.uniform()) * (cumulative[-1] / count)
    chosen = rng.permutation(np.searchsorted(cumulative, ladder))
    draws = {
        name: np.concatenate([batch[name] for batch in batches])[chosen][None] for name in values
    }
    convergence = {name: np.full((1, *each.shape[2:]), ess) for name, each in draws.items()}
    return Samples(draws, {}, convergence, ("ess_bulk",), stop, time.monotonic() - began)
