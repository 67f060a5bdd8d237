"""The simulated test groups of Shetty et al. 2013, section 3."""

import math
from typing import Literal, NamedTuple

import numpy as np

from skyprior.lazy import Array, Arrays


class Truth(NamedTuple):
    """Each galaxy's line, and how many rows it has."""

    intercepts: Array
    slopes: Array
    rows: Array


TEST_GROUPS = {
    # Table 1.
    "A": Truth(
        (-2.77, -3.21, -3.18, -2.81, -2.87, -3.22, -2.82),
        (0.72, 0.88, 0.89, 0.78, 0.74, 0.91, 0.92),
        (50,) * 7,
    ),
    # Table 2, whose -2.15 for B3 is a misprint: its group mean and its fit both imply -2.52.
    "B": Truth(
        (-2.29, -2.53, -2.52, -2.26, -2.33, -2.54, -2.12),
        (0.84, 0.92, 0.96, 0.92, 1.00, 1.12, 0.95),
        (50,) * 7,
    ),
    # The ranges of section 3.3. The row counts are ours: as there, shallow galaxies have the most.
    "C": Truth(np.linspace(-3, -2, 20), np.linspace(1.5, 0.7, 20), np.arange(5, 105, 5)),
}


def simulate_test_group(name: Literal["A", "B", "C"], seed: int) -> Arrays:
    """A table in logs. Group C's scatter and noise are uniform, and its stated errors too large."""
    rng, truth = np.random.default_rng(seed), TEST_GROUPS[name]
    galaxy = np.repeat(np.arange(len(truth.rows)), truth.rows)
    true_x = rng.uniform(0.1, 2.2, len(galaxy))
    line = np.array(truth.intercepts)[galaxy] + np.array(truth.slopes)[galaxy] * true_x
    if name == "C":
        scatter, x_err, y_err = 0.3, 0.2, 0.25
        noise = rng.uniform(-0.5, 0.5, (3, len(galaxy)))
    else:
        scatter, x_err, y_err = 0.1, 0.25 / math.log(10), 0.5 / math.log(10)
        noise = rng.normal(size=(3, len(galaxy)))
    return {
        "group": np.array([f"{name}{index + 1}" for index in galaxy]),
        "x": true_x + x_err * noise[0],
        "x_err": np.full(len(galaxy), x_err),
        "y": line + scatter * noise[1] + y_err * noise[2],
        "y_err": np.full(len(galaxy), y_err),
    }
