"""Simulated tables."""

import math

import numpy as np

from skyprior.lazy import Arrays

# Shetty et al. 2013, Table 1.
GROUP_A_INTERCEPTS = (-2.77, -3.21, -3.18, -2.81, -2.87, -3.22, -2.82)
GROUP_A_SLOPES = (0.72, 0.88, 0.89, 0.78, 0.74, 0.91, 0.92)


def simulate_group_a(seed: int) -> Arrays:
    """Test Group A of Shetty et al. 2013 (section 3): seven galaxies of fifty rows, in logs."""
    rng = np.random.default_rng(seed)
    galaxy = np.repeat(np.arange(len(GROUP_A_SLOPES)), 50)
    true_x = rng.uniform(0.1, 2.2, len(galaxy))
    line = np.array(GROUP_A_INTERCEPTS)[galaxy] + np.array(GROUP_A_SLOPES)[galaxy] * true_x
    true_y = rng.normal(line, 0.1)
    x_err, y_err = (np.full(len(galaxy), fraction / math.log(10)) for fraction in (0.25, 0.5))
    return {
        "group": np.array([f"A{index + 1}" for index in galaxy]),
        "x": rng.normal(true_x, x_err),
        "x_err": x_err,
        "y": rng.normal(true_y, y_err),
        "y_err": y_err,
    }
