"""How often the slope's 95% interval covers the truth, and its bias, over simulated samples."""

import os
import sys
import warnings

import numpy as np

import skyprior
import tables
from timing import row

SAMPLES, ROWS = int(os.environ.get("SAMPLES", 200)), 150
KINDS = [
    "limits in y",
    "limits in x and y",
    "correlation +0.8",
    "correlation -0.8",
    "two-peaked x",
    "outliers",
]

warnings.simplefilter("ignore", skyprior.FitWarning)
row("Sample", "Coverage", "Mean bias", "Its error", "Not trusted")
row(*["---"] * 5)
for kind in sys.argv[1:] or KINDS:
    model, found = {"name": "ensemble-regression", **tables.EXTENSIONS[kind]}, []
    for seed in range(SAMPLES):
        table, sampler = (
            tables.one_line(kind, ROWS, seed),
            {"min_ess": 400, "chains": 2, "max_rhat": 1.02},
        )
        result = skyprior.fit(model, table, sampler=sampler, seed=seed, quiet=True)
        slope = result.posterior["slope"].values
        low, high = np.quantile(slope, [0.025, 0.975])
        found.append((low < 1 < high, slope.mean() - 1, not skyprior.trusted(result)))
    covered, bias, untrusted = np.transpose(found)
    error = bias.std() / np.sqrt(SAMPLES)
    row(kind, f"{covered.mean():.1%}", f"{bias.mean():+.3f}", f"{error:.3f}", int(untrusted.sum()))
