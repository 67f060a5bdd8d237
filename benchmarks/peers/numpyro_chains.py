"""Run a NumPyro model with one chain a core until the judge is satisfied. Import it before JAX."""

import os

import common
import numpy as np
import numpyro

CHAINS = len(os.sched_getaffinity(0))
numpyro.set_host_device_count(CHAINS)
numpyro.enable_x64()


def sample(model, dense: bool, draws: int, judged=None, **data) -> None:
    """`draws` is about what a chain needs, so that it seldom has to be called twice."""
    import jax
    from numpyro.infer import MCMC, NUTS, init_to_median

    kernel = NUTS(model, dense_mass=dense, init_strategy=init_to_median)
    mcmc = MCMC(kernel, num_warmup=500, num_samples=draws, num_chains=CHAINS, progress_bar=False)
    judge, chunks, divergences = common.Judge(), [], 0
    while not chunks or not judge.satisfied(np.concatenate(chunks, axis=1)):
        key = mcmc.last_state.rng_key if chunks else jax.random.key(int(os.environ["SEED"]))
        mcmc.run(key, **data)
        mcmc.post_warmup_state = mcmc.last_state
        found = mcmc.get_samples(group_by_chain=True)
        chunks.append(common.side_by_side([found[name] for name in judged or found]))
        divergences += int(mcmc.get_extra_fields()["diverging"].sum())
    judge.report(divergences=divergences)
