"""Shetty et al. 2013 in PyMC and nutpie, with the true values integrated out by hand."""

import os
import time

import common
import nutpie
import pymc as pm

CHAINS = len(os.sched_getaffinity(0))
table, judge = common.table(), common.Judge()
groups = int(table["group"].max()) + 1

with pm.Model() as model:
    group, x, x_err, y, y_err = (
        pm.Data(f"data_{name}", table[name]) for name in ("group", "x", "x_err", "y", "y_err")
    )

    def normal_level(name):
        mean = pm.Normal(f"{name}_mean", 0, 10)
        precision = pm.Gamma(f"{name}_precision", 0.1, 0.1)
        return pm.Normal(name, mean, precision**-0.5, shape=groups)[group]

    def variance_level(name):
        m, d = (pm.Gamma(f"{name}_{part}", 1, 0.1) for part in "md")
        return (1 / pm.Gamma(name, m**2 / d**2, m / d**2, shape=groups))[group]

    intercept, slope, mean = map(normal_level, ("intercept", "slope", "true_x"))
    x_variance, scatter_variance = map(variance_level, ("x_precision", "scatter_precision"))
    reliability = x_variance / (x_variance + x_err**2)
    expected = intercept + slope * (mean + reliability * (x - mean))
    variance = scatter_variance + y_err**2 + slope**2 * reliability * x_err**2
    pm.Normal("x", mean, pm.math.sqrt(x_variance + x_err**2), observed=x)
    pm.Normal("y", expected, pm.math.sqrt(variance), observed=y)

sampler = nutpie.sample(
    nutpie.compile_pymc_model(model),
    draws=200_000,
    chains=CHAINS,
    seed=int(os.environ["SEED"]),
    low_rank_modified_mass_matrix=True,
    save_warmup=False,
    progress_bar=False,
    blocking=False,
)
began = time.perf_counter()
while True:
    time.sleep(max(2, 0.05 * (time.perf_counter() - began)))
    sampler.pause()
    paused, judged = time.perf_counter(), judge.seconds
    trace = sampler.inspect()
    posterior = trace.posterior.to_dataset() if hasattr(trace, "children") else trace.posterior
    draws = posterior[[variable.name for variable in model.free_RVs]].dropna("draw")
    arrays = [variable.values for variable in draws.data_vars.values()]
    done = draws.sizes["draw"] > 20 and judge.satisfied(common.side_by_side(arrays))
    judge.seconds = judged + time.perf_counter() - paused
    if done:
        break
    sampler.resume()
sampler.cancel()
divergences = int(trace.sample_stats["diverging"].sum())
judge.report(divergences=divergences, draws=CHAINS * draws.sizes["draw"])
