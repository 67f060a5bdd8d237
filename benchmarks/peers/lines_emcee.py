"""Vectorised emcee on each object in turn, one process a core, until 2000 effective draws."""

import multiprocessing
import os
import time

import common
import emcee
import lines_models
import numpy as np

NAME, WALKERS, STEPS = os.environ["MODEL"], 64, 250


def fit(arguments: tuple) -> float:
    seed, flux, error = arguments

    def log_density(position: np.ndarray) -> np.ndarray:
        z, ebv = position[:, 0], position[:, 1]
        inside = (z > 7.6) & (z < 8.9) & (ebv > 0) & (ebv < lines_models.MOST_DUST[NAME])
        with np.errstate(all="ignore"):
            return np.where(inside, getattr(lines_models, NAME)(np, position, flux, error), -np.inf)

    np.random.seed(seed)
    start = lines_models.start(NAME, flux, error)
    start = start + 0.01 * np.random.normal(size=(WALKERS, len(start)))
    sampler = emcee.EnsembleSampler(WALKERS, start.shape[1], log_density, vectorize=True)
    sampler.run_mcmc(start, STEPS)
    ess = 0.0
    while not ess >= judge.target and sampler.iteration < 60 * STEPS:
        sampler.run_mcmc(None, STEPS)
        chain = sampler.get_chain(discard=STEPS, thin=5)
        ess = chain[..., 0].size / emcee.autocorr.integrated_time(chain, tol=0).max()
    return float(np.nan_to_num(ess))


judge = common.Judge()
fluxes, errors = lines_models.catalogue(common.table())
began = time.perf_counter()
with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
    found = pool.map(fit, zip(range(len(fluxes)), fluxes, errors, strict=True), chunksize=1)
judge.ess = float(np.median(found))
judge.report(sampling_seconds=time.perf_counter() - began)
