"""The simulated tables that the benchmarks fit."""

import numpy as np


def survey(seed: int, rows: int = 20_000, groups: int = 80) -> dict[str, np.ndarray]:
    """Log-normal group sizes, slopes N(0.9, 0.15), scatter U(0.08, 0.2), and errors by row."""
    rng = np.random.default_rng(seed)
    shares = rng.lognormal(0, 0.8, groups)
    group = np.repeat(np.arange(groups), 1 + rng.multinomial(rows - groups, shares / shares.sum()))
    true_x = rng.normal(rng.normal(1, 0.3, groups)[group], rng.uniform(0.2, 0.5, groups)[group])
    line = rng.normal(-3, 0.25, groups)[group] + rng.normal(0.9, 0.15, groups)[group] * true_x
    true_y = rng.normal(line, rng.uniform(0.08, 0.2, groups)[group])
    x_err, y_err = rng.uniform(0.04, 0.15, rows), rng.uniform(0.05, 0.2, rows)
    x, y = rng.normal(true_x, x_err), rng.normal(true_y, y_err)
    return {"group": group, "x": x, "x_err": x_err, "y": y, "y_err": y_err}


def like_bigiel(seed: int) -> dict[str, np.ndarray]:
    """Another table of about Bigiel's size, with shared errors, to fill the compile caches."""
    table = survey(seed, rows=900, groups=6)
    return table | {"x_err": np.full(900, 0.09), "y_err": np.full(900, 0.12)}
