"""NumPyro's NUTS, batched over objects with vmap and over cores with pmap.

Every object gets one chain of the same length, so the ESS reported is the median object's.
"""

import os
import time

import common
import lines_models
import numpy as np
import numpyro

CORES, NAME = len(os.sched_getaffinity(0)), os.environ["MODEL"]
WARMUP, DRAWS = 300, 4000
numpyro.set_host_device_count(CORES)
numpyro.enable_x64()

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
from numpyro.infer.hmc import hmc  # noqa: E402

LOWER, SPAN = np.array([7.6, 0.0]), np.array([1.3, lines_models.MOST_DUST[NAME]])


def fit(key, start, flux, error):
    def potential(free):
        share = jax.nn.sigmoid(free[:2])
        position = jnp.concatenate([LOWER + SPAN * share, free[2:]])
        return (
            -getattr(lines_models, NAME)(jnp, position, flux, error)
            - jnp.log(share * (1 - share)).sum()
        )

    def step(state, _):
        state = sample(state)
        return state, state.z

    init, sample = hmc(potential, algo="NUTS")
    start = start.at[:2].set(jax.scipy.special.logit((start[:2] - LOWER) / SPAN))
    state = init(start, WARMUP, dense_mass=True, max_tree_depth=6, rng_key=key)
    return jax.lax.scan(step, state, length=WARMUP + DRAWS)[1][WARMUP:]


judge = common.Judge()
fluxes, errors = lines_models.catalogue(common.table())
starts = np.array([lines_models.start(NAME, *each) for each in zip(fluxes, errors, strict=True)])
arguments = (jax.random.split(jax.random.PRNGKey(0), len(starts)), starts, fluxes, errors)
arguments = [x.reshape(CORES, -1, *x.shape[1:]) for x in arguments]
compiled = jax.pmap(jax.vmap(fit)).lower(*arguments).compile()
began = time.perf_counter()
draws = np.asarray(compiled(*arguments))
seconds = time.perf_counter() - began
found = []
for chain in np.reshape(draws, (len(starts), 1, DRAWS, -1)):
    judge.satisfied(chain)
    found.append(judge.ess)
judge.ess = float(np.median(found))
judge.report(sampling_seconds=seconds)
